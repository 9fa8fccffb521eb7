package feature

import (
	"context"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/sched/work"
)

// Standard takes a classifier's features to the whole numbers that the units read: (x - Mean)·Scale,
// rounded half to even, and clipped to ±Limit.
type Standard struct {
	Mean, Scale []float64
	Limit       float64
}

const (
	// spread is the root mean square of ‖z‖. It gives a unit's sum a deviation of about 1/UnitStep.
	spread = 512
	// deviations is how far from its mean a feature is clipped, so that an outlier cannot swamp the units.
	deviations = 4
)

// fitStandard measures the given rows of x, which have no gaps. There must be at least one.
func fitStandard(ctx context.Context, pool *work.Pool, x *dataset.Matrix, rows []int32, keepZeros []int) (*Standard, error) {
	full, err := dataset.FitScaler(ctx, pool, x, rows, dataset.Scaling{})
	if err != nil {
		return nil, err
	}
	kept, err := dataset.FitScaler(ctx, pool, x, rows, dataset.Scaling{KeepBinary: true, KeepZeros: keepZeros})
	if err != nil {
		return nil, err
	}
	s := &Standard{Mean: full.Mean, Scale: make([]float64, x.Width)}
	// The units ignore the constant features, since training cannot learn what a change in them means.
	ignored := constantFeatures(x, rows)
	for _, j := range full.Constant {
		ignored[j] = true
	}
	variance := 0.0
	for j := range x.Width {
		if !ignored[j] {
			deviation := min(kept.Gain[j]/full.Gain[j], 1)
			s.Scale[j] = kept.Gain[j]
			variance += float64(deviation * deviation)
		}
	}
	gain := spread / math.Sqrt(max(variance, 0.25))
	for j := range s.Scale {
		s.Scale[j] *= gain
	}
	s.Limit = min(math.Ceil(deviations*gain), largestLimit(x.Width))
	return s, nil
}

// constantFeatures marks the features that have one value in all the rows.
func constantFeatures(x *dataset.Matrix, rows []int32) []bool {
	features := make([]int, x.Width)
	for j := range features {
		features[j] = j
	}
	constant := make([]bool, x.Width)
	for _, j := range x.ConstantAmong(features, rows) {
		constant[j] = true
	}
	return constant
}

func largestLimit(features int) float64 { return float64(halfExact / (maxWeight * features)) }

// Fits reports whether a Standard from a file is for so many features, and keeps the units' sums exact.
func (s *Standard) Fits(features int) bool {
	return s != nil && len(s.Mean) == features && len(s.Scale) == features &&
		!slices.ContainsFunc(s.Mean, dataset.NotFinite) && !slices.ContainsFunc(s.Scale, dataset.NotFinite) &&
		s.Limit >= 0 && s.Limit <= largestLimit(features) && s.Limit == math.Trunc(s.Limit)
}

// Equal reports whether two are the same, or both nil.
func (s *Standard) Equal(other *Standard) bool {
	return s == other || s != nil && other != nil &&
		s.Limit == other.Limit && slices.Equal(s.Mean, other.Mean) && slices.Equal(s.Scale, other.Scale)
}
