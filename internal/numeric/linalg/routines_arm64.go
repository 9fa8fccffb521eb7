package linalg

import (
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

func tile[T exact.Float](c, a, b []T, cStride, aRowStride, aColumnStride, bStride, depth int) {
	if sizeOf[T]() == 4 {
		tileF32(address(c), address(a), address(b), 4*cStride, 4*aRowStride, 4*aColumnStride, 4*bStride, depth)
	} else {
		tileF64(address(c), address(a), address(b), 8*cStride, 8*aRowStride, 8*aColumnStride, 8*bStride, depth)
	}
}

func combine[T exact.Float](c, a, b []T, aStride, bStride, depth int) {
	if sizeOf[T]() == 4 {
		combineF32(address(c), address(a), address(b), 4*len(c), 4*aStride, 4*bStride, depth)
	} else {
		combineF64(address(c), address(a), address(b), 8*len(c), 8*aStride, 8*bStride, depth)
	}
}

func dots[T exact.Float](products []float64, cells, w []T, rows []dataset.Example) {
	for i, e := range rows {
		products[i] = dot(w, cells[e.Row()*len(w):])
	}
}

func dot[T exact.Float](a, b []T) float64 {
	if sizeOf[T]() == 4 {
		return dotF32(address(a), address(b), 4*len(a))
	}
	return dotF64(address(a), address(b), 8*len(a))
}

func centredDot[T exact.Float](x []T, mean, w []float64) float64 { return centredDotGo(x, mean, w) }

func rotate(a, b []float64, cos, sin float64) { rotateGo(a, b, cos, sin) }

func sparseSum(sum *Lanes, table []Lanes, columns []uint32, values []float64, valueStride int) {
	sparseSumF32(sum, &table[0], &columns[0], &values[0], len(columns), 8*valueStride)
}

//go:noescape
func dotF32(a, b unsafe.Pointer, width int) float64

//go:noescape
func dotF64(a, b unsafe.Pointer, width int) float64
