// Command amd64 writes the AVX2 forms of package dataset's loops, for float32 and float64 cells.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"plabatch/internal/asmgen/avx"
)

// The registers that have one role in all the routines.
var (
	cells  = reg.RBX
	rows   = reg.RSI // points at the current row's number
	count  = reg.RCX // of the rows left
	width  = reg.RDX
	row    = reg.R11
	column = reg.RAX
)

func main() {
	for _, f := range avx.Floats {
		addMoments(f)
		scaleRows(f)
		sumSquares(f)
	}
	transpose()
	build.Generate()
}

// locate turns a row's number into its address.
func locate(f avx.Float, number operand.Mem, into reg.Register) {
	build.MOVLQSX(number, into)
	build.IMULQ(width, into)
	build.LEAQ(avx.Indexed(cells, into, f.Element), into)
}

func eachRow(f avx.Float, body func()) {
	build.Label("row")
	locate(f, avx.At(rows), row)
	body()
	build.ADDQ(operand.Imm(4), rows)
	build.DECQ(count)
	build.JNZ(operand.LabelRef("row"))
}

// eachColumn emits body for so many columns at a time, at least once and until end.
func eachColumn(step uint64, end reg.Register, body func()) {
	build.XORL(column.As32(), column.As32())
	build.Label("columns")
	body()
	build.ADDQ(operand.Imm(step), column)
	build.CMPQ(column, end)
	build.JB(operand.LabelRef("columns"))
}

// What addMoments reads past the end of a row lands in the padding of the sums.
func addMoments(f avx.Float) {
	sums, squares, lows, highs, origin := reg.RDI, reg.R8, reg.R10, reg.R12, reg.R9
	avx.Begin(f.Name("addMoments"), "func(sums, squares, lows, highs, origin *float64, cells *byte, rows *int32, count, width int)",
		sums, squares, lows, highs, origin, cells, rows, count, width)
	eachRow(f, func() {
		eachColumn(8, width, func() {
			x, difference, square := avx.Indexed(row, column, f.Element), reg.Y0, reg.Y1
			build.PREFETCHT0(x.Offset(2048))
			for _, first := range []int{0, 4} {
				four := func(array reg.Register) operand.Mem { return avx.Indexed(array, column, 8).Offset(8 * first) }
				f.Widen(x.Offset(first*f.Element), difference)
				build.VMINPD(four(lows), difference, reg.Y2) // for a NaN these give the operand in memory
				build.VMAXPD(four(highs), difference, reg.Y3)
				build.VMOVUPD(reg.Y2, four(lows))
				build.VMOVUPD(reg.Y3, four(highs))
				build.VSUBPD(four(origin), difference, difference)
				build.VMULPD(difference, difference, square)
				build.VADDPD(four(sums), difference, difference)
				build.VADDPD(four(squares), square, square)
				build.VMOVUPD(difference, four(sums))
				build.VMOVUPD(square, four(squares))
			}
		})
	})
	avx.Finish()
}

// scaleRows prefetches the row at rows[ahead]. A row's last four columns may overlap
// those before.
func scaleRows(f avx.Float) {
	into, mean, gain, ahead, laterRow, lastFour := reg.RDI, reg.R8, reg.R9, reg.R10, reg.R12, reg.R13
	avx.Begin(f.Name("scaleRows"), "func(into *float32, mean, gain *float64, cells *byte, rows *int32, count, width, ahead int)",
		into, mean, gain, cells, rows, count, width, ahead)
	scaleFour := func(first reg.Register) {
		build.PREFETCHT0(avx.Indexed(laterRow, first, f.Element).Offset(3 * f.Element))
		f.Widen(avx.Indexed(row, first, f.Element), reg.Y0)
		build.VSUBPD(avx.Indexed(mean, first, 8), reg.Y0, reg.Y0)
		build.VMULPD(avx.Indexed(gain, first, 8), reg.Y0, reg.Y0)
		build.VCVTPD2PSY(reg.Y0, reg.X0)
		build.VMOVUPS(reg.X0, avx.Indexed(into, first, 4))
	}
	build.LEAQ(avx.At(width).Offset(-4), lastFour)
	eachRow(f, func() {
		locate(f, avx.Indexed(rows, ahead, 4), laterRow)
		build.PREFETCHT0(avx.At(laterRow))
		eachColumn(4, lastFour, func() { scaleFour(column) })
		scaleFour(lastFour)
		build.LEAQ(avx.Indexed(into, width, 4), into)
	})
	avx.Finish()
}

// fourRows hold the addresses of the rows that these routines take together.
var fourRows = []reg.Register{reg.R11, reg.R12, reg.R13, reg.R15}

// sumSquares transposes four columns of four rows, so that each row's sum keeps its order in one lane.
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
