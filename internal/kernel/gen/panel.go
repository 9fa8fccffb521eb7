package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The layout of a kernel.Panel.
const (
	seats       = 8
	sceneRows   = 32
	seatBytes   = 4 * seats // a vector: one float32 for each seat
	columnBytes = window * seatBytes
	pairs       = window * (window - 1) / 2
)

// staged is a field of the kernel.stage that the routine was given.
func staged(name string) operand.Mem {
	return operand.Mem{Symbol: operand.Symbol{Name: "stage_" + name}, Base: lane}
}

// pair numbers the product of a window's row with an earlier one.
func pair(earlier, later int) int { return later*(later-1)/2 + earlier }

// multiplyRows emits the routine that fills in the products of each window's rows.
func multiplyRows() {
	build.TEXT("multiplyRows", build.NOSPLIT, "func(s *byte, cells *float32, windows int)")
	const loaded = pairs
	cells, windows := reg.R8, reg.R9
	build.Load(build.Param("s"), lane)
	build.Load(build.Param("cells"), cells)
	build.Load(build.Param("windows"), windows)

	build.Label("window")
	build.MOVQ(staged("columns"), column)
	zero(pairs)
	build.Label("column")
	for r := range window {
		build.VMOVUPS(operand.Mem{Base: cells, Disp: r * seatBytes}, ymm(loaded+r))
		for earlier := range r {
			build.VFMADD231PS(ymm(loaded+earlier), ymm(loaded+r), ymm(pair(earlier, r)))
		}
	}
	build.ADDQ(operand.U32(columnBytes), cells)
	build.DECQ(column)
	build.JNZ(operand.LabelRef("column"))
	for p := range pairs {
		build.VMOVUPS(ymm(p), operand.Mem{Base: cells, Disp: columnBytes + p*seatBytes})
	}
	build.ADDQ(operand.U32(columnBytes+pairs*seatBytes), cells)
	build.DECQ(windows)
	build.JNZ(operand.LabelRef("window"))
	finish()
}

// rehearse emits the loop that takes every seat through a scene's windows. No address depends on a
// mistake and nothing branches on one: a row that is right adds zero times itself. A window's rows
// are scored at once, and each is then patched for the updates of those before it.
func rehearse() {
	build.TEXT("rehearse", build.NOSPLIT, "func(s *byte, cells *float32, windows int, into *byte)")
	const margins, steps, w, flags, wrong, closest, signBit, learning, updates = 0, 4, 8, 9, 10, 11, 12, 13, 14
	cells, previous, windows, out := reg.R8, reg.R9, reg.R10, reg.R11
	build.Load(build.Param("s"), lane)
	build.Load(build.Param("cells"), cells)
	build.Load(build.Param("windows"), windows)
	build.MOVQ(staged("previous"), previous)
	for r := range window {
		build.VMOVUPS(staged("pending").Offset(r*seatBytes), ymm(steps+r))
	}
	build.VMOVUPS(staged("learning"), ymm(learning))
	build.VMOVUPS(staged("updates"), ymm(updates))
	build.VPXOR(xmm(wrong), xmm(wrong), xmm(wrong))
	build.VPCMPEQD(ymm(closest), ymm(closest), ymm(closest))
	build.VPSLLD(operand.U8(31), ymm(closest), ymm(signBit))

	build.Label("window")
	for r := range window {
		build.VMOVUPS(staged("head"), ymm(margins+r))
	}
	build.MOVQ(cells, at)
	build.LEAQ(staged("weights"), weights)
	build.MOVQ(staged("columns"), column)
	build.Instruction(alignLoop())
	build.Label("column")
	build.VMOVUPS(operand.Mem{Base: weights}, ymm(w))
	for r := range window {
		build.VFMADD231PS(operand.Mem{Base: previous, Disp: r * seatBytes}, ymm(steps+r), ymm(w))
	}
	build.VMOVUPS(ymm(w), operand.Mem{Base: weights})
	for r := range window {
		build.VFMADD231PS(operand.Mem{Base: cells, Disp: r * seatBytes}, ymm(w), ymm(margins+r))
	}
	for line := 0; line < columnBytes; line += 64 {
		build.PREFETCHT0(operand.Mem{Base: cells, Disp: 1024 + line})
	}
	build.ADDQ(operand.U8(seatBytes), weights)
	build.SUBQ(operand.I8(-columnBytes), previous)
	build.SUBQ(operand.I8(-columnBytes), cells)
	build.DECQ(column)
	build.JNZ(operand.LabelRef("column"))

	for r := range window {
		margin, step := ymm(margins+r), ymm(steps+r)
		build.VANDPS(operand.Mem{Base: cells, Disp: r * seatBytes}, ymm(learning), step)
		build.VPSRAD(operand.U8(31), margin, ymm(flags))
		build.VANDPS(ymm(flags), step, step)
		for later := r + 1; later < window; later++ {
			build.VFMADD231PS(operand.Mem{Base: cells, Disp: columnBytes + pair(r, later)*seatBytes}, step, ymm(margins+later))
		}
		build.VPSUBD(ymm(flags), ymm(updates), ymm(updates))
		build.VANDPS(ymm(signBit), margin, ymm(flags))
		build.VPSRLD(operand.U8(1), ymm(wrong), ymm(wrong))
		build.VORPS(ymm(flags), ymm(wrong), ymm(wrong))
		build.VXORPS(ymm(flags), margin, margin)
		build.VPMINUD(margin, ymm(closest), ymm(closest)) // sizes compare as their bits do
	}
	build.MOVQ(at, previous)
	build.ADDQ(operand.U32(columnBytes+pairs*seatBytes), cells)
	build.DECQ(windows)
	build.JNZ(operand.LabelRef("window"))

	build.MOVQ(previous, staged("previous"))
	for r := range window {
		build.VMOVUPS(ymm(steps+r), staged("pending").Offset(r*seatBytes))
	}
	// The first row's bit comes down to the lowest place.
	build.Load(build.Param("windows"), windows)
	build.IMUL3Q(operand.I8(-window), windows, windows)
	build.ADDQ(operand.U8(sceneRows), windows)
	build.VMOVQ(windows, xmm(flags))
	build.VPSRLD(xmm(flags), ymm(wrong), ymm(wrong))
	build.Load(build.Param("into"), out)
	build.VMOVUPS(ymm(wrong), operand.Mem{Base: out})
	build.VMOVUPS(ymm(updates), staged("updates"))

	// This is the formula that Panel.setRule derives.
	count, slack := ymm(updates), ymm(w)
	build.VCVTDQ2PS(count, count)
	build.VMOVUPS(staged("squaredNorm"), slack)
	build.VFMADD231PS(staged("growth"), count, slack)
	build.VSQRTPS(slack, slack)
	build.VMULPS(staged("reach"), slack, slack)
	build.VADDPS(staged("excess"), slack, slack)
	build.VMULPS(staged("perUpdate"), count, count)
	build.VADDPS(staged("perScore"), count, count)
	build.VMULPS(count, slack, slack)
	build.VCMPPS(notGreater, slack, ymm(closest), slack)
	build.VMOVUPS(slack, operand.Mem{Base: out, Disp: seatBytes})
	finish()
}
