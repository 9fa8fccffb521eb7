package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"plabatch/internal/asmgen/avx"
)

// tiler is the registers and stack of the loop for learners that share their rows.
type tiler struct {
	*target
	start, turn, suspects reg.GPPhysical // the window's first example, the next learner, and a bit for each suspected learner
	gram                  operand.Mem    // z·z' for the window's rows, a window of values a row
	unsureCount           operand.Mem
	// While a window is scored, later counts through the bytes of prefetchedRows, which spreads the memory traffic out.
	prefetchedRows operand.Mem
	later          reg.GPPhysical
}

// tiled emits the loop for learners that share their rows. It scores a window against up to three
// learners at a time. An update changes the scores of the window's later rows by step·(z·z'), so those
// are corrected rather than scored again. It returns after the window in which the segment ends or a
// learner sets unsure. It takes at most 64 learners.
func (t *target) tiled() {
	t.begin("tiled", "func(learners []*byte, from int) int")
	g := tiler{
		target: t, start: reg.R15, turn: reg.R13, suspects: reg.R12,
		gram: build.AllocLocal(window * 32), prefetchedRows: build.AllocLocal(8 * window), unsureCount: build.AllocLocal(8), later: reg.R14,
	}
	next, few, scored, advance, stop := t.newLabel("window"), t.newLabel("few"), t.newLabel("scored"), t.newLabel("advance"), t.newLabel("stop")
	build.Load(build.Param("from"), g.start)
	build.MOVQ(operand.U32(0), g.unsureCount)

	setLabel(next)
	build.XORL(g.turn.As32(), g.turn.As32())
	build.XORL(g.suspects.As32(), g.suspects.As32())
	g.selectAtWindow(0)
	g.savePrefetched()
	locateWindow()

	build.CMPQ(prefetching("step"), operand.U8(64/window))
	build.JGT(few)
	g.tiles(false, scored)
	setLabel(few)
	g.tiles(true, scored)

	setLabel(scored)
	build.TESTQ(g.suspects, g.suspects)
	build.JZ(advance)
	g.fillGram()
	g.updateSuspects()

	setLabel(advance)
	build.ADDQ(operand.U8(window), g.start)
	build.CMPQ(g.unsureCount, operand.U8(0))
	build.JNE(stop)
	build.CMPQ(g.start, field("end"))
	build.JLT(next)
	setLabel(stop)
	build.Store(g.start, build.ReturnIndex(0))
	avx.Finish()
}

// fillGram computes x·x' for each row of the window and each later one.
func (g tiler) fillGram() {
	loaded := [window]int{stepRegister, weightsNow, scratchA, scratchB}
	avx.Zero((window - 1) * window)
	g.eachVector(func(last bool) {
		for later, row := range rows {
			x := g.full(loaded[later])
			build.VMOVUPS(cells(row), x)
			if last {
				build.VANDPS(field("tail"), x, x)
			}
			for earlier := range later {
				g.MulAdd(x, g.full(loaded[earlier]), g.full(earlier*window+later))
			}
		}
	})
	for r := range window - 1 {
		g.halveAcross(r * window)
		g.Add(g.quad(scratchA), g.quad(r*window), g.quad(r*window))
		build.VMOVUPS(g.quad(r*window), g.gram.Offset(32*r))
	}
	build.VMOVUPS(g.quad(0), g.gram.Offset(32*(window-1))) // unused, but stale bits could be slow denormals
}

// savePrefetched notes where the rows that are due for prefetching start.
func (g tiler) savePrefetched() {
	locatePrefetched()
	for k, row := range rows {
		build.ADDQ(field("first"), row)
		build.MOVQ(row, g.prefetchedRows.Offset(8*k))
	}
	build.XORL(g.later.As32(), g.later.As32())
}

// selectLearner makes learner turn+k the current one.
func (g tiler) selectLearner(k int) {
	build.Load(build.Param("learners").Base(), learner)
	build.MOVQ(operand.Mem{Base: learner, Index: g.turn, Scale: 8, Disp: 8 * k}, learner)
}

// selectAtWindow is selectLearner, and points at the window too.
func (g tiler) selectAtWindow(k int) {
	g.selectLearner(k)
	build.MOVQ(field("examples"), examples)
	build.MOVQ(g.start, at)
}

// tiles scores the window against every learner: in threes, unless that would leave one on its own.
func (g tiler) tiles(few bool, scored operand.LabelRef) {
	next, left := g.newLabel("tiles"), column
	sizes := map[int]operand.LabelRef{1: g.newLabel("one"), 2: g.newLabel("pair")}
	setLabel(next)
	build.Load(build.Param("learners").Len(), left)
	build.SUBQ(g.turn, left)
	build.JZ(scored)
	build.CMPQ(left, operand.U8(2))
	build.JLT(sizes[1])
	build.JEQ(sizes[2])
	build.CMPQ(left, operand.U8(4))
	build.JEQ(sizes[2])
	for n := 3; n > 0; n-- {
		if n < 3 {
			setLabel(sizes[n])
		}
		g.tile(n, few)
		build.JMP(next)
	}
}

