package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"plabatch/internal/asmgen/avx"
)

// sequential emits the loop for one learner. It branches on each window, and so runs ahead while there are
// no mistakes. It stops at the end, when the log is full, or before a row that it is unsure of.
func (t *target) sequential() {
	t.begin("sequential", "func(s *byte)", learner)
	suspect, notWrong := reg.R12, reg.R13
	clean, classified, found := t.newLabel("clean"), t.newLabel("classified"), t.newLabel("found")
	prefetched, ended, stop := t.newLabel("prefetched"), t.newLabel("ended"), t.newLabel("stop")
	build.MOVQ(field("examples"), examples)
	build.MOVQ(field("next"), at)

	setLabel(clean)
	t.score(false)
	setLabel(classified)
	t.classify(0, suspect, notWrong)
	build.CMPB(prefetching("wanted"), operand.U8(0))
	build.JEQ(prefetched)
	locatePrefetched()
	t.prefetchRows()
	setLabel(prefetched)
	build.TESTL(suspect.As32(), suspect.As32())
	build.JNZ(found)
	build.ADDQ(operand.U8(window), at)
	build.CMPQ(at, field("end"))
	build.JLT(clean)
	setLabel(ended)
	build.MOVQ(field("end"), at)
	setLabel(stop)
	build.MOVQ(at, field("next"))
	avx.Finish()

	setLabel(found)
	moveToSuspect(suspect, notWrong, suspect, ended, stop)
	t.prepareUpdate(nil, [2]reg.GPPhysical{reg.R14, reg.R15})
	locate(updated.As32(), updated)
	build.INCQ(at)
	t.score(true)
	build.MOVQ(field("logged"), reg.R14)
	build.CMPQ(reg.R14, field("maxUpdates"))
	build.JLT(classified)
	build.JMP(stop)
}

// accumulate emits sum += factors[i]·row for the row of each example, in order, in float64 and
// unfused. They must be whole windows. The sum is padded, and what lands in its padding is never read.
func (t *target) accumulate() {
	t.begin("accumulate", "func(s *byte, sum *float64, examples *uint32, factors []float64)", learner)
	sum, factors, count := weights, reg.R12, reg.R13
	next, loop := t.newLabel("window"), t.newLabel("vector")
	build.Load(build.Param("factors").Base(), factors)
	build.Load(build.Param("factors").Len(), count)
	build.Load(build.Param("examples"), examples)
	build.XORL(at.As32(), at.As32())

	setLabel(next)
	build.Load(build.Param("sum"), sum)
	locateWindow()
	for k := range rows {
		build.VBROADCASTSD(operand.Mem{Base: factors, Index: at, Scale: 8, Disp: 8 * k}, t.full(k))
	}
	build.MOVQ(field("first"), column)
	setLabel(loop)
	parts, term, total := 8/t.Element, t.full(scratchA), t.full(scratchB)
	for part := range parts {
		stored := operand.Mem{Base: sum, Disp: part * t.vector}
		build.VMOVUPD(stored, total)
		for k, row := range rows {
			if t.Element == 4 {
				build.VCVTPS2PD(cells(row).Offset(part*t.vector/2), term)
				build.VMULPD(term, t.full(k), term)
			} else {
				build.VMULPD(cells(row), t.full(k), term)
			}
			build.VADDPD(term, total, total)
		}
		build.VMOVUPD(total, stored)
	}
	build.ADDQ(operand.U32(parts*t.vector), sum)
	build.ADDQ(operand.Imm(uint64(t.vector)), column)
	build.JLE(loop)
	build.ADDQ(operand.U8(window), at)
	build.CMPQ(at, count)
	build.JLT(next)
	avx.Finish()
}

// writeMargins emits the loop that writes y·score for the examples up to end, in whole windows.
func (t *target) writeMargins() {
	into, next := reg.R12, t.newLabel("window")
	t.begin("margins", "func(s *byte, into *byte)", learner, into)
	build.MOVQ(field("w"), weights)
	build.MOVQ(field("examples"), examples)
	build.XORL(at.As32(), at.As32())
	setLabel(next)
	locateWindow()
	avx.Zero(window)
	t.eachVector(func(last bool) {
		build.VMOVUPS(cells(weights), t.full(weightsNow))
		for k, row := range rows {
			x := t.full(scratchB)
			build.VMOVUPS(cells(row), x)
			if last { // a NaN past the end of the row must not change the result
				build.VANDPS(field("tail"), x, x)
			}
			t.MulAdd(x, t.full(weightsNow), t.full(k))
		}
	})
	t.sumScores(0)
	t.margins(0)
	build.VMOVUPS(t.quad(scratchA), operand.Mem{Base: into, Index: at, Scale: uint8(t.Element)})
	build.ADDQ(operand.U8(window), at)
	build.CMPQ(at, field("end"))
	build.JLT(next)
	avx.Finish()
}
