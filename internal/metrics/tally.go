// Package metrics computes the metrics of every command from classifiers' predictions.
package metrics

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// minProbability keeps the log loss finite, as in scikit-learn.
const minProbability = 0x1p-52

// Tally adds up one classifier's predictions.
type Tally struct {
	confusion confusionCounter
	// positive is the class that high scores favour, if the label is learnt as two classes.
	positive            int
	binary, againstRest bool

	rows             int64
	squared, logLoss float64
	ranking          ranking
	likelihoods      []float64 // a buffer
}

// Reset empties the tally, for a rule whose label has the given number of classes. It allocates scores for the given
// number of rows, and grows on the heap past that.
func (t *Tally) Reset(from dataset.Allocator, r *classify.Rule, classes, rows int, weighted bool) (err error) {
	*t = Tally{confusion: t.confusion, likelihoods: t.likelihoods, binary: r.Decision == classify.BySign}
	t.confusion.reset(classes)
	if t.binary {
		t.positive, t.againstRest = r.Classes[1], r.AgainstRest()
		t.ranking, err = newRanking(from, rows, weighted)
	}
	return err
}

// index returns a class as a model.Cell holds it.
func (t *Tally) index(class uint16) int {
	if class >= dataset.UnseenClass || t.againstRest && int(class) != t.positive {
		return model.OtherClass
	}
	return int(class)
}

// Truth holds each row's true class and weight. Weights is nil if they are all 1.
type Truth struct {
	Classes []uint16
	Weights []float64
}

// Weight returns a row's weight.
func (t *Truth) Weight(row int32) float64 {
	if t.Weights == nil {
		return 1
	}
	return t.Weights[row]
}

// Add counts some predictions. byLogit ranks them by logit, which unlike the score is comparable across rules.
func (t *Tally) Add(p *classify.Predictions, truth Truth, byLogit bool) {
	t.likelihoods = t.likelihoods[:0]
	for i := 0; i < len(p.Rows) && p.Rule.Calibrations != nil; i++ {
		t.likelihoods = append(t.likelihoods, p.Probability(i, truth.Classes[p.Rows[i]]))
	}
	first := len(t.ranking.scores)
	if t.add(p, t.likelihoods, truth); byLogit {
		t.ranking.calibrate(p.Rule, first)
	}
}

// add is Add, given the probability of each row's true class if the rule is calibrated. It skips rows without a class,
// a weight or a prediction.
func (t *Tally) add(p *classify.Predictions, likelihoods []float64, truth Truth) {
	count, squared := len(t.ranking.scores), t.squared
	ranking, first := t.ranking.grown(len(p.Rows)*int(oneIf(t.binary)), truth.Weights != nil), count
	calibrated := p.Rule.Calibrations != nil
	classes, scores := p.Classes[:len(p.Rows)], p.Scores[:len(p.Rows)]
	for i, row := range p.Rows {
		class, weight := truth.Classes[row], truth.Weight(row)
		if weight == 0 || class == dataset.NoClass || math.IsNaN(scores[i]) {
			continue
		}
		t.confusion.add(t.index(class), t.index(classes[i]), weight)
		if calibrated {
			t.logLoss -= float64(weight * math.Log(min(max(likelihoods[i], minProbability), 1-minProbability)))
		}
		if t.binary {
			ranking.scores[count], ranking.positive[count] = scores[i], oneIf(int(class) == t.positive)
			if ranking.weights != nil {
				ranking.weights[count] = weight
			}
		}
		count, squared = count+1, squared+float64(weight*weight)
	}
	if !calibrated && count > first {
		t.logLoss = math.NaN()
	}
	t.rows, t.squared = t.rows+int64(count-first), squared
	if t.binary {
		t.ranking = ranking.first(count)
	}
}

// Majority returns the class with the most weight among some rows, or model.OtherClass. counted says that the tally
// holds exactly those rows, which saves a pass.
func (t *Tally) Majority(rows []int32, truth Truth, counted bool) int64 {
	weights := make([]float64, t.confusion.size)
	if counted && truth.Weights == nil && t.rows == int64(len(rows)) {
		for _, cell := range t.confusion.cells() {
			weights[cell.True+1] += cell.Weight
		}
		rows = nil
	}
	for _, row := range rows {
		weights[t.index(truth.Classes[row])+1] += truth.Weight(row)
	}
	return int64(floats.MaxIdx(weights)) - 1
}

// Evaluation returns the tally's statistics. It allocates a buffer to sort the scores.
func (t *Tally) Evaluation(from dataset.Allocator, on model.On, majority int64) (e *model.Evaluation, err error) {
	e = &model.Evaluation{On: on, Rows: t.rows, SquaredWeights: t.squared, Majority: majority, Confusion: t.confusion.cells()}
	all, _, _ := e.Weights()
	// Round off the last digits, in which exp differs between CPUs.
	e.LogLoss = math.Round(t.logLoss/all*0x1p36) / 0x1p36
	e.AUC, e.AveragePrecision, err = areas(from, t.ranking)
	return e, err
}
