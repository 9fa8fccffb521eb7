package calibrate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/model"
)

// observations are the scores and classes of some rows.
type observations struct {
	scores  []float64 // row by row, then model by model
	classes []int
	weights []float64
}

// without returns observations in which one fold's rows weigh nothing, or none's if there is no such
// fold. The rows are in the order of byFold.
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

// counted returns how many rows weigh anything.
func (o *observations) counted() int {
	return floats.Count(func(weight float64) bool { return weight > 0 }, o.weights)
}

const (
	maxSteps = 100
	// A fit ends when a step promises less than this gain in the mean log loss.
	minGain = 1e-9
	// A fit that only serves one fold's figures needs fewer digits.
	minFoldGain = 1e-4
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
	if o.counted() == 0 {
		return model.Calibration{}
	}
	smoothing := o.smoothing(2)
	targets := [2]float64{smoothing[0] / float64(rivals), 1 - smoothing[1]/float64(rivals)}
	share := 0.0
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
	fitted, least := flat, minGain
	if whole != nil {
		fitted, least = *whole, minFoldGain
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
