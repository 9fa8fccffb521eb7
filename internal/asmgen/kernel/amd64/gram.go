package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"plabatch/internal/asmgen/avx"
)

// loadGram takes the window's products from the learner's gramCache, if it has any and they are there.
// Otherwise it computes them, and leaves them there for the next epoch.
func (g tiler) loadGram() {
	entry, tag := weights, avx.XMM(0)
	missed, done := g.newLabel("missed"), g.newLabel("gram")
	eachLine := func(move func(stacked, kept operand.Mem)) {
		for r := range window - 1 {
			move(g.gram.Offset(32*r), operand.Mem{Base: entry, Disp: 16 + r*window*g.Element})
		}
	}
	findEntry := func(none operand.LabelRef) {
		build.CMPQ(field("gramCache"), operand.U8(0))
		build.JEQ(none)
		build.MOVQ(g.start, at)
		build.MOVL(exampleAt(0), entry.As32())
		build.ANDL(operand.U32(1<<31-window), entry.As32())
		build.IMUL3Q(operand.U8(uint8(4+(window-1)*g.Element)), entry, entry)
		build.ADDQ(field("gramCache"), entry)
		build.VMOVDQU(exampleAt(0), tag)
		build.VPADDD(tag, tag, tag) // drops the labels
	}
	findEntry(missed)
	build.VPXOR(operand.Mem{Base: entry}, tag, tag)
	build.VPTEST(tag, tag)
	build.JNZ(missed)
	eachLine(func(stacked, kept operand.Mem) {
		build.VMOVUPS(kept, g.quad(0))
		build.VMOVUPS(g.quad(0), stacked)
	})
	build.JMP(done)

	place(missed)
	g.fillGram()
	findEntry(done)
	build.VMOVDQU(tag, operand.Mem{Base: entry})
	eachLine(func(stacked, kept operand.Mem) {
		build.VMOVUPS(stacked, g.quad(0))
		build.VMOVUPS(g.quad(0), kept)
	})
	place(done)
	build.VMOVUPS(g.quad(0), g.gram.Offset(32*(window-1))) // unused, but stale bits could be slow denormals
}

// fillGram computes x·x' for each row of the window and each later one.
func (g tiler) fillGram() {
	avx.Zero((window - 1) * window)
	g.eachVector(func(last bool) {
		g.eachPair(cells, last, func(x, other reg.Register, earlier, later int) {
			g.MulAdd(x, other, g.full(earlier*window+later))
		})
	})
	for r := range window - 1 {
		g.sumAcross(r * window)
		build.VMOVUPS(g.quad(r*window), g.gram.Offset(32*r))
	}
}

// eachPair loads a vector of each of the window's rows into the last four registers, and emits body for
// each pair of them.
func (t *target) eachPair(cell func(row reg.Register) operand.Mem, last bool, body func(x, other reg.Register, earlier, later int)) {
	loaded := [window]int{stepRegister, weightsNow, spareA, spareB}
	for later, row := range rows {
		x := t.full(loaded[later])
		build.VMOVUPS(cell(row), x)
		if last {
			build.VANDPS(field("tail"), x, x)
		}
		for earlier := range later {
			body(x, t.full(loaded[earlier]), earlier, later)
		}
	}
}
