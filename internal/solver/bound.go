package solver

import (
	"math"

	"plabatch/internal/numeric/exact"
)

// marginBound returns ‖Σαz‖/Σα for the active set's weights, in the space that was trained in, rounded
// up. It holds for any α ≥ 0, however well or badly the search went.
func (s *search) marginBound() float64 {
	width, count := s.X.Features(), len(s.active.members)
	sums := make([]float64, width+1)
	sizes := make([]float64, width+1)
	total := 0.0
	for i, m := range s.active.members {
		// Weights up to 1 cannot magnify an underflow.
		weight, row := min(s.active.weights[i], 1), m[0].Row()
		add := func(j int, value float64) {
			sums[j] += float64(m[0].Y() * weight * value)
			sizes[j] += math.Abs(weight * value)
		}
		for j := range width {
			mean, gain, stored := 0.0, 1.0, s.X.ExactAt(row, j)
			if s.Scaler != nil {
				mean, gain = s.Scaler.Mean[j], s.Scaler.Gain[j]
			}
			add(j, (stored[0]-mean)*gain)
			add(j, stored[1]*gain)
		}
		add(width, 1)
		total += weight
	}
	for j := range sums {
		sums[j] = math.Abs(sums[j]) + exact.Slack[float64](2*count+3, sizes[j])
	}
	if bound := exact.Above(exact.Norm(sums, 0)/total, width+count+8); !math.IsNaN(bound) {
		return bound
	}
	return math.Inf(1)
}
