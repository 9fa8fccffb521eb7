package main

import "fmt"

// sequential emits the loop for one learner.
func (t *target) sequential() {
	t.begin("sequential", 8)
	clean, scored, found := t.newLabel("clean"), t.newLabel("scored"), t.newLabel("found")
	ended, stop := t.newLabel("ended"), t.newLabel("stop")
	t.emit("MOVD s+0(FP), %s", learner)
	t.emit("MOVD %s, %s", field("examples"), examples)
	t.emit("MOVD %s, %s", field("next"), at)

	t.place(clean)
	t.score(false)
	t.place(scored)
	t.classify(0)
	t.prefetch()
	t.emit("CBNZ %s, %s", suspect, found)
	t.nextWindow(clean)
	t.place(ended)
	t.emit("MOVD %s, %s", field("end"), at)
	t.place(stop)
	t.emit("MOVD %s, %s", at, field("next"))
	t.emit("RET")

	t.place(found)
	t.moveToSuspect(ended, stop)
	t.prepareUpdate()
	t.emit("ADD $1, %s", at)
	t.score(true)
	t.emit("MOVD %s, %s", field("logged"), scratchB)
	t.compareWithField(scratchB, "maxUpdates")
	t.emit("BLT %s", scored)
	t.emit("B %s", stop)
}

// nextWindow moves at on by a window, and jumps unless that is past the end.
func (t *target) nextWindow(loop string) {
	t.emit("ADD $%d, %s", window, at)
	t.compareWithField(at, "end")
	t.emit("BLT %s", loop)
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
	t.begin("tiled", 40)
	next, tiles, scored, stop := t.newLabel("window"), t.newLabel("tiles"), t.newLabel("scored"), t.newLabel("stop")
	t.emit("MOVD learners_base+0(FP), %s", learners)
	t.emit("MOVD learners_len+8(FP), %s", count)
	t.emit("MOVD from+24(FP), %s", windowStart)
	t.emit("MOVD ZR, %s", anyUnsure)

	t.place(next)
	t.emit("MOVD ZR, %s", turn)
	t.emit("MOVD ZR, %s", suspects)
	t.selectLearner(turn)
	t.prefetch()

	// Tiles take three learners, unless that would leave one on its own.
	sizes := []string{scored, t.newLabel("one"), t.newLabel("two"), t.newLabel("three")}
	t.place(tiles)
	t.emit("SUB %s, %s, %s", turn, count, scratchA)
	for _, left := range [][2]int{{0, 0}, {1, 1}, {2, 2}, {4, 2}} {
		t.emit("CMP $%d, %s", left[0], scratchA)
		t.emit("BEQ %s", sizes[left[1]])
	}
	for n := 3; n > 0; n-- {
		t.place(sizes[n])
		t.tile(n)
		t.emit("B %s", tiles)
	}

	t.place(scored)
	t.updateSuspects()
	t.emit("ADD $%d, %s", window, windowStart)
	t.emit("CBNZ %s, %s", anyUnsure, stop)
	t.compareWithField(windowStart, "end")
	t.emit("BLT %s", next)
	t.place(stop)
	t.emit("MOVD %s, ret+32(FP)", windowStart)
	t.emit("RET")
}

// selectLearner makes the learner of the given index the current one, at the start of the window.
func (t *target) selectLearner(index string) {
	t.emit("MOVD (%s)(%s<<3), %s", learners, index, learner)
	t.emit("MOVD %s, %s", field("examples"), examples)
	t.emit("MOVD %s, %s", windowStart, at)
}

// tile scores the window against the next n learners, and notes those that have a suspect row. With three it
// uses every vector register: 24 for sums, 6 for weights and 2 for a row.
func (t *target) tile(n int) {
	const sums = 2 * window // for each learner
	pointers := []string{weights, updated, suspect}[:n]
	for k, pointer := range pointers {
		t.emit("ADD $%d, %s, %s", k, turn, scratchA)
		t.selectLearner(scratchA)
		t.start("w", pointer)
	}
	t.locateWindow()
	t.zero(n * sums)
	t.eachVector(func() {
		for k, pointer := range pointers {
			t.loadNext(pointer, 3*sums+2*k)
		}
		for r, row := range rows {
			t.loadNext(row, spareB)
			for k := range 2 * n {
				t.mulAdd(spareB+k%2, 3*sums+k, k/2*sums+2*r+k%2)
			}
		}
	})
	for k := range n {
		t.selectLearner(turn)
		t.sumScores(k * sums)
		t.store(k*sums, field("scores"))
		t.classify(k * sums)
		t.emit("CMP $0, %s", suspect)
		t.emit("CSET NE, %s", suspect)
		t.emit("LSL %s, %s", turn, suspect)
		t.emit("ORR %s, %s", suspect, suspects)
		t.emit("ADD $1, %s", turn)
	}
}

