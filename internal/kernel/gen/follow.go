package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// listSetBits emits a table that turns eight bits into their places, a byte each, so that logging need not
// branch on a mistake.
func listSetBits() operand.Mem {
	table := build.GLOBL("setBits", build.RODATA|build.NOPTR)
	for pattern := range 256 {
		places := uint64(0)
		for place := 7; place >= 0; place-- {
			if pattern>>place&1 == 1 {
				places = places<<8 | uint64(place)
			}
		}
		build.DATA(8*pattern, operand.U64(places))
	}
	return table
}

// logScript emits the routine that logs a lane's mistakes from a seat's script, and moves the lane on
// to stop or to a doubtful scene. The script's first scene starts at the example from.
func logScript(table operand.Mem) {
	build.TEXT("logScript", build.NOSPLIT, "func(s *byte, script *uint32, from, stop int)")
	const first, eight, places = 0, 1, 2
	script, stop, log, logged, wrong, setBits, skipped, left := reg.R8, reg.R9, reg.R10, reg.R11, reg.R12, reg.R13, reg.R14, reg.R15
	build.Load(build.Param("s"), lane)
	build.Load(build.Param("script"), script)
	build.Load(build.Param("stop"), stop)
	build.MOVQ(field("log"), log)
	build.MOVQ(field("logged"), logged)
	build.LEAQ(table, setBits)
	build.MOVL(operand.U32(8), column.As32())
	build.VMOVD(column.As32(), xmm(eight))
	build.VPBROADCASTD(xmm(eight), ymm(eight))
	build.Load(build.Param("from"), at)
	build.MOVQ(field("next"), skipped)
	build.SUBQ(at, skipped)
	build.VMOVD(at.As32(), xmm(first))
	build.VPBROADCASTD(xmm(first), ymm(first))

	build.Label("scene")
	build.CMPL(operand.Mem{Base: script, Disp: seatBytes}, operand.U8(0))
	build.JNE(operand.LabelRef("stop"))
	build.SHRXL(skipped.As32(), operand.Mem{Base: script}, wrong.As32())
	build.SHLXL(skipped.As32(), wrong.As32(), wrong.As32())
	build.XORL(skipped.As32(), skipped.As32())
	build.LEAQ(operand.Mem{Base: at, Disp: sceneRows}, left)
	build.CMPQ(left, stop)
	build.CMOVQGT(stop, left)
	build.MOVQ(left, field("next"))
	build.SUBQ(at, left)
	build.BZHIL(left.As32(), wrong.As32(), wrong.As32())
	for range sceneRows / 8 {
		build.MOVBLZX(wrong.As8(), column.As32())
		build.SHRL(operand.U8(8), wrong.As32())
		build.VPMOVZXBD(operand.Mem{Base: setBits, Index: column, Scale: 8}, ymm(places))
		build.VPADDD(ymm(first), ymm(places), ymm(places))
		build.VPADDD(ymm(eight), ymm(first), ymm(first))
		build.VMOVDQU(ymm(places), operand.Mem{Base: log, Index: logged, Scale: 4})
		build.POPCNTL(column.As32(), column.As32())
		build.ADDQ(column, logged)
	}
	build.ADDQ(operand.U8(2*seatBytes), script)
	build.ADDQ(operand.U8(sceneRows), at)
	build.CMPQ(at, stop)
	build.JLT(operand.LabelRef("scene"))
	build.Label("stop")
	build.MOVQ(logged, field("logged"))
	finish()
}

// apply emits the updates for the log's entries from a given one on, of which there must be one. It
// goes through them once for each run of vectors of the weights, which stay in registers meanwhile.
func (t *target) apply() {
	t.begin("apply", "func(s *byte, from int)")
	i, log, which, x := reg.R12, reg.R13, reg.R14, reg.R15
	const bias = 8
	next, applied := t.newLabel("run"), t.newLabel("applied")
	build.Load(build.Param("s"), lane)
	build.MOVQ(field("visits"), visits)
	build.MOVQ(field("log"), log)
	build.MOVQ(field("w"), weights)
	build.MOVQ(field("first"), column)

	place(next)
	build.Load(build.Param("from"), i)
	t.moveOne(field("bias"), xmm(bias))
	build.MOVQ(field("x"), x)
	build.ADDQ(column, x)
	for _, vectors := range []int{8, 6, 4, 3, 2, 1} {
		update, shorter := t.newLabel("update"), t.newLabel("shorter")
		build.CMPQ(column, operand.I32(int32((1-vectors)*t.vector)))
		build.JGT(shorter)
		for v := range vectors {
			build.VMOVUPS(cells(weights).Offset(v*t.vector), t.full(v))
		}
		place(update)
		build.MOVL(operand.Mem{Base: log, Index: i, Scale: 4}, at.As32())
		t.loadStep(nil, which, rows[0])
		build.ANDL(operand.U32(1<<31-1), updated.As32())
		t.addOne(xmm(stepRegister), xmm(bias), xmm(bias))
		build.IMULQ(field("stride"), updated)
		for v := range vectors {
			t.mul(operand.Mem{Base: x, Index: updated, Scale: 1, Disp: v * t.vector}, t.full(stepRegister), t.full(spareA))
			t.add(t.full(spareA), t.full(v), t.full(v))
		}
		build.INCQ(i)
		build.CMPQ(i, field("logged"))
		build.JLT(update)
		for v := range vectors {
			build.VMOVUPS(t.full(v), cells(weights).Offset(v*t.vector))
		}
		build.ADDQ(operand.U32(uint32(vectors*t.vector)), column)
		build.JLE(next)
		build.JMP(applied)
		place(shorter)
	}
	place(applied)
	t.moveOne(xmm(bias), field("bias"))
	build.VMOVUPS(field("tail"), t.full(spareA))
	build.VANDPS(operand.Mem{Base: weights}, t.full(spareA), t.full(spareA))
	build.VMOVUPS(t.full(spareA), operand.Mem{Base: weights})
	finish()
}
