package perceptron

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
	"plabatch/internal/kernel"
)

// Result is what a run found. Its planes are in the input's units.
type Result struct {
	Last dataset.Plane
	// Kept is the mean or the pocket of a run that did not converge, and otherwise has no weights.
	Kept       dataset.Plane
	Updates    int64
	EpochsRun  int64
	Mistakes   []int64 // for the epochs of HistoryEpochs
	Stop       Stop
	Overflowed bool // the weights are not finite, and nothing else here counts
	// MarginBound is at least the margin of any hyperplane, in the space that was trained in.
	MarginBound float64
}

// average is what the mean weights fall short of the last by. An update at visit t is missing from
// the t earlier weights, so mean = last - Σ t·step·z / visits.
type average struct {
	lag     []float64
	biasLag float64
	// lag lacks these updates until there are enough for the kernel.
	waiting []dataset.Example
	factors []float64
}

func (r *run[T]) addToAverage(updates []int32) {
	const window = kernel.AccumulateRows
	first, count := len(r.waiting), len(r.waiting)+len(updates)
	r.waiting, r.factors = slices.Grow(r.waiting, len(updates)+window)[:count], slices.Grow(r.factors, len(updates)+window)[:count]
	r.weighUpdates(updates, r.waiting[first:], r.factors[first:])
	whole := count - count%window
	r.kernel.Accumulate(r.lane, r.lag, r.waiting[:whole], r.factors[:whole])
	// The rest move to the front. Copies of a fixed size need no call, which tells on short epochs.
	*(*[window]dataset.Example)(r.waiting[:window]) = [window]dataset.Example(r.waiting[whole : whole+window])
	*(*[window]float64)(r.factors[:window]) = [window]float64(r.factors[whole : whole+window])
	r.waiting, r.factors = r.waiting[:count-whole], r.factors[:count-whole]
}

// weighUpdates writes each update's example and t·step.
func (r *run[T]) weighUpdates(updates []int32, into []dataset.Example, factors []float64) {
	into, factors = into[:len(updates)], factors[:len(updates)]
	before, examples, biasLag := r.history.epochs*int64(r.rows()), r.current.examples, r.biasLag
	// Without row weights this table gives what Lane.Step would, and more quickly.
	steps := [2]float64{float64(r.rule.ClassSteps[0]), -float64(r.rule.ClassSteps[1])}
	for i, at := range updates {
		e := examples[at]
		step := steps[e>>31]
		if r.rule.RowWeights != nil {
			step = float64(r.lane.Step(e))
		}
		if r.screen.active {
			at = r.screen.times[at]
		}
		factor := float64(float64(before+int64(at)) * step)
		into[i], factors[i], biasLag = e, factor, biasLag+factor
	}
	r.biasLag = biasLag
}

func (r *run[T]) mean() dataset.Plane {
	r.kernel.Accumulate(r.lane, r.lag, r.waiting, r.factors)
	mean, visits := r.weights(nil), float64(r.history.epochs)*float64(r.rows())
	for j := range mean.W {
		mean.W[j] -= r.lag[j] / visits
	}
	mean.Bias -= r.biasLag / visits
	return mean
}

func (r *run[T]) finish() {
	r.EpochsRun, r.Mistakes = r.history.epochs, r.history.thinned()
	last, scaler := r.weights(nil), r.Data.Scaler
	r.Last, r.MarginBound = scaler.Unscale(last), r.marginBound(last)
	if r.Overflowed = r.Overflowed || !r.Last.Finite(); r.Overflowed || r.Stop == Converged {
		return
	}
	switch r.Rule {
	case Averaged:
		r.Kept = scaler.Unscale(r.mean())
	case Pocket:
		r.Kept = scaler.Unscale(r.best)
	}
	if !r.Kept.Finite() {
		r.Kept = dataset.Plane{}
	}
}

// marginBound returns ‖Σαz‖/Σα for the run's update totals α, rounded outward. Σαz is how far the
// weights moved, give or take drift. Each step·z was rounded too, as were the scaled rows, and the
// last term pays for those. It overwrites r.start.
func (r *run[T]) marginBound(last dataset.Plane) float64 {
	moved := r.start.W
	for j, w := range last.W {
		moved[j] = w - moved[j]
	}
	distance := exact.Norm(moved, last.Bias-r.start.Bias)
	rounding := r.drift/r.stepTotal + 3*exact.LimitsOf[T]().Roundoff*r.Data.reach
	// The rounding term rests on vek's sums. Its first digits alone are the same on other CPUs.
	fraction, exponent := math.Frexp(rounding)
	rounding = math.Ldexp(math.Floor(fraction*64+1)/64, exponent)
	bound := exact.Above(distance/r.stepTotal+rounding, len(moved)+8+int(r.Updates))
	if math.IsNaN(bound) {
		return math.Inf(1)
	}
	return bound
}
