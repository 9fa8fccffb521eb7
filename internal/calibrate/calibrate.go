// Package calibrate turns scores into probabilities, by fitting them to the classes of rows that the
// scoring models did not train on.
package calibrate

import (
	"context"
	"slices"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/exact"
	"plabatch/internal/model"
	"plabatch/internal/plan"
	"plabatch/internal/work"
)

// maxScores limits the out-of-fold scores that a fit uses. So many settle its few numbers.
const maxScores = 1 << 20

// Classifier sets the calibrations of a final classifier and of its stand-ins, one for each fold,
// which may be nil. Rows count by their weights, but never by their classes'.
//
// Models that were trained on different rows give scores of different sizes, so the fit is on each
// score over the length of its model's weights, as they were trained.
func Classifier(ctx context.Context, pool *work.Pool, c *plan.Classifier, final *classify.Classifier, folds []*classify.Classifier) (err error) {
	s := scorer{c, folds}
	if final.Decision == classify.ByTopScore {
		final.Calibrations, err = s.fitClasses(ctx, pool, final)
	} else {
		final.Calibrations, err = s.fitPairs(ctx, pool, final)
	}
	if err != nil {
		return err
	}
	for _, fold := range folds {
		if fold != nil {
			fold.Calibrations = make([]model.Calibration, len(fold.Models))
			for k := range fold.Models {
				fold.Calibrations[k] = final.Calibrations[max(0, final.ModelOf(fold.Task(k)))]
			}
		}
	}
	for _, scaled := range append(slices.Clip(folds), final) {
		for k := 0; scaled != nil && k < len(scaled.Models); k++ {
			scaled.Calibrations[k].Slope *= s.gain(scaled.Models[k])
		}
	}
	return nil
}

// scorer gives the out-of-fold scores of a classifier's rows.
type scorer struct {
	*plan.Classifier
	folds []*classify.Classifier
}

// gain is one over the length of a model's weights, or 0 for a constant model, whose score says nothing.
func (s *scorer) gain(m *model.Model) float64 {
	if gain := 1 / exact.Norm(s.Set.Scaler.Scale(m.Predicting()).W, 0); !dataset.NotFinite(gain) {
		return gain
	}
	return 0
}

// score appends each row's score, times its gain, by the model of a task that did not train on it.
// It is 0 if there is none.
func (s *scorer) score(scores []float64, task dataset.Task, byFold [][]int32) []float64 {
	for fold, rows := range byFold {
		first := len(scores)
		scores = append(scores, make([]float64, len(rows))...)
		if s.folds[fold] == nil {
			continue
		}
		if k := s.folds[fold].ModelOf(task); k >= 0 {
			m := s.folds[fold].Models[k]
			plane, gain := m.Predicting(), s.gain(m)
			for i, row := range rows {
				scores[first+i] = s.Set.X.Score(plane, int(row)) * gain
			}
		}
	}
	return scores
}

// sample returns evenly spaced rows, at most the given number.
func sample(rows []int32, most int) (some []int32) {
	if len(rows) <= most {
		return rows
	}
	for i := range most {
		some = append(some, rows[i*len(rows)/most])
	}
	return some
}

// fitPairs fits a sigmoid to each model's scores on the rows of its two sides.
func (s *scorer) fitPairs(ctx context.Context, pool *work.Pool, final *classify.Classifier) ([]model.Calibration, error) {
	byClass := map[int][]int32{}
	if final.Decision == classify.ByVote {
		for _, row := range s.Set.Training {
			byClass[int(s.Classes[row])] = append(byClass[int(s.Classes[row])], row)
		}
	}
	fitted := make([]model.Calibration, len(final.Models))
	return fitted, pool.Each(ctx, len(fitted), func(_ context.Context, k int) error {
		task, rows := final.Task(k), s.Set.Training
		if final.Decision == classify.ByVote {
			rows = slices.Concat(byClass[task.Negative], byClass[task.Positive])
		}
		byFold := s.Set.ByFold(sample(rows, maxScores/8))
		data := observations{scores: s.score(nil, task, byFold)}
		for _, row := range slices.Concat(byFold...) {
			side := 0
			if int(s.Classes[row]) == task.Positive {
				side = 1
			}
			data.classes, data.weights = append(data.classes, side), append(data.weights, s.Set.Weight(row))
		}
		fitted[k] = data.fitSigmoid(len(final.Classes) - 1)
		return nil
	})
}

// fitClasses fits a softmax to the scores of a model for each class.
func (s *scorer) fitClasses(ctx context.Context, pool *work.Pool, final *classify.Classifier) ([]model.Calibration, error) {
	const leastClassRows = 20
	classes := len(final.Classes)
	byFold := s.Set.ByFold(sample(s.Set.Training, max(maxScores/classes, leastClassRows*min(classes, 256))))
	var data observations
	for _, row := range slices.Concat(byFold...) {
		class, _ := slices.BinarySearch(final.Classes, int(s.Classes[row]))
		data.classes, data.weights = append(data.classes, class), append(data.weights, s.Set.Weight(row))
	}
	rows := len(data.classes)
	data.scores = make([]float64, classes*rows)
	err := pool.Each(ctx, classes, func(_ context.Context, k int) error {
		s.score(data.scores[k*rows:k*rows:(k+1)*rows], final.Task(k), byFold)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return data.fitSoftmax(ctx, classes)
}
