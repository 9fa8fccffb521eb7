package main

import "fmt"

// sequential emits the loop for one learner.
func (t *target) sequential() {
	t.Begin("sequentialNEON", 8, "s")
	clean, scored, found := t.newLabel("clean"), t.newLabel("scored"), t.newLabel("found")
	ended, stop := t.newLabel("ended"), t.newLabel("stop")
	t.Emit("MOVD %s, %s", field("examples"), examples)
	t.Emit("MOVD %s, %s", field("next"), at)

	t.Label(clean)
	t.score(false)
	t.Label(scored)
	t.classify(0)
	t.prefetch()
	t.Emit("CBNZ %s, %s", suspect, found)
	t.nextWindow(clean)
	t.Label(ended)
	t.Emit("MOVD %s, %s", field("end"), at)
	t.Label(stop)
	t.Emit("MOVD %s, %s", at, field("next"))
	t.Emit("RET")

	t.Label(found)
	t.moveToSuspect(ended, stop)
	t.prepareUpdate()
	t.Emit("ADD $1, %s", at)
	t.score(true)
	t.Emit("MOVD %s, %s", field("logged"), scratchB)
	t.compareWithField(scratchB, "maxUpdates")
	t.Emit("BLT %s", scored)
	t.Emit("B %s", stop)
}

// nextWindow moves at on by a window, and jumps unless that is past the end.
func (t *target) nextWindow(loop string) {
	t.Emit("ADD $%d, %s", window, at)
	t.compareWithField(at, "end")
	t.Emit("BLT %s", loop)
}

// The general registers of tiled.
const (
	learners, count = "R19", "R20"
	windowStart     = "R21"
	turn            = "R22" // the next learner to be scored
	suspects        = "R23" // a bit for each learner that has a suspect row
	anyUnsure       = "R24"
	open            = "R25" // the bits of the rows after the last update
)

// tiled emits the loop for learners that share their rows. It scores a window against up to three learners
// at a time. After an update it scores the window again for that learner, in the same pass over the weights.
func (t *target) tiled() {
	t.Begin("tiledNEON", 40)
	next, tiles, scored, stop := t.newLabel("window"), t.newLabel("tiles"), t.newLabel("scored"), t.newLabel("stop")
	t.Emit("MOVD learners_base+0(FP), %s", learners)
	t.Emit("MOVD learners_len+8(FP), %s", count)
	t.Emit("MOVD from+24(FP), %s", windowStart)
	t.Emit("MOVD ZR, %s", anyUnsure)

	t.Label(next)
	t.Emit("MOVD ZR, %s", turn)
	t.Emit("MOVD ZR, %s", suspects)
	t.selectLearner(turn)
	t.prefetch()

	// Tiles take three learners, unless that would leave one on its own.
	sizes := []string{scored, t.newLabel("one"), t.newLabel("two"), t.newLabel("three")}
	t.Label(tiles)
	t.Emit("SUB %s, %s, %s", turn, count, scratchA)
	for _, left := range [][2]int{{0, 0}, {1, 1}, {2, 2}, {4, 2}} {
		t.Emit("CMP $%d, %s", left[0], scratchA)
		t.Emit("BEQ %s", sizes[left[1]])
	}
	for n := 3; n > 0; n-- {
		t.Label(sizes[n])
		t.tile(n)
		t.Emit("B %s", tiles)
	}

	t.Label(scored)
	t.updateSuspects()
	t.Emit("ADD $%d, %s", window, windowStart)
	t.Emit("CBNZ %s, %s", anyUnsure, stop)
	t.compareWithField(windowStart, "end")
	t.Emit("BLT %s", next)
	t.Label(stop)
	t.Emit("MOVD %s, ret+32(FP)", windowStart)
	t.Emit("RET")
}

// selectLearner makes the learner of the given index the current one, at the start of the window.
func (t *target) selectLearner(index string) {
	t.Emit("MOVD (%s)(%s<<3), %s", learners, index, learner)
	t.Emit("MOVD %s, %s", field("examples"), examples)
	t.Emit("MOVD %s, %s", windowStart, at)
}

