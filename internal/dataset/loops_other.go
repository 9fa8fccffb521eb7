//go:build !amd64

package dataset

import "plabatch/internal/numeric/exact"

func addMoments[T exact.Float](m moments, origin []float64, cells []T, rows []int32) {
	addMomentsGo(m, origin, cells, rows)
}

func scaleRows[T exact.Float](into []float32, mean, gain []float64, cells []T, rows []int32) {
	scaleRowsGo(into, mean, gain, cells, rows)
}

func sumLeadingSquares[T exact.Float](_ *[4]float64, _, _, _, _ []T) int { return 0 }

// TransposeLeading takes no rows on this architecture.
func TransposeLeading[T exact.Float](_, _ []T, _ []uint32, _, _, _ int) (rowsDone, columnsDone int) {
	return 0, 0
}
