package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
	"github.com/mmcloughlin/avo/x86"
)

// The vector registers of steady, besides a window of accumulators and the spares.
const (
	patches     = 4  // for each row but the last, what its update would add to the later rows' margins
	signedSteps = 7  // the window's, if its rows are mistakes
	windowSteps = 8  // one vector for each row of the last window, which is zero unless that was a mistake
	labels      = 12 // the sign bits of the window's y
)

// lastRows is the window whose updates are pending.
var lastRows = [window]reg.GPPhysical{reg.R12, reg.R13, reg.R14, reg.R15}

// steady emits the loop for one lane that errs often. It takes a whole window at a time, so nothing
// branches on a mistake: each row's margin is patched for the updates of those before it, and a row that
// is right adds zero times itself. It stops before a window that passes the end, might fill the log, or has
// a row that it is unsure of.
func (t *target) steady(setBits operand.Mem) {
	t.begin("steady", "func(s *byte)")
	next, stop := t.newLabel("window"), t.newLabel("stop")
	build.Load(build.Param("s"), lane)
	build.MOVQ(field("visits"), visits)
	build.MOVQ(field("next"), at)
	build.MOVQ(field("w"), weights)
	zero(windowSteps + window)
	for _, row := range lastRows {
		locate(visit(0), row)
	}

	build.Instruction(alignLoop())
	place(next)
	locateWindow()
	t.multiplyWindow()
	t.preparePatches()
	t.updateAndScore()
	scratch := [2]reg.GPPhysical{lastRows[0], lastRows[1]}
	for _, limit := range [][2]string{{"next", "end"}, {"logged", "room"}} {
		build.MOVQ(field(limit[1]), scratch[0])
		build.SUBQ(field(limit[0]), scratch[0])
		build.CMPQ(scratch[0], operand.U8(window))
		build.JLT(stop)
	}
	t.decideWindow(scratch, stop)
	t.logWindow(setBits, scratch)
	for k, row := range rows {
		build.MOVQ(row, lastRows[k])
	}
	build.ADDQ(operand.U8(window), at)
	build.MOVQ(at, field("next"))
	build.JMP(next)

	place(stop)
	finish()
}

// lastVectorFirst is eachVector in another order, so that the last vector can start the sums.
func (t *target) lastVectorFirst(body func(cell func(base reg.Register) operand.Mem, last bool)) {
	loop, done := t.newLabel("vector"), t.newLabel("summed")
	body(func(base reg.Register) operand.Mem { return operand.Mem{Base: base} }, true)
	build.MOVQ(field("first"), column)
	build.TESTQ(column, column)
	build.JZ(done)
	place(loop)
	body(cells, false)
	build.ADDQ(operand.Imm(uint64(t.vector)), column)
	build.JNZ(loop)
	place(done)
}

// startOrAdd puts a·b in sum, or adds it.
func (t *target) startOrAdd(start bool, a, b operand.Op, sum int) {
	if start {
		t.mul(a, b, t.full(sum))
	} else {
		t.mulAdd(a, b, t.full(sum))
	}
}

// multiplyWindow leaves x₂·x₃, x₀·x₁, x₀·x₂, x₀·x₃ in patches, and x₁·x₂, x₁·x₃ at the end of register 0.
func (t *target) multiplyWindow() {
	sums := [window - 1][window]int{{1: patches + 1, patches + 2, patches + 3}, {2: 2, 3}, {3: patches}}
	zero(2)
	t.lastVectorFirst(func(cell func(reg.Register) operand.Mem, last bool) {
		t.eachPair(cell, last, func(x, other reg.Register, earlier, later int) {
			t.startOrAdd(last, x, other, sums[earlier][later])
		})
	})
	t.sumAcross(patches)
	t.sumAcross(0)
}

