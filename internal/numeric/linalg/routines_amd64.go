package linalg

import (
	"unsafe"

	"golang.org/x/sys/cpu"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

var useAssembly = cpu.X86.HasAVX2 && cpu.X86.HasFMA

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

func dots[T exact.Float](products []float64, cells, w []T, rows []dataset.Example) {
	switch {
	case !useAssembly:
		dotsGo(products, cells, w, rows)
	case sizeOf[T]() == 4:
		dotsF32(&products[0], address(cells), address(w), &rows[0], len(rows), len(w))
	default:
		dotsF64(&products[0], address(cells), address(w), &rows[0], len(rows), len(w))
	}
}

// dot is dots for one row, with less to pass.
func dot[T exact.Float](a, b []T) (product float64) {
	var first dataset.Example
	switch {
	case !useAssembly:
		return float64(dotGo(a, b))
	case sizeOf[T]() == 4:
		dotsF32(&product, address(a), address(b), &first, 1, len(a))
	default:
		dotsF64(&product, address(a), address(b), &first, 1, len(a))
	}
	return product
}

func centredDot[T exact.Float](x []T, mean, w []float64) float64 {
	switch {
	case !useAssembly:
		return centredDotGo(x, mean, w)
	case sizeOf[T]() == 4:
		return centredDotF32(address(x), address(mean), address(w), len(x))
	}
	return centredDotF64(address(x), address(mean), address(w), len(x))
}

func rotate(a, b []float64, cos, sin float64) {
	if useAssembly {
		rotateF64(address(a), address(b), len(a), cos, sin)
	} else {
		rotateGo(a, b, cos, sin)
	}
}

func sparseSum(sum *Lanes, table []Lanes, columns []uint32, values []float64, valueStride int) {
	if useAssembly {
		sparseSumF32(sum, &table[0], &columns[0], &values[0], len(columns), 8*valueStride)
	} else {
		sparseSumGo(sum, table, columns, values, valueStride)
	}
}

//go:noescape
func dotsF32(products *float64, cells, w unsafe.Pointer, rows *dataset.Example, count, width int)

//go:noescape
func dotsF64(products *float64, cells, w unsafe.Pointer, rows *dataset.Example, count, width int)

//go:noescape
func centredDotF32(x, mean, w unsafe.Pointer, n int) float64

//go:noescape
func centredDotF64(x, mean, w unsafe.Pointer, n int) float64

//go:noescape
func rotateF64(a, b unsafe.Pointer, n int, cos, sin float64)
