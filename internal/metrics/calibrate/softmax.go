package calibrate

import (
	"context"
	"math"
	"slices"

	"github.com/viterin/vek"
	"github.com/viterin/vek/vek32"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"plabatch/internal/model"
)

// A softmax's fit ends when steps gain less than this share of its loss. A fold's needs fewer digits.
const minSoftmaxGain, minFoldSoftmaxGain = 1e-4, 1e-3

// minLogit keeps an exponential within the normal range of float32.
const minLogit = -80

// fitSoftmax fits a slope and an intercept for each class. A weak prior holds the slopes near their
// mean, so that a rare class borrows from the others.
func (o *observations) fitSoftmax(ctx context.Context, classes int, minShare float64) ([]model.Calibration, error) {
	if o.counted() == 0 {
		return make([]model.Calibration, classes), nil
	}
	prior, smoothing := 1/float64(o.counted()), o.smoothing(classes)
	means, centres, size := o.measure(classes)

	// x holds the slopes, then the intercepts, of scores that are centred and of size 1.
	slopes, intercepts := make([]float64, classes), make([]float64, classes)
	odds, gradient := make([]float64, classes), make([]float64, 2*classes)
	single := make([]float32, classes) // exponentials are most of the work, and float32 has vector code for them
	loss := func(x []float64) (loss float64) {
		for k, centre := range centres {
			slopes[k] = x[k] / size
			intercepts[k] = x[classes+k] - slopes[k]*centre
		}
		clear(gradient)
		bySlope, byIntercept := gradient[:classes], gradient[classes:]
		for i, class := range o.classes {
			scores, weight := o.scores[i*classes:][:classes], o.weights[i]
			if weight == 0 {
				continue
			}
			logits := floats.MulTo(odds, slopes, scores)
			floats.Add(logits, intercepts)
			top, spread := vek.Max(logits), smoothing[class]/float64(max(classes-1, 1))
			loss += weight * (top - spread*floats.Sum(logits) - (1-smoothing[class]-spread)*logits[class])
			for k, logit := range logits {
				single[k] = float32(logit - top)
			}
			vek32.MaximumNumber_Inplace(single, minLogit)
			vek32.Exp_Inplace(single)
			sum := floats.Sum(vek.FromFloat32_Into(odds, single))
			loss += weight * math.Log(sum)
			odds[class] -= sum * (1 - smoothing[class] - spread)
			each, even := weight/sum, weight*spread
			for k, score := range scores {
				excess := each*odds[k] - even
				bySlope[k], byIntercept[k] = bySlope[k]+excess*score, byIntercept[k]+excess
			}
		}
		meanSlope := floats.Sum(x[:classes]) / float64(classes)
		for k, slope := range x[:classes] {
			loss += prior * (slope - meanSlope) * (slope - meanSlope) / 2
			bySlope[k] = (bySlope[k]-centres[k]*byIntercept[k])/size + prior*(slope-meanSlope)
		}
		return loss
	}
	x := slices.Concat(slices.Repeat([]float64{1}, classes), make([]float64, classes))
	if classes > 1 {
		x = minimise(ctx, x, loss, gradient, minShare)
	}
	fitted := make([]model.Calibration, classes)
	for k := range fitted {
		// A slope that points the wrong way is noise, and leaves only the logit of the mean score.
		slope := max(x[k], 0) / size
		fitted[k] = rounded(model.Calibration{Slope: slope, Intercept: x[classes+k] + x[k]/size*(means[k]-centres[k]) - slope*means[k]})
	}
	return fitted, context.Cause(ctx)
}

// measure returns each model's mean score on all rows and on its own class's, and the scores' usual
// deviation. The fit is well conditioned around the second mean, where a slope trades against its intercept.
func (o *observations) measure(classes int) (means, centres []float64, size float64) {
	means, shares := make([]float64, classes), make([]float64, classes)
	for i, weight := range o.weights {
		floats.AddScaled(means, weight, o.scores[i*classes:][:classes])
		shares[o.classes[i]] += weight
	}
	centres, variances := slices.Clone(means), make([]float64, classes)
	for i, class := range o.classes {
		scores, weight := o.scores[i*classes:][:classes], o.weights[i]
		if weight == 0 {
			continue
		}
		centres[class] += (scores[class] - means[class]) * weight / shares[class]
		for k, score := range scores {
			variances[k] += weight * (score - means[k]) * (score - means[k])
		}
	}
	for _, variance := range variances {
		size += math.Sqrt(variance) / float64(classes)
	}
	if usable := size > 0; !usable || classes == 1 {
		size = math.Inf(1)
	}
	return means, centres, size
}

// minimise returns the best point that it finds for a loss which also writes its gradient.
func minimise(ctx context.Context, start []float64, loss func([]float64) float64, gradient []float64, minShare float64) []float64 {
	var last []float64
	problem := optimize.Problem{
		Func: func(x []float64) float64 {
			last = append(last[:0], x...)
			return loss(x)
		},
		Grad: func(into, x []float64) {
			if !slices.Equal(x, last) {
				loss(x)
			}
			copy(into, gradient)
		},
		Status: func() (optimize.Status, error) { return optimize.NotTerminated, ctx.Err() },
	}
	settings := &optimize.Settings{MajorIterations: maxSteps, Converger: &optimize.FunctionConverge{Relative: minShare, Iterations: 2}}
	// An error is a line search that could go no further, which still leaves the best point.
	if result, _ := optimize.Minimize(problem, start, settings, &optimize.LBFGS{}); result != nil && !math.IsInf(result.F, 0) {
		return result.X
	}
	return start
}
