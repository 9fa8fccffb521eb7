package report

import (
	"math"
	"math/rand/v2"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/perceptron"
)

// point is a row's place on a scatter plot.
type point [2]number

// view says how rows and the boundary appear in two dimensions.
type view struct {
	locate func(row int) [2]float64
	plane  dataset.Plane
	powers [][2]int // each weight's term, as exponents of the two axes
}

// sample returns the witness and about limit other examples. Each class, and the errors of each,
// get a tenth of the room if they can fill it: a plain sample would miss them where they are rare.
func sample(examples []dataset.Example, scores []float64, witness []dataset.Example, limit int) []dataset.Example {
	stratum := func(i int) int {
		if isError(examples[i], scores[i]) {
			return 2 + int(examples[i]/dataset.Negative)
		}
		return int(examples[i] / dataset.Negative)
	}
	var left, wanted [4]int
	for i := range examples {
		left[stratum(i)]++
	}
	for s, size := range left {
		wanted[s] = max(size*limit/len(examples), limit/10)
	}
	random := rand.New(rand.NewPCG(0, 0))
	chosen := slices.Clone(witness)
	for i, example := range examples {
		s := stratum(i)
		if random.IntN(left[s]) < wanted[s] {
			chosen = append(chosen, example)
			wanted[s]--
		}
		left[s]--
	}
	slices.Sort(chosen)
	return slices.Compact(chosen)
}

// featureAxes shows two features as they are. A single feature is set against the rows' order,
// counted from the first.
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
	indices := map[int][2]float64{}
	for _, example := range shown {
		indices[example.Row()] = v.locate(example.Row())
	}
	for _, s := range steps {
		if s.Row >= 0 {
			indices[s.Row] = v.locate(s.Row)
		}
	}
	var digits [2]int
	for axis := range digits {
		p.Ranges[axis], digits[axis] = measure(indices, axis)
	}
	at := func(row int) point {
		return point{rounded(indices[row][0], digits[0]), rounded(indices[row][1], digits[1])}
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

// measure returns a range for an axis, and the significant digits that keep its points well within
// a pixel of their places, however far they are from the origin.
func measure(indices map[int][2]float64, axis int) (bounds [2]number, digits int) {
	// A chart's arithmetic needs the length of its axis to be finite.
	const furthest = math.MaxFloat64 / 4
	least, most := furthest, -furthest
	for _, index := range indices {
		if finite(index[axis]) {
			within := min(max(index[axis], -furthest), furthest)
			least, most = min(least, within), max(most, within)
		}
	}
	if least > most {
		least, most = 0, 0
	}
	size, span := max(-least, most), most-least
	if span == 0 {
		size = max(size, 1)
		span = size
	}
	return [2]number{number(least - span/20), number(most + span/20)}, 5 + int(math.Log10(size/span))
}

func flatten(plane dataset.Plane) []number {
	var flat []number
	for _, weight := range plane.W {
		flat = append(flat, number(weight))
	}
	return append(flat, number(plane.Bias))
}
