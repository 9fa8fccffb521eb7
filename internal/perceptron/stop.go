package perceptron

import (
	"math"

	"plabatch/internal/kernel"
	"plabatch/internal/numeric/exact"
)

// EarlyStop ends training after an epoch that cuts the mistakes by under 1/plateauShare, once there have been
// plateauEpochs epochs and plateauVisits visits to rows. Small data never has that many, and still gains.
const plateauShare, plateauEpochs, plateauVisits = 10, 3, 10_000

// It also ends after ampleEpochs epochs and ampleVisits visits. After that, fewer mistakes only mean
// overfitting to rare features, as with a large vocabulary.
const ampleEpochs, ampleVisits = 8, 1_000_000

// endEpoch counts the epoch, and sets Stop if it was the last.
func (l *learner[T]) endEpoch() {
	before := l.history.last
	l.history.add(l.mistakes)
	l.result.Updates += l.mistakes
	epoch, rows, o := l.history.epochs, int64(l.rows()), &l.options
	if l.mistakes < l.minMistakes {
		l.minMistakes, l.minMistakesAt = l.mistakes, epoch
	}
	// The drift grows with the weights' norm, so they cannot have overflowed while it is small.
	if limits := exact.LimitsOf[T](); !(l.drift < limits.Huge*limits.Roundoff) {
		l.result.Overflowed = !l.Weights(nil).Finite() || math.IsInf(l.rule.Threshold, 0)
	}

	switch {
	case l.result.Overflowed:
		l.result.Stop = Capped
	case l.mistakes == 0 && (o.Order != Random || l.everyRowPasses(l.rule.Threshold)):
		l.result.Stop = Converged
	case epoch >= int64(o.Epochs):
		l.result.Stop = Capped
	case o.Patience > 0 && epoch-l.minMistakesAt >= int64(o.Patience):
		l.result.Stop = Stalled
	case o.EarlyStop && epoch >= plateauEpochs && epoch*rows >= plateauVisits && (before-l.mistakes)*plateauShare < before,
		o.EarlyStop && epoch >= ampleEpochs && epoch*rows >= ampleVisits:
		l.result.Stop = Plateaued
	}
}

// everyRowPasses goes through the examples without learning, up to the first that would cause an update
// under the given threshold.
func (l *learner[T]) everyRowPasses(threshold float64) bool {
	l.testRule = kernel.Rule[T]{Threshold: threshold, Integral: l.rule.Integral}
	l.SetRule(&l.testRule)
	at := 0
	for _, s := range l.inBaseOrder.segments {
		l.Begin(l.inBaseOrder.examples, at, s.end, 1, s.radius)
		l.kernel.Sequential(l.Learner)
		if len(l.Updates()) > 0 {
			return false
		}
		at = s.end
	}
	return true
}
