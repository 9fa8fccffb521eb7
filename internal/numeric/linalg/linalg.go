// Package linalg has the products of vectors and matrices that the audit and the solver need. It
// shares no code with the kernels that train.
//
// Each float64 routine rounds in one fixed order without fused multiply-adds, so its results are the
// same bits on every CPU. The float32 routines may fuse and reorder, and serve only under an error
// bound.
package linalg

//go:generate go run -C ../../asmgen ./linalg/amd64 -out ../numeric/linalg/routines_amd64.s
//go:generate go run -C ../../asmgen ./linalg/arm64 -out ../numeric/linalg/routines_arm64.s

import (
	"slices"
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

// TileRows is how many rows of a product are computed at once. Other counts work, more slowly.
const TileRows = 6

const (
	// tileBytes is the width of those rows.
	tileBytes = 64
	// tileDepth is how many terms are added to them at once, so that the right factor's part stays in
	// the nearest cache for the next rows.
	tileDepth = 256
)

// TileColumns returns how many columns of a product are computed at once.
func TileColumns[T exact.Float]() int { return tileBytes / sizeOf[T]() }

// Padded rounds a number of columns up to whole tiles.
func Padded[T exact.Float](columns int) int {
	return (columns + TileColumns[T]() - 1) &^ (TileColumns[T]() - 1)
}

func sizeOf[T exact.Float]() int { return int(unsafe.Sizeof(T(0))) }

// Resized returns n values, not cleared, reusing the memory of values.
func Resized[T any](values []T, n int) []T { return slices.Grow(values[:0], n)[:n] }

// Zeroed is Resized with the values cleared.
func Zeroed[T any](values []T, n int) []T {
	values = Resized(values, n)
	clear(values)
	return values
}

// Left is the left factor of a product. Its element (i, k) is Data[i·RowStride + k·ColumnStride].
type Left[T exact.Float] struct {
	Data                    []T
	Rows, Columns           int
	RowStride, ColumnStride int
}

// RowMajor returns a matrix whose rows start stride elements apart.
func RowMajor[T exact.Float](data []T, rows, columns, stride int) Left[T] {
	return Left[T]{data, rows, columns, stride, 1}
}

// Transposed returns the transpose, in the same memory.
func (a Left[T]) Transposed() Left[T] {
	return Left[T]{a.Data, a.Columns, a.Rows, a.ColumnStride, a.RowStride}
}

// MulAdd adds a·b to c, which must overlap neither. The rows of b and c start their strides apart
// and have the given number of columns, which must be Padded. Terms are added in order.
func MulAdd[T exact.Float](c []T, cStride int, a Left[T], b []T, bStride, columns int) {
	depth := a.Columns
	if a.Rows == 0 || depth == 0 || columns == 0 {
		return
	}
	_, _ = c[(a.Rows-1)*cStride+Padded[T](columns)-1], b[(depth-1)*bStride+Padded[T](columns)-1]
	_ = a.Data[(a.Rows-1)*a.RowStride+(depth-1)*a.ColumnStride]
	whole := a.Rows - a.Rows%TileRows
	for k := 0; k < depth; k += tileDepth {
		for j := 0; j < columns; j += TileColumns[T]() {
			for i := 0; i < whole; {
				to, left, right, terms := c[i*cStride+j:], a.Data[i*a.RowStride+k*a.ColumnStride:], b[k*bStride+j:], min(tileDepth, depth-k)
				if HasTallTiles && i+2*TileRows <= whole {
					tallTile(to, left, right, cStride, a.RowStride, a.ColumnStride, bStride, terms)
					i += 2 * TileRows
				} else {
					tile(to, left, right, cStride, a.RowStride, a.ColumnStride, bStride, terms)
					i += TileRows
				}
			}
		}
	}
	for i := whole; i < a.Rows; i++ {
		combine(c[i*cStride:][:Padded[T](columns)], a.Data[i*a.RowStride:], b, a.ColumnStride, bStride, depth)
	}
}

// AddScaled adds factor·x to y, whose length must be Padded.
func AddScaled(y []float64, factor float64, x []float64) {
	y = y[:Padded[float64](len(y)):len(y)]
	combine(y, []float64{factor}, x[:len(y)], 0, 0, 1)
}

// AddCombination adds Σ factors[k·stride]·rows[k] to y, over count rows that lie one after another.
// Their length is that of y, which must be Padded.
func AddCombination(y, factors []float64, stride int, rows []float64, count int) {
	if count > 0 {
		y = y[:Padded[float64](len(y)):len(y)]
		combine(y, factors[:(count-1)*stride+1], rows[:count*len(y)], stride, len(y), count)
	}
}

// Dot returns Σ a·b over the length of a, computed in T.
func Dot[T exact.Float](a, b []T) float64 { return dot(a, b[:len(a)]) }

// Dots sets products[i] to the Dot of w and the row of cells that rows[i] names. The rows must ascend.
func Dots[T exact.Float](products []float64, cells, w []T, rows []dataset.Example) {
	if len(rows) > 0 {
		dots(products[:len(rows)], cells[:(rows[len(rows)-1].Row()+1)*len(w)], w, rows)
	}
}

// CentredDot returns Σ (x - mean)·w over the length of x, in float64 and in Dot's order.
func CentredDot[T exact.Float](x []T, mean, w []float64) float64 {
	return centredDot(x, mean[:len(x)], w[:len(x)])
}

// AlternatingDots sets each of sums to exact.AddAlternating's sums for the next row of cells.
func AlternatingDots[T exact.Float](sums [][2]float64, cells []T, w []float64) {
	width := len(w)
	rows, columns := alternateLeading(sums, cells[:len(sums)*width], w)
	for i := 0; i < rows && columns < width; i++ {
		sums[i][0], sums[i][1] = exact.AddAlternating(sums[i][0], sums[i][1], w[columns:], cells[i*width+columns:])
	}
	for i := rows; i < len(sums); i++ {
		sums[i][0], sums[i][1] = exact.AddAlternating(0, 0, w, cells[i*width:])
	}
}

// Rotate applies a Givens rotation: a becomes cos·a + sin·b, and b becomes cos·b - sin·a.
func Rotate(a, b []float64, cos, sin float64) { rotate(a, b[:len(a)], cos, sin) }

// Lanes is one row of a float32 tile.
type Lanes [tileBytes / 4]float32

// SparseSum sets sum to Σ values[k]·table[columns[k]], where a row of the table has the length of sum. Each
// value is rounded to float32. The columns must ascend, and nil values are all 1.
func SparseSum(sum *Lanes, table []float32, columns []uint32, values []float64) {
	if len(columns) == 0 {
		*sum = Lanes{}
		return
	}
	_ = table[(int(columns[len(columns)-1])+1)*len(sum)-1]
	if values == nil {
		sparseSum(sum, table, columns, one[:], 0)
	} else {
		sparseSum(sum, table, columns, values[:len(columns)], 1)
	}
}

var one = [1]float64{1}
