package perceptron

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

// Result is what training found. Its planes are in the input's units.
type Result struct {
	Last dataset.Plane
	// Kept is what the rule publishes instead of Last, and otherwise has no weights. That is the pocket of a
	// run that did not converge, or Average if Last makes an error.
	Kept dataset.Plane
	// Average is the mean of the weights after each row that follows the burn-in, however the run ended. It has weights only under the
	// rule Averaged, and if they are finite.
	Average    dataset.Plane
	Updates    int64
	EpochsRun  int64
	Mistakes   []int64 // for the epochs of HistoryEpochs
	Stop       Stop
	Overflowed bool // the weights are not finite, and the other fields are invalid
	// MarginBound is at least the margin of any hyperplane, in the space that was trained in.
	MarginBound float64
	// MeanNorm is the mean ‖z‖², and UnitMargin the threshold of a margin of 1.
	MeanNorm, UnitMargin float64
}

func (l *learner[T]) finish() {
	r, rule := l.result, l.options.Rule
	r.EpochsRun = l.history.epochs
	r.Mistakes = slices.Clone(l.history.thinned())
	var buffer []float64
	if l.lastBuffer != nil {
		buffer, *l.lastBuffer = *l.lastBuffer, nil
	}
	r.Last = l.Weights(buffer)
	r.MarginBound = l.marginBound(r.Last)
	if rule == Averaged && !r.Overflowed {
		r.Average = l.unscaleIfFinite(l.mean(r.Last))
	}
	l.data.Scaler.UnscaleInPlace(&r.Last)
	r.Overflowed = r.Overflowed || !r.Last.Finite()
	switch {
	case r.Overflowed || r.Stop == Converged:
	case rule == Averaged && !l.everyRowPasses(0):
		r.Kept = r.Average
	case rule == Pocket:
		r.Kept = l.unscaleIfFinite(l.pocket.best)
	}
	if l.lastBuffer != nil && r.Kept.W != nil {
		*l.lastBuffer, r.Last = r.Last.W, dataset.Plane{}
	}
}

// unscaleIfFinite overwrites p.
func (l *learner[T]) unscaleIfFinite(p dataset.Plane) dataset.Plane {
	l.data.Scaler.UnscaleInPlace(&p)
	if !p.Finite() {
		return dataset.Plane{}
	}
	return p
}

// marginBound returns ‖Σαz‖/Σα for the run's update totals α, rounded outward. Σαz is how far the
// weights moved, give or take drift. Each step·z was rounded too, as were the scaled rows, and the
// last term covers those. It overwrites l.start.
func (l *learner[T]) marginBound(last dataset.Plane) float64 {
	moved := last.W
	if len(l.start.W) > 0 {
		moved = l.start.W
		for j, w := range last.W {
			moved[j] = w - moved[j]
		}
	}
	distance := exact.Norm(moved, last.Bias-l.start.Bias)
	rounding := l.drift/l.stepTotal + 3*exact.LimitsOf[T]().Roundoff*l.data.radius
	// The rounding term depends on vek's order of summation, so it is rounded up to 6 bits to be the same on every CPU.
	fraction, exponent := math.Frexp(rounding)
	rounding = math.Ldexp(math.Floor(fraction*64+1)/64, exponent)
	bound := exact.Above(distance/l.stepTotal+rounding, len(moved)+8+int(l.result.Updates))
	// The bound does not hold for rows that were clipped.
	if math.IsNaN(bound) || l.data.Scaler != nil && l.data.Scaler.Outlying != nil && l.data.radius >= dataset.MaxScaled {
		return math.Inf(1)
	}
	return bound
}
