package plan

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
)

// SeparatingFeature returns the first of several features that parts the classes alone, or "".
func (p *Plan) SeparatingFeature(x *dataset.Matrix, examples []dataset.Example) string {
	if len(p.features) == 1 && x.Sparse == nil || len(examples) == 0 {
		return ""
	}
	// With a row of each class to start from, most features are soon found to overlap.
	other := examples[max(0, slices.IndexFunc(examples, func(e dataset.Example) bool { return e.Y() != examples[0].Y() }))]
	for j, name := range p.features {
		var apart bool
		if x.IsFloat32() {
			apart = separates(x.F32[j:], x.Width, other, examples)
		} else {
			apart = separates(x.F64[j:], x.Width, other, examples)
		}
		if apart {
			return name
		}
	}
	return ""
}

// separates reports whether the classes' ranges of a column are apart.
func separates[T exact.Float](column []T, stride int, start dataset.Example, examples []dataset.Example) bool {
	infinity := T(math.Inf(1))
	low, high := [2]T{infinity, infinity}, [2]T{-infinity, -infinity}
	low[start>>31], high[start>>31] = column[start.Row()*stride], column[start.Row()*stride]
	// Rows from both ends span the ranges soon even in sorted data.
	for first, last := 0, len(examples)-1; first <= last; first, last = first+1, last-1 {
		for _, e := range [2]dataset.Example{examples[first], examples[last]} {
			value, class := column[e.Row()*stride], e>>31
			low[class], high[class] = min(low[class], value), max(high[class], value)
		}
		if low[0] <= high[1] && low[1] <= high[0] {
			return false
		}
	}
	return true
}
