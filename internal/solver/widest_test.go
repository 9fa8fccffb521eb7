package solver

import (
	"math"
	"slices"
	"testing"

	"github.com/viterin/vek"
	"gonum.org/v1/gonum/floats"

	"plabatch/internal/audit/audittest"
	"plabatch/internal/dataset"
)

func mustWiden(t *testing.T, p Problem) dataset.Plane {
	t.Helper()
	p.Start = *expect(t, "start", p, separable).Separator
	plane, err := Widest(t.Context(), nil, p)
	if plane == nil || !audittest.Separates(p.X, *plane, p.Examples) {
		t.Fatalf("got %v, %v", plane, err)
	}
	return *plane
}

func TestWidestHasAFreeBias(t *testing.T) {
	x := audittest.Literal(2, 1000, 0, 990, 3, 1003, 4, 1010, 9)
	plane := mustWiden(t, problemOf(t, x, audittest.Labelled(0, 0, 1, 1), false))
	if got, want := []float64{plane.W[0], plane.W[1], plane.Bias}, []float64{0.6, 0.8, -602.5}; !floats.EqualApprox(got, want, 1e-12) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// gap is the distance between the hulls of the two classes, from above, by Mitchell, Demyanov and
// Malozemov's method: weight moves within a class from its worst point to its best.
func gap(p Problem) float64 {
	var points, weights [2][]float64
	width := p.X.Width
	for _, e := range p.Examples {
		point := vek.MulNumber(p.X.Row(e.Row(), make([]float64, width)), e.Y())
		if p.Scaler != nil {
			vek.Mul_Inplace(point, p.Scaler.Gain)
		}
		points[e>>31] = append(points[e>>31], point...)
	}
	for class := range weights {
		weights[class] = make([]float64, len(points[class])/width)
		weights[class][0] = 1
	}
	between := vek.Add(points[0][:width], points[1][:width])
	for step := range 100_000 {
		all, weight := points[step%2], weights[step%2]
		scores := vek.MatMul(all, between, width)
		to := floats.MinIdx(scores)
		from := to
		for i, score := range scores {
			if weight[i] > 0 && score > scores[from] {
				from = i
			}
		}
		if from != to {
			move := vek.Sub(all[to*width:][:width], all[from*width:][:width])
			amount := min(weight[from], (scores[from]-scores[to])/vek.Dot(move, move))
			weight[from], weight[to] = weight[from]-amount, weight[to]+amount
			floats.AddScaled(between, amount, move)
		}
	}
	return vek.Norm(between)
}

func TestWidestFillsTheGap(t *testing.T) {
	for seed, trouble := range []string{"plain", "plain", "one-hot", "constant", "repeats", "rounded sum"} {
		x, examples := troubled(seed, 5+seed, trouble, 0)
		p := problemOf(t, x, examples[:80], seed%2 == 0)
		plane := mustWiden(t, p)
		var margins []float64
		for _, e := range p.Examples {
			margins = append(margins, e.Y()*x.Score(plane, e.Row()))
		}
		// The start had a norm of 1, so scores are distances.
		if got, want := slices.Min(margins), gap(p)/2; math.Abs(got/want-1) > 1e-7 {
			t.Errorf("%s: margin %v, want %v", trouble, got, want)
		}
	}
}
