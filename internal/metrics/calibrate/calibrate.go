// Package calibrate fits probabilities to out-of-fold scores.
package calibrate

import (
	"context"
	"math"
	"slices"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/sched/work"
	"plabatch/internal/train/plan"
)

// A fit has two parameters, so a sample will do. A sigmoid uses up to maxSigmoidScores, of which up to maxMinorityRows
// are of the minority class. A softmax uses about maxScores scores, and at least minSoftmaxRows rows.
const maxSigmoidScores, maxMinorityRows, maxScores, minSoftmaxRows = 1 << 17, 1 << 12, 1 << 18, 1 << 10

// In-sample calibration is optimistically biased, by about 1/rows of log loss for each parameter. With fewer than
// minRows, a fold's calibration is fitted without that fold's rows.
const minRows = 1000

// Data is what a classifier was trained on.
type Data struct {
	Set    *plan.TrainingSet
	Target *plan.Target
	Scaler *dataset.Scaler
}

// Fit returns the calibrations of each fold's rule, which may be nil, and last those of the final rule. It uses the row
// weights, but not the class weights.
//
// Models that are trained on different rows differ in scale, so each score is divided by the norm of its model's
// standardised weights. Their biases are taken as trained, since a shift is far noisier.
func Fit(ctx context.Context, pool *work.Pool, c Data, final *classify.Rule, folds []*classify.Rule) ([][]model.Calibration, error) {
	s := scorer{c, final, folds, make([][]int32, len(final.Classes))}
	for _, row := range c.Set.Training {
		side := s.side(row)
		s.sides[side] = append(s.sides[side], row)
	}
	fit := s.fitPairs
	if final.Decision == classify.ByTopScore {
		fit = s.fitClasses
	}
	fitted, err := fit(ctx, pool)
	if err != nil {
		return nil, err
	}
	calibrations := make([][]model.Calibration, len(folds)+1)
	for i, r := range append(slices.Clip(folds), final) {
		if r == nil {
			continue
		}
		for k, gain := range s.gains(r.Models) {
			calibration := fitted[i][max(0, final.ModelOf(r.Models[k].Task))]
			calibration.Slope *= gain
			calibration.Intercept -= float64(calibration.Slope * r.Models[k].BiasShift)
			calibrations[i] = append(calibrations[i], calibration)
		}
	}
	return calibrations, nil
}

// fits is indexed by fold, with the final rule last, and then by the final rule's models.
type fits [][]model.Calibration

// scorer gives the out-of-fold scores of a classifier's rows.
type scorer struct {
	Data
	final *classify.Rule
	folds []*classify.Rule
	sides [][]int32 // the training rows of each of final's Classes
}

// gains returns the reciprocal of the norm of each model's weights, or 0 for a constant model. Models that compete for
// the top score share the mean norm.
func (s *scorer) gains(models []*model.Model) []float64 {
	gains, mean := make([]float64, len(models)), 0.0
	for k, m := range models {
		gains[k] = exact.Norm(s.Scaler.Scale(m.Predicting()).W, 0)
		mean += gains[k] / float64(len(models))
	}
	for k, norm := range gains {
		if s.final.Decision == classify.ByTopScore {
			norm = mean
		}
		if gains[k] = 1 / norm; dataset.NotFinite(gains[k]) {
			gains[k] = 0
		}
	}
	return gains
}

// score writes the normalised scores of a fold's rows, row by row and then model by model.
func (s *scorer) score(fold int, rows []int32, models []*model.Model, into []float64) error {
	gains := s.gains(models)
	return s.folds[fold].Scores(models, classify.Input{X: &s.Set.X, Complete: true}, rows, func(k, at int, scores []float64) {
		for i, score := range scores {
			into[(at+i)*len(models)+k] = gains[k] * (score - models[k].BiasShift)
		}
	})
}

// side returns the index of a row's class in the final rule's Classes.
func (s *scorer) side(row int32) int {
	if s.final.Decision != classify.BySign {
		side, _ := slices.BinarySearch(s.final.Classes, int(s.Target.Classes[row]))
		return side
	}
	return dataset.OneIf(int(s.Target.Classes[row]) == s.final.Classes[1])
}

// sample returns an evenly spaced sample of each class's rows, grouped by fold.
func (s *scorer) sample(share float64, sides ...[]int32) [][]int32 {
	var rows []int32
	for _, side := range sides {
		for i := range dataset.Sample(len(side), int(math.Ceil(share*float64(len(side))))) {
			rows = append(rows, side[i])
		}
	}
	slices.Sort(rows)
	return s.Target.Partition.Divide(rows)
}

// observe returns the observations of some rows. Their scores are 0, which is right where a fold lacks a model.
func (s *scorer) observe(byFold [][]int32, positive int) (data observations) {
	for _, row := range slices.Concat(byFold...) {
		data.classes = append(data.classes, dataset.OneIf(int(s.Target.Classes[row]) == positive))
		data.weights = append(data.weights, s.Set.Weight(row))
	}
	data.scores = make([]float64, len(data.classes))
	return data
}

// fitPairs fits a sigmoid to each model's scores on the rows of its two sides.
func (s *scorer) fitPairs(ctx context.Context, pool *work.Pool) (fits, error) {
	models := len(s.final.Models)
	fitted := slices.Collect(slices.Chunk(make([]model.Calibration, (len(s.folds)+1)*models), models))
	return fitted, pool.Each(ctx, models, func(_ context.Context, k int) error {
		task, pair := s.final.Models[k].Task, [2]int{0, 1}
		if s.final.Decision == classify.ByVote {
			pair = s.final.Pairs[k]
		}
		negatives, positives := s.sides[pair[0]], s.sides[pair[1]]
		share := min(maxSigmoidScores/float64(len(negatives)+len(positives)), maxMinorityRows/float64(min(len(negatives), len(positives))))
		byFold := s.sample(share, negatives, positives)
		data := s.observe(byFold, task.Positive)
		scores := data.scores
		for fold, rows := range byFold {
			if foldRule := s.folds[fold]; foldRule != nil && foldRule.ModelOf(task) >= 0 {
				if err := s.score(fold, rows, foldRule.Models[foldRule.ModelOf(task):][:1], scores); err != nil {
					return err
				}
			}
			scores = scores[len(rows):]
		}
		clipOutliers(data.scores)
		opponents := len(s.final.Classes) - 1
		whole := data.fitSigmoid(opponents, nil)
		for fold := range fitted {
			fitted[fold][k] = whole
			if fold < len(byFold) && len(data.classes) < minRows {
				fitted[fold][k] = data.without(byFold, fold).fitSigmoid(opponents, &whole)
			}
		}
		return nil
	})
}
