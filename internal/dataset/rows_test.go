package dataset

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"plabatch/internal/numeric/exact"
)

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
