package calibrate

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"plabatch/internal/model"
)

// observations are the scores and classes of some rows.
type observations struct {
	scores  []float64 // model by model, then row by row
	classes []int
	weights []float64
}

// without returns a copy that lacks one fold's rows. The rows are in the order of byFold.
func (o *observations) without(byFold [][]int32, fold int) *observations {
	from := 0
	for _, rows := range byFold[:fold] {
		from += len(rows)
	}
	to := from + len(byFold[fold])
	rest := &observations{classes: slices.Concat(o.classes[:from], o.classes[to:]), weights: slices.Concat(o.weights[:from], o.weights[to:])}
	rest.scores = make([]float64, 0, len(o.scores))
	for scores := range slices.Chunk(o.scores, len(o.classes)) {
		rest.scores = append(append(rest.scores, scores[:from]...), scores[to:]...)
	}
	return rest
}

const (
	maxSteps = 100
	// A fit ends when a step promises less than this gain in the mean log loss.
	leastGain = 1e-9
	// A fit that only serves one fold's figures needs fewer digits.
	leastFoldGain = 1e-4
)

// smoothing returns, for each class, the share of its rows' belief that goes to the other classes.
// This is Platt's prior: n rows that all agree make a probability of (n+1)/(n+2), and never 1. It also
// scales the weights to a sum of 1.
func (o *observations) smoothing(classes int) []float64 {
	weights, squares := make([]float64, classes), make([]float64, classes)
	floats.Scale(1/floats.Sum(o.weights), o.weights)
	for i, class := range o.classes {
		weights[class] += o.weights[i]
		squares[class] += o.weights[i] * o.weights[i]
	}
	for class, weight := range weights {
		weights[class] = 1 / (weight*weight/max(squares[class], math.SmallestNonzeroFloat64) + 2)
	}
	return weights
}

// fitSigmoid is Platt's method. The slope is never negative: scores that point the wrong way out of
// fold are noise, and leave only the share of positives. A class that meets several rivals, each in
// a pair, shares its smoothing among them. A fold's fit starts from that of the whole.
func (o *observations) fitSigmoid(rivals int, whole *model.Calibration) model.Calibration {
	if len(o.classes) == 0 {
		return model.Calibration{}
	}
	smoothing := o.smoothing(2)
	targets, share := [2]float64{smoothing[0] / float64(rivals), 1 - smoothing[1]/float64(rivals)}, 0.0
	for i, class := range o.classes {
		share += o.weights[i] * targets[class]
	}
	flat := model.Calibration{Intercept: math.Log(share / (1 - share))}

	// at returns the loss, and Newton's step with the gain that it promises.
	at := func(c model.Calibration) (loss float64, step model.Calibration, gain float64) {
		const ridge = 1e-12
		var gradient model.Calibration
		hss, hsi, hii := ridge, 0.0, ridge
		for i, score := range o.scores {
			logit, weight, target := c.Logit(score), o.weights[i], targets[o.classes[i]]
			small := math.Exp(-math.Abs(logit))
			p := 1 / (1 + small)
			curvature := weight * p * p * small
			if logit < 0 {
				p *= small
			}
			loss += weight * (max(logit, 0) + math.Log(1+small) - target*logit)
			gradient.Slope += weight * (p - target) * score
			gradient.Intercept += weight * (p - target)
			hss, hsi, hii = hss+curvature*score*score, hsi+curvature*score, hii+curvature
		}
		determinant := hss*hii - hsi*hsi
		step.Slope = (hsi*gradient.Intercept - hii*gradient.Slope) / determinant
		step.Intercept = (hsi*gradient.Slope - hss*gradient.Intercept) / determinant
		return loss, step, -(step.Slope*gradient.Slope + step.Intercept*gradient.Intercept)
	}
	fitted, least := flat, leastGain
	if whole != nil {
		fitted, least = *whole, leastFoldGain
	}
	loss, step, gain := at(fitted)
	for range maxSteps {
		if worthIt := gain > least; !worthIt {
			break
		}
		tried := model.Calibration{Slope: fitted.Slope + step.Slope, Intercept: fitted.Intercept + step.Intercept}
		if triedLoss, next, nextGain := at(tried); triedLoss < loss {
			fitted, loss, step, gain = tried, triedLoss, next, nextGain
		} else {
			step.Slope, step.Intercept, gain = step.Slope/2, step.Intercept/2, gain/2
		}
	}
	if fitted.Slope <= 0 {
		return rounded(flat)
	}
	return rounded(fitted)
}

