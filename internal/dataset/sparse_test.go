package dataset_test

import (
	"math"
	"testing"

	"plabatch/internal/audit/audittest"
	"plabatch/internal/dataset"
)

func TestSparseRowsScoreAsDenseOnes(t *testing.T) {
	for seed := range 300 {
		random, dense := audittest.Seeded(seed), seed%5
		full := audittest.MostlyZero(seed, 12, dense, 1+seed%40, 0.3)
		x := audittest.Sparsified(full, dense)
		plane := dataset.Plane{W: audittest.Normal(random, 1, full.Width).F64}
		for j := range plane.W {
			plane.W[j] *= []float64{1, 1, 1e-320, 1e17, 1e307}[random.IntN(1+seed%5)]
		}
		for i := range x.Rows {
			// On every other row the bias cancels all but the rounding error.
			if plane.Bias = 0; i%2 == 0 && !dataset.NotFinite(full.Score(plane, i)) {
				plane.Bias = -full.Score(plane, i)
			}
			rest := x.Slice(i, x.Rows)
			got, want := rest.Score(plane, 0), full.Score(plane, i)
			sign := audittest.Sign(full, plane, dataset.Example(i))
			if math.Float64bits(got) != math.Float64bits(want) || (got > 0) != (sign > 0) || (got < 0) != (sign < 0) {
				t.Fatalf("seed %d, row %d: got %v, want %v with sign %d", seed, i, got, want, sign)
			}
		}
	}
}
