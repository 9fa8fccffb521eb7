package audittest

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/viterin/vek/vek32"

	"plabatch/internal/dataset"
)

// Seeded returns a generator that repeats.
func Seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 1)) }

// Matrix returns a float64 matrix whose cells come from a function of the row and column.
func Matrix(rows, width int, cell func(i, j int) float64) *dataset.Matrix {
	x := &dataset.Matrix{Rows: rows, Width: width, F64: make([]float64, rows*width)}
	for at := range x.F64 {
		x.F64[at] = cell(at/width, at%width)
	}
	return x
}

// Literal returns a matrix of the given cells, row by row.
func Literal(width int, cells ...float64) *dataset.Matrix {
	return &dataset.Matrix{Rows: len(cells) / width, Width: width, F64: cells}
}

// Integers returns a matrix of 64-bit integers, with their remainders.
func Integers(width int, cells ...int64) *dataset.Matrix {
	x := &dataset.Matrix{Rows: len(cells) / width, Width: width}
	for _, value := range cells {
		x.F64 = append(x.F64, float64(value))
		x.Residual = append(x.Residual, int16(value-int64(float64(value))))
	}
	return x
}

// Normal returns a matrix of standard normal cells.
func Normal(random *rand.Rand, rows, width int) *dataset.Matrix {
	return Matrix(rows, width, func(_, _ int) float64 { return random.NormFloat64() })
}

// Narrowed returns x rounded to float32.
func Narrowed(x *dataset.Matrix) *dataset.Matrix {
	return &dataset.Matrix{Rows: x.Rows, Width: x.Width, F32: vek32.FromFloat64(x.F64)}
}

// Labelled returns an example for each row from 0, of which those labelled 0 are negative.
func Labelled(labels ...int) []dataset.Example {
	examples := make([]dataset.Example, len(labels))
	for i, label := range labels {
		examples[i] = dataset.Example(i)
		if label == 0 {
			examples[i] |= dataset.Negative
		}
	}
	return examples
}

// Planted labels x by a random plane, and then flips a share of the labels.
func Planted(random *rand.Rand, x *dataset.Matrix, noise float64) (dataset.Plane, []dataset.Example) {
	plane := dataset.Plane{W: Normal(random, 1, x.Width).F64, Bias: random.Float64() - 0.5}
	labels := make([]int, x.Rows)
	for i := range labels {
		if (x.Score(plane, i) > 0) != (random.Float64() < noise) {
			labels[i] = 1
		}
	}
	return plane, Labelled(labels...)
}

// Awkward returns a few rows of small integers, and so full of ties, with random labels of both
// classes. The seed picks what else is done to them.
func Awkward(seed int) (*dataset.Matrix, []dataset.Example) {
	random := Seeded(seed)
	rows, width := 2+random.IntN(6), 1+random.IntN(3)
	x := Matrix(rows, width, func(_, _ int) float64 { return float64(random.IntN(4)) })
	scales := make([]int, width)
	for j := range scales {
		scales[j] = []int{-1074, -600, 0, 600, 1021}[random.IntN(5)]
	}
	var integers []int64
	for at, value := range x.F64 {
		switch seed % 7 {
		case 1: // one ulp away
			x.F64[at] = math.Nextafter(value+1, value+float64(random.IntN(3)))
		case 2: // extreme columns
			x.F64[at] = math.Ldexp(value, scales[at%width])
		case 3: // extreme cells
			x.F64[at] = math.Ldexp(value-2, scales[random.IntN(width)])
		case 4: // lines that rounding has bent
			x.F64[at] = value/10 + float64(at/width)/10
		case 5: // beyond 2⁵³
			integers = append(integers, 1_700_000_000_000_000_000+int64(value)*200+random.Int64N(2))
		}
	}
	if integers != nil {
		x = Integers(width, integers...)
	} else if seed%7 == 6 {
		x = Narrowed(Normal(random, rows, width))
	}
	labels := make([]int, rows)
	for !slices.Contains(labels, 0) || !slices.Contains(labels, 1) {
		labels[random.IntN(rows)] = random.IntN(2)
		labels[random.IntN(rows)] = random.IntN(2)
	}
	return x, Labelled(labels...)
}

// Sparsified returns x with its columns from dense on stored as sparse. They must have no residuals.
func Sparsified(x *dataset.Matrix, dense int) *dataset.Matrix {
	sparse := &dataset.Sparse{Width: x.Width - dense, Starts: []int64{1}, Columns: []uint32{0}, Values: []float64{1}}
	out := &dataset.Matrix{Rows: x.Rows, Width: dense, F64: []float64{}, Sparse: sparse}
	for i := range x.Rows {
		row := x.Row(i, make([]float64, x.Width))
		out.F64 = append(out.F64, row[:dense]...)
		if x.Residual != nil {
			out.Residual = append(out.Residual, x.RowResidual(i)[:dense]...)
		}
		for j, value := range row[dense:] {
			// Some zeros are stored, as a file may hold them.
			if value != 0 || sparse.Width%4 == 3 && (i+j)%3 == 0 {
				sparse.Columns = append(sparse.Columns, uint32(j))
				sparse.Values = append(sparse.Values, value)
			}
		}
		sparse.Starts = append(sparse.Starts, int64(len(sparse.Columns)))
	}
	if !slices.ContainsFunc(sparse.Values, func(value float64) bool { return value != 1 }) {
		sparse.Values = nil
	}
	if x.IsFloat32() {
		out.F32, out.F64 = append([]float32{}, vek32.FromFloat64(out.F64)...), nil
	}
	return out
}

// MostlyZero returns a matrix whose columns from dense on are zero but for the given fraction of
// their cells. The seed picks whether those are all 1, and whether the matrix is float32.
func MostlyZero(seed, rows, dense, sparse int, fraction float64) *dataset.Matrix {
	random := Seeded(seed)
	x := Matrix(rows, dense+sparse, func(_, j int) float64 {
		switch {
		case j >= dense && random.Float64() >= fraction:
			return 0
		case j >= dense && seed%2 == 0:
			return 1
		}
		return random.NormFloat64()
	})
	if seed%3 == 0 {
		return Narrowed(x)
	}
	return x
}
