package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"plabatch/internal/asmgen/avx"
)

// fourRows hold the addresses of the rows that these routines take together.
var fourRows = []reg.Register{reg.R11, reg.R12, reg.R13, reg.R15}

// sumSquares turns four columns of four rows on their side, so that each row's sum keeps its order in one lane.
func sumSquares(f avx.Float) {
	sums, total := reg.RDI, reg.Y8
	avx.Begin(f.Name("sumSquares"), "func(sums *[4]float64, a, b, c, d *byte, width int)",
		sums, fourRows[0], fourRows[1], fourRows[2], fourRows[3], width)
	avx.Clear(8)
	eachColumn(4, width, func() {
		for i, row := range fourRows {
			x := avx.Indexed(row, column, f.Element)
			build.PREFETCHT0(x.Offset(1024))
			f.Widen(x, avx.YMM(i))
			build.VMULPD(avx.YMM(i), avx.YMM(i), avx.YMM(i))
		}
		for _, i := range []int{0, 2} {
			build.VUNPCKLPD(avx.YMM(i+1), avx.YMM(i), avx.YMM(4+i))
			build.VUNPCKHPD(avx.YMM(i+1), avx.YMM(i), avx.YMM(5+i))
		}
		const lowHalves, highHalves = 0x20, 0x31
		for _, halves := range []uint8{lowHalves, highHalves} {
			for parity := range 2 {
				build.VPERM2F128(operand.U8(halves), avx.YMM(6+parity), avx.YMM(4+parity), reg.Y0)
				build.VADDPD(reg.Y0, total, total)
			}
		}
	})
	build.VMOVUPD(total, avx.At(sums))
	avx.Finish()
}

// transpose moves eight float32 columns to four rows at a time. Each half of a register has four of the columns.
func transpose() {
	single, stride, columns, spacing, from := avx.Float{Element: 4}, width, reg.RDI, reg.R8, reg.R9
	end := reg.R10
	avx.Begin("transposeF32", "func(cells, columns *float32, rows *int32, count, width, stride, spacing int)",
		cells, columns, rows, count, end, stride, spacing)
	build.Label("rows")
	for i, row := range fourRows {
		locate(single, avx.At(rows).Offset(4*i), row)
	}
	build.MOVQ(columns, from)
	eachColumn(8, end, func() {
		for i := range 8 {
			if i < 4 {
				build.VMOVUPS(avx.At(from), avx.XMM(i))
			} else {
				build.VINSERTF128(operand.U8(1), avx.At(from), avx.YMM(i-4), avx.YMM(i-4))
			}
			build.LEAQ(avx.Indexed(from, spacing, 4), from)
		}
		for _, i := range []int{0, 2} {
			build.VUNPCKLPS(avx.YMM(i+1), avx.YMM(i), avx.YMM(4+i))
			build.VUNPCKHPS(avx.YMM(i+1), avx.YMM(i), avx.YMM(5+i))
		}
		for half := range 2 {
			build.VUNPCKLPD(avx.YMM(6+half), avx.YMM(4+half), avx.YMM(2*half))
			build.VUNPCKHPD(avx.YMM(6+half), avx.YMM(4+half), avx.YMM(2*half+1))
		}
		for i, row := range fourRows {
			build.VMOVUPS(avx.YMM(i), avx.Indexed(row, column, 4))
		}
	})
	build.ADDQ(operand.Imm(16), columns)
	build.ADDQ(operand.Imm(16), rows)
	build.SUBQ(operand.Imm(4), count)
	build.JNZ(operand.LabelRef("rows"))
	avx.Finish()
}
