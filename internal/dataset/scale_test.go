package dataset

import (
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"testing"

	"plabatch/internal/sched/work"
)

// dirty is an Allocator whose memory reads as NaN, or as -1.
type dirty struct{}

func (dirty) Alloc(size int) ([]byte, error) {
	memory, err := Heap{}.Alloc(size)
	for i := range memory {
		memory[i] = 0xff
	}
	return memory, err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func matrixOf(rows, width int, narrow bool, cell func(row, column int) float64) Matrix {
	m := must(NewMatrix(dirty{}, rows, width, narrow))
	for i := range rows * width {
		if x := cell(i/width, i%width); narrow {
			m.F32[i] = float32(x)
		} else {
			m.F64[i] = x
		}
	}
	return m
}

// standardised returns a column's values less their mean, over their sample standard deviation.
func standardised(x *Matrix, rows []int32, column int) []float64 {
	number := func(x float64) *big.Float { return big.NewFloat(x).SetPrec(300) }
	var cells []*big.Float
	mean, variance, buffer := number(0), number(0), make([]float64, x.Width)
	for i, row := range rows {
		cells = append(cells, number(x.Row(int(row), buffer)[column]))
		mean.Add(mean, cells[i])
	}
	mean.Quo(mean, number(float64(len(rows))))
	for _, cell := range cells {
		cell.Sub(cell, mean)
		variance.Add(variance, number(0).Mul(cell, cell))
	}
	want := make([]float64, len(rows))
	if variance.Sign() > 0 {
		deviation := variance.Sqrt(variance.Quo(variance, number(float64(len(rows)-1))))
		for i, cell := range cells {
			want[i], _ = cell.Quo(cell, deviation).Float64()
		}
	}
	return want
}

func TestScalerAgainstBigFloats(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for narrow, columns := range map[bool][]struct{ centre, spread float64 }{
		false: {{0, 1}, {1e9, 100}, {0, 1e200}, {-3e200, 1e198}, {0, 1e-200}, {5e-200, 1e-202}, {0, 1e306}, {7, 0}, {1e200, 0}, {0, 0}},
		true:  {{0, 1}, {1e6, 100}, {0, 1e37}, {0, 1e-40}, {7, 0}},
	} {
		x := matrixOf(700, len(columns), narrow, func(_, j int) float64 { return columns[j].centre + columns[j].spread*random.NormFloat64() })
		for _, count := range []int{1, 2, 9, 700} {
			scattered := must(Sequence(dirty{}, x.Rows))
			random.Shuffle(x.Rows, func(i, j int) { scattered[i], scattered[j] = scattered[j], scattered[i] })
			for _, rows := range [][]int32{must(Sequence(dirty{}, count)), scattered[:count]} {
				got := must(must(FitScaler(t.Context(), nil, &x, rows, Scaling{})).Apply(t.Context(), nil, dirty{}, &x, rows, ignoreSpan))
				for j, column := range columns {
					for i, want := range standardised(&x, rows, j) {
						if cell := float64(got.F32[i*x.Width+j]); !(math.Abs(cell-want) < 1e-6) {
							t.Fatalf("%+v, %d rows: got %v, want %v", column, count, cell, want)
						}
					}
				}
			}
		}
	}
}

func ignoreSpan(*Matrix, int, int) {}

func TestScalerStaysFiniteAtTheEndsOfTheRange(t *testing.T) {
	for _, cells := range [][]float64{{-math.MaxFloat64, math.MaxFloat64, math.MaxFloat64}, {0, 5e-324, 0}, {1e-300, 1e300, 0}} {
		x, rows := Matrix{Rows: 3, Width: 1, F64: cells}, []int32{0, 1, 2}
		scaler := must(FitScaler(t.Context(), nil, &x, rows, Scaling{}))
		got := must(scaler.Apply(t.Context(), nil, dirty{}, &x, rows, ignoreSpan)).F32
		if plane := scaler.Unscale(Plane{W: []float64{100}}); !(got[0] < got[1] && got[0] > -9 && got[1] < 9 && plane.Finite()) {
			t.Errorf("%v: got %v and %v", cells, got, plane)
		}
	}
}

func TestScalerRepeatsOnAnyWorkersAndKeepsScores(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 1))
	x := matrixOf(3000, 1000, true, func(_, j int) float64 { return float64(j) + float64(j+1)*random.Float64() })
	rows := must(Sequence(dirty{}, x.Rows))
	scaler := must(FitScaler(t.Context(), nil, &x, rows, Scaling{}))
	if !reflect.DeepEqual(scaler, must(FitScaler(t.Context(), work.NewPool(3), &x, rows, Scaling{}))) {
		t.Error("the scaler depends on the workers")
	}
	scaled, plane := must(scaler.Apply(t.Context(), work.NewPool(3), dirty{}, &x, rows, ignoreSpan)), Plane{Bias: 3}
	for range x.Width {
		plane.W = append(plane.W, random.NormFloat64())
	}
	unscaled := scaler.Unscale(plane)
	back := scaler.Scale(unscaled)
	for row := range x.Rows {
		if want := x.Score(unscaled, row); !(math.Abs(scaled.Score(plane, row)-want) < 1e-4 && math.Abs(scaled.Score(back, row)-want) < 1e-4) {
			t.Fatalf("row %d scores %v and %v, want %v", row, scaled.Score(plane, row), scaled.Score(back, row), want)
		}
	}
}
