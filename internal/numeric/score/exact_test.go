package score

import (
	"math"
	"math/rand/v2"
	"testing"

	"plabatch/internal/dataset"
)

func TestExactBlockHasTheBitsOfScore(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 8))
	draws := []func() float64{
		random.NormFloat64,
		func() float64 { return float64(random.IntN(5) - 2) },
		func() float64 { return 1 + float64(random.IntN(3)-1)*0x1p-50 - 2*float64(random.IntN(2)) },
		func() float64 { return math.Ldexp(random.NormFloat64(), random.IntN(240)-120) },
	}
	var block ExactBlock
	for trial := range 1500 {
		cell, weight := draws[random.IntN(len(draws))], draws[random.IntN(len(draws))]
		x, _ := dataset.NewMatrix(dataset.Heap{}, 1+random.IntN(20), random.IntN(8+30*(trial%2)), random.IntN(2) == 0)
		for at := range x.Rows * x.Width {
			value := cell()
			if random.IntN(500) == 0 {
				value = math.NaN()
			}
			if x.IsFloat32() {
				x.F32[at] = float32(value)
			} else {
				x.F64[at] = value
			}
		}
		if trial%3 == 0 {
			x.Sparse = &dataset.Sparse{Width: 1 + random.IntN(20), Starts: []int64{0}}
			for range x.Rows {
				for column := random.IntN(4); column < x.Sparse.Width; column += 1 + random.IntN(4) {
					if x.Sparse.Columns = append(x.Sparse.Columns, uint32(column)); trial%6 == 0 {
						x.Sparse.Values = append(x.Sparse.Values, cell())
					}
				}
				x.Sparse.Starts = append(x.Sparse.Starts, int64(len(x.Sparse.Columns)))
			}
		}
		planes := make([]dataset.Plane, 1+random.IntN(2+18*random.IntN(2)))
		for k := range planes {
			for planes[k].Bias = weight(); len(planes[k].W) < x.Features(); {
				planes[k].W = append(planes[k].W, weight())
			}
		}
		var prepared ExactPlanes
		if err := prepared.Prepare(dataset.Heap{}, &x, planes); err != nil {
			t.Fatal(err)
		}
		block.Load(&prepared, &x)
		for k, plane := range planes {
			for row, got := range block.Scores(k) {
				if want := x.Score(plane, row); math.Float64bits(got) != math.Float64bits(want) {
					t.Fatalf("trial %d, plane %d, row %d: got %v, want %v", trial, k, row, got, want)
				}
			}
		}
	}
}
