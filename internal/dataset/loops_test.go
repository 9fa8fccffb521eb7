package dataset

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"plabatch/internal/numeric/exact"
)

func loopsRoundAsGoDoes[T exact.Float](t *testing.T) {
	for width := 1; width <= 40; width++ {
		r := rand.New(rand.NewPCG(uint64(width), 5))
		cells, _ := Make[T](Heap{}, 60*width)
		for i := range cells {
			cells[i] = T(r.NormFloat64())
		}
		rows := []int32{59}
		for range r.IntN(50) {
			rows = append(rows, r.Int32N(60))
		}
		vector := func(cell func() float64) []float64 {
			v := make([]float64, width, width+momentsPadding)
			for j := range v {
				v[j] = cell()
			}
			return v
		}
		mean, gain := vector(r.NormFloat64), vector(r.Float64)

		got, wanted := newMoments(make([]float64, 4*cap(mean)), width), newMoments(make([]float64, 4*cap(mean)), width)
		addMoments(got, mean, cells, rows)
		addMomentsGo(wanted, mean, cells, rows)
		scaled, want := make([]float32, len(rows)*width+4), make([]float32, len(rows)*width+4)
		scaleRows(scaled, mean, gain, cells, rows)
		scaleRowsGo(want, mean, gain, cells, rows)
		if !reflect.DeepEqual(got, wanted) || !slices.Equal(scaled, want) {
			t.Fatalf("width %d: the assembly differs", width)
		}
	}
}

func TestScalingLoopsRoundAsGoDoes(t *testing.T) {
	t.Run("float32", loopsRoundAsGoDoes[float32])
	t.Run("float64", loopsRoundAsGoDoes[float64])
}

// Whether categories are stored as dense columns or as sparse ones must not change how numbers are scaled.
func TestAColumnsScaleDoesNotDependOnTheOthers(t *testing.T) {
	const count = 5000
	rows, _ := Sequence(Heap{}, count)
	var scales [][2]float64
	for _, width := range []int{1, 7, 600} {
		r := rand.New(rand.NewPCG(1, 6))
		x, _ := NewMatrix(Heap{}, count, width, false)
		for i := range count {
			x.F64[i*width] = r.NormFloat64()
		}
		s, err := FitScaler(t.Context(), nil, &x, rows, Scaling{})
		if err != nil {
			t.Fatal(err)
		}
		scales = append(scales, [2]float64{s.Mean[0], s.Gain[0]})
	}
	if len(slices.Compact(slices.Clone(scales))) != 1 {
		t.Errorf("the means and gains are %v", scales)
	}
}

func TestSumSquaresAddsInTheOrderOfTheColumns(t *testing.T) {
	checkSumSquares[float32](t)
	checkSumSquares[float64](t)
}

func checkSumSquares[T exact.Float](t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for width := range 40 {
		var rows [4][]T
		var got, want [4]float64
		for i := range rows {
			for range width {
				x := T(math.Ldexp(random.NormFloat64(), random.IntN(20)))
				rows[i], want[i] = append(rows[i], x), want[i]+float64(float64(x)*float64(x))
			}
		}
		if got[0], got[1], got[2], got[3] = SumSquares(rows[0], rows[1], rows[2], rows[3]); got != want {
			t.Fatalf("width %d: got %v, want %v", width, got, want)
		}
	}
}

func TestTransposeLeadingWritesOnlyTheCellsThatItReports(t *testing.T) {
	const stride, spacing = 37, 23
	random, columns := rand.New(rand.NewPCG(1, 2)), make([]float32, stride*spacing)
	for i := range columns {
		columns[i] = float32(i + 1)
	}
	for trial := range 300 {
		var rows []uint32
		for _, row := range random.Perm(spacing)[:1+random.IntN(spacing)] {
			rows = append(rows, uint32(row))
		}
		if trial%10 == 0 {
			rows[0] = math.MaxUint32
		}
		got, want := make([]float32, stride*spacing), make([]float32, stride*spacing)
		done, width := TransposeLeading(got, columns, rows, random.IntN(stride+1), stride, spacing)
		for i, row := range rows[:done] {
			for j := range width {
				want[int(row)*stride+j] = columns[j*spacing+i]
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("trial %d: %d rows of %d columns differ", trial, done, width)
		}
	}
}
