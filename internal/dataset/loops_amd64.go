package dataset

import (
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/cpu"

	"plabatch/internal/numeric/exact"
)

// addMoments is addMomentsGo. origin too needs capacity up to a multiple of momentsPadding.
func addMoments[T exact.Float](m moments, origin []float64, cells []T, rows []int32) {
	size := int(unsafe.Sizeof(cells[0]))
	switch {
	case !cpu.X86.HasAVX2 || (cap(cells)-len(cells))*size < Overread:
		addMomentsGo(m, origin, cells, rows)
	case size == 4:
		addMomentsF32(&m.sums[0], &m.squares[0], &m.lows[0], &m.highs[0], &origin[0], unsafe.Pointer(&cells[0]), &rows[0], len(rows), len(origin))
	default:
		addMomentsF64(&m.sums[0], &m.squares[0], &m.lows[0], &m.highs[0], &origin[0], unsafe.Pointer(&cells[0]), &rows[0], len(rows), len(origin))
	}
}

// Shuffled rows are prefetched about prefetchBytes ahead, and at most prefetchRows.
const prefetchBytes, prefetchRows = 4 << 10, 24

func scaleRows[T exact.Float](into []float32, mean, gain []float64, cells []T, rows []int32) {
	width, size := len(mean), int(unsafe.Sizeof(cells[0]))
	if !cpu.X86.HasAVX2 || width < 4 {
		scaleRowsGo(into, mean, gain, cells, rows)
		return
	}
	scale := func(from, to, ahead int) {
		switch {
		case from == to:
		case size == 4:
			scaleRowsF32(&into[from*width], &mean[0], &gain[0], unsafe.Pointer(&cells[0]), &rows[from], to-from, width, ahead)
		default:
			scaleRowsF64(&into[from*width], &mean[0], &gain[0], unsafe.Pointer(&cells[0]), &rows[from], to-from, width, ahead)
		}
	}
	ahead := min(1+prefetchBytes/(width*size), prefetchRows, len(rows))
	scale(0, len(rows)-ahead, ahead)
	scale(len(rows)-ahead, len(rows), 0)
}

//go:noescape
func addMomentsF32(sums, squares, lows, highs, origin *float64, cells unsafe.Pointer, rows *int32, count, width int)

//go:noescape
func addMomentsF64(sums, squares, lows, highs, origin *float64, cells unsafe.Pointer, rows *int32, count, width int)

//go:noescape
func scaleRowsF32(into *float32, mean, gain *float64, cells unsafe.Pointer, rows *int32, count, width, ahead int)

//go:noescape
func scaleRowsF64(into *float32, mean, gain *float64, cells unsafe.Pointer, rows *int32, count, width, ahead int)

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
