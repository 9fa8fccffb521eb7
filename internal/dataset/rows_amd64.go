package dataset

import (
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/cpu"

	"plabatch/internal/numeric/exact"
)

// sumLeadingSquares is SumSquares for the rows' first cells, and returns how many those are.
func sumLeadingSquares[T exact.Float](sums *[4]float64, a, b, c, d []T) int {
	width := len(a) &^ 3
	switch {
	case !cpu.X86.HasAVX2 || width == 0:
		return 0
	case unsafe.Sizeof(a[0]) == 4:
		sumSquaresF32(sums, unsafe.Pointer(&a[0]), unsafe.Pointer(&b[0]), unsafe.Pointer(&c[0]), unsafe.Pointer(&d[0]), width)
	default:
		sumSquaresF64(sums, unsafe.Pointer(&a[0]), unsafe.Pointer(&b[0]), unsafe.Pointer(&c[0]), unsafe.Pointer(&d[0]), width)
	}
	return width
}

// TransposeLeading copies the first values of the first of some columns, which start spacing apart, to the
// given rows of cells, which start stride apart. It returns how many rows and columns it took, and takes none
// if a row is out of range.
func TransposeLeading[T exact.Float](cells, columns []T, rows []uint32, width, stride, spacing int) (rowsDone, columnsDone int) {
	rows, width = rows[:len(rows)&^3], width&^7
	if !cpu.X86.HasAVX2 || unsafe.Sizeof(cells[0]) != 4 || len(rows) == 0 || width == 0 {
		return 0, 0
	}
	if last := int(slices.Max(rows)); last > math.MaxInt32 || last*stride+width > len(cells) {
		return 0, 0
	}
	_ = columns[(width-1)*spacing+len(rows)-1]
	transposeF32(unsafe.Pointer(&cells[0]), unsafe.Pointer(&columns[0]), &rows[0], len(rows), width, stride, spacing)
	return len(rows), width
}

//go:noescape
func sumSquaresF32(sums *[4]float64, a, b, c, d unsafe.Pointer, width int)

//go:noescape
func sumSquaresF64(sums *[4]float64, a, b, c, d unsafe.Pointer, width int)

//go:noescape
func transposeF32(cells, columns unsafe.Pointer, rows *uint32, count, width, stride, spacing int)
