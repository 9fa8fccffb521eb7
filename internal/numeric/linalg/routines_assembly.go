//go:build amd64 || arm64

package linalg

import (
	"unsafe"

	"plabatch/internal/numeric/exact"
)

func address[T exact.Float](values []T) unsafe.Pointer {
	return unsafe.Pointer(unsafe.SliceData(values))
}

// The assembly takes strides and widths in bytes, and a depth or count of at least 1.

//go:noescape
func tileF32(c, a, b unsafe.Pointer, cStride, aRowStride, aColumnStride, bStride, depth int)

//go:noescape
func tileF64(c, a, b unsafe.Pointer, cStride, aRowStride, aColumnStride, bStride, depth int)

//go:noescape
func combineF32(c, a, b unsafe.Pointer, width, aStride, bStride, depth int)

//go:noescape
func combineF64(c, a, b unsafe.Pointer, width, aStride, bStride, depth int)

//go:noescape
func sparseSumF32(sum, table *Lanes, columns *uint32, values *float64, count, valueStride int)
