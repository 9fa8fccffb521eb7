package main

// The general registers that keep one role.
const (
	learner  = "R0" // the current *state
	examples = "R1"
	at       = "R2" // an index into examples
	weights  = "R3"
	column   = "R4" // a byte offset that counts up to 0, which is a row's last vector
	updated  = "R5" // the row of the pending update
	// These have 16 bits for each row of the window, set if it is not surely right, and if it is not surely wrong.
	suspect, notWrong  = "R10", "R11"
	scratchA, scratchB = "R12", "R13"
)

var rows = [window]string{"R6", "R7", "R8", "R9"}

// The vector registers that keep one role. Each but step is the first of a pair. A row's sums are a pair too,
// and start at 0.
const (
	step       = 24
	weightsNow = 26
	spareA     = 28
	spareB     = 30
)

// field is a field of the current learner's state.
func field(name string) string { return "(state_" + name + ")(" + learner + ")" }

func prefetching(name string) string { return field("prefetch+prefetch_" + name) }

// start puts in a register the address of the first vector of the weights or of row 0.
func (t *target) start(name, into string) {
	t.Emit("MOVD %s, %s", field(name), into)
	t.Emit("MOVD %s, %s", field("first"), column)
	t.Emit("ADD %s, %s", column, into)
}

// locate turns registers that hold examples into the addresses of their rows.
func (t *target) locate(registers ...string) {
	t.start("x", scratchA)
	t.Emit("MOVD %s, %s", field("stride"), scratchB)
	for _, r := range registers {
		t.Emit("AND $0x7fffffff, %s", r)
		t.Emit("MADD %s, %s, %s, %[3]s", scratchB, scratchA, r)
	}
}

func (t *target) locateWindow() {
	t.Emit("ADD %s<<2, %s, %s", at, examples, scratchA)
	for k, row := range rows {
		t.Emit("MOVWU %d(%s), %s", 4*k, scratchA, row)
	}
	t.locate(rows[:]...)
}

// eachVector emits body for every vector of a row.
func (t *target) eachVector(body func()) {
	loop := t.newLabel("vector")
	t.Emit("MOVD %s, %s", field("first"), column)
	t.Label(loop)
	body()
	t.Emit("ADDS $%d, %s", vectorBytes, column)
	t.Emit("BLE %s", loop)
}

// eachVectorAndLast is eachVector with separate code for the last, which may run past the row's end.
func (t *target) eachVectorAndLast(body func(last bool)) {
	loop, tail := t.newLabel("vector"), t.newLabel("tail")
	t.Emit("MOVD %s, %s", field("first"), column)
	t.Emit("CBZ %s, %s", column, tail)
	t.Label(loop)
	body(false)
	t.Emit("ADDS $%d, %s", vectorBytes, column)
	t.Emit("BNE %s", loop)
	t.Label(tail)
	body(true)
}

// maskTail clears what a pair of registers holds past the row's end. It overwrites spareA.
func (t *target) maskTail(pair int) {
	t.load(field("tail"), spareA)
	t.bitwise("VAND", spareA, pair, pair)
	t.bitwise("VAND", spareA+1, pair+1, pair+1)
}

// multiplyRows adds the products of the window's next vectors and of weightsNow to the rows' sums.
func (t *target) multiplyRows(masked bool) {
	for k, row := range rows {
		if t.loadNext(row, spareB); masked {
			t.maskTail(spareB)
		}
		t.MulAdd(spareB, weightsNow, 2*k)
		t.MulAdd(spareB+1, weightsNow+1, 2*k+1)
	}
}

// score leaves the scores of the window that starts at examples[at] in register 0, and for float64 in 1
// too. With update, it applies the pending update on the way, in two roundings as the reference does.
func (t *target) score(update bool) {
	t.locateWindow()
	t.start("w", weights)
	t.Zero(2 * window)
	if update {
		t.eachVectorAndLast(func(last bool) {
			t.loadNext(updated, spareB)
			t.Mul(spareB, step, spareB)
			if t.Mul(spareB+1, step, spareB+1); last {
				t.maskTail(spareB)
			}
			t.load("("+weights+")", weightsNow)
			t.Add(spareB, weightsNow, weightsNow)
			t.Add(spareB+1, weightsNow+1, weightsNow+1)
			t.storeNext(weightsNow, weights)
			t.multiplyRows(false)
		})
	} else {
		t.eachVector(func() {
			t.loadNext(weights, weightsNow)
			t.multiplyRows(false)
		})
	}
	t.sumScores(0)
}

// scoreRegisters is how many registers a window of scores takes.
func (t *target) scoreRegisters() int { return window * t.Element / 16 }

// sumScores adds up each row's sums, from the register first on, and the bias. The scores replace them.
func (t *target) sumScores(first int) {
	for k := range window {
		t.Add(first+2*k, first+2*k+1, first+k)
	}
	for left := window / 2; left >= t.scoreRegisters(); left /= 2 {
		for k := range left {
			t.AddPairs(first+2*k, first+2*k+1, first+k)
		}
	}
	t.Emit("FMOV%s %s, F%d", t.Scalar(), field("bias"), spareA)
	t.Spread(spareA)
	for k := range t.scoreRegisters() {
		t.Add(spareA, first+k, first+k)
	}
}

