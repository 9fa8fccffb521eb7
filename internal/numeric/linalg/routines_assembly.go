//go:build amd64 || arm64

package linalg

import (
	"unsafe"

	"plabatch/internal/numeric/exact"
)

func address[T exact.Float](values []T) unsafe.Pointer {
	return unsafe.Pointer(unsafe.SliceData(values))
}

func tile[T exact.Float](c, a, b []T, cStride, aRowStride, aColumnStride, bStride, depth int) {
	switch {
	case !useAssembly:
		tileGo(c, a, b, cStride, aRowStride, aColumnStride, bStride, depth)
	case sizeOf[T]() == 4:
		tileF32(address(c), address(a), address(b), 4*cStride, 4*aRowStride, 4*aColumnStride, 4*bStride, depth)
	default:
		tileF64(address(c), address(a), address(b), 8*cStride, 8*aRowStride, 8*aColumnStride, 8*bStride, depth)
	}
}

func combine[T exact.Float](c, a, b []T, aStride, bStride, depth int) {
	switch {
	case !useAssembly:
		combineGo(c, a, b, aStride, bStride, depth)
	case sizeOf[T]() == 4:
		combineF32(address(c), address(a), address(b), 4*len(c), 4*aStride, 4*bStride, depth)
	default:
		combineF64(address(c), address(a), address(b), 8*len(c), 8*aStride, 8*bStride, depth)
	}
}

func sparseSum(sum *Lanes, table []float32, columns []uint32, values []float64, valueStride int) {
	if useAssembly {
		sparseSumF32(sum, &table[0], &columns[0], &values[0], len(columns), 8*valueStride)
	} else {
		sparseSumGo(sum, table, columns, values, valueStride)
	}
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
func sparseSumF32(sum *Lanes, table *float32, columns *uint32, values *float64, count, valueStride int)
