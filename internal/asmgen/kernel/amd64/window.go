package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"plabatch/internal/asmgen/avx"
)

// The vector registers that keep one role. The accumulators start at 0.
const (
	stepRegister = 12
	weightsNow   = 13
	scratchA     = 14
	scratchB     = 15
)

// Comparisons that hold for NaN.
const (
	notLess    = operand.U8(0x15)
	notGreater = operand.U8(0x1a)
)

func locateWindow() {
	for k, row := range rows {
		locate(exampleAt(k), row)
	}
}

// score leaves the scores of the window that starts at examples[at] in register 0. With update, it
// applies the pending update on the way.
func (t *target) score(update bool) {
	locateWindow()
	build.MOVQ(field("w"), weights)
	avx.Zero(window)
	t.eachVector(func(last bool) {
		if update {
			t.updateVector(cells(updated), cells(weights), last)
		} else {
			build.VMOVUPS(cells(weights), t.full(weightsNow))
		}
		for k, row := range rows {
			t.MulAdd(cells(row), t.full(weightsNow), t.full(k))
		}
	})
	t.sumScores(0)
}

// updateVector adds step·row to a vector of weights, in two roundings as the reference does.
func (t *target) updateVector(row, weights operand.Mem, last bool) {
	w := t.full(weightsNow)
	t.Mul(row, t.full(stepRegister), w)
	if last {
		build.VANDPS(field("tail"), w, w)
	}
	t.Add(weights, w, w)
	build.VMOVUPS(w, weights)
}

// sumScores reduces the four accumulators from first on into the first one, and adds the bias.
func (t *target) sumScores(first int) {
	t.halveAcross(first)
	t.Broadcast(field("bias"), t.quad(first+1))
	t.Add(t.quad(first+1), t.quad(first), t.quad(first))
	t.Add(t.quad(scratchA), t.quad(first), t.quad(first))
}

// halveAcross leaves half of each accumulator's sum in the first one, and half in scratchA.
func (t *target) halveAcross(first int) {
	for n := first; n < first+window && t.vector == 64; n++ {
		build.VEXTRACTF64X4(operand.U8(1), t.full(n), avx.YMM(scratchA))
		t.Add(avx.YMM(scratchA), avx.YMM(n), avx.YMM(n))
	}
	a, b, c, d := avx.YMM(first), avx.YMM(first+1), avx.YMM(first+2), avx.YMM(first+3)
	scratch := avx.YMM(scratchA)
	interleave := func(low, high func(...operand.Op), x, y reg.Register) {
		high(y, x, scratch)
		low(y, x, x)
		t.Add(scratch, x, x)
	}
	if t.Element == 4 {
		interleave(build.VUNPCKLPS, build.VUNPCKHPS, a, b)
		interleave(build.VUNPCKLPS, build.VUNPCKHPS, c, d)
		interleave(build.VUNPCKLPD, build.VUNPCKHPD, a, c)
		build.VEXTRACTF128(operand.U8(1), a, avx.XMM(scratchA))
	} else {
		interleave(build.VUNPCKLPD, build.VUNPCKHPD, a, b)
		interleave(build.VUNPCKLPD, build.VUNPCKHPD, c, d)
		build.VPERM2F128(operand.U8(0x21), c, a, scratch)
		build.VBLENDPD(operand.U8(0b1100), c, a, a)
	}
}

// classify compares a window's margins with the bounds. See compareWithBounds.
func (t *target) classify(scores int, suspect, notWrong reg.GPPhysical) {
	t.margins(scores)
	t.compareWithBounds(suspect, notWrong)
}

// margins puts y·score in scratchA.
func (t *target) margins(scores int) {
	t.loadLabels(scratchA)
	build.VXORPS(t.quad(scores), t.quad(scratchA), t.quad(scratchA))
}

// loadLabels fills a register with the sign bits of the window's y.
func (t *target) loadLabels(into int) {
	signs := t.quad(into)
	if t.Element == 4 {
		build.VMOVDQU(exampleAt(0), signs)
	} else {
		build.VPMOVSXDQ(exampleAt(0), signs)
	}
	build.VANDPS(t.signs, signs, signs)
}