// tile scores the window against the next n learners, and notes those that have a suspect row. With three it
// uses every vector register: 24 for sums, 6 for weights and 2 for a row.
func (t *target) tile(n int) {
	const sums = 2 * window // for each learner
	pointers := []string{weights, updated, suspect}[:n]
	for k, pointer := range pointers {
		t.Emit("ADD $%d, %s, %s", k, turn, scratchA)
		t.selectLearner(scratchA)
		t.start("w", pointer)
	}
	t.locateWindow()
	t.Zero(n * sums)
	t.eachVector(func() {
		for k, pointer := range pointers {
			t.loadNext(pointer, 3*sums+2*k)
		}
		for r, row := range rows {
			t.loadNext(row, spareB)
			for k := range 2 * n {
				t.MulAdd(spareB+k%2, 3*sums+k, k/2*sums+2*r+k%2)
			}
		}
	})
	for k := range n {
		t.selectLearner(turn)
		t.sumScores(k * sums)
		t.store(k*sums, field("scores"))
		t.classify(k * sums)
		t.Emit("CMP $0, %s", suspect)
		t.Emit("CSET NE, %s", suspect)
		t.Emit("LSL %s, %s", turn, suspect)
		t.Emit("ORR %s, %s", suspect, suspects)
		t.Emit("ADD $1, %s", turn)
	}
}

// updateSuspects makes each suspected learner's updates, in order.
func (t *target) updateSuspects() {
	next, again, unsure, done := t.newLabel("learner"), t.newLabel("again"), t.newLabel("unsure"), t.newLabel("updated")
	t.Label(next)
	t.Emit("CBZ %s, %s", suspects, done)
	t.Emit("RBIT %s, %s", suspects, turn)
	t.Emit("CLZ %s, %[1]s", turn)
	t.Emit("SUB $1, %s, %s", suspects, scratchA)
	t.Emit("AND %s, %s", scratchA, suspects)
	t.selectLearner(turn)
	t.load(field("scores"), 0)
	t.Emit("MOVD $-1, %s", open)

	t.Label(again)
	t.classify(0)
	t.Emit("AND %s, %s", open, suspect)
	t.Emit("CBZ %s, %s", suspect, next)
	t.moveToSuspect(next, unsure)
	t.Emit("MOVD $-0x10000, %s", open)
	t.Emit("LSL %s, %s", suspect, open)
	t.prepareUpdate()
	t.Emit("MOVD %s, %s", windowStart, at)
	t.score(true)
	t.Emit("B %s", again)

	t.Label(unsure)
	t.Emit("MOVD %s, %s", at, field("next"))
	t.Emit("MOVD $1, %s", anyUnsure)
	t.Emit("MOVB %s, %s", anyUnsure, field("unsure"))
	t.Emit("B %s", next)
	t.Label(done)
}

// accumulate emits sum += factors[i]·row for the row of each example, in order, in float64 and unfused.
func (t *target) accumulate() {
	t.Begin("accumulateNEON", 48, "s")
	const totals, terms = 4, 8
	sum, factors, next, wide := weights, suspect, t.newLabel("window"), t.withElement(8)
	registers := vectorBytes / t.Element / 2 // of float64, for one vector of a row
	t.Emit("MOVD examples+16(FP), %s", examples)
	t.Emit("MOVD factors_base+24(FP), %s", factors)
	t.Emit("MOVD factors_len+32(FP), %s", count)
	t.Emit("MOVD ZR, %s", at)

	t.Label(next)
	t.Emit("MOVD sum+8(FP), %s", sum)
	t.Emit("VLD4R.P 32(%s), [V0.D2, V1.D2, V2.D2, V3.D2]", factors)
	t.locateWindow()
	t.eachVector(func() {
		for v := 0; v < registers; v += 2 {
			t.load(fmt.Sprintf("%d(%s)", 16*v, sum), totals+v)
		}
		for k, row := range rows {
			t.loadNext(row, spareB)
			for v := range registers {
				x := spareB + v
				if t.Element == 4 {
					x = terms + v
					t.widen(spareB+v/2, v%2, x)
				}
				wide.Mul(x, k, x)
				wide.Add(x, totals+v, totals+v)
			}
		}
		for v := 0; v < registers; v += 2 {
			t.storeNext(totals+v, sum)
		}
	})
	t.Emit("ADD $%d, %s", window, at)
	t.Emit("CMP %s, %s", count, at)
	t.Emit("BLT %s", next)
	t.Emit("RET")
}

// writeMargins emits the loop that writes y·score for the examples up to end, in whole windows.
func (t *target) writeMargins() {
	t.Begin("marginsNEON", 16, "s")
	into, next := suspect, t.newLabel("window")
	t.Emit("MOVD into+8(FP), %s", into)
	t.Emit("MOVD %s, %s", field("examples"), examples)
	t.Emit("MOVD ZR, %s", at)
	t.Label(next)
	t.locateWindow()
	t.start("w", weights)
	t.Zero(2 * window)
	t.eachVectorAndLast(func(last bool) {
		t.loadNext(weights, weightsNow)
		t.multiplyRows(last)
	})
	t.sumScores(0)
	t.margins(0)
	for k := range t.scoreRegisters() {
		t.Emit("FMOVQ.P F%d, 16(%s)", spareA+k, into)
	}
	t.nextWindow(next)
	t.Emit("RET")
}
