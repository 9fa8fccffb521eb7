package perceptron

import (
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/linalg"
)

// maxRowsByRow is the size up to which a matrix is trained for so many epochs that each row causes many updates.
const maxRowsByRow = 4096

// average is what the mean of the weights needs. An update at visit t is missing from the t earlier weights,
// so mean = last - Σ t·step·z / visits. The kernel keeps that sum, but for the bias.
type average struct {
	// burnIn is how many visits are left out, since the first weights are poor. t counts from its end.
	burnIn  int64
	biasSum float64
	// On a small matrix, byRow totals t·step for each row, and the rows are added to the sum once, at the end.
	byRow   []float64
	factors []float64 // a buffer
}

func (l *learner[T]) startAverage() {
	const maxBurnInEpochs = 2
	l.average.burnIn = int64(float64(min(l.epochs*int64(l.rows())/3, maxBurnInEpochs*int64(l.rows()))) * l.problem.Evenness())
	// The two ways round differently, so the choice must not depend on whether trained is a copy.
	if rows := l.data.X.Rows; l.options.Rule == Averaged && rows <= maxRowsByRow {
		l.average.byRow = linalg.Zeroed(l.average.byRow, rows)
	}
}

// addToAverage records a segment's updates.
func (l *learner[T]) addToAverage(updates []int32) {
	a := &l.average
	factors, byRow := slices.Grow(a.factors[:0], len(updates))[:len(updates)], a.byRow
	before := l.history.epochs*int64(l.rows()) - a.burnIn
	if !l.screen.active && before+int64(updates[len(updates)-1]) <= 0 {
		return
	}
	examples := l.current.examples
	biasSum := a.biasSum
	// Without row weights this table gives what Learner.Step would, and more quickly.
	steps := [2]float64{float64(l.rule.ClassSteps[0]), -float64(l.rule.ClassSteps[1])}
	for i, at := range updates {
		e := examples[at]
		step := steps[e>>31]
		if l.rule.RowWeights != nil {
			step = float64(l.Step(e))
		}
		if l.screen.active {
			at = l.screen.visits[at]
		}
		factor := float64(float64(max(before+int64(at), 0)) * step)
		biasSum += factor
		if len(byRow) > 0 {
			byRow[e.Row()] += factor
		} else {
			factors[i] = factor
		}
	}
	a.factors, a.biasSum = factors, biasSum
	if len(byRow) == 0 {
		l.kernel.AccumulateUpdates(l.Learner, factors)
	}
}

// mean returns the mean of the weights after every visit since the burn-in. It may be called only once.
func (l *learner[T]) mean(last dataset.Plane) dataset.Plane {
	if byRow := l.average.byRow; len(byRow) > 0 {
		for _, e := range l.base.examples {
			if factor := byRow[e.Row()]; factor != 0 {
				l.Accumulate(e, factor)
			}
		}
	}
	sum, visits := l.kernel.Sum(l.Learner, l.problem.AverageBuffer), max(float64(l.history.epochs)*float64(l.rows())-float64(l.average.burnIn), 1)
	for j, w := range last.W {
		sum[j] = w - sum[j]/visits
	}
	return dataset.Plane{W: sum, Bias: last.Bias - l.average.biasSum/visits}
}
