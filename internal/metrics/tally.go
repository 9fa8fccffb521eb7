// Package metrics measures classifiers by their predictions. Every metric of every command comes from here.
package metrics

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// minProbability keeps the log loss finite. It is scikit-learn's bound too.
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

// Reset starts the tally of a rule whose label has so many classes. It takes memory for the scores of some rows, and
// grows on the heap past those.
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

// Truth is the true class of each row and, unless all are 1, its weight.
type Truth struct {
	Classes []uint16
	Weights []float64
}

// Weight returns how much a row counts.
func (t *Truth) Weight(row int32) float64 {
	if t.Weights == nil {
		return 1
	}
	return t.Weights[row]
}

// Add counts some predictions. With byLogit it ranks them by their logits, which unlike scores mean the same for every rule.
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

// add takes the probability of each row's true class, or none. It skips a row that has no class, no weight or no prediction.
func (t *Tally) add(p *classify.Predictions, likelihoods []float64, truth Truth) {
	count, squared := len(t.ranking.scores), t.squared
	ranking, first := t.ranking.grown(len(p.Rows)*int(oneIf(t.binary)), truth.Weights != nil), count
	classes, scores := p.Classes[:len(p.Rows)], p.Scores[:len(p.Rows)]
	for i, row := range p.Rows {
		class, weight := truth.Classes[row], truth.Weight(row)
		if weight == 0 || class == dataset.NoClass || math.IsNaN(scores[i]) {
			continue
		}
		t.confusion.add(t.index(class), t.index(classes[i]), weight)
		if i < len(likelihoods) {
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
	if len(likelihoods) == 0 && count > first {
		t.logLoss = math.NaN()
	}
	t.rows, t.squared = t.rows+int64(count-first), squared
	if t.binary {
		t.ranking = ranking.first(count)
	}
}

// Majority returns the class with the most weight among some rows, as an Evaluation holds it. If counted is set, those
// are the rows that the tally was given.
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

// Evaluation returns what the predictions come to. It takes memory to sort the scores.
func (t *Tally) Evaluation(from dataset.Allocator, on model.On, majority int64) (e *model.Evaluation, err error) {
	e = &model.Evaluation{On: on, Rows: t.rows, SquaredWeights: t.squared, Majority: majority, Confusion: t.confusion.cells()}
	all, _, _ := e.Weights()
	// The last digits are dropped, since CPUs' exponentials differ in them.
	e.LogLoss = math.Round(t.logLoss/all*0x1p36) / 0x1p36
	e.AUC, err = auc(from, t.ranking)
	return e, err
}
