package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"plabatch/internal/asmgen/avx"
)

// interleavedRowBytes is kernel.InterleavedRowBytes.
const interleavedRowBytes = 384

// interleaved emits the loop that takes turns among unrelated learners of one width, a window each. It never
// branches on a mistake, but updates with a step of zero when there is none. A round scores every
// learner and then decides for every learner, which keeps each chain of dependent instructions short
// enough for the processor to overlap several. It returns the first learner that ends or meets a row
// that it is unsure of; other learners may then have an update pending.
func (t *target) interleaved() {
	t.begin("interleaved", "func(learners []*byte) int")
	learners, turn, stride, sign := reg.R13, reg.R14, reg.R15, reg.R12
	round, score, decide := t.newLabel("round"), t.newLabel("score"), t.newLabel("decide")
	ended, stop := t.newLabel("ended"), t.newLabel("stop")
	selectLearner := func() {
		build.MOVQ(operand.Mem{Base: learners, Index: turn, Scale: 8}, learner)
		build.MOVQ(field("examples"), examples)
		build.MOVQ(field("next"), at)
	}
	build.Load(build.Param("learners").Base(), learners)
	build.MOVQ(operand.Mem{Base: learners}, learner)
	build.MOVQ(field("stride"), stride)
	build.MOVL(operand.U32(1<<31), sign.As32())

	setLabel(round)
	build.Load(build.Param("learners").Len(), turn)
	build.DECQ(turn)
	avx.Align(cacheLine)
	setLabel(score)
	selectLearner()
	t.scoreShortRows(stride, sign)
	build.DECQ(turn)
	build.JGE(score)

	build.Load(build.Param("learners").Len(), turn)
	build.DECQ(turn)
	setLabel(decide)
	selectLearner()
	offset, notWrong, hit := rows[0], rows[1], rows[2]
	build.VMOVUPS(field("scores"), t.quad(scratchA))
	build.XORL(hit.As32(), hit.As32())
	t.compareWithBounds(offset, notWrong)
	build.TESTL(offset.As32(), offset.As32())
	build.SETNE(hit.As8())
	build.ORL(operand.U8(1<<window), offset.As32())
	moveToSuspect(offset, notWrong, offset, ended, stop)
	t.prepareUpdate(hit, [2]reg.GPPhysical{rows[0], rows[1]})
	t.MoveOne(avx.XMM(stepRegister), field("pendingStep"))
	build.ANDNL(updated.As32(), sign.As32(), updated.As32())
	build.IMULQ(stride, updated)
	build.MOVQ(updated, field("pendingRow"))
	build.ADDQ(hit, at)
	build.MOVQ(at, field("next"))
	build.DECQ(turn)
	build.JGE(decide)
	build.JMP(round)

	setLabel(ended)
	build.MOVQ(field("end"), at)
	setLabel(stop)
	build.MOVQ(at, field("next"))
	build.Store(turn, build.ReturnIndex(0))
	avx.Finish()
}

// scoreShortRows applies a learner's pending update, and stores the margins of its next window. It is
// unrolled from the row's last vector down, so the rows need only their offsets from one base.
func (t *target) scoreShortRows(stride, sign reg.GPPhysical) {
	for k, row := range rows {
		build.ANDNL(exampleAt(k), sign.As32(), row.As32())
		build.IMULQ(stride, row)
	}
	base, w, summed := column, t.full(weightsNow), t.newLabel("summed")
	build.MOVQ(field("x"), base)
	build.MOVQ(field("w"), weights)
	build.MOVQ(field("pendingRow"), updated)
	t.Broadcast(field("pendingStep"), t.full(stepRegister))
	build.MOVQ(operand.U32(0), field("pendingStep"))
	for back := 0; back < interleavedRowBytes; back += t.vector {
		cell := func(offset reg.Register) operand.Mem {
			return operand.Mem{Base: base, Index: offset, Scale: 1, Disp: -back}
		}
		if back > 0 {
			build.CMPQ(stride, operand.U32(uint32(back)))
			build.JLE(summed)
		}
		t.updateVector(cell(updated), operand.Mem{Base: weights, Disp: -back}, back == 0)
		for k, row := range rows {
			if back == 0 {
				t.Mul(cell(row), w, t.full(k))
			} else {
				t.MulAdd(cell(row), w, t.full(k))
			}
		}
	}
	setLabel(summed)
	t.sumScores(0)
	t.margins(0)
	build.VMOVUPS(t.quad(scratchA), field("scores"))
}