// margins puts y·score in spareA.
func (t *target) margins(scores int) {
	t.Emit("ADD %s<<2, %s, %s", at, examples, scratchA)
	t.Emit("FMOVQ (%s), F%d", scratchA, spareA)
	t.Emit("VUSHR $31, V%d.S4, V%[1]d.S4", spareA)
	if t.Element == 8 {
		t.Emit("VUXTL2 V%d.S4, %s", spareA, t.V(spareA+1))
		t.Emit("VUXTL V%d.S2, %s", spareA, t.V(spareA))
	}
	for k := range t.scoreRegisters() {
		t.Emit("VSHL $%d, %s, %[2]s", 8*t.Element-1, t.V(spareA+k))
		t.bitwise("VEOR", scores+k, spareA+k, spareA+k)
	}
}

// classify sets suspect and notWrong from a window of scores. A NaN sets both.
func (t *target) classify(scores int) {
	t.margins(scores)
	compare := func(bound, into string, greater func(margins, bound int)) {
		t.load(field(bound), spareB)
		for k := range t.scoreRegisters() {
			greater(spareA+k, spareB+k)
		}
		if t.Element == 8 {
			t.Emit("VUZP1 V%d.S4, V%d.S4, V%[2]d.S4", spareB+1, spareB)
		}
		t.Emit("VUZP1 V%d.H8, V%[1]d.H8, V%[1]d.H8", spareB)
		t.Emit("FMOVD F%d, %s", spareB, into)
		t.Emit("MVN %s, %[1]s", into)
	}
	compare("upperBound", suspect, func(margins, bound int) { t.Greater(margins, bound, bound) })
	compare("lowerBound", notWrong, func(margins, bound int) { t.Greater(bound, margins, bound) })
}

// moveToSuspect moves at to the first suspect row, and leaves the number of that row's first bit in suspect.
// It jumps if the row is past the end, or not surely wrong.
func (t *target) moveToSuspect(ended, unsure string) {
	t.Emit("RBIT %s, %[1]s", suspect)
	t.Emit("CLZ %s, %[1]s", suspect)
	t.Emit("ADD %s>>4, %s", suspect, at)
	t.compareWithField(at, "end")
	t.Emit("BGE %s", ended)
	t.Emit("LSR %s, %s", suspect, notWrong)
	t.Emit("TBNZ $0, %s, %s", notWrong, unsure)
}

func (t *target) compareWithField(register, name string) {
	t.Emit("MOVD %s, %s", field(name), scratchA)
	t.Emit("CMP %s, %s", scratchA, register)
}

// prepareUpdate makes examples[at] the pending update: it logs it, moves the bias, and loads the step and
// the row's address.
func (t *target) prepareUpdate() {
	unweighted, suffix := t.newLabel("unweighted"), t.Scalar()
	t.Emit("MOVD %s, %s", field("logged"), scratchA)
	t.Emit("MOVD %s, %s", field("log"), scratchB)
	t.Emit("MOVW %s, (%s)(%s<<2)", at, scratchB, scratchA)
	t.Emit("ADD $1, %s", scratchA)
	t.Emit("MOVD %s, %s", scratchA, field("logged"))

	t.Emit("MOVWU (%s)(%s<<2), %s", examples, at, updated)
	t.Emit("LSR $31, %s, %s", updated, scratchA)
	t.Emit("ADD %s<<3, %s, %[1]s", scratchA, learner)
	t.Emit("FMOV%s (state_steps+16)(%s), F%d", suffix, scratchA, step)
	t.Emit("MOVD %s, %s", field("rowWeights"), scratchB)
	t.Emit("CBZ %s, %s", scratchB, unweighted)
	t.Emit("AND $0x7fffffff, %s", updated)
	t.Emit("FMOV%s (%s)(%s<<%d), F%d", suffix, scratchB, updated, t.Element/4+1, spareA)
	t.Emit("FMUL%s F%d, F%d", suffix, spareA, step)
	t.Label(unweighted)

	t.Emit("FMOV%s %s, F%d", suffix, field("bias"), spareA)
	t.Emit("FADD%s F%d, F%d", suffix, step, spareA)
	t.Emit("FMOV%s F%d, %s", suffix, spareA, field("bias"))
	t.Spread(step)
	t.locate(updated)
}

// prefetch asks for the start of the four rows that the learner's prefetch plan names.
func (t *target) prefetch() {
	later, done, loop := updated, t.newLabel("prefetched"), t.newLabel("prefetch")
	t.Emit("MOVBU %s, %s", prefetching("wanted"), scratchA)
	t.Emit("CBZ %s, %s", scratchA, done)
	t.Emit("MOVD %s, %s", prefetching("spanMask"), scratchA)
	t.Emit("ORR %s, %s, %s", scratchA, at, later)
	t.Emit("AND %s, %s", at, scratchA)
	t.Emit("ADD %s>>2, %s", scratchA, later)
	t.Emit("MOVD %s, %s", prefetching("lead"), scratchA)
	t.Emit("ADD %s, %s", scratchA, later)
	t.compareWithField(later, "prefetch+prefetch_last")
	t.Emit("CSEL GT, %s, %s, %[2]s", scratchA, later)
	t.Emit("MOVD %s, %s", prefetching("spacing"), scratchA)
	for _, row := range rows {
		t.Emit("MOVWU (%s)(%s<<2), %s", examples, later, row)
		t.Emit("ADD %s, %s", scratchA, later)
	}
	t.locate(rows[:]...)
	t.Label(loop)
	for _, row := range rows {
		t.Emit("PRFM (%s), PLDL1KEEP", row)
		t.Emit("ADD $64, %s", row)
	}
	t.Emit("ADD $64, %s", column)
	t.compareWithField(column, "prefetch+prefetch_rowEnd")
	t.Emit("BLT %s", loop)
	t.Label(done)
}
