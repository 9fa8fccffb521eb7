package plan

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
)

// SeparatingFeature returns the first of several features that parts the classes of a set's examples alone, or "".
func (p *Plan) SeparatingFeature(s *TrainingSet, examples []dataset.Example) string {
	dense, sparse := p.Columns.Widths()
	if dense+sparse == 1 || len(examples) == 0 {
		return ""
	}
	// With a row of each class to start from, most features are soon found to overlap.
	other := examples[max(0, slices.IndexFunc(examples, func(e dataset.Example) bool { return e.Y() != examples[0].Y() }))]
	for j := range dense {
		if separates(&s.X, j, other, examples) {
			return p.features[j]
		}
	}
	if p.Version < 3 {
		return ""
	}
	// A sparse feature that neither row has is 0 in both classes.
	first, _ := s.X.Sparse.Row(examples[0].Row())
	second, _ := s.X.Sparse.Row(other.Row())
	for _, k := range slices.Sorted(slices.Values(slices.Concat(first, second))) {
		if separates(&s.X, dense+int(k), other, examples) {
			return p.Columns.FeatureName(dense + int(s.Transform.Sparse[k]))
		}
	}
	return ""
}

// separates reports whether the classes' ranges of a feature are apart.
func separates(x *dataset.Matrix, feature int, start dataset.Example, examples []dataset.Example) bool {
	infinity := math.Inf(1)
	low, high := [2]float64{infinity, infinity}, [2]float64{-infinity, -infinity}
	low[start>>31] = x.At(start.Row(), feature)
	high[start>>31] = low[start>>31]
	// Rows from both ends span the ranges soon even in sorted data.
	for first, last := 0, len(examples)-1; first <= last; first, last = first+1, last-1 {
		for _, e := range [2]dataset.Example{examples[first], examples[last]} {
			value, class := x.At(e.Row(), feature), e>>31
			low[class], high[class] = min(low[class], value), max(high[class], value)
		}
		if low[0] <= high[1] && low[1] <= high[0] {
			return false
		}
	}
	return true
}
