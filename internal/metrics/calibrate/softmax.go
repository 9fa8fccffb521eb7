package calibrate

import (
	"context"
	"math"
	"slices"

	"github.com/viterin/vek"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/sched/work"
)

// contest is a row's scores by its fold's models, one of which is of its class.
type contest struct {
	scores, priors []float64 // priors has the logarithm of each class's share
	class          int
	weight         float64
}

// fitClasses fits a softmax to the scores of a model for each class. All share one slope, and one factor of their
// classes' log priors, since a class may have too few rows for parameters of its own.
func (s *scorer) fitClasses(ctx context.Context, pool *work.Pool) (fits, error) {
	training := s.Set.Training
	priors := dataset.ClassWeights(s.Target.Classes, slices.Max(s.final.Classes)+1, training, s.Set.Weights)
	largest := slices.Max(priors)
	for class, weight := range priors {
		priors[class] = math.Log(weight / largest)
	}
	byFold := s.sample(float64(max(maxScores/len(s.final.Classes), minSoftmaxRows))/float64(len(training)), training)
	contests := make([][]contest, len(byFold))
	err := pool.Each(ctx, len(byFold), func(_ context.Context, fold int) error {
		r := s.folds[fold]
		if r == nil {
			return nil
		}
		scores, own := make([]float64, len(byFold[fold])*len(r.Models)), make([]float64, len(r.Models))
		for k, class := range r.Classes {
			own[k] = priors[class]
		}
		for i, row := range byFold[fold] {
			if class, found := slices.BinarySearch(r.Classes, int(s.Target.Classes[row])); found {
				contests[fold] = append(contests[fold], contest{scores[i*len(own):][:len(own)], own, class, s.Set.Weight(row)})
			}
		}
		return s.score(fold, byFold[fold], r.Models, scores)
	})
	if err != nil {
		return nil, err
	}
	all := slices.Concat(contests...)
	spreads := make([]float64, len(all))
	for i, row := range all {
		spreads[i] = vek.Max(row.scores) - vek.Min(row.scores)
	}
	_, limit := fences(spreads)
	for i, row := range all {
		if spreads[i] > limit {
			vek.MulNumber_Inplace(row.scores, limit/spreads[i])
		}
	}
	whole, fitted := fitSoftmax(all, byPriors, minGain), make(fits, len(byFold)+1)
	for fold := range fitted {
		c := whole
		if fold < len(byFold) && len(all) < minRows {
			c = fitSoftmax(slices.Concat(slices.Delete(slices.Clone(contests), fold, fold+1)...), whole, minFoldGain)
		}
		for _, class := range s.final.Classes {
			fitted[fold] = append(fitted[fold], rounded(model.Calibration{Slope: c.Slope, Intercept: c.Intercept * priors[class]}))
		}
	}
	return fitted, context.Cause(ctx)
}

// byPriors is the softmax that ignores the scores.
var byPriors = model.Calibration{Intercept: 1}

// fitSoftmax returns the slope of the scores, and as Intercept the factor of the log priors.
func fitSoftmax(rows []contest, start model.Calibration, tolerance float64) model.Calibration {
	var total, squares float64
	for _, row := range rows {
		total, squares = total+row.weight, squares+row.weight*row.weight
	}
	if len(rows) == 0 {
		return byPriors
	}
	smoothing := 1 / (total*total/squares + 2) // as Platt's
	fitted := minimise(start, tolerance, func(c model.Calibration) (q quadratic) {
		for _, row := range rows {
			top, classes := math.Inf(-1), float64(len(row.scores))
			for k, score := range row.scores {
				top = max(top, c.Slope*score+c.Intercept*row.priors[k])
			}
			// These are of the differences from the row's own class: sums, and sums that are weighted by the odds.
			var allScores, allPriors, odds, score, prior, ss, sp, pp float64
			for k := range row.scores {
				ds, dp := row.scores[k]-row.scores[row.class], row.priors[k]-row.priors[row.class]
				e := math.Exp(c.Slope*row.scores[k] + c.Intercept*row.priors[k] - top)
				allScores, allPriors, odds, score, prior = allScores+ds, allPriors+dp, odds+e, score+e*ds, prior+e*dp
				ss, sp, pp = ss+e*ds*ds, sp+e*ds*dp, pp+e*dp*dp
			}
			weight, targetScore, targetPrior := row.weight/total, smoothing*allScores/classes, smoothing*allPriors/classes
			score, prior = score/odds, prior/odds
			q.loss += weight * (top + math.Log(odds) - c.Slope*(row.scores[row.class]+targetScore) - c.Intercept*(row.priors[row.class]+targetPrior))
			q.gradient.Slope += weight * (score - targetScore)
			q.gradient.Intercept += weight * (prior - targetPrior)
			q.ss, q.si, q.ii = q.ss+weight*(ss/odds-score*score), q.si+weight*(sp/odds-score*prior), q.ii+weight*(pp/odds-prior*prior)
		}
		return q
	})
	if informative := fitted.Slope > 0; !informative {
		return byPriors
	}
	return fitted
}
