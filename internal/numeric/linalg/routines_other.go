//go:build !amd64 && !arm64

package linalg

import (
	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

func tile[T exact.Float](c, a, b []T, cStride, aRowStride, aColumnStride, bStride, depth int) {
	tileGo(c, a, b, cStride, aRowStride, aColumnStride, bStride, depth)
}

func combine[T exact.Float](c, a, b []T, aStride, bStride, depth int) {
	combineGo(c, a, b, aStride, bStride, depth)
}

func dots[T exact.Float](products []float64, cells, w []T, rows []dataset.Example) {
	dotsGo(products, cells, w, rows)
}

func dot[T exact.Float](a, b []T) float64 { return float64(dotGo(a, b)) }

func centredDot[T exact.Float](x []T, mean, w []float64) float64 { return centredDotGo(x, mean, w) }

func rotate(a, b []float64, cos, sin float64) { rotateGo(a, b, cos, sin) }

func sparseSum(sum *Lanes, table []Lanes, columns []uint32, values []float64, valueStride int) {
	sparseSumGo(sum, table, columns, values, valueStride)
}
