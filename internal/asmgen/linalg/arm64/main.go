// Command arm64 writes the NEON forms of linalg's routines, whose plain Go forms define their rounding.
package main

import (
	"fmt"

	"plabatch/internal/asmgen/neon"
)

const (
	// tileRows is linalg.TileRows.
	tileRows = 6
	// rowBytes is the size of a row of a tile or of a sparse table, which fills four registers.
	rowBytes = 64
)

// The vector registers that keep one role. Sums start at V0.
const (
	terms   = 24 // the first of four
	factor  = 28
	product = 29
)

func main() {
	neon.Generate([]string{"textflag.h"}, func(assembler *neon.Assembler) {
		t := target{assembler}
		t.tile()
		t.combine()
		t.dot()
		if t.Element == 4 {
			t.sparseSum()
		}
	})
}

// target is an element type, and where its assembly goes.
type target struct{ *neon.Assembler }

// four names the four registers from first on, as bytes.
func four(first int) string {
	return fmt.Sprintf("[V%d.B16, V%d.B16, V%d.B16, V%d.B16]", first, first+1, first+2, first+3)
}

// loadFour fills four registers from a pointer, and moves that on by a step.
func (t target) loadFour(pointer, step string, first int) {
	t.Emit("VLD1.P (%s)(%s), %s", pointer, step, four(first))
}

func (t target) storeFour(pointer, step string, first int) {
	t.Emit("VST1.P %s, (%s)(%s)", four(first), pointer, step)
}

// addProduct adds a·b to sum. Only float32 may fuse the two.
func (t target) addProduct(a, b, sum int) {
	if t.Element == 4 {
		t.MulAdd(a, b, sum)
		return
	}
	t.Mul(a, b, product)
	t.Add(sum, product, sum)
}

// addTerms adds the terms, times the factor, to four sums.
func (t target) addTerms(firstSum int) {
	for n := range 4 {
		t.addProduct(terms+n, factor, firstSum+n)
	}
}

// loadFactor fills the factor from a pointer, and moves that on by a step.
func (t target) loadFactor(pointer, step string) {
	t.Emit("VLD1R.P (%s)(%s), [%s]", pointer, step, t.V(factor))
}

// repeat emits a loop that runs count times, and at least once.
func (t target) repeat(label, count string, body func()) {
	t.Label(label)
	body()
	t.Emit("SUB $1, %s", count)
	t.Emit("CBNZ %s, %s", count, label)
}

// whileBelow emits a loop whose body moves position on.
func (t target) whileBelow(label, position, end string, body func()) {
	t.Emit("B %sLeft", label)
	t.Label(label)
	body()
	t.Label(label + "Left")
	t.Emit("CMP %s, %s", end, position)
	t.Emit("BLO %s", label)
}

// tile keeps its six rows of c in V0 to V23.
func (t target) tile() {
	const c, b, cStride, aRowStride, aColumnStride, bStride, depth, cRow = "R0", "R2", "R3", "R4", "R5", "R6", "R7", "R8"
	aRows := [tileRows]string{"R1", "R9", "R10", "R11", "R12", "R13"}
	t.Begin("tile", 64, "c", "a", "b", "cStride", "aRowStride", "aColumnStride", "bStride", "depth")
	for row := 1; row < tileRows; row++ {
		t.Emit("ADD %s, %s, %s", aRowStride, aRows[row-1], aRows[row])
	}
	eachRowOfC := func(move func(pointer, step string, first int)) {
		t.Emit("MOVD %s, %s", c, cRow)
		for row := range tileRows {
			move(cRow, cStride, 4*row)
		}
	}
	eachRowOfC(t.loadFour)
	t.repeat("term", depth, func() {
		t.loadFour(b, bStride, terms)
		for row, a := range aRows {
			t.loadFactor(a, aColumnStride)
			t.addTerms(4 * row)
		}
	})
	eachRowOfC(t.storeFour)
	t.Emit("RET")
}

// combine takes four vectors of c at a time through all the terms.
func (t target) combine() {
	const c, a, b, end, aStride, bStride, depth = "R0", "R1", "R2", "R3", "R4", "R5", "R6"
	const step, aCell, bRow, left = "R7", "R8", "R9", "R10"
	t.Begin("combine", 56, "c", "a", "b", "width", "aStride", "bStride", "depth")
	t.Emit("MOVD $%d, %s", rowBytes, step)
	t.Emit("ADD %s, %s", c, end)
	t.whileBelow("columns", c, end, func() {
		t.Emit("MOVD %s, %s", a, aCell)
		t.Emit("MOVD %s, %s", depth, left)
		t.Emit("MOVD %s, %s", b, bRow)
		t.Emit("VLD1 (%s), %s", c, four(0))
		t.repeat("term", left, func() {
			t.loadFour(bRow, bStride, terms)
			t.loadFactor(aCell, aStride)
			t.addTerms(0)
		})
		t.storeFour(c, step, 0)
		t.Emit("ADD %s, %s", step, b)
	})
	t.Emit("RET")
}

// In float64, dot's V0 to V3 are dotGo's eight partial sums.
func (t target) dot() {
	const a, b, end, blocks, step = "R0", "R1", "R2", "R3", "R4"
	t.Begin("dot", 32, "a", "b", "width")
	t.Emit("MOVD $%d, %s", rowBytes, step)
	t.Emit("LSR $6, %s, %s", end, blocks)
	t.Emit("ADD %s, %s", a, end)
	t.Zero(4)
	t.Emit("CBZ %s, reduce", blocks)
	t.repeat("block", blocks, func() {
		t.loadFour(a, step, 4)
		t.loadFour(b, step, terms)
		for n := range 4 {
			t.addProduct(terms+n, 4+n, n)
		}
	})
	t.Label("reduce")
	t.Add(0, 2, 0)
	t.Add(1, 3, 1)
	t.Add(0, 1, 0)
	for lanes := 16 / t.Element; lanes > 1; lanes /= 2 {
		t.AddPairs(0, 0, 0)
	}
	t.whileBelow("one", a, end, func() {
		t.Emit("FMOV%s.P %d(%s), F1", t.Scalar(), t.Element, a)
		t.Emit("FMOV%s.P %d(%s), F2", t.Scalar(), t.Element, b)
		t.Emit("FMUL%s F1, F2", t.Scalar())
		t.Emit("FADD%s F2, F0", t.Scalar())
	})
	if t.Element == 4 {
		t.Emit("FCVTSD F0, F0")
	}
	t.Emit("FMOVD F0, ret+24(FP)")
	t.Emit("RET")
}

func (t target) sparseSum() {
	const sum, table, columns, values, count, valueStride, row = "R0", "R1", "R2", "R3", "R4", "R5", "R6"
	t.Begin("sparseSum", 48, "sum", "table", "columns", "values", "count", "valueStride")
	t.Zero(4)
	t.repeat("entry", count, func() {
		t.Emit("MOVWU.P 4(%s), %s", columns, row)
		t.Emit("ADD %s<<6, %s, %[1]s", row, table)
		t.Emit("VLD1 (%s), %s", row, four(terms))
		t.Emit("FMOVD (%s), F%d", values, factor)
		t.Emit("ADD %s, %s", valueStride, values)
		t.Emit("FCVTDS F%d, F%[1]d", factor)
		t.Spread(factor)
		t.addTerms(0)
	})
	t.Emit("VST1 %s, (%s)", four(0), sum)
	t.Emit("RET")
}
