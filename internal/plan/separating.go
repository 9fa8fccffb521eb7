package plan

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
)

// SeparatingFeature returns the first of several features that parts the classes alone, or "".
func (p *Plan) SeparatingFeature(x *dataset.Matrix, examples []dataset.Example) string {
	if len(p.features) == 1 && x.Sparse == nil {
		return ""
	}
	type extent struct {
		feature   int
		low, high [2]float64 // by class
	}
	apart := make([]extent, len(p.features))
	for j := range apart {
		apart[j] = extent{j, [2]float64{math.Inf(1), math.Inf(1)}, [2]float64{math.Inf(-1), math.Inf(-1)}}
	}
	buffer := make([]float64, x.Width)
	// Taking rows from both ends meets both classes soon even in sorted data.
	for i := 0; i < len(examples) && len(apart) > 0; i++ {
		e := examples[i/2]
		if i%2 == 1 {
			e = examples[len(examples)-1-i/2]
		}
		row, class := x.Row(e.Row(), buffer), e>>31
		for k := range apart {
			a := &apart[k]
			a.low[class], a.high[class] = min(a.low[class], row[a.feature]), max(a.high[class], row[a.feature])
		}
		apart = slices.DeleteFunc(apart, func(a extent) bool { return a.low[0] <= a.high[1] && a.low[1] <= a.high[0] })
	}
	if len(apart) == 0 {
		return ""
	}
	return p.features[apart[0].feature]
}
