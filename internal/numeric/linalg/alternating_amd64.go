package linalg

import (
	"unsafe"

	"plabatch/internal/numeric/exact"
)

// alternate sets the sums of four rows over their first cells, and returns how many those are.
func alternate[T exact.Float](sums *[2]float64, cells []T, w []float64) int {
	count := len(w) &^ (alternatingRows - 1)
	switch {
	case !useAssembly:
		return 0
	case sizeOf[T]() == 4:
		alternateF32(sums, address(cells), &w[0], 4*len(w), count)
	default:
		alternateF64(sums, address(cells), &w[0], 8*len(w), count)
	}
	return count
}

//go:noescape
func alternateF32(sums *[2]float64, cells unsafe.Pointer, w *float64, stride, count int)

//go:noescape
func alternateF64(sums *[2]float64, cells unsafe.Pointer, w *float64, stride, count int)
