package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"plabatch/internal/asmgen/avx"
)

// tileRows is linalg.TileRows.
const tileRows = 6

// loadPair fills the registers from first on with the two vectors at a pointer.
func loadPair(pointer reg.Register, first int) {
	build.VMOVUPS(avx.At(pointer), avx.YMM(first))
	build.VMOVUPS(avx.At(pointer).Offset(vectorBytes), avx.YMM(first+1))
}

func storePair(pointer reg.Register, first int) {
	build.VMOVUPS(avx.YMM(first), avx.At(pointer))
	build.VMOVUPS(avx.YMM(first+1), avx.At(pointer).Offset(vectorBytes))
}

// tile keeps its six rows of c in Y0 to Y11, and a row of b in Y12 and Y13.
func (t target) tile() {
	c, a, b, depth := reg.RDI, reg.RSI, reg.RBX, reg.RCX
	cStride, aRowStride, aColumnStride, bStride := reg.R8, reg.R9, reg.R10, reg.R11
	avx.Begin(t.Name("tile"), "func(c, a, b *byte, cStride, aRowStride, aColumnStride, bStride, depth int)",
		c, a, b, cStride, aRowStride, aColumnStride, bStride, depth)
	eachRowOfC := func(move func(reg.Register, int)) {
		build.MOVQ(c, reg.RAX)
		for row := range tileRows {
			move(reg.RAX, 2*row)
			build.ADDQ(cStride, reg.RAX)
		}
	}
	aFourthRow := reg.RDX
	build.LEAQ(avx.Indexed(a, aRowStride, 2), aFourthRow)
	build.ADDQ(aRowStride, aFourthRow)
	eachRowOfC(loadPair)
	avx.Align(32)
	repeat("term", depth, func() {
		loadPair(b, 12)
		for row := range tileRows {
			factor := avx.At([]reg.Register{a, aFourthRow}[row/3])
			if row%3 > 0 {
				factor = factor.Idx(aRowStride, uint8(row%3))
			}
			t.Broadcast(factor, reg.Y14)
			t.addProduct(reg.Y12, reg.Y14, avx.YMM(2*row))
			t.addProduct(reg.Y13, reg.Y14, avx.YMM(2*row+1))
		}
		build.ADDQ(aColumnStride, a)
		build.ADDQ(aColumnStride, aFourthRow)
		build.ADDQ(bStride, b)
	})
	eachRowOfC(storePair)
	avx.Finish()
}

// tallTile is two tiles, one above the other, in AVX-512. It keeps its rows of c in Z0 to Z11, and a row of b in Z12.
func (t target) tallTile() {
	c, b, depth := reg.RDI, reg.RBX, reg.RCX
	cStride, aRowStride, aColumnStride, bStride := reg.R8, reg.R9, reg.R10, reg.R11
	everyThirdRow := []reg.Register{reg.RSI, reg.RDX, reg.R12, reg.R13}
	avx.Begin(t.Name("tallTile"), "func(c, a, b *byte, cStride, aRowStride, aColumnStride, bStride, depth int)",
		c, everyThirdRow[0], b, cStride, aRowStride, aColumnStride, bStride, depth)
	zmm := func(n int) reg.Register { return avx.Vector(n, 2*vectorBytes) }
	build.MOVQ(c, reg.RAX)
	for row := range 2 * tileRows {
		build.VMOVUPS(avx.At(reg.RAX), zmm(row))
		build.ADDQ(cStride, reg.RAX)
	}
	for i, pointer := range everyThirdRow[1:] {
		build.LEAQ(avx.Indexed(everyThirdRow[i], aRowStride, 2), pointer)
		build.ADDQ(aRowStride, pointer)
	}
	avx.Align(64)
	repeat("term", depth, func() {
		build.VMOVUPS(avx.At(b), zmm(12))
		for row := range 2 * tileRows {
			factor := avx.At(everyThirdRow[row/3])
			if row%3 > 0 {
				factor = factor.Idx(aRowStride, uint8(row%3))
			}
			if t == single {
				build.VFMADD231PS_BCST(factor, zmm(12), zmm(row))
			} else {
				build.VMULPD_BCST(factor, zmm(12), zmm(13))
				build.VADDPD(zmm(13), zmm(row), zmm(row))
			}
		}
		for _, pointer := range everyThirdRow {
			build.ADDQ(aColumnStride, pointer)
		}
		build.ADDQ(bStride, b)
	})
	for row := range 2 * tileRows {
		build.VMOVUPS(zmm(row), avx.At(c))
		build.ADDQ(cStride, c)
	}
	avx.Finish()
}

