package perceptron

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
	"plabatch/internal/kernel"
)

// Result is what training found. Its planes are in the input's units.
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

// average holds the difference between the last weights and the mean. An update at visit t is missing from
// the t earlier weights, so mean = last - Σ t·step·z / visits.
type average struct {
	lag     []float64
	biasLag float64
	// These updates are not in lag yet. The kernel adds several at a time.
	waiting []dataset.Example
	factors []float64
}

func (l *learner[T]) addToAverage(updates []int32) {
	const window = kernel.AccumulateRows
	first, count := len(l.waiting), len(l.waiting)+len(updates)
	l.waiting, l.factors = slices.Grow(l.waiting, len(updates)+window)[:count], slices.Grow(l.factors, len(updates)+window)[:count]
	l.weighUpdates(updates, l.waiting[first:], l.factors[first:])
	whole := count - count%window
	l.kernel.Accumulate(l.Learner, l.lag, l.waiting[:whole], l.factors[:whole])
	// The rest move to the front. A copy of fixed size needs no call, which matters in short epochs.
	*(*[window]dataset.Example)(l.waiting[:window]) = [window]dataset.Example(l.waiting[whole : whole+window])
	*(*[window]float64)(l.factors[:window]) = [window]float64(l.factors[whole : whole+window])
	l.waiting, l.factors = l.waiting[:count-whole], l.factors[:count-whole]
}

// weighUpdates writes each update's example and t·step.
func (l *learner[T]) weighUpdates(updates []int32, into []dataset.Example, factors []float64) {
	into, factors = into[:len(updates)], factors[:len(updates)]
	before, examples, biasLag := l.history.epochs*int64(l.rows()), l.current.examples, l.biasLag
	// Without row weights this table gives what Learner.Step would, and more quickly.
	steps := [2]float64{float64(l.rule.ClassSteps[0]), -float64(l.rule.ClassSteps[1])}
	for i, at := range updates {
		e := examples[at]
		step := steps[e>>31]
		if l.rule.RowWeights != nil {
			step = float64(l.Step(e))
		}
		if l.screen.active {
			at = l.screen.times[at]
		}
		factor := float64(float64(before+int64(at)) * step)
		into[i], factors[i], biasLag = e, factor, biasLag+factor
	}
	l.biasLag = biasLag
}

func (l *learner[T]) mean() dataset.Plane {
	l.kernel.Accumulate(l.Learner, l.lag, l.waiting, l.factors)
	mean, visits := l.weights(nil), float64(l.history.epochs)*float64(l.rows())
	for j := range mean.W {
		mean.W[j] -= l.lag[j] / visits
	}
	mean.Bias -= l.biasLag / visits
	return mean
}

func (l *learner[T]) finish() {
	l.result.EpochsRun, l.result.Mistakes = l.history.epochs, l.history.thinned()
	last, scaler := l.weights(nil), l.data.Scaler
	l.result.Last, l.result.MarginBound = scaler.Unscale(last), l.marginBound(last)
	if l.result.Overflowed = l.result.Overflowed || !l.result.Last.Finite(); l.result.Overflowed || l.result.Stop == Converged {
		return
	}
	switch l.options.Rule {
	case Averaged:
		l.result.Kept = scaler.Unscale(l.mean())
	case Pocket:
		l.result.Kept = scaler.Unscale(l.best)
	}
	if !l.result.Kept.Finite() {
		l.result.Kept = dataset.Plane{}
	}
}

// marginBound returns ‖Σαz‖/Σα for the run's update totals α, rounded outward. Σαz is how far the
// weights moved, give or take drift. Each step·z was rounded too, as were the scaled rows, and the
// last term pays for those. It overwrites l.start.
func (l *learner[T]) marginBound(last dataset.Plane) float64 {
	moved := l.start.W
	for j, w := range last.W {
		moved[j] = w - moved[j]
	}
	distance := exact.Norm(moved, last.Bias-l.start.Bias)
	rounding := l.drift/l.stepTotal + 3*exact.LimitsOf[T]().Roundoff*l.data.radius
	// The rounding term rests on vek's sums. Its first digits alone are the same on other CPUs.
	fraction, exponent := math.Frexp(rounding)
	rounding = math.Ldexp(math.Floor(fraction*64+1)/64, exponent)
	bound := exact.Above(distance/l.stepTotal+rounding, len(moved)+8+int(l.result.Updates))
	if math.IsNaN(bound) {
		return math.Inf(1)
	}
	return bound
}
