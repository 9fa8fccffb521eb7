package report

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
)

func matrixOf(width int, cells ...float64) (x *dataset.Matrix, rows []int32, examples []dataset.Example) {
	x = &dataset.Matrix{Rows: len(cells) / width, Width: width, F64: cells}
	for i := range x.Rows {
		rows, examples = append(rows, int32(i)), append(examples, dataset.Example(i))
	}
	return x, rows, examples
}

func scalerOf(t *testing.T, x *dataset.Matrix, rows []int32) *dataset.Scaler {
	t.Helper()
	scaler, err := dataset.FitScaler(t.Context(), nil, x, rows, dataset.Scaling{})
	if err != nil {
		t.Fatal(err)
	}
	return scaler
}

func TestHistogramPartsErrorsFromTheRest(t *testing.T) {
	for _, size := range []float64{1e-200, 1, 1e300} {
		scores := []float64{-3 * size, 0, 5e-324, 0.01 * size, 13 * size, -13 * size, 2 * size}
		examples := []dataset.Example{0, 1, 2, 3, 4, 5 | dataset.Negative, 6 | dataset.Negative}
		h := newHistogram(examples, scores, size)
		sum := func(counts []int) (n int) {
			for _, count := range counts {
				n += count
			}
			return n
		}
		got := []int{sum(h.Positive[:-h.First]), sum(h.Positive[-h.First:]), sum(h.Negative[:-h.First]), sum(h.Negative[-h.First:])}
		if !slices.Equal(got, []int{2, 3, 1, 1}) || math.Abs(float64(h.Width)-0.5) > 1e-9 {
			t.Errorf("at %g, wrong and right by class are %v, in bins of %g", size, got, h.Width)
		}
	}
	for _, score := range []float64{0, math.Inf(1), math.NaN()} {
		if h := newHistogram([]dataset.Example{0}, []float64{score}, 1); h != nil {
			t.Errorf("the score %g has the histogram %v", score, h)
		}
	}
}

func TestOutliersDoNotSquashTheHistogram(t *testing.T) {
	_, _, examples := matrixOf(1, make([]float64, 1000)...)
	scores := slices.Repeat([]float64{16}, len(examples))
	scores[1], scores[2] = 1e300, -1e300
	h := newHistogram(examples, scores, 1)
	if h.Width != 0.5 || h.Beyond != 2 || h.First != -1 || h.Positive[0] != 1 || h.Positive[marginBins] != 999 {
		t.Errorf("got %+v", h)
	}
}

func TestSampleKeepsTheWitnessAndWhatIsRare(t *testing.T) {
	_, _, examples := matrixOf(1, make([]float64, 100_000)...)
	scores := slices.Repeat([]float64{1}, len(examples))
	examples[777], scores[777] = 777|dataset.Negative, -1
	scores[4242] = -1
	witness := []dataset.Example{99_999, 5, 60_000}

	got := sample(examples, scores, witness, 500)
	for _, example := range append(witness, examples[777], examples[4242]) {
		if !slices.Contains(got, example) {
			t.Errorf("row %d is left out", example.Row())
		}
	}
	late := slices.IndexFunc(got, func(e dataset.Example) bool { return e.Row() >= 50_000 })
	if len(got) < 495 || len(got) > 505 || late < 200 || late > 300 {
		t.Errorf("the sample has %d rows, %d of them from the first half", len(got), late)
	}
	if all := sample(examples[:1000], scores, nil, 1000); len(all) != 1000 {
		t.Errorf("%d of 1000 rows are kept, with room for all", len(all))
	}
}

func TestProjectionKeepsDistancesAndFindsTheSpread(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var cells, shared []float64
	for range 300 {
		s := random.NormFloat64()
		shared = append(shared, s)
		cells = append(cells, random.NormFloat64(), random.NormFloat64(), 1e6+s, 1e-9*s, -500*s)
	}
	x, rows, examples := matrixOf(5, cells...)
	v := project(x, dataset.Plane{W: []float64{3, 4, 0, 0, 0}, Bias: 1}, scalerOf(t, x, rows), examples)
	var heights []float64
	for i := range x.Rows {
		index := v.locate(i)
		if want := (3*cells[5*i] + 4*cells[5*i+1] + 1) / 5; math.Abs(index[0]-want) > 1e-12 {
			t.Fatalf("row %d is at %g, want %g", i, index[0], want)
		}
		heights = append(heights, index[1])
	}
	if r := stat.Correlation(heights, shared, nil); math.Abs(r) < 0.99 {
		t.Errorf("the second axis has a correlation of %g with what three features share", r)
	}
}

func TestPowersAreTheTermsOfTheBasis(t *testing.T) {
	for _, row := range [][]float64{{2}, {2, 3}} {
		x, _, _ := matrixOf(len(row), row...)
		cubic := feature.Transform{Expansion: feature.Expansion{Products: feature.Poly3.Products(x.Width)}}
		phi, err := cubic.Apply(t.Context(), nil, dataset.Heap{}, feature.Rows{X: *x})
		if err != nil {
			t.Fatal(err)
		}
		var got []float64
		for _, power := range featureAxes(&phi, dataset.Plane{}, len(row), feature.Poly3, 0).powers {
			got = append(got, math.Pow(2, float64(power[0]))*math.Pow(3, float64(power[1])))
		}
		if !slices.Equal(got, phi.F64) {
			t.Errorf("the powers give %v, want %v", got, phi.F64)
		}
	}
}

func TestPointsFarFromTheOriginStayApart(t *testing.T) {
	x, _, examples := matrixOf(2, 1.7e9+0.25, 1e-200, 1.7e9+0.5, 3e-200, 1.7e9+1.125, 2e-200)
	var p plot
	p.draw(featureAxes(x, dataset.Plane{}, 2, feature.Linear, 0), examples, nil, nil)
	if want := []point{{1.7e9 + 0.25, 1e-200}, {1.7e9 + 0.5, 3e-200}, {1.7e9 + 1.125, 2e-200}}; !slices.Equal(p.Positive, want) {
		t.Errorf("got %v, want %v", p.Positive, want)
	}
}

func TestEffectsDoNotDependOnUnits(t *testing.T) {
	// The standard deviations are 1000, 1 and 0.
	x, rows, _ := matrixOf(3, 1000, 1, 7, 2000, 2, 7, 3000, 3, 7)
	got := effects(x, rows, scalerOf(t, x, rows), dataset.Plane{W: []float64{0.004, -2, 50}})
	if !slices.EqualFunc(got, []float64{4, -2, 0}, func(a, b float64) bool { return math.Abs(a-b) < 1e-12 }) {
		t.Errorf("got %v", got)
	}
}

func TestSparseFeaturesHaveTheEffectsOfDenseOnes(t *testing.T) {
	dense, rows, _ := matrixOf(3, 1, 0, 5, 2, 3, 0, 4, 0, 0, 8, 1, 0)
	sparse, _, _ := matrixOf(1, 1, 2, 4, 8)
	sparse.Sparse = &dataset.Sparse{Width: 2, Starts: []int64{0, 1, 2, 2, 3}, Columns: []uint32{1, 0, 0}, Values: []float64{5, 3, 1}}
	plane := dataset.Plane{W: []float64{1, -2, 3}}
	got, want := effects(sparse, rows, scalerOf(t, sparse, rows), plane), effects(dense, rows, scalerOf(t, dense, rows), plane)
	if !floats.EqualApprox(got, want, 1e-12) {
		t.Errorf("got %v, want %v", got, want)
	}
}
