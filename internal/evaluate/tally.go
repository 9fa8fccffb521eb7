// Package evaluate measures classifiers by the answers that predict gives. Every figure of quality
// in any command comes from here.
package evaluate

import (
	"math"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// leastProbability keeps the log loss finite. It is scikit-learn's bound too.
const leastProbability = 0x1p-52

// tally adds up one classifier's answers.
type tally struct {
	// confusion is by true class and then by answer, each one past its place so that
	// model.OtherClass comes first. A class's row is made when it is first needed.
	confusion [][]float64
	// positive is the class that high scores favour, if the label is learnt as two classes.
	positive    int
	binary      bool
	againstRest bool

	rows             int64
	squared, logLoss float64
	ranking          ranking
	calibrated       int // how much of the ranking holds logits in place of scores
}

func newTally(c *classify.Classifier, classes int) *tally {
	t := &tally{confusion: make([][]float64, classes+1), binary: c.Decision == classify.BySign}
	if t.binary {
		t.positive, t.againstRest = c.Classes[1], c.AgainstRest()
	}
	return t
}

// index returns a class's place in the confusion matrix.
func (t *tally) index(class uint16) int {
	if class >= dataset.UnseenClass || t.againstRest && int(class) != t.positive {
		return 0
	}
	return int(class) + 1
}

// add counts the answer for a row of a true class, unless the row has none.
func (t *tally) add(truth uint16, weight float64, answer classify.Answer) {
	if math.IsNaN(answer.Score) {
		return
	}
	row := t.index(truth)
	if t.confusion[row] == nil {
		t.confusion[row] = make([]float64, len(t.confusion))
	}
	t.confusion[row][t.index(answer.Class)] += weight
	t.rows, t.squared = t.rows+1, t.squared+float64(weight*weight)
	if math.IsNaN(answer.Probability) {
		t.logLoss = math.NaN()
	} else {
		t.logLoss -= float64(weight * math.Log(min(max(answer.Probability, leastProbability), 1-leastProbability)))
	}
	if t.binary {
		t.ranking = append(t.ranking, newRanked(answer.Score, weight, int(truth) == t.positive))
	}
}

// evaluation returns the figures. It takes memory for as long as it needs to sort the ranking.
func (t *tally) evaluation(from dataset.Allocator, on model.On, commonest int64) (e *model.Evaluation, err error) {
	e = &model.Evaluation{On: on, Rows: t.rows, SquaredWeights: t.squared, Commonest: commonest, Confusion: cellsOf(t.confusion)}
	all, _, _ := e.Weights()
	e.LogLoss = t.logLoss / all
	e.AUC, err = t.ranking.auc(from)
	return e, err
}

func cellsOf(confusion [][]float64) []model.Cell {
	cells := make([]model.Cell, 0, 4)
	for truth, row := range confusion {
		for answer, weight := range row {
			if weight > 0 {
				cells = append(cells, model.Cell{True: int64(truth - 1), Predicted: int64(answer - 1), Weight: weight})
			}
		}
	}
	return cells
}
