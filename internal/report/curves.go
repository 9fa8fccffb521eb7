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
	// curveStep is the minimum L1 distance between two points of a precision-recall curve.
	curveStep = 0.015
	// A calibration plot has up to maxBins of about equal weight, and fewer if they would have under minBinRows.
	maxBins, minBinRows = 10, 20
)

// curves holds the precision-recall and calibration curves of a binary classifier.
type curves struct {
	Rows int `json:"rows"`
	// PrecisionRecall has the recall, precision and probability threshold of each point. Negative has the other class's.
	PrecisionRecall [][3]number `json:"precisionRecall"`
	Negative        [][3]number `json:"negative"`
	// Calibration has each bin's mean probability, its share of positives and its rows.
	Calibration [][3]number `json:"calibration,omitempty"`
}

// prediction is a binary classifier's output for a row.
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

// newCurves overwrites the predictions. It returns nil unless both classes occur.
func newCurves(predictions []prediction) *curves {
	var all predictionSum
	all.add(predictions)
	if all.positive == 0 || all.negative == 0 {
		return nil
	}
	slices.SortFunc(predictions, func(a, b prediction) int { return cmp.Compare(b.Score, a.Score) })
	c := &curves{Rows: len(predictions), PrecisionRecall: precisionRecall(predictions, all)}
	if !math.IsNaN(all.probability) {
		c.Calibration = calibration(predictions, all)
	}
	slices.Reverse(predictions)
	for i, p := range predictions {
		predictions[i].Positive, predictions[i].Probability = !p.Positive, 1-p.Probability
	}
	c.Negative = precisionRecall(predictions, predictionSum{rows: all.rows, positive: all.negative})
	return c
}

// predictionSum holds the weighted sums of some predictions.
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

// ties yields the runs of equal scores, which no threshold can split.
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

// precisionRecall thins the curve, but keeps the most precise point that reaches each tenth of recall.
func precisionRecall(sorted []prediction, all predictionSum) (points [][3]number) {
	var bestPrecision [10]float64
	var bestRows [10]int
	for above := range sumsFromTop(sorted) {
		for tenth := range int(10*above.positive/all.positive + 1e-9) {
			if precision := above.positive / above.weight(); precision >= bestPrecision[tenth] {
				bestRows[tenth], bestPrecision[tenth] = above.rows, precision
			}
		}
	}
	lastRecall, lastPrecision := -1.0, -1.0
	for above := range sumsFromTop(sorted) {
		recall, precision := above.positive/all.positive, above.positive/above.weight()
		if math.Abs(recall-lastRecall)+math.Abs(precision-lastPrecision) >= curveStep || above.rows == all.rows || slices.Contains(bestRows[:], above.rows) {
			points = append(points, [3]number{rounded(recall, shownDigits), rounded(precision, shownDigits), cutOff(sorted, above.rows)})
			lastRecall, lastPrecision = recall, precision
		}
	}
	return points
}

// sumsFromTop yields the sum of the predictions above each possible threshold.
func sumsFromTop(sorted []prediction) iter.Seq[predictionSum] {
	return func(yield func(predictionSum) bool) {
		var above predictionSum
		for tied := range ties(sorted) {
			if above.add(tied); !yield(above) {
				return
			}
		}
	}
}

// cutOff returns a short probability that the first rows reach, and the others do not.
func cutOff(sorted []prediction, rows int) number {
	least := sorted[rows-1].Probability
	for scale := 1e3; scale <= 1e15; scale *= 10 {
		if cut := math.Floor(least*scale) / scale; cut <= least && (rows == len(sorted) || cut > sorted[rows].Probability) {
			return number(cut)
		}
	}
	return number(least)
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
