package dataset

import (
	"unsafe"

	"golang.org/x/sys/cpu"

	"plabatch/internal/numeric/exact"
)

// addMoments is addMomentsGo. Its first three arguments need capacity up to a multiple of momentsPadding.
func addMoments[T exact.Float](sums, squares, origin []float64, cells []T, rows []int32) {
	size := int(unsafe.Sizeof(cells[0]))
	switch {
	case !cpu.X86.HasAVX2 || (cap(cells)-len(cells))*size < Overread:
		addMomentsGo(sums, squares, origin, cells, rows)
	case size == 4:
		addMomentsF32(&sums[0], &squares[0], &origin[0], unsafe.Pointer(&cells[0]), &rows[0], len(rows), len(origin))
	default:
		addMomentsF64(&sums[0], &squares[0], &origin[0], unsafe.Pointer(&cells[0]), &rows[0], len(rows), len(origin))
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
func addMomentsF32(sums, squares, origin *float64, cells unsafe.Pointer, rows *int32, count, width int)

//go:noescape
func addMomentsF64(sums, squares, origin *float64, cells unsafe.Pointer, rows *int32, count, width int)

//go:noescape
func scaleRowsF32(into *float32, mean, gain *float64, cells unsafe.Pointer, rows *int32, count, width, ahead int)

//go:noescape
func scaleRowsF64(into *float32, mean, gain *float64, cells unsafe.Pointer, rows *int32, count, width, ahead int)