// preparePatches sets labels and signedSteps, and turns the products into patches.
func (t *target) preparePatches() {
	steps, spare, zeros := t.quad(signedSteps), t.quad(spareA), t.quad(1)
	unweighted := t.newLabel("unweighted")
	t.loadLabels(labels)
	t.broadcast(field("steps").Offset(16), steps)
	t.broadcast(field("steps").Offset(24), spare)
	t.blend(t.quad(labels), spare, steps, steps)
	build.MOVQ(field("rowWeights"), column)
	build.TESTQ(column, column)
	build.JZ(unweighted)
	for k := range window {
		build.MOVL(visit(k), updated.As32())
		build.ANDL(operand.U32(1<<31-1), updated.As32())
		t.broadcast(operand.Mem{Base: column, Index: updated, Scale: uint8(t.element)}, t.quad(spareB))
		build.VBLENDPS(t.elements(k, k+1), t.quad(spareB), spare, spare)
	}
	t.mul(spare, steps, steps)
	place(unweighted)

	// An update adds step·(x·x' + 1) to a later row's score.
	build.VMOVAPS(t.quad(0), t.quad(patches+1))
	t.spread(0, patches, patches+2)
	build.VXORPS(zeros, zeros, zeros)
	for k := range window - 1 {
		patch := t.quad(patches + k)
		t.spread(k, signedSteps, spareA)
		t.typed(x86.VFMADD213PS, x86.VFMADD213PD, spare, spare, patch)
		build.VXORPS(t.quad(labels), patch, patch)
		build.VBLENDPS(t.elements(0, k+1), zeros, patch, patch)
	}
}

// elements is the mask with which VBLENDPS picks the elements from..to of a window.
func (t *target) elements(from, to int) operand.U8 {
	return operand.U8(1<<(to*t.element/4) - 1<<(from*t.element/4))
}

// updateAndScore applies the last window's updates, and leaves this one's scores in register 0.
func (t *target) updateAndScore() {
	w, term := t.full(weightsNow), t.full(spareA)
	t.lastVectorFirst(func(cell func(reg.Register) operand.Mem, last bool) {
		build.VMOVUPS(cell(weights), w)
		for k, row := range lastRows {
			t.mul(cell(row), t.full(windowSteps+k), term)
			t.add(term, w, w)
		}
		if last {
			build.VANDPS(field("tail"), w, w)
		}
		build.VMOVUPS(w, cell(weights))
		for k, row := range rows {
			t.startOrAdd(last, cell(row), w, k)
		}
	})
	t.sumScores(0)
}

// decideWindow sets windowSteps and moves the bias, and leaves a bit for each mistake in the first of
// scratch. It jumps instead if a margin is in doubt.
func (t *target) decideWindow(scratch [2]reg.GPPhysical, unsure operand.LabelRef) {
	const patched, flags = 1, 2
	margins := t.quad(0)
	build.VXORPS(t.quad(labels), margins, margins)
	for k := range window {
		step := windowSteps + k
		t.compare(less, field("wrong"), margins, t.quad(flags))
		build.VANDPS(t.quad(flags), t.quad(signedSteps), t.quad(step))
		if k < window-1 {
			t.add(t.quad(patches+k), margins, t.quad(patched))
			t.spread(k, flags, flags)
			t.blend(t.quad(flags), t.quad(patched), margins, margins)
		}
		if k > 0 {
			t.spread(k, step, step)
		}
		if k == 0 || t.vector > window*t.element {
			t.broadcast(xmm(step), t.full(step))
		}
	}
	build.VMOVAPS(margins, t.quad(spareA))
	t.test(scratch[0], scratch[1])
	build.TESTL(scratch[0].As32(), scratch[1].As32())
	build.JNZ(unsure)
	t.moveOne(field("bias"), xmm(spareA))
	for k := range window {
		t.addOne(xmm(windowSteps+k), xmm(spareA), xmm(spareA))
	}
	t.moveOne(xmm(spareA), field("bias"))
}

// spread fills a window of one register with the k-th element of another.
func (t *target) spread(k, from, to int) {
	t.typed(x86.VPERMILPS, x86.VPERMPD, operand.U8(uint8(0x55*k)), t.quad(from), t.quad(to))
}

// logWindow logs the mistakes whose bits are in the first of scratch.
func (t *target) logWindow(setBits operand.Mem, scratch [2]reg.GPPhysical) {
	wrong, base := scratch[0], scratch[1]
	build.VMOVD(at.As32(), xmm(spareA))
	build.VPBROADCASTD(xmm(spareA), xmm(spareA))
	build.LEAQ(setBits, base)
	build.VPMOVZXBD(operand.Mem{Base: base, Index: wrong, Scale: 8}, xmm(spareB))
	build.VPADDD(xmm(spareA), xmm(spareB), xmm(spareB))
	build.MOVQ(field("log"), base)
	build.MOVQ(field("logged"), column)
	build.VMOVDQU(xmm(spareB), operand.Mem{Base: base, Index: column, Scale: 4})
	build.POPCNTL(wrong.As32(), wrong.As32())
	build.ADDQ(wrong, column)
	build.MOVQ(column, field("logged"))
}
