package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
	"github.com/mmcloughlin/avo/x86"
)

// eachWindowOfNorms emits a loop over the examples up to end, in whole windows. The body finds
// a window's ‖x‖² in register 0 and, with scored, its scores in the register after those accumulators.
func (t *target) eachWindowOfNorms(scored bool, body func()) {
	next := t.newLabel("window")
	build.MOVQ(field("examples"), examples)
	build.XORL(at.As32(), at.As32())
	place(next)
	locateWindow()
	if scored {
		zero(2 * window)
	} else {
		zero(window)
	}
	t.eachVector(func(last bool) {
		if scored {
			build.VMOVUPS(cells(weights), t.full(weightsNow))
		}
		for k, row := range rows {
			x := t.full(spareB)
			build.VMOVUPS(cells(row), x)
			if last {
				build.VANDPS(field("tail"), x, x)
			}
			t.mulAdd(x, x, t.full(k))
			if scored {
				t.mulAdd(x, t.full(weightsNow), t.full(window+k))
			}
		}
	})
	t.sumAcross(0)
	if scored {
		t.sumScores(window)
	}
	body()
	build.ADDQ(operand.U8(window), at)
	build.CMPQ(at, field("end"))
	build.JLT(next)
}

// maxSquaredNorm emits the loop that leaves in scores the greatest ‖x‖² of each place in the window.
func (t *target) maxSquaredNorm() {
	t.begin("maxSquaredNorm", "func(s *byte)")
	greatest := t.quad(window)
	build.Load(build.Param("s"), learner)
	build.VMOVUPS(field("scores"), greatest)
	t.eachWindowOfNorms(false, func() { t.typed(x86.VMAXPS, x86.VMAXPD, t.quad(0), greatest, greatest) })
	build.VMOVUPS(greatest, field("scores"))
	finish()
}

// measure emits the loop that writes each example's ‖x‖² and y·score.
func (t *target) measure() {
	t.begin("measure", "func(s *byte, squares, margins *byte)")
	squares, margins := reg.R12, reg.R13
	build.Load(build.Param("s"), learner)
	build.Load(build.Param("squares"), squares)
	build.Load(build.Param("margins"), margins)
	build.MOVQ(field("w"), weights)
	t.eachWindowOfNorms(true, func() {
		t.margins(window)
		build.VMOVUPS(t.quad(0), operand.Mem{Base: squares, Index: at, Scale: uint8(t.element)})
		build.VMOVUPS(t.quad(spareA), operand.Mem{Base: margins, Index: at, Scale: uint8(t.element)})
	})
	finish()
}
