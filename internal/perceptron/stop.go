package perceptron

import (
	"cmp"
	"math"

	"plabatch/internal/kernel"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/sched/work"
)

// planEpochs returns the epochs that a learner gets at most. Under EarlyStop they are enough for minVisits visits to
// rows, and more where each term has few rows to learn from. Further ones gain little, and fit noise.
func (l *learner[T]) planEpochs() int64 {
	const minVisits = 20_000
	if !l.options.EarlyStop {
		return int64(l.options.Epochs)
	}
	epochs := 8
	for _, rowsPerTerm := range [...]float64{0.5, 8, 20_000} {
		if l.data.terms > 0 && float64(l.rows()) >= rowsPerTerm*float64(l.data.terms) {
			epochs /= 2
		}
	}
	if l.data.IsMostlyText() { // its rare terms take long steps
		epochs = min(epochs, 4)
	}
	epochs = int(math.Ceil(float64(epochs) * cmp.Or(l.problem.Effort, 1)))
	return int64(min(max(epochs, work.SpanCount(minVisits, l.rows())), l.options.Epochs))
}

// endEpoch counts the epoch, and sets Stop if it was the last.
func (l *learner[T]) endEpoch() {
	l.history.add(l.mistakes)
	l.result.Updates += l.mistakes
	epoch, o := l.history.epochs, &l.options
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
	case epoch >= l.epochs:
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