// combine takes two vectors of c at a time through all the terms.
func (t target) combine() {
	c, a, b, bRow, end, depth := reg.RAX, reg.RSI, reg.RDI, reg.RBX, reg.RDX, reg.RCX
	step, aStride, bStride := reg.R8, reg.R10, reg.R11
	avx.Begin(t.Name("combine"), "func(c, a, b *byte, width, aStride, bStride, depth int)", c, nil, b, end, aStride, bStride)
	build.MOVQ(operand.U32(2*vectorBytes), step)
	build.ADDQ(c, end)
	whileBelow("columns", c, end, func() {
		build.Load(build.Param("a"), a)
		build.Load(build.Param("depth"), depth)
		build.MOVQ(b, bRow)
		loadPair(c, 0)
		repeat("term", depth, func() {
			t.Broadcast(avx.At(a), reg.Y14)
			t.addProduct(avx.At(bRow), reg.Y14, reg.Y0)
			t.addProduct(avx.At(bRow).Offset(vectorBytes), reg.Y14, reg.Y1)
			build.ADDQ(aStride, a)
			build.ADDQ(bStride, bRow)
		})
		storePair(c, 0)
		build.ADDQ(step, c)
		build.ADDQ(step, b)
	})
	avx.Finish()
}

// tableOffset turns a row's number into its offset in a table whose rows are two vectors wide.
func tableOffset(number operand.Mem, into reg.GPPhysical) {
	build.MOVL(number, into.As32())
	build.SHLQ(operand.Imm(6), into)
}

func sparseSum() {
	sum, table, columns, values, count, valueStride := reg.RDI, reg.RBX, reg.RSI, reg.RDX, reg.RCX, reg.R8
	avx.Begin(single.Name("sparseSum"), "func(sum, table *byte, columns *uint32, values *float64, count, valueStride int)",
		sum, table, columns, values, count, valueStride)
	avx.Zero(2)
	avx.Clear(3) // so that a conversion does not wait for the one before
	repeat("entry", count, func() {
		tableOffset(avx.At(columns), reg.RAX)
		row := avx.Indexed(table, reg.RAX, 1)
		build.VCVTSD2SS(avx.At(values), reg.X3, reg.X2)
		single.Broadcast(reg.X2, reg.Y2)
		single.addProduct(row, reg.Y2, reg.Y0)
		single.addProduct(row.Offset(vectorBytes), reg.Y2, reg.Y1)
		build.ADDQ(operand.Imm(4), columns)
		build.ADDQ(valueStride, values)
	})
	storePair(sum, 0)
	avx.Finish()
}

func prefetch() {
	table, rows, left := reg.RBX, reg.RSI, reg.RCX
	avx.Begin("Prefetch", "func(table []float64, rows []uint32)")
	build.Load(build.Param("table").Base(), table)
	build.Load(build.Param("rows").Base(), rows)
	build.Load(build.Param("rows").Len(), left)
	build.JMP(operand.LabelRef("rowsLeft"))
	build.Label("row")
	tableOffset(avx.Indexed(rows, left, 4), reg.RAX)
	build.PREFETCHT0(avx.Indexed(table, reg.RAX, 1))
	build.Label("rowsLeft")
	build.DECQ(left)
	build.JGE(operand.LabelRef("row"))
	build.RET()
}

// alternate takes four terms of each of four rows at a time. The halves of Y0 and Y1 are the rows' sums.
func (t target) alternate() {
	sums, cells, w, stride, count, threeRows, later := reg.RDI, reg.RSI, reg.RBX, reg.R8, reg.RCX, reg.R9, reg.RAX
	avx.Begin(t.Name("alternate"), "func(sums, cells *byte, w *float64, stride, count int)", sums, cells, w, stride, count)
	build.LEAQ(avx.Indexed(stride, stride, 2), threeRows)
	build.LEAQ(avx.Indexed(cells, stride, 4).Offset(1024), later)
	avx.Zero(2)
	build.Label("terms")
	build.PREFETCHT0(avx.At(later))
	build.PREFETCHT0(avx.At(later).Offset(8 * t.Element))
	build.VMOVUPD(avx.At(w), reg.Y2)
	for pair, rows := range [][2]operand.Mem{
		{avx.At(cells), avx.Indexed(cells, stride, 1)},
		{avx.Indexed(cells, stride, 2), avx.Indexed(cells, threeRows, 1)},
	} {
		t.Widen(rows[0], reg.Y3)
		t.Widen(rows[1], reg.Y4)
		build.VMULPD(reg.Y2, reg.Y3, reg.Y3)
		build.VMULPD(reg.Y2, reg.Y4, reg.Y4)
		build.VPERM2F128(operand.Imm(0x20), reg.Y4, reg.Y3, reg.Y5)
		build.VPERM2F128(operand.Imm(0x31), reg.Y4, reg.Y3, reg.Y6)
		build.VADDPD(reg.Y5, avx.YMM(pair), avx.YMM(pair))
		build.VADDPD(reg.Y6, avx.YMM(pair), avx.YMM(pair))
	}
	build.ADDQ(operand.U8(4*t.Element), cells)
	build.ADDQ(operand.U32(16*t.Element), later) // one pointer fetches four later rows
	build.ADDQ(operand.Imm(vectorBytes), w)
	build.SUBQ(operand.Imm(4), count)
	build.JNZ(operand.LabelRef("terms"))
	build.VMOVUPD(reg.Y0, avx.At(sums))
	build.VMOVUPD(reg.Y1, avx.At(sums).Offset(vectorBytes))
	avx.Finish()
}
