//go:build !amd64

package dataset

import "plabatch/internal/numeric/exact"

func addMoments[T exact.Float](sums, squares, origin []float64, cells []T, rows []int32) {
	addMomentsGo(sums, squares, origin, cells, rows)
}

func scaleRows[T exact.Float](into []float32, mean, gain []float64, cells []T, rows []int32) {
	scaleRowsGo(into, mean, gain, cells, rows)
}
