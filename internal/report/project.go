package report

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/dataset"
)

// The second axis of a projection only spreads the points out, so a rough one will do.
const (
	projectionRows  = 200
	projectionSteps = 12
)

// project looks along the boundary. The first axis is the signed distance from it, so each row
// stays on its own side. The second is the first principal component of the standardised rows
// among the directions that lie in the boundary, found by power iteration.
func project(x *dataset.Matrix, plane dataset.Plane, scaler *dataset.Scaler, shown []dataset.Example) view {
	buffer, width := make([]float64, x.Width), x.Features()
	// A sparse feature has a mean of 0 in the scaler, so the values that a row lacks add nothing.
	along := func(direction []float64, row int) (sum float64) {
		for j, value := range x.Values(row, buffer) {
			sum += (value - scaler.Mean[j]) * scaler.Gain[j] * direction[j]
		}
		return sum
	}
	normal := unit(scaler.Scale(plane).W)
	intoBoundary := func(v []float64) []float64 {
		floats.AddScaled(v, -floats.Dot(v, normal), normal)
		return unit(v)
	}

	random := rand.New(rand.NewPCG(0, 0))
	direction := make([]float64, width)
	for j := range direction {
		direction[j] = random.NormFloat64()
	}
	direction = intoBoundary(direction)
	for range projectionSteps {
		next := make([]float64, width)
		for i := 0; i < len(shown); i += len(shown)/projectionRows + 1 {
			height := along(direction, shown[i].Row())
			for j, value := range x.Values(shown[i].Row(), buffer) {
				next[j] += height * (value - scaler.Mean[j]) * scaler.Gain[j]
			}
		}
		direction = intoBoundary(next)
	}

	v := view{plane: dataset.Plane{W: []float64{1}}, powers: [][2]int{{1, 0}}}
	norm := floats.Norm(plane.W, 2)
	if norm == 0 { // there is no boundary, and the bias gives every row its side
		norm = 1
		v.plane = dataset.Plane{W: []float64{0}, Bias: plane.Bias}
	}
	v.locate = func(row int) [2]float64 {
		return [2]float64{x.Score(plane, row) / norm, along(direction, row)}
	}
	return v
}

// unit scales v to length 1, unless it is zero.
func unit(v []float64) []float64 {
	if norm := floats.Norm(v, 2); norm > 0 {
		for j := range v {
			v[j] /= norm
		}
	}
	return v
}