// prefetchLine prefetches a cache line of one of the four rows. The step is odd, so successive calls
// rotate through them. With few tiles that would skip lines, so each call then prefetches from all four.
func (g tiler) prefetchLine(few bool, step reg.GPPhysical) {
	prefetch := func(start operand.Mem) {
		build.MOVQ(start, learner)
		build.PREFETCHT2(operand.Mem{Base: learner, Index: g.later, Scale: 1})
	}
	if few {
		for k := range window {
			prefetch(g.prefetchedRows.Offset(8 * k))
		}
	} else {
		build.MOVL(g.later.As32(), learner.As32())
		build.ANDL(operand.U8(window-1), learner.As32())
		prefetch(g.prefetchedRows.Idx(learner, 8))
	}
	build.ADDQ(step, g.later)
}

// tile scores the window against n learners, and notes those that have a suspect row.
func (g tiler) tile(n int, few bool) {
	pointers := []reg.GPPhysical{weights, updated, examples}[:n]
	for k, pointer := range pointers {
		g.selectLearner(k)
		build.MOVQ(field("w"), pointer)
	}
	avx.Zero(n * window)
	loop := g.newLabel("tile")
	build.MOVQ(field("first"), column)
	build.MOVQ(prefetching("step"), at)
	avx.Align(cacheLine)
	setLabel(loop)
	for k, pointer := range pointers {
		build.VMOVUPS(cells(pointer), g.full(stepRegister+k))
	}
	for r, row := range rows {
		build.VMOVUPS(cells(row), g.full(scratchB))
		for k := range pointers {
			g.MulAdd(g.full(scratchB), g.full(stepRegister+k), g.full(k*window+r))
		}
	}
	g.prefetchLine(few, at)
	build.ADDQ(operand.Imm(uint64(g.vector)), column)
	build.JLE(loop)

	suspect := updated
	for k := range pointers {
		g.selectAtWindow(k)
		g.sumScores(k * window)
		build.VMOVUPS(g.quad(k*window), field("scores"))
		g.classify(k*window, suspect, nil)
		build.NEGL(suspect.As32())
		build.ADCQ(g.suspects, g.suspects) // the last learner ends in the lowest bit
	}
	build.ADDQ(operand.Imm(uint64(n)), g.turn)
}

// updateSuspects makes each suspected learner's updates, in order. It overwrites rows.
func (g tiler) updateSuspects() {
	suspect, notWrong, open, offset := rows[0], rows[1], g.turn, reg.R14
	nextLearner, again, unsure, done := g.newLabel("learner"), g.newLabel("again"), g.newLabel("unsure"), g.newLabel("done")

	setLabel(nextLearner)
	build.TZCNTQ(g.suspects, suspect)
	build.Load(build.Param("learners").Len(), at)
	build.SUBQ(suspect, at)
	build.Load(build.Param("learners").Base(), learner)
	build.MOVQ(operand.Mem{Base: learner, Index: at, Scale: 8, Disp: -8}, learner)
	build.MOVQ(field("examples"), examples)
	build.MOVQ(field("w"), weights)
	build.VMOVUPS(field("scores"), g.quad(0))
	build.MOVQ(g.start, at)
	g.classify(0, suspect, notWrong)

	setLabel(again)
	moveToSuspect(suspect, notWrong, offset, done, unsure)
	g.prepareUpdate(nil, [2]reg.GPPhysical{rows[2], rows[3]})
	locate(updated.As32(), updated)

	// The scores gain step·(x·x' + 1). They are classified first, so the branch need not wait for the update.
	build.MOVL(operand.I32(-2), open.As32())
	build.SHLXL(offset.As32(), open.As32(), open.As32())
	build.SHLL(operand.U8(5), offset.As32())
	g.Add(g.quad(stepRegister), g.quad(0), g.quad(0))
	g.MulAdd(g.gram.Idx(offset, 1), g.quad(stepRegister), g.quad(0))
	build.MOVQ(g.start, at)
	g.classify(0, suspect, notWrong)
	g.eachVector(func(last bool) { g.updateVector(cells(updated), cells(weights), last) })
	build.ANDL(open.As32(), suspect.As32())
	build.JNZ(again)
	build.JMP(done)

	setLabel(unsure)
	build.MOVQ(at, field("next"))
	build.MOVB(operand.U8(1), field("unsure"))
	build.INCQ(g.unsureCount)
	setLabel(done)
	build.BLSRQ(g.suspects, g.suspects)
	build.JNZ(nextLearner)
}