// rounded drops the digits in which CPUs' exponentials differ.
func rounded(c model.Calibration) model.Calibration {
	short := func(x float64) float64 {
		fraction, exponent := math.Frexp(x)
		return math.Ldexp(math.Round(fraction*0x1p20), exponent-20)
	}
	return model.Calibration{Slope: short(c.Slope), Intercept: math.Round(c.Intercept*0x1p20) / 0x1p20}
}

// fitSoftmax fits a slope and an intercept for each class. A weak prior holds the slopes near their
// mean, so that a rare class borrows from the others.
func (o *observations) fitSoftmax(ctx context.Context, classes int) ([]model.Calibration, error) {
	if len(o.classes) == 0 {
		return make([]model.Calibration, classes), nil
	}
	rows, smoothing := len(o.classes), o.smoothing(classes)
	// Centred scores of size 1 make the problem well conditioned.
	means, size := make([]float64, classes), 0.0
	for k := range means {
		scores := o.scores[k*rows:][:rows]
		means[k] = floats.Dot(scores, o.weights)
		floats.AddConst(-means[k], scores)
		size += floats.Norm(scores, 2) / math.Sqrt(float64(rows)) / float64(classes)
	}
	if usable := size > 0; !usable || classes == 1 {
		size = math.Inf(1)
	}
	floats.Scale(1/size, o.scores)

	// x holds the slopes, then the intercepts.
	prior, logits, gradient := 1/float64(rows), make([]float64, classes), make([]float64, 2*classes)
	loss := func(x []float64) (loss float64) {
		meanSlope := floats.Sum(x[:classes]) / float64(classes)
		clear(gradient)
		for k, slope := range x[:classes] {
			loss += prior * (slope - meanSlope) * (slope - meanSlope) / 2
			gradient[k] = prior * (slope - meanSlope)
		}
		for i, class := range o.classes {
			for k := range logits {
				logits[k] = x[k]*o.scores[k*rows+i] + x[classes+k]
			}
			top, spread := floats.Max(logits), smoothing[class]/float64(max(classes-1, 1))
			loss += o.weights[i] * (top - spread*floats.Sum(logits) - (1-smoothing[class]-spread)*logits[class])
			for k, logit := range logits {
				logits[k] = math.Exp(logit - top)
			}
			sum := floats.Sum(logits)
			loss += o.weights[i] * math.Log(sum)
			logits[class] -= sum * (1 - smoothing[class] - spread)
			for k, odds := range logits {
				excess := o.weights[i] * (odds/sum - spread)
				gradient[k], gradient[classes+k] = gradient[k]+excess*o.scores[k*rows+i], gradient[classes+k]+excess
			}
		}
		return loss
	}
	x := make([]float64, 2*classes)
	if classes > 1 {
		x = minimise(ctx, x, loss, gradient)
	}
	fitted := make([]model.Calibration, classes)
	for k := range fitted {
		slope := max(x[k], 0) / size
		fitted[k] = rounded(model.Calibration{Slope: slope, Intercept: x[classes+k] - slope*means[k]})
	}
	return fitted, context.Cause(ctx)
}

// minimise returns the best point that it finds for a loss which also writes its gradient.
func minimise(ctx context.Context, start []float64, loss func([]float64) float64, gradient []float64) []float64 {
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
	settings := &optimize.Settings{MajorIterations: maxSteps, Converger: &optimize.FunctionConverge{Relative: 1e-4, Iterations: 2}}
	// An error is a line search that could go no further, which still leaves the best point.
	if result, _ := optimize.Minimize(problem, start, settings, &optimize.LBFGS{}); result != nil && !math.IsInf(result.F, 0) {
		return result.X
	}
	return start
}
