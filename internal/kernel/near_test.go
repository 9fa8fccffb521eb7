package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"

	"plabatch/internal/numeric/exact"
)

func listsTheNearRows[T exact.Float](t *testing.T) {
	for width := 1; width <= 70; width++ {
		r := rand.New(rand.NewPCG(uint64(width), 1))
		x, examples := fencedProblem[T](t, r, nearBatch+r.IntN(40), width)
		l := newLearner(New[T](Reference), x)
		for j := range l.W {
			l.W[j] = T(r.NormFloat64())
		}
		*l.Bias() = T(r.NormFloat64())
		margins, norms := make([]float64, x.Rows), make([]float64, x.Rows)
		for i, e := range examples {
			margins[i] = e.Y() * exact.Dot(l.W, l.row(e), nil, float64(*l.Bias()), 0)
			norms[i] = exact.Norm(x.Row(i, make([]float64, width)), 1)
		}
		// The allowance puts one row just inside the limit, where rounding could lose it.
		const threshold = 0.25
		edge := slices.IndexFunc(margins, func(margin float64) bool { return margin > 2*threshold })
		allowance := (margins[edge] - threshold) / norms[edge] * (1 + 1e-14)

		squaredNorms := make([]float64, x.Rows)
		radius := radiusOf(x, squaredNorms)
		for _, k := range everyKernel[T]() {
			var near []int32
			for _, indices := range l.near(k, examples, squaredNorms, radius, threshold, allowance) {
				near = append(near, indices...)
			}
			for i, margin := range margins {
				excess := margin - threshold - allowance*norms[i]
				if listed := slices.Contains(near, int32(i)); listed != (excess <= 0) && (!listed || excess > 0.01) {
					t.Fatalf("width %d, row %d: listed is %v at %g past the limit", width, i, listed, excess)
				}
			}
		}
	}
}

func TestNearListsTheNearRows(t *testing.T) {
	t.Run("float32", listsTheNearRows[float32])
	t.Run("float64", listsTheNearRows[float64])
}