// updateSuspects makes each suspected learner's updates, in order.
func (t *target) updateSuspects() {
	next, again, unsure, done := t.newLabel("learner"), t.newLabel("again"), t.newLabel("unsure"), t.newLabel("updated")
	t.place(next)
	t.emit("CBZ %s, %s", suspects, done)
	t.emit("RBIT %s, %s", suspects, turn)
	t.emit("CLZ %s, %[1]s", turn)
	t.emit("SUB $1, %s, %s", suspects, scratchA)
	t.emit("AND %s, %s", scratchA, suspects)
	t.selectLearner(turn)
	t.load(field("scores"), 0)
	t.emit("MOVD $-1, %s", open)

	t.place(again)
	t.classify(0)
	t.emit("AND %s, %s", open, suspect)
	t.emit("CBZ %s, %s", suspect, next)
	t.moveToSuspect(next, unsure)
	t.emit("MOVD $-0x10000, %s", open)
	t.emit("LSL %s, %s", suspect, open)
	t.prepareUpdate()
	t.emit("MOVD %s, %s", windowStart, at)
	t.score(true)
	t.emit("B %s", again)

	t.place(unsure)
	t.emit("MOVD %s, %s", at, field("next"))
	t.emit("MOVD $1, %s", anyUnsure)
	t.emit("MOVB %s, %s", anyUnsure, field("unsure"))
	t.emit("B %s", next)
	t.place(done)
}

// accumulate emits sum += factors[i]·row for the row of each example, in order, in float64 and unfused.
func (t *target) accumulate() {
	t.begin("accumulate", 48)
	const totals, terms = 4, 8
	sum, factors, next, wide := weights, suspect, t.newLabel("window"), t.withElement(8)
	registers := vectorBytes / t.element / 2 // of float64, for one vector of a row
	t.emit("MOVD s+0(FP), %s", learner)
	t.emit("MOVD examples+16(FP), %s", examples)
	t.emit("MOVD factors_base+24(FP), %s", factors)
	t.emit("MOVD factors_len+32(FP), %s", count)
	t.emit("MOVD ZR, %s", at)

	t.place(next)
	t.emit("MOVD sum+8(FP), %s", sum)
	t.emit("VLD4R.P 32(%s), [V0.D2, V1.D2, V2.D2, V3.D2]", factors)
	t.locateWindow()
	t.eachVector(func() {
		for v := 0; v < registers; v += 2 {
			t.load(fmt.Sprintf("%d(%s)", 16*v, sum), totals+v)
		}
		for k, row := range rows {
			t.loadNext(row, spareB)
			for v := range registers {
				x := spareB + v
				if t.element == 4 {
					x = terms + v
					t.widen(spareB+v/2, v%2, x)
				}
				wide.mul(x, k, x)
				wide.add(x, totals+v, totals+v)
			}
		}
		for v := 0; v < registers; v += 2 {
			t.storeNext(totals+v, sum)
		}
	})
	t.emit("ADD $%d, %s", window, at)
	t.emit("CMP %s, %s", count, at)
	t.emit("BLT %s", next)
	t.emit("RET")
}

// writeMargins emits the loop that writes y·score for the examples up to end, in whole windows.
func (t *target) writeMargins() {
	t.begin("margins", 16)
	into, next := suspect, t.newLabel("window")
	t.emit("MOVD s+0(FP), %s", learner)
	t.emit("MOVD into+8(FP), %s", into)
	t.emit("MOVD %s, %s", field("examples"), examples)
	t.emit("MOVD ZR, %s", at)
	t.place(next)
	t.locateWindow()
	t.start("w", weights)
	t.zero(2 * window)
	t.eachVectorAndLast(func(last bool) {
		t.loadNext(weights, weightsNow)
		t.multiplyRows(last)
	})
	t.sumScores(0)
	t.margins(0)
	for k := range t.scoreRegisters() {
		t.emit("FMOVQ.P F%d, 16(%s)", spareA+k, into)
	}
	t.nextWindow(next)
	t.emit("RET")
}
