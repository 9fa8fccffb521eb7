package main

import "fmt"

// vectorLanes is kernel.vectorLanes: how many learners, with weights side by side, these routines take.
const vectorLanes = 8

// The general registers of the routines for sparse rows.
const (
	sparseRow, spacing = "R0", "R1"
	perLane            = "R2" // points to an element for each learner
	values, columns    = "R6", "R7"
	lanes              = "R8" // points to the current feature's
)

// laneRegisters is how many registers hold an element for each lane.
func (t *target) laneRegisters() int { return vectorLanes * t.Element / 16 }

// eachPair emits body for each pair of those registers, with its address from a base.
func (t *target) eachPair(base string, body func(address string, pair int)) {
	for pair := 0; pair < t.laneRegisters(); pair += 2 {
		body(fmt.Sprintf("%d(%s)", 16*pair, base), pair)
	}
}

func (t *target) beginSparse(name, weightsName, perLaneName string) {
	t.Begin(name+"NEON", 32, "row")
	t.Emit("MOVD %s+8(FP), %s", weightsName, weights)
	t.Emit("MOVD spacing+16(FP), %s", spacing)
	t.Emit("MOVD %s+24(FP), %s", perLaneName, perLane)
}

// eachEntry emits body for each value of the row, with lanes set. The value fills spareA, in elements of the
// type of sums, unless it is one.
func (t *target) eachEntry(sums *target, body func(isOne bool)) {
	done, ones := t.newLabel("done"), t.newLabel("ones")
	get := func(name, into string) { t.Emit("MOVD sparseRow_%s(%s), %s", name, sparseRow, into) }
	loop := func(length string, step func()) {
		next, end := t.newLabel("entry"), t.newLabel("end")
		get(length, count)
		t.Emit("CBZ %s, %s", count, end)
		t.Label(next)
		step()
		t.Emit("SUB $1, %s", count)
		t.Emit("CBNZ %s, %s", count, next)
		t.Label(end)
	}
	spread := func() {
		if sums.Element > t.Element {
			t.Emit("FCVTSD F%d, F%[1]d", spareA)
		}
		sums.Spread(spareA)
	}
	findLanes := func() {
		t.Emit("MOVWU.P 4(%s), %s", columns, lanes)
		t.Emit("MADD %s, %s, %s, %[3]s", spacing, weights, lanes)
	}

	get("dense", values)
	loop("width", func() {
		t.Emit("FMOV%s.P %d(%s), F%d", t.Scalar(), t.Element, values, spareA)
		spread()
		t.Emit("MOVD %s, %s", weights, lanes)
		t.Emit("ADD %s, %s", spacing, weights)
		body(false)
	})
	get("columns", columns)
	get("values", values)
	t.Emit("CBZ %s, %s", values, ones)
	loop("count", func() {
		if t.Emit("FMOVD.P 8(%s), F%d", values, spareA); t.Element == 4 {
			t.Emit("FCVTDS F%d, F%[1]d", spareA)
		}
		spread()
		findLanes()
		body(false)
	})
	t.Emit("B %s", done)
	t.Label(ones)
	loop("count", func() {
		findLanes()
		body(true)
	})
	t.Label(done)
}

// scoreSparse emits the routine that scores a sparse row for each lane, without the bias.
func (t *target) scoreSparse() {
	t.beginSparse("scoreSparse", "w", "scores")
	t.Zero(t.laneRegisters())
	t.eachEntry(t, func(isOne bool) {
		t.eachPair(lanes, func(address string, pair int) {
			t.load(address, spareB)
			for half := range 2 {
				if isOne {
					t.Add(spareB+half, pair+half, pair+half)
				} else {
					t.MulAdd(spareB+half, spareA, pair+half)
				}
			}
		})
	})
	t.eachPair(perLane, func(address string, pair int) { t.store(pair, address) })
	t.Emit("RET")
}

// addSparse emits a routine that adds each lane's factor times a sparse row to that lane's sums, unfused.
// The sums and the factors have elements of the given size.
func (t *target) addSparse(name, sumsName, factorsName string, element int) {
	t.beginSparse(name, sumsName, factorsName)
	sums := t.withElement(element)
	sums.eachPair(perLane, t.load)
	t.eachEntry(sums, func(isOne bool) {
		sums.eachPair(lanes, func(address string, pair int) {
			t.load(address, spareB)
			for half := range 2 {
				term := pair + half
				if !isOne {
					term = spareA + 1
					sums.Mul(pair+half, spareA, term)
				}
				sums.Add(term, spareB+half, spareB+half)
			}
			t.store(spareB, address)
		})
	})
	t.Emit("RET")
}
