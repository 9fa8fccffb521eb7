package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// team is the registers and stack of the loop for lanes that share their rows.
type team struct {
	*target
	start, turn, suspects reg.GPPhysical // the window's first visit, the next lane, and a bit for each suspected lane
	gram                  operand.Mem    // z·z' for the window's rows, a window of values a row
	stuck                 operand.Mem
	// later runs through the laterRows while this window is scored, which spreads the traffic out.
	laterRows operand.Mem
	later     reg.GPPhysical
}

// together emits the loop for lanes that share their rows. It scores a window against up to three
// lanes at a time. An update changes the scores of the window's later rows by step·(z·z'), so those
// are patched rather than scored again. It returns after the window in which the stretch ends or a
// lane sets unsure. It takes at most 64 lanes.
func (t *target) together() {
	t.begin("together", "func(lanes []*byte, from int) int")
	g := team{
		target: t, start: reg.R15, turn: reg.R13, suspects: reg.R12,
		gram: build.AllocLocal(window * 32), laterRows: build.AllocLocal(8 * window), stuck: build.AllocLocal(8), later: reg.R14,
	}
	next, few, scored, advance, stop := t.newLabel("window"), t.newLabel("few"), t.newLabel("scored"), t.newLabel("advance"), t.newLabel("stop")
	build.Load(build.Param("from"), g.start)
	build.MOVQ(operand.U32(0), g.stuck)

	place(next)
	build.XORL(g.turn.As32(), g.turn.As32())
	build.XORL(g.suspects.As32(), g.suspects.As32())
	g.enter(0)
	g.aimLater()
	locateWindow()

	build.CMPQ(prefetching("step"), operand.U8(64/window))
	build.JGT(few)
	g.tiles(false, scored)
	place(few)
	g.tiles(true, scored)

	place(scored)
	build.TESTQ(g.suspects, g.suspects)
	build.JZ(advance)
	g.recallGram()
	g.settleSuspects()

	place(advance)
	build.ADDQ(operand.U8(window), g.start)
	build.CMPQ(g.stuck, operand.U8(0))
	build.JNE(stop)
	build.CMPQ(g.start, field("end"))
	build.JLT(next)
	place(stop)
	build.Store(g.start, build.ReturnIndex(0))
	finish()
}

// aimLater notes where the rows that are due for prefetching start.
func (g team) aimLater() {
	locateLater()
	for k, row := range rows {
		build.ADDQ(field("first"), row)
		build.MOVQ(row, g.laterRows.Offset(8*k))
	}
	build.XORL(g.later.As32(), g.later.As32())
}

// choose makes the lane k places after turn the current one.
func (g team) choose(k int) {
	build.Load(build.Param("lanes").Base(), lane)
	build.MOVQ(operand.Mem{Base: lane, Index: g.turn, Scale: 8, Disp: 8 * k}, lane)
}

// enter is choose, and points at the window too.
func (g team) enter(k int) {
	g.choose(k)
	build.MOVQ(field("visits"), visits)
	build.MOVQ(g.start, at)
}

// tiles scores the window against every lane: in threes, unless that would leave one on its own.
func (g team) tiles(few bool, scored operand.LabelRef) {
	next, left := g.newLabel("tiles"), column
	sizes := map[int]operand.LabelRef{1: g.newLabel("one"), 2: g.newLabel("pair")}
	place(next)
	build.Load(build.Param("lanes").Len(), left)
	build.SUBQ(g.turn, left)
	build.JZ(scored)
	build.CMPQ(left, operand.U8(2))
	build.JLT(sizes[1])
	build.JEQ(sizes[2])
	build.CMPQ(left, operand.U8(4))
	build.JEQ(sizes[2])
	for n := 3; n > 0; n-- {
		if n < 3 {
			place(sizes[n])
		}
		g.tile(n, few)
		build.JMP(next)
	}
}

