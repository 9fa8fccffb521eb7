package fit

import (
	"github.com/viterin/vek"

	"plabatch/internal/dataset"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
)

// A separator overfits label noise if it has fewer than rowsPerTerm rows for each nonzero weight.
const rowsPerTerm = 100

// setPredictor sets the weights that should predict in place of the model's own, if any.
func (t *team) setPredictor(m *member) {
	switch average := m.problem.Average; {
	case average.W == nil:
	case m.discriminant.W != nil:
		if blend := m.blend(); blend.Finite() {
			m.Predictor = &blend
		}
	case m.Source == model.FromAverage:
		m.BiasShift = m.averageShift
	case t.plan.Settings.Predictor && m.Rows < rowsPerTerm*int64(average.Nonzero()):
		m.Predictor, m.BiasShift = &average, m.averageShift
	}
}

// blend adds Fisher's discriminant to a one-vs-rest model's average. The discriminant pools what all the classes say
// of the noise, which a class of few rows cannot learn alone. The perceptron corrects it where classes are not Gaussian.
func (m *member) blend() dataset.Plane {
	const logitsPerMargin, minMargin = 3, 0.25
	average := m.problem.Average
	gain := logitsPerMargin / (max(m.Margin, minMargin) * m.meanWeight * m.problem.UnitMargin)
	// The discriminant counts for the share of a row's squared length that it sees.
	share := min(float64(m.discriminantTerms+1)/m.problem.MeanNorm, 1)
	blend := dataset.Plane{W: vek.MulNumber(average.W, gain), Bias: float64(gain*average.Bias) + float64(share*m.discriminant.Bias)}
	for j, weight := range m.discriminant.W {
		blend.W[j] += float64(share * weight)
	}
	return blend
}

// restoreBias moves the average of a model whose rare side was upweighted to where it makes the fewest errors.
func (t *team) restoreBias(m *member) error {
	result := &m.problem.Result
	if !m.upweighted || result.Average.W == nil {
		return nil
	}
	examples, err := t.listExamples(m)
	if err != nil {
		return err
	}
	// A sample will do, as long as no row of it stands for more than a small part of the rare side.
	const sampleRows, rareParts = 4096, 64
	sides := [2]int64{m.Positives, m.Rows - m.Positives}
	var strides [2]int64
	for side, rows := range sides {
		strides[side] = max(1, min(rows/sampleRows, min(sides[0], sides[1])/rareParts))
	}
	m.averageShift = -m.threshold(result.Average, examples, model.ForAccuracy, strides)
	if result.Average.Bias += m.averageShift; result.Kept.W != nil {
		result.Kept = result.Average
	}
	return nil
}

// threshold returns the score that best meets a goal, on one in so many of the positive and of the negative examples.
func (m *member) threshold(plane dataset.Plane, examples []dataset.Example, goal model.Threshold, strides [2]int64) float64 {
	var scored metrics.Scored
	s, skip := m.from.Set, [2]int64{strides[0] / 2, strides[1] / 2}
	for _, e := range examples {
		side := e / dataset.Negative
		if skip[side]--; skip[side] < 0 {
			skip[side] = strides[side] - 1
			scored.Add(s.X.Score(plane, e.Row()), side == 0, s.Weight(int32(e.Row()))*float64(strides[side]))
		}
	}
	return metrics.Threshold(goal, scored)
}
