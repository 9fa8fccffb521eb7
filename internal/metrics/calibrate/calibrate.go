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

// A fit has few parameters, so a sample will do. A softmax uses up to maxScores scores. A sigmoid uses up to
// maxSigmoidScores, of which up to maxMinorityRows are of the minority class.
const maxScores, maxSigmoidScores, maxMinorityRows = 1 << 20, 1 << 17, 1 << 12

// In-sample calibration is optimistically biased, by about 1/rows of log loss for each parameter. With fewer rows for
// each parameter than these, a fold's calibration is fitted without that fold's rows.
const minSigmoidRows, minSoftmaxRows = 500, 25

// Data is what a classifier was trained on.
type Data struct {
	Set     *plan.TrainingSet
	Classes []uint16 // by row
	Scaler  *dataset.Scaler
}

// Fit returns the calibrations of each fold's rule, which may be nil, and last those of the final rule. It uses the row
// weights, but not the class weights.
//
// Models that are trained on different rows differ in scale, so each score is divided by the norm of its model's
// standardised weights.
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
		for k := 0; r != nil && k < len(r.Models); k++ {
			calibration := fitted[i][max(0, final.ModelOf(r.Models[k].Task))]
			calibration.Slope *= s.gain(r.Models[k])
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

// gain returns the reciprocal of the norm of a model's weights, or 0 for a constant model.
func (s *scorer) gain(m *model.Model) float64 {
	if gain := 1 / exact.Norm(s.Scaler.Scale(m.Predicting()).W, 0); !dataset.NotFinite(gain) {
		return gain
	}
	return 0
}

// score writes the normalised scores of a fold's rows. That of row i and model k goes to into[i*stride+index(k)].
func (s *scorer) score(fold int, rows []int32, models []*model.Model, into []float64, stride int, index func(k int) int) error {
	gains := make([]float64, len(models))
	for k, m := range models {
		gains[k] = s.gain(m)
	}
	return s.folds[fold].Scores(models, classify.Input{X: &s.Set.X, Complete: true}, rows, func(k, at int, scores []float64) {
		column := into[at*stride+index(k):]
		for i, score := range scores {
			column[i*stride] = gains[k] * score
		}
	})
}

// side returns the index of a row's class in the final rule's Classes.
func (s *scorer) side(row int32) int {
	if s.final.Decision != classify.BySign {
		side, _ := slices.BinarySearch(s.final.Classes, int(s.Classes[row]))
		return side
	}
	if int(s.Classes[row]) == s.final.Classes[1] {
		return 1
	}
	return 0
}

// sample returns an evenly spaced sample of each class's rows, grouped by fold.
func (s *scorer) sample(share float64, sides ...[]int32) [][]int32 {
	var rows []int32
	for _, side := range sides {
		count := min(len(side), int(math.Ceil(share*float64(len(side)))))
		for i := range count {
			rows = append(rows, side[i*len(side)/count])
		}
	}
	slices.Sort(rows)
	return s.Set.ByFold(rows)
}

// observe returns the observations of some rows. Their scores are 0, which is right where a fold lacks a model.
func (s *scorer) observe(byFold [][]int32, models int, class func(row int32) int) (data observations) {
	for _, row := range slices.Concat(byFold...) {
		data.classes = append(data.classes, class(row))
		data.weights = append(data.weights, s.Set.Weight(row))
	}
	data.scores = make([]float64, models*len(data.classes))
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
		data := s.observe(byFold, 1, func(row int32) int {
			if int(s.Classes[row]) == task.Positive {
				return 1
			}
			return 0
		})
		scores := data.scores
		for fold, rows := range byFold {
			if foldRule := s.folds[fold]; foldRule != nil && foldRule.ModelOf(task) >= 0 {
				if err := s.score(fold, rows, foldRule.Models[foldRule.ModelOf(task):][:1], scores, 1, func(int) int { return 0 }); err != nil {
					return err
				}
			}
			scores = scores[len(rows):]
		}
		opponents := len(s.final.Classes) - 1
		whole := data.fitSigmoid(opponents, nil)
		for fold := range fitted {
			fitted[fold][k] = whole
			if fold < len(byFold) && len(data.classes) < 2*minSigmoidRows {
				fitted[fold][k] = data.without(byFold, fold).fitSigmoid(opponents, &whole)
			}
		}
		return nil
	})
}

// fitClasses fits a softmax to the scores of a model for each class.
func (s *scorer) fitClasses(ctx context.Context, pool *work.Pool) (fits, error) {
	const minClassRows = 20
	classes := len(s.final.Classes)
	byFold := s.sample(float64(max(maxScores/classes, minClassRows*min(classes, 256)))/float64(len(s.Set.Training)), s.sides...)
	data := s.observe(byFold, classes, s.side)
	err := pool.Each(ctx, len(byFold), func(_ context.Context, fold int) error {
		foldRule, first := s.folds[fold], len(slices.Concat(byFold[:fold]...))
		if foldRule == nil {
			return nil
		}
		return s.score(fold, byFold[fold], foldRule.Models, data.scores[first*classes:], classes, func(k int) int {
			return s.final.ModelOf(foldRule.Models[k].Task)
		})
	})
	if err != nil {
		return nil, err
	}
	// The fit to all the rows is last. With enough rows its bias is negligible, and the folds share it.
	fitted, first := make(fits, len(byFold)+1), 0
	if len(data.classes) >= 2*classes*minSoftmaxRows {
		first = len(byFold)
	}
	err = pool.Each(ctx, len(fitted)-first, func(ctx context.Context, i int) (err error) {
		fold, tolerance := len(byFold)-i, minFoldSoftmaxGain
		if i == 0 {
			tolerance = minSoftmaxGain
		}
		fitted[fold], err = data.without(byFold, fold).fitSoftmax(ctx, classes, tolerance)
		return err
	})
	for fold := range first {
		fitted[fold] = fitted[len(byFold)]
	}
	return fitted, err
}
