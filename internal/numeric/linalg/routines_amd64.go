package linalg

import (
	"unsafe"

	"golang.org/x/sys/cpu"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

var useAssembly = cpu.X86.HasAVX2 && cpu.X86.HasFMA

// HasTallTiles says that MulAdd takes two tiles at once, in about the time of one.
var HasTallTiles = useAssembly && cpu.X86.HasAVX512F

func tallTile[T exact.Float](c, a, b []T, cStride, aRowStride, aColumnStride, bStride, depth int) {
	if sizeOf[T]() == 4 {
		tallTileF32(address(c), address(a), address(b), 4*cStride, 4*aRowStride, 4*aColumnStride, 4*bStride, depth)
	} else {
		tallTileF64(address(c), address(a), address(b), 8*cStride, 8*aRowStride, 8*aColumnStride, 8*bStride, depth)
	}
}

//go:noescape
func tallTileF32(c, a, b unsafe.Pointer, cStride, aRowStride, aColumnStride, bStride, depth int)

//go:noescape
func tallTileF64(c, a, b unsafe.Pointer, cStride, aRowStride, aColumnStride, bStride, depth int)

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

// alternateLeading is AlternatingDots for the first rows and columns, and returns how many of each it took.
func alternateLeading[T exact.Float](sums [][2]float64, cells []T, w []float64) (rows, columns int) {
	rows, columns = len(sums)&^3, len(w)&^3
	if !useAssembly || columns == 0 {
		return 0, 0
	}
	for i := 0; i < rows; i += 4 {
		if sizeOf[T]() == 4 {
			alternateF32(&sums[i], address(cells[i*len(w):]), &w[0], 4*len(w), columns)
		} else {
			alternateF64(&sums[i], address(cells[i*len(w):]), &w[0], 8*len(w), columns)
		}
	}
	return rows, columns
}

// Prefetch starts to bring some rows of a table into the cache. Each is as wide as a tile.
//
//go:noescape
func Prefetch(table []float64, rows []uint32)

//go:noescape
func alternateF32(sums *[2]float64, cells unsafe.Pointer, w *float64, stride, count int)

//go:noescape
func alternateF64(sums *[2]float64, cells unsafe.Pointer, w *float64, stride, count int)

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
