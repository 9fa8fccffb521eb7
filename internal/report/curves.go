package report

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"

	"plabatch/internal/classify"
	"plabatch/internal/model"
	"plabatch/internal/sched"
	"plabatch/internal/train/plan"
	"plabatch/internal/verify"
)

const (
	// curveStep is how far precision and recall together move between two points that are kept.
	curveStep = 0.015
	// A calibration plot has up to maxBins of about equal weight, and fewer if they would be under leastBinRows.
	maxBins, minBinRows = 10, 20
)

// curves show what other thresholds would give a classifier of two classes.
type curves struct {
	Rows int `json:"rows"`
	// PrecisionRecall has recall, precision and the least probability that counts as positive.
	PrecisionRecall [][3]number `json:"precisionRecall"`
	// Calibration has each bin's mean probability, its share of positives and its rows.
	Calibration [][3]number `json:"calibration,omitempty"`
}

// prediction is what a classifier of two classes makes of a row.
type prediction struct {
	Positive bool // the row's true class
	// Score is a logit for an out-of-fold row, since each fold's scores have their own scale.
	Weight, Score float64
	Probability   float64 // of the positive class, or NaN without --folds
}

func curvesOf(ctx context.Context, d *verify.Data, chunk sched.Chunk, s *plan.TrainingSet, t *plan.Target, c *model.Classifier) (*curves, error) {
	predictions := make([]prediction, 0, len(s.Evaluated))
	err := d.Predict(ctx, chunk, s, t, c, func(p *classify.Predictions) {
		positive := uint16(p.Rule.Classes[1])
		for i, row := range p.Rows {
			score := p.Scores[i]
			if s.On == model.OnFolds {
				score = p.Rule.Calibrations[0].Logit(score)
			}
			predictions = append(predictions, prediction{t.Classes[row] == positive, s.Weight(row), score, p.Probability(i, positive)})
		}
	})
	return newCurves(predictions), err
}

// newCurves reorders the answers. It returns nil unless they are of both classes.
func newCurves(predictions []prediction) *curves {
	all := sumOf(predictions)
	if all.positive == 0 || all.negative == 0 {
		return nil
	}
	slices.SortFunc(predictions, func(a, b prediction) int { return cmp.Compare(b.Score, a.Score) })
	c := &curves{Rows: len(predictions), PrecisionRecall: precisionRecall(predictions, all)}
	if !math.IsNaN(all.probability) {
		c.Calibration = calibration(predictions, all)
	}
	return c
}

// predictionSum adds up some answers by their weights.
type predictionSum struct {
	rows                            int
	positive, negative, probability float64
}

func (s *predictionSum) add(predictions []prediction) {
	for _, a := range predictions {
		s.rows++
		s.probability += a.Weight * a.Probability
		if a.Positive {
			s.positive += a.Weight
		} else {
			s.negative += a.Weight
		}
	}
}

func (s *predictionSum) weight() float64 { return s.positive + s.negative }

func sumOf(predictions []prediction) (s predictionSum) {
	s.add(predictions)
	return s
}

// ties yields the runs of equal scores, which no threshold can part.
func ties(sorted []prediction) iter.Seq[[]prediction] {
	return func(yield func([]prediction) bool) {
		for from, to := 0, 1; from < len(sorted); to++ {
			if to < len(sorted) && sorted[to].Score == sorted[from].Score {
				continue
			}
			if !yield(sorted[from:to]) {
				return
			}
			from = to
		}
	}
}

func precisionRecall(sorted []prediction, all predictionSum) (points [][3]number) {
	var above predictionSum
	lastRecall, lastPrecision := -1.0, -1.0
	for tied := range ties(sorted) {
		above.add(tied)
		recall, precision := above.positive/all.positive, above.positive/above.weight()
		if math.Abs(recall-lastRecall)+math.Abs(precision-lastPrecision) >= curveStep || above.rows == all.rows {
			points = append(points, [3]number{rounded(recall, shownDigits), rounded(precision, shownDigits), rounded(tied[0].Probability, 3)})
			lastRecall, lastPrecision = recall, precision
		}
	}
	return points
}

func calibration(sorted []prediction, all predictionSum) (points [][3]number) {
	bins := make([]predictionSum, min(max(all.rows/minBinRows, 1), maxBins))
	var above predictionSum
	for tied := range ties(sorted) {
		bins[min(int(above.weight()*float64(len(bins))/all.weight()), len(bins)-1)].add(tied)
		above.add(tied)
	}
	for _, bin := range slices.Backward(bins) {
		if bin.rows > 0 {
			points = append(points, [3]number{
				rounded(bin.probability/bin.weight(), shownDigits), rounded(bin.positive/bin.weight(), shownDigits), number(bin.rows),
			})
		}
	}
	return points
}
