//go:build !amd64 && !arm64

package linalg

import (
	"plabatch/internal/numeric/exact"
)

func tile[T exact.Float](c, a, b []T, cStride, aRowStride, aColumnStride, bStride, depth int) {
	tileGo(c, a, b, cStride, aRowStride, aColumnStride, bStride, depth)
}

func combine[T exact.Float](c, a, b []T, aStride, bStride, depth int) {
	combineGo(c, a, b, aStride, bStride, depth)
}

func dot[T exact.Float](a, b []T) float64 { return float64(dotGo(a, b)) }

func sparseSum(sum *Lanes, table []float32, columns []uint32, values []float64, valueStride int) {
	sparseSumGo(sum, table, columns, values, valueStride)
}
