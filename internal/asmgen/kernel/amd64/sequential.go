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
	t.begin("sequential", "func(s *byte)")
	suspect, notWrong := reg.R12, reg.R13
	clean, classified, found := t.newLabel("clean"), t.newLabel("classified"), t.newLabel("found")
	prefetched, ended, stop := t.newLabel("prefetched"), t.newLabel("ended"), t.newLabel("stop")
	build.Load(build.Param("s"), learner)
	build.MOVQ(field("examples"), examples)
	build.MOVQ(field("next"), at)

	place(clean)
	t.score(false)
	place(classified)
	t.classify(0, suspect, notWrong)
	build.CMPB(prefetching("wanted"), operand.U8(0))
	build.JEQ(prefetched)
	locatePrefetched()
	t.prefetchRows()
	place(prefetched)
	build.TESTL(suspect.As32(), suspect.As32())
	build.JNZ(found)
	build.ADDQ(operand.U8(window), at)
	build.CMPQ(at, field("end"))
	build.JLT(clean)
	place(ended)
	build.MOVQ(field("end"), at)
	place(stop)
	build.MOVQ(at, field("next"))
	avx.Finish()

	place(found)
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
	t.begin("accumulate", "func(s *byte, sum *float64, examples *uint32, factors []float64)")
	sum, factors, count := weights, reg.R12, reg.R13
	next, loop := t.newLabel("window"), t.newLabel("vector")
	build.Load(build.Param("s"), learner)
	build.Load(build.Param("factors").Base(), factors)
	build.Load(build.Param("factors").Len(), count)
	build.Load(build.Param("examples"), examples)
	build.XORL(at.As32(), at.As32())

	place(next)
	build.Load(build.Param("sum"), sum)
	locateWindow()
	for k := range rows {
		build.VBROADCASTSD(operand.Mem{Base: factors, Index: at, Scale: 8, Disp: 8 * k}, t.full(k))
	}
	build.MOVQ(field("first"), column)
	place(loop)
	parts, term, total := 8/t.Element, t.full(spareA), t.full(spareB)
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
	t.begin("margins", "func(s *byte, into *byte)")
	into, next := reg.R12, t.newLabel("window")
	build.Load(build.Param("s"), learner)
	build.Load(build.Param("into"), into)
	build.MOVQ(field("w"), weights)
	build.MOVQ(field("examples"), examples)
	build.XORL(at.As32(), at.As32())
	place(next)
	locateWindow()
	avx.Zero(window)
	t.eachVector(func(last bool) {
		build.VMOVUPS(cells(weights), t.full(weightsNow))
		for k, row := range rows {
			x := t.full(spareB)
			build.VMOVUPS(cells(row), x)
			if last { // a NaN past the end of the row must not change the result
				build.VANDPS(field("tail"), x, x)
			}
			t.MulAdd(x, t.full(weightsNow), t.full(k))
		}
	})
	t.sumScores(0)
	t.margins(0)
	build.VMOVUPS(t.quad(spareA), operand.Mem{Base: into, Index: at, Scale: uint8(t.Element)})
	build.ADDQ(operand.U8(window), at)
	build.CMPQ(at, field("end"))
	build.JLT(next)
	avx.Finish()
}
