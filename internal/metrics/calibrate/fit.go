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

// observations are the scores and classes of some rows.
type observations struct {
	scores  []float64 // row by row, then model by model
	classes []int
	weights []float64
}

// without returns the observations with zero weight on one fold's rows, if that fold exists. The rows are in the order
// of byFold.
func (o *observations) without(byFold [][]int32, fold int) *observations {
	rest, from := &observations{o.scores, o.classes, slices.Clone(o.weights)}, 0
	for i, rows := range byFold {
		if i == fold {
			clear(rest.weights[from:][:len(rows)])
		}
		from += len(rows)
	}
	return rest
}

// counted returns the number of rows with positive weight.
func (o *observations) counted() int {
	return floats.Count(func(weight float64) bool { return weight > 0 }, o.weights)
}

const (
	maxSteps = 100
	// A fit stops when a step's predicted decrease in mean log loss is below minGain.
	minGain = 1e-9
	// A fold's fit only feeds metrics, so it has a looser tolerance.
	minFoldGain = 1e-4
)

// smoothing returns Platt's label smoothing for each class, with which n unanimous rows give a probability of
// (n+1)/(n+2). It also normalises the weights to sum to 1.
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

// fitSigmoid is Platt scaling. A negative slope is treated as noise, and gives the base rate. In one-vs-one, a class's
// smoothing is divided among its opponents. A fold's fit starts from whole, the fit to all the rows.
func (o *observations) fitSigmoid(opponents int, whole *model.Calibration) model.Calibration {
	if o.counted() == 0 {
		return model.Calibration{}
	}
	smoothing := o.smoothing(2)
	targets := [2]float64{smoothing[0] / float64(opponents), 1 - smoothing[1]/float64(opponents)}
	share := 0.0
	for i, class := range o.classes {
		share += o.weights[i] * targets[class]
	}
	flat := model.Calibration{Intercept: math.Log(share / (1 - share))}

	// at returns the loss, the Newton step and its predicted decrease.
	at := func(c model.Calibration) (loss float64, step model.Calibration, gain float64) {
		const ridge = 1e-12
		var gradient model.Calibration
		hss, hsi, hii := ridge, 0.0, ridge
		for i, score := range o.scores {
			if o.weights[i] == 0 {
				continue
			}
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
	fitted, tolerance := flat, minGain
	if whole != nil {
		fitted, tolerance = *whole, minFoldGain
	}
	loss, step, gain := at(fitted)
	for range maxSteps {
		if worthIt := gain > tolerance; !worthIt {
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

// rounded drops the digits in which exp differs between CPUs.
func rounded(c model.Calibration) model.Calibration {
	short := func(x float64) float64 {
		fraction, exponent := math.Frexp(x)
		return math.Ldexp(math.Round(fraction*0x1p20), exponent-20)
	}
	return model.Calibration{Slope: short(c.Slope), Intercept: math.Round(c.Intercept*0x1p20) / 0x1p20}
}

// The relative tolerances of the final softmax fit and of a fold's.
const minSoftmaxGain, minFoldSoftmaxGain = 1e-4, 1e-3

// minLogit keeps an exponential within the normal range of float32.
const minLogit = -80

// fitSoftmax fits a slope and an intercept for each class. A weak prior shrinks the slopes towards their mean, which
// regularises rare classes.
func (o *observations) fitSoftmax(ctx context.Context, classes int, minShare float64) ([]model.Calibration, error) {
	if o.counted() == 0 {
		return make([]model.Calibration, classes), nil
	}
	prior, smoothing := 1/float64(o.counted()), o.smoothing(classes)
	means, centres, scale := o.measure(classes)

	// x holds the slopes, then the intercepts, of standardised scores.
	slopes, intercepts := make([]float64, classes), make([]float64, classes)
	odds, gradient := make([]float64, classes), make([]float64, 2*classes)
	single := make([]float32, classes) // exponentials are most of the work, and float32 has vector code for them
	loss := func(x []float64) (loss float64) {
		for k, centre := range centres {
			slopes[k] = x[k] / scale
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
			bySlope[k] = (bySlope[k]-centres[k]*byIntercept[k])/scale + prior*(slope-meanSlope)
		}
		return loss
	}
	x := slices.Concat(slices.Repeat([]float64{1}, classes), make([]float64, classes))
	if classes > 1 {
		x = minimise(ctx, x, loss, gradient, minShare)
	}
	fitted := make([]model.Calibration, classes)
	for k := range fitted {
		// A negative slope is treated as noise, and replaced by the constant logit of the mean score.
		slope := max(x[k], 0) / scale
		fitted[k] = rounded(model.Calibration{Slope: slope, Intercept: x[classes+k] + x[k]/scale*(means[k]-centres[k]) - slope*means[k]})
	}
	return fitted, context.Cause(ctx)
}

// measure returns each model's mean score on all rows and on its own class, and the mean standard deviation. Centring
// on the second mean decorrelates the slope from the intercept.
func (o *observations) measure(classes int) (means, centres []float64, scale float64) {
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
		scale += math.Sqrt(variance) / float64(classes)
	}
	if usable := scale > 0; !usable || classes == 1 {
		scale = math.Inf(1)
	}
	return means, centres, scale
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
	// An error only means that the line search stalled, so the best point is still valid.
	if result, _ := optimize.Minimize(problem, start, settings, &optimize.LBFGS{}); result != nil && !math.IsInf(result.F, 0) {
		return result.X
	}
	return start
}
