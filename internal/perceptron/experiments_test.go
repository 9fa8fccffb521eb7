package perceptron

import (
	"math"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/kernel"
	"plabatch/internal/short"
)

// line labels 100 points in [-1, 1]² by y + 0.3x + 0.2 = 0. It returns the unit separator u, its
// margin and the squared radius too.
func line(seed uint64) (x *dataset.Matrix, labels []uint16, u [3]float64, margin, squaredRadius float64) {
	r := rand.New(rand.NewPCG(seed, 4))
	x = newMatrix(100, 2, false, func() float64 { return 2*r.Float64() - 1 })
	norm := math.Sqrt(0.3*0.3 + 1 + 0.2*0.2)
	u, margin, labels = [3]float64{0.3 / norm, 1 / norm, 0.2 / norm}, math.Inf(1), make([]uint16, 100)
	for i := range labels {
		a, b := x.F64[2*i], x.F64[2*i+1]
		score := u[0]*a + u[1]*b + u[2]
		if score > 0 {
			labels[i] = 1
		}
		margin, squaredRadius = min(margin, math.Abs(score)), max(squaredRadius, a*a+b*b+1)
	}
	return x, labels, u, margin, squaredRadius
}

func replayed(t *testing.T, o Options, p Problem, limit int) []Step {
	steps, err := Trainer{Options: o, Kernel: kernel.Available()[0], Memory: dataset.Heap{}, Visited: new(atomic.Int64)}.Replay(t.Context(), &p, limit)
	if err != nil {
		t.Fatal(err)
	}
	return steps
}

func errorsOf(p Problem, plane dataset.Plane) (errors int) {
	for i, class := range p.Task.Labels {
		if (2*float64(class)-1)*p.Data.X.Score(plane, i) <= 0 {
			errors++
		}
	}
	return errors
}

// With -v this prints the figures of docs/contributing/methods.md.
func TestALineIsLearntWithinNovikoffsBound(t *testing.T) {
	sets := int64(short.Rounds(200))
	for _, order := range []Order{Cyclic, Shuffle, Random} {
		for _, start := range []string{"zero", "random", "far"} {
			var updates int64
			for seed := range uint64(sets) {
				x, labels, u, margin, squaredRadius := line(seed)
				o := Options{Rule: Classic, Order: order, Epochs: 10_000_000}
				p := plain(prepare(t, Rows{X: x, Key: seed}, order), labels)
				if p.RandomStart = start == "random"; start == "far" {
					p.Start = &dataset.Plane{W: []float64{5, -7}, Bias: 3}
				}
				first, bound := replayed(t, o, p, 0)[0].Plane, 0.0
				for j, w := range append(first.W, first.Bias) {
					gap := w - squaredRadius/margin*u[j]
					bound += gap * gap / squaredRadius
				}
				got := train(t, kernel.Available()[0], o, []Problem{p})[0]
				if got.Stop != Converged || errorsOf(p, got.Last) > 0 || float64(got.Updates) > bound || got.MarginBound < margin {
					t.Fatalf("%s from %s, set %d: %+v, with a bound of %g updates and a margin of %g", order, start, seed, got, bound, margin)
				}
				updates += got.Updates
			}
			t.Logf("%s from %s: %d updates on average", order, start, updates/sets)
		}
	}
}

func xor(t *testing.T, basis feature.Basis) Problem {
	x := newMatrix(4, 2, false, func() float64 { return 0 })
	copy(x.F64, []float64{0, 0, 0, 1, 1, 0, 1, 1})
	phi, err := new(feature.Transform{Expansion: feature.Expansion{Products: basis.Products(x.Width)}}).Apply(t.Context(), nil, dataset.Heap{}, feature.Rows{X: *x})
	if err != nil {
		t.Fatal(err)
	}
	return plain(prepare(t, Rows{X: &phi}, Cyclic), []uint16{0, 1, 1, 0})
}

func TestXORNeedsAQuadraticBasis(t *testing.T) {
	o := Options{Rule: Classic, Order: Cyclic, Epochs: 1000}
	quadratic := xor(t, feature.Poly2)
	if got := train(t, kernel.Available()[0], o, []Problem{xor(t, feature.Linear)})[0]; got.Stop != Capped || got.MarginBound > 1e-3 {
		t.Errorf("linear: %+v", got)
	}
	if got := train(t, kernel.Available()[0], o, []Problem{quadratic})[0]; got.Stop != Converged || errorsOf(quadratic, got.Last) > 0 {
		t.Errorf("quadratic: %+v", got)
	}
}

func TestAnUpdateCanRaiseTheErrorsButThePocketNeverGetsWorse(t *testing.T) {
	x, labels, _, _, _ := line(1)
	for i := 0; i < len(labels); i += 15 {
		labels[i] ^= 1
	}
	p := plain(prepare(t, Rows{X: x}, Cyclic), labels)
	steps, rises := replayed(t, Options{Rule: Classic, Order: Cyclic, Epochs: 5}, p, 50), 0
	for i := 2; i < len(steps); i++ {
		if errorsOf(p, steps[i].Plane) > errorsOf(p, steps[i-1].Plane) {
			rises++
		}
	}
	if rises == 0 {
		t.Errorf("none of %d updates raised the errors", len(steps)-1)
	}

	fewest := len(labels)
	for epochs := 1; epochs <= 40; epochs++ {
		got := train(t, kernel.Available()[0], Options{Rule: Pocket, Order: Cyclic, Epochs: epochs}, []Problem{p})[0]
		errors := errorsOf(p, got.Kept)
		if errors > fewest || errors > errorsOf(p, got.Last) {
			t.Fatalf("after %d epochs the pocket has %d errors, having had %d", epochs, errors, fewest)
		}
		fewest = errors
	}
}

func TestMarginBoundOfAPlainRunIsTheNormOverTheUpdates(t *testing.T) {
	x, labels, _, _, _ := line(2)
	labels[0] ^= 1
	p := plain(prepare(t, Rows{X: x}, Cyclic), labels)
	p.Eta = 0.5
	got := train(t, kernel.Available()[0], Options{Rule: Classic, Order: Cyclic, Epochs: 50}, []Problem{p})[0]
	want := math.Hypot(math.Hypot(got.Last.W[0], got.Last.W[1]), got.Last.Bias) / (p.Eta * float64(got.Updates))
	if got.MarginBound < want || got.MarginBound > want*(1+1e-9) {
		t.Errorf("got %g, want just over %g", got.MarginBound, want)
	}
}