// prefetchLater asks for a line of one of the later rows, which take turns since the step is odd.
// Few tiles would miss lines that way, so they ask for one of each.
func (g team) prefetchLater(few bool, step reg.GPPhysical) {
	prefetch := func(start operand.Mem) {
		build.MOVQ(start, lane)
		build.PREFETCHT2(operand.Mem{Base: lane, Index: g.later, Scale: 1})
	}
	if few {
		for k := range window {
			prefetch(g.laterRows.Offset(8 * k))
		}
	} else {
		build.MOVL(g.later.As32(), lane.As32())
		build.ANDL(operand.U8(window-1), lane.As32())
		prefetch(g.laterRows.Idx(lane, 8))
	}
	build.ADDQ(step, g.later)
}

// tile scores the window against n lanes, and notes those that have a suspect row.
func (g team) tile(n int, few bool) {
	pointers := []reg.GPPhysical{weights, updated, visits}[:n]
	for k, pointer := range pointers {
		g.choose(k)
		build.MOVQ(field("w"), pointer)
	}
	zero(n * window)
	loop := g.newLabel("tile")
	build.MOVQ(field("first"), column)
	build.MOVQ(prefetching("step"), at)
	build.Instruction(alignLoop())
	place(loop)
	for k, pointer := range pointers {
		build.VMOVUPS(cells(pointer), g.full(stepRegister+k))
	}
	for r, row := range rows {
		build.VMOVUPS(cells(row), g.full(spareB))
		for k := range pointers {
			g.mulAdd(g.full(spareB), g.full(stepRegister+k), g.full(k*window+r))
		}
	}
	g.prefetchLater(few, at)
	build.ADDQ(operand.Imm(uint64(g.vector)), column)
	build.JLE(loop)

	suspect := updated
	for k := range pointers {
		g.enter(k)
		g.sumScores(k * window)
		build.VMOVUPS(g.quad(k*window), field("scores"))
		g.judge(k*window, suspect, nil)
		build.NEGL(suspect.As32())
		build.ADCQ(g.suspects, g.suspects) // the last lane ends in the lowest bit
	}
	build.ADDQ(operand.Imm(uint64(n)), g.turn)
}

// settleSuspects makes each suspected lane's updates, in order. It overwrites rows.
func (g team) settleSuspects() {
	suspect, unproven, open, offset := rows[0], rows[1], g.turn, reg.R14
	nextLane, again, unsure, settled := g.newLabel("lane"), g.newLabel("again"), g.newLabel("unsure"), g.newLabel("settled")

	place(nextLane)
	build.TZCNTQ(g.suspects, suspect)
	build.Load(build.Param("lanes").Len(), at)
	build.SUBQ(suspect, at)
	build.Load(build.Param("lanes").Base(), lane)
	build.MOVQ(operand.Mem{Base: lane, Index: at, Scale: 8, Disp: -8}, lane)
	build.MOVQ(field("visits"), visits)
	build.MOVQ(field("w"), weights)
	build.VMOVUPS(field("scores"), g.quad(0))
	build.MOVQ(g.start, at)
	g.judge(0, suspect, unproven)

	place(again)
	moveToSuspect(suspect, unproven, offset, settled, unsure)
	g.prepareUpdate(nil, [2]reg.GPPhysical{rows[2], rows[3]})
	locate(updated.As32(), updated)

	// The scores gain step·(x·x' + 1). They are judged first, so the branch need not wait for the update.
	build.MOVL(operand.I32(-2), open.As32())
	build.SHLXL(offset.As32(), open.As32(), open.As32())
	build.SHLL(operand.U8(5), offset.As32())
	g.add(g.quad(stepRegister), g.quad(0), g.quad(0))
	g.mulAdd(g.gram.Idx(offset, 1), g.quad(stepRegister), g.quad(0))
	build.MOVQ(g.start, at)
	g.judge(0, suspect, unproven)
	g.eachVector(func(last bool) { g.updateVector(cells(updated), cells(weights), last) })
	build.ANDL(open.As32(), suspect.As32())
	build.JNZ(again)
	build.JMP(settled)

	place(unsure)
	build.MOVQ(at, field("next"))
	build.MOVB(operand.U8(1), field("unsure"))
	build.INCQ(g.stuck)
	place(settled)
	build.BLSRQ(g.suspects, g.suspects)
	build.JNZ(nextLane)
}