// compareWithBounds sets a bit of suspect for each margin that is not surely right, and a bit of notWrong, if
// given, for each that is not surely wrong.
func (t *target) compareWithBounds(suspect, notWrong reg.GPPhysical) {
	margins, flags := t.quad(scratchA), t.quad(scratchB)
	test := func(relation operand.U8, limit string, bits reg.GPPhysical) {
		t.Compare(relation, field(limit), margins, flags)
		if t.Element == 4 {
			build.VMOVMSKPS(flags, bits.As32())
		} else {
			build.VMOVMSKPD(flags, bits.As32())
		}
	}
	test(notGreater, "upperBound", suspect)
	if notWrong != nil {
		test(notLess, "lowerBound", notWrong)
	}
}

// moveToSuspect moves at to the first suspect row, and leaves that row's index in the window in
// offset. It jumps if the row is past the end, or not surely wrong.
func moveToSuspect(suspect, notWrong, offset reg.GPPhysical, ended, unsure operand.LabelRef) {
	build.TZCNTL(suspect.As32(), offset.As32())
	build.ADDQ(offset, at)
	build.CMPQ(at, field("end"))
	build.JGE(ended)
	build.BTL(offset.As32(), notWrong.As32())
	build.JCS(unsure)
}

// prepareUpdate makes examples[at] the pending update: it logs it, moves the bias, and loads the
// example and the step. If hit is given and 0, the step is zero and the log does not grow. It overwrites
// the first two of scratch.
func (t *target) prepareUpdate(hit reg.GPPhysical, scratch [2]reg.GPPhysical) {
	a, b := scratch[0], scratch[1]
	build.MOVQ(field("logged"), a)
	build.MOVQ(field("log"), b)
	build.MOVL(at.As32(), operand.Mem{Base: b, Index: a, Scale: 4})
	if hit == nil {
		build.INCQ(a)
	} else {
		build.ADDQ(hit, a)
	}
	build.MOVQ(a, field("logged"))

	t.loadStep(hit, a, b)
	t.AddOne(field("bias"), avx.XMM(stepRegister), avx.XMM(scratchA))
	t.MoveOne(avx.XMM(scratchA), field("bias"))
}

// loadStep loads examples[at] and a vector of its step, which is zero if hit is given and 0. It overwrites a and b.
func (t *target) loadStep(hit, a, b reg.GPPhysical) {
	step := t.full(stepRegister)
	build.MOVL(exampleAt(0), updated.As32())
	build.MOVL(updated.As32(), a.As32())
	build.SHRL(operand.U8(31), a.As32())
	if hit == nil {
		t.Broadcast(field("steps").Offset(16).Idx(a, 8), step)
	} else {
		build.LEAQ(operand.Mem{Base: a, Index: hit, Scale: 2}, a)
		t.Broadcast(field("steps").Idx(a, 8), step)
	}
	unweighted := t.newLabel("unweighted")
	build.MOVQ(field("rowWeights"), b)
	build.TESTQ(b, b)
	build.JZ(unweighted)
	build.MOVL(updated.As32(), a.As32())
	build.ANDL(operand.U32(1<<31-1), a.As32())
	t.Broadcast(operand.Mem{Base: b, Index: a, Scale: uint8(t.Element)}, t.full(scratchA))
	t.Mul(t.full(scratchA), step, step)
	setLabel(unweighted)
}

// locatePrefetched puts the rows that are due for prefetching in rows. It overwrites column and updated.
func locatePrefetched() {
	later, within := updated, column
	build.MOVQ(prefetching("spanMask"), within)
	build.MOVQ(at, later)
	build.ORQ(within, later)
	build.ANDQ(at, within)
	build.SHRQ(operand.U8(2), within)
	build.ADDQ(within, later)
	build.ADDQ(prefetching("lead"), later)
	build.CMPQ(later, prefetching("last"))
	build.CMOVQGT(prefetching("last"), later)
	for k, row := range rows {
		if k > 0 {
			build.ADDQ(prefetching("spacing"), later)
		}
		locate(operand.Mem{Base: examples, Index: later, Scale: 4}, row)
	}
}

// prefetchRows asks for the start of each row. The processor follows on by itself.
func (t *target) prefetchRows() {
	loop := t.newLabel("prefetch")
	build.MOVQ(field("first"), column)
	setLabel(loop)
	for _, row := range rows {
		build.PREFETCHT0(cells(row))
	}
	build.ADDQ(operand.U8(64), column)
	build.CMPQ(column, prefetching("rowEnd"))
	build.JLT(loop)
}
