package calibrate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// observations are the scores and classes of some rows.
type observations struct {
	scores  []float64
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

// fences returns the range beyond which values are outliers. One wild score would otherwise flatten every probability.
func fences(values []float64) (low, high float64) {
	const sampleSize, tail, reach = 256, 8, 2
	sample := make([]float64, 0, sampleSize)
	for i := range dataset.Sample(len(values), sampleSize) {
		sample = append(sample, values[i])
	}
	slices.Sort(sample)
	if n := len(sample); n >= tail && sample[n/tail] < sample[n-1-n/tail] {
		low, high = sample[n/tail], sample[n-1-n/tail]
		return low - reach*(high-low), high + reach*(high-low)
	}
	return math.Inf(-1), math.Inf(1)
}

func clipOutliers(values []float64) {
	low, high := fences(values)
	for i, value := range values {
		values[i] = min(max(value, low), high)
	}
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

	start, tolerance := flat, minGain
	if whole != nil {
		start, tolerance = *whole, minFoldGain
	}
	fitted := minimise(start, tolerance, func(c model.Calibration) (q quadratic) {
		// Neighbours of equal weight share a logarithm, which is the slowest step.
		product, sharedWeight := 1.0, 0.0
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
			if weight != sharedWeight || product > 0x1p512 {
				q.loss, product, sharedWeight = q.loss+sharedWeight*math.Log(product), 1, weight
			}
			q.loss, product = q.loss+weight*(max(logit, 0)-target*logit), product*(1+small)
			q.gradient.Slope += weight * (p - target) * score
			q.gradient.Intercept += weight * (p - target)
			q.ss, q.si, q.ii = q.ss+curvature*score*score, q.si+curvature*score, q.ii+curvature
		}
		q.loss += sharedWeight * math.Log(product)
		return q
	})
	if fitted.Slope <= 0 {
		return rounded(flat)
	}
	return rounded(fitted)
}

// quadratic is a loss at a calibration, with its gradient and its second derivatives by slope and intercept.
type quadratic struct {
	loss       float64
	gradient   model.Calibration
	ss, si, ii float64
}

// newton returns the step to the minimum, and the decrease that it predicts.
func (q quadratic) newton() (step model.Calibration, gain float64) {
	const ridge = 1e-12
	ss, ii, g := q.ss+ridge, q.ii+ridge, q.gradient
	determinant := ss*ii - q.si*q.si
	step = model.Calibration{Slope: (q.si*g.Intercept - ii*g.Slope) / determinant, Intercept: (q.si*g.Slope - ss*g.Intercept) / determinant}
	return step, -(step.Slope*g.Slope + step.Intercept*g.Intercept)
}

// minimise is Newton's method with backtracking.
func minimise(best model.Calibration, tolerance float64, at func(model.Calibration) quadratic) model.Calibration {
	q := at(best)
	step, gain := q.newton()
	for i := 0; i < maxSteps && gain > tolerance; i++ {
		tried := model.Calibration{Slope: best.Slope + step.Slope, Intercept: best.Intercept + step.Intercept}
		if next := at(tried); next.loss < q.loss {
			best, q = tried, next
			step, gain = q.newton()
		} else {
			step.Slope, step.Intercept, gain = step.Slope/2, step.Intercept/2, gain/2
		}
	}
	return best
}

// rounded drops the digits in which exp differs between CPUs.
func rounded(c model.Calibration) model.Calibration {
	short := func(x float64) float64 {
		fraction, exponent := math.Frexp(x)
		return math.Ldexp(math.Round(fraction*0x1p20), exponent-20)
	}
	return model.Calibration{Slope: short(c.Slope), Intercept: math.Round(c.Intercept*0x1p20) / 0x1p20}
}
