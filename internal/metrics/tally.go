// Package metrics measures classifiers by the answers that predict gives. Every figure of quality
// in any command comes from here.
package metrics

import (
	"math"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// minProbability keeps the log loss finite. It is scikit-learn's bound too.
const minProbability = 0x1p-52

// tally adds up one classifier's answers.
type tally struct {
	confusion confusionCounter
	// positive is the class that high scores favour, if the label is learnt as two classes.
	positive    int
	binary      bool
	againstRest bool

	rows             int64
	squared, logLoss float64
	ranking          ranking
}

func newTally(c *classify.Classifier, classes int) (t tally) {
	t.reset(c, classes)
	return t
}

// reset starts the tally of a classifier, and keeps the memory of the confusion matrix.
func (t *tally) reset(c *classify.Classifier, classes int) {
	*t = tally{confusion: t.confusion, binary: c.Decision == classify.BySign}
	t.confusion.reset(classes)
	if t.binary {
		t.positive, t.againstRest = c.Classes[1], c.AgainstRest()
	}
}

// index returns a class as a model.Cell holds it.
func (t *tally) index(class uint16) int {
	if class >= dataset.UnseenClass || t.againstRest && int(class) != t.positive {
		return model.OtherClass
	}
	return int(class)
}

// add counts the answers for some rows, given every row's true class and, unless all are 1, its weight.
// It skips a row that has no class, no weight or no answer.
func (t *tally) add(rows []int32, truths []uint16, weights []float64, predictions []classify.Prediction) {
	t.addLogLoss(rows, truths, weights, predictions)
	count, squared := len(t.ranking.scores), t.squared
	ranking, first := t.ranking.grown(len(rows)*int(oneIf(t.binary)), weights != nil), count
	predictions = predictions[:len(rows)]
	for i, row := range rows {
		truth, weight, prediction := truths[row], weightOf(weights, row), &predictions[i]
		if !counts(truth, weight, prediction) {
			continue
		}
		t.confusion.add(t.index(truth), t.index(prediction.Class), weight)
		if t.binary {
			ranking.scores[count] = prediction.Score
			ranking.positive[count] = oneIf(int(truth) == t.positive)
			if ranking.weights != nil {
				ranking.weights[count] = weight
			}
		}
		count, squared = count+1, squared+float64(weight*weight)
	}
	t.rows, t.squared = t.rows+int64(count-first), squared
	if t.binary {
		t.ranking = ranking.first(count)
	}
}

// addLogLoss has nothing to do once an answer has lacked a probability, which makes the sum NaN.
func (t *tally) addLogLoss(rows []int32, truths []uint16, weights []float64, predictions []classify.Prediction) {
	for i := 0; i < len(rows) && !math.IsNaN(t.logLoss); i++ {
		if weight := weightOf(weights, rows[i]); counts(truths[rows[i]], weight, &predictions[i]) {
			t.logLoss -= float64(weight * math.Log(min(max(predictions[i].Probability, minProbability), 1-minProbability)))
		}
	}
}

func weightOf(weights []float64, row int32) float64 {
	if weights == nil {
		return 1
	}
	return weights[row]
}

func counts(truth uint16, weight float64, prediction *classify.Prediction) bool {
	return weight > 0 && truth != dataset.NoClass && !math.IsNaN(prediction.Score)
}

// evaluation returns the figures. It takes memory for as long as it needs to sort the ranking.
func (t *tally) evaluation(from dataset.Allocator, on model.On, majority int64) (e *model.Evaluation, err error) {
	e = &model.Evaluation{On: on, Rows: t.rows, SquaredWeights: t.squared, Majority: majority, Confusion: t.confusion.cells()}
	all, _, _ := e.Weights()
	// The last digits are dropped, since CPUs' exponentials differ in them.
	e.LogLoss = math.Round(t.logLoss/all*0x1p36) / 0x1p36
	e.AUC, err = auc(from, t.ranking)
	return e, err
}
