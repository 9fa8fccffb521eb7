package report

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/perceptron"
)

// point is a row's position on a scatter plot.
type point [2]number

// view says how rows and the boundary appear in two dimensions.
type view struct {
	locate func(row int) [2]float64
	plane  dataset.Plane
	powers [][2]int // each weight's term, as exponents of the two axes
}

// sample returns the witness and about limit other examples. It is stratified by class and by correctness, with a tenth
// of limit reserved for each stratum, so that rare ones show.
func sample(examples []dataset.Example, scores []float64, witness []dataset.Example, limit int) []dataset.Example {
	stratum := func(i int) int {
		if isError(examples[i], scores[i]) {
			return 2 + int(examples[i]/dataset.Negative)
		}
		return int(examples[i] / dataset.Negative)
	}
	var remaining, wanted [4]int
	for i := range examples {
		remaining[stratum(i)]++
	}
	for s, size := range remaining {
		wanted[s] = max(size*limit/len(examples), limit/10)
	}
	random := rand.New(rand.NewPCG(0, 0))
	chosen := slices.Clone(witness)
	for i, example := range examples {
		s := stratum(i)
		if random.IntN(remaining[s]) < wanted[s] {
			chosen = append(chosen, example)
			wanted[s]--
		}
		remaining[s]--
	}
	slices.Sort(chosen)
	return slices.Compact(chosen)
}

// featureAxes plots two features directly, or a single one against the row number, counted from first.
func featureAxes(x *dataset.Matrix, plane dataset.Plane, features int, basis feature.Basis, first int32) view {
	powers := [][2]int{{1, 0}, {0, 1}}[:features]
	for _, product := range basis.Products(features) {
		power := powers[product.Term]
		power[product.Feature]++
		powers = append(powers, power)
	}
	buffer := make([]float64, x.Width)
	locate := func(row int) [2]float64 {
		values := x.Row(row, buffer)
		if features == 1 {
			return [2]float64{values[0], float64(row - int(first))}
		}
		return [2]float64(values)
	}
	return view{locate, plane, powers}
}

// draw fills in the scatter plot and the replay.
func (p *plot) draw(v view, shown, witness []dataset.Example, steps []perceptron.Step) {
	positions := map[int][2]float64{}
	for _, example := range shown {
		positions[example.Row()] = v.locate(example.Row())
	}
	for _, s := range steps {
		if s.Row >= 0 {
			positions[s.Row] = v.locate(s.Row)
		}
	}
	var digits [2]int
	for axis := range digits {
		p.Ranges[axis], digits[axis] = axisRange(positions, axis)
	}
	at := func(row int) point {
		return point{rounded(positions[row][0], digits[0]), rounded(positions[row][1], digits[1])}
	}

	p.Plane, p.Powers = flatten(v.plane), v.powers
	p.Positive, p.Negative = []point{}, []point{}
	for _, example := range shown {
		if example.Y() > 0 {
			p.Positive = append(p.Positive, at(example.Row()))
		} else {
			p.Negative = append(p.Negative, at(example.Row()))
		}
	}
	for _, example := range witness {
		p.Witness = append(p.Witness, witnessPoint{at(example.Row()), example.Y() > 0})
	}
	for i, s := range steps {
		p.Replay = append(p.Replay, step{Epoch: s.Epoch, Plane: flatten(s.Plane)})
		if s.Row >= 0 {
			p.Replay[i].Point = new(at(s.Row))
		}
	}
}

// axisRange returns the range of an axis, and the significant digits that keep rounding well under a pixel.
func axisRange(positions map[int][2]float64, axis int) (bounds [2]number, digits int) {
	// A chart's arithmetic needs the length of its axis to be finite.
	const maxCoordinate = math.MaxFloat64 / 4
	lo, hi := maxCoordinate, -maxCoordinate
	for _, position := range positions {
		if finite(position[axis]) {
			within := min(max(position[axis], -maxCoordinate), maxCoordinate)
			lo, hi = min(lo, within), max(hi, within)
		}
	}
	if lo > hi {
		lo, hi = 0, 0
	}
	size, span := max(-lo, hi), hi-lo
	if span == 0 {
		size = max(size, 1)
		span = size
	}
	return [2]number{number(lo - span/20), number(hi + span/20)}, 5 + int(math.Log10(size/span))
}

func flatten(plane dataset.Plane) []number {
	var flat []number
	for _, weight := range plane.W {
		flat = append(flat, number(weight))
	}
	return append(flat, number(plane.Bias))
}

// The second axis of a projection only spreads the points, so an approximation will do.
const (
	projectionRows  = 200
	projectionSteps = 12
)

// project returns a 2-D projection whose first axis is the signed distance from the boundary, so each row stays on its
// side. The second is the first principal component of the standardised rows within the boundary, found by power
// iteration.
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
