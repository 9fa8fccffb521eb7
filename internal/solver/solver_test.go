package solver

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"plabatch/internal/audit"
	"plabatch/internal/audit/audittest"
	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/sched/work"
	"plabatch/internal/short"
)

// problemOf returns a problem with the default budget and a zero start.
func problemOf(t testing.TB, x *dataset.Matrix, examples []dataset.Example, scaled bool) Problem {
	p := Problem{X: x, Examples: examples, Budget: AutoBudget(x, len(examples), 50, Share{Labels: 1, Models: 1})}
	p.Start.W = make([]float64, x.Features())
	if scaled {
		var err error
		if p.Scaler, err = dataset.FitScaler(t.Context(), nil, x, dataset.RowsOf(examples), dataset.Scaling{}); err != nil {
			t.Fatal(err)
		}
	}
	return p
}

const (
	separable    = "separable"
	nonSeparable = "non-separable"
	undecided    = "unsettled"
)

// verdictOf settles a problem, and fails unless math/big agrees with the evidence.
func verdictOf(t *testing.T, name string, p Problem) (string, Outcome) {
	t.Helper()
	outcome, err := Decide(t.Context(), nil, p)
	switch {
	case err != nil:
		t.Fatal(err)
	case outcome.Separator != nil:
		if !audittest.Separates(p.X, *outcome.Separator, p.Examples) {
			t.Fatalf("%s: false separator %v", name, outcome.Separator)
		}
		return separable, outcome
	case outcome.Witness != nil:
		named := slices.DeleteFunc(slices.Clone(p.Examples), func(e dataset.Example) bool { return !slices.Contains(outcome.Witness, e) })
		if !slices.Equal(named, outcome.Witness) || !audittest.Minimal(p.X, outcome.Witness) {
			t.Fatalf("%s: false witness %v", name, outcome.Witness)
		}
		return nonSeparable, outcome
	}
	return undecided, outcome
}

func expect(t *testing.T, name string, p Problem, want string) Outcome {
	t.Helper()
	got, outcome := verdictOf(t, name, p)
	if got != want {
		t.Errorf("%s: %s, want %s", name, got, want)
	}
	return outcome
}

func TestSmallCases(t *testing.T) {
	literal, labelled := audittest.Literal, audittest.Labelled
	const nanoseconds = 1_700_000_000_123_456_789
	for _, c := range []struct {
		name     string
		x        *dataset.Matrix
		examples []dataset.Example
		want     string
		witness  []int32
	}{
		{"far", literal(1, 100, 101), labelled(0, 1), separable, nil},
		{"seconds", literal(1, 1700000000, 1700000001), labelled(0, 1), separable, nil},
		{"close", literal(1, 1, 1+0x1p-30), labelled(0, 1), separable, nil},
		{"one ulp", literal(1, 1, 1+0x1p-52), labelled(0, 1), separable, nil},
		{"one ulp among others", literal(1, -5, 1, 1+0x1p-52, 7), labelled(0, 0, 1, 1), separable, nil},
		{"one ulp the wrong way", literal(1, 1, 1+0x1p-52, 7), labelled(1, 0, 1), nonSeparable, []int32{0, 1, 2}},
		{"tiny gap", literal(1, 0, 1e-300, 1), labelled(0, 1, 1), separable, nil},
		{"outlier", literal(1, 1, 2, 1e200), labelled(0, 1, 1), separable, nil},
		{"nanoseconds", audittest.Integers(1, nanoseconds, nanoseconds+1), labelled(0, 1), separable, nil},
		{"no float64 bias fits", audittest.Integers(1, 1<<60, 1<<60+1), labelled(0, 1), undecided, nil},
		{"xor", literal(4, 0, 0, 0, 0, 1, 1, 1, 0, 0, 1, 0, 0, 1, 0, 1, 0), labelled(0, 0, 1, 1), nonSeparable, []int32{0, 1, 2, 3}},
		{"tie", literal(1, -3, 5, 5, 9), labelled(0, 0, 1, 1), nonSeparable, []int32{1, 2}},
		{"huge", literal(2, 1e200, 1e200, 1e200, -1e200, 1e200, -1e200), labelled(1, 1, 0), nonSeparable, []int32{1, 2}},
	} {
		for _, scaled := range []bool{false, true} {
			outcome := expect(t, c.name, problemOf(t, c.x, c.examples, scaled), c.want)
			if got := dataset.RowsOf(outcome.Witness); !slices.Equal(got, c.witness) {
				t.Errorf("%s: witness %v, want %v", c.name, got, c.witness)
			}
		}
	}
}

func TestAwkwardData(t *testing.T) {
	for seed := range short.Rounds(1400) {
		x, examples := audittest.Awkward(seed)
		verdict, _ := verdictOf(t, fmt.Sprint("seed ", seed), problemOf(t, x, examples, seed%2 == 0))
		// A separator may need more digits than float64 has, except on plain integers.
		if verdict == undecided && (seed%7 == 0 || audittest.Conflict(x, examples)) {
			t.Errorf("seed %d is unsettled", seed)
		}
	}
}

// troubles each rewrite the first columns of a row of normal values.
var troubles = map[string]func(i int, row []float64){
	"plain":       func(int, []float64) {},
	"constant":    func(_ int, row []float64) { row[0], row[1] = 0, 3.7 },
	"copy":        func(_ int, row []float64) { row[0] = -2 * row[1] },
	"rounded sum": func(_ int, row []float64) { row[0] = row[1] + row[2] },
	"shares": func(_ int, row []float64) {
		total := math.Abs(row[0]) + math.Abs(row[1]) + math.Abs(row[2])
		row[0], row[1], row[2] = math.Abs(row[0])/total, math.Abs(row[1])/total, math.Abs(row[2])/total
	},
	"constant but for rounding": func(_ int, row []float64) { row[0] = (row[1]*1.2 - row[1]) / row[1] },
	"one-hot":                   func(i int, row []float64) { clear(row[:4]); row[i%4] = 1 },
	"rare":                      func(i int, row []float64) { row[0] *= float64(i % 50 / 49); row[1] *= float64(i % 31 / 30) },
	"repeats":                   func(i int, row []float64) { copy(row, audittest.Normal(audittest.Seeded(i/3), 1, len(row)).F64) },
	"sentinel": func(i int, row []float64) {
		if i%40 == 0 {
			row[0] = 9.97e36
		}
	},
	"sentinels": func(i int, row []float64) {
		if i%50 < 3 {
			row[i%50] = -3e38
		}
	},
}

// troubled returns planted data. Noisy data gets enough rows that no plane can fit it.
func troubled(seed, width int, trouble string, noise float64) (*dataset.Matrix, []dataset.Example) {
	random := audittest.Seeded(seed)
	x := audittest.Normal(random, 40*width, width)
	for i := range x.Rows {
		troubles[trouble](i, x.Row(i, nil))
	}
	if seed%3 == 0 {
		x = audittest.Narrowed(x)
	}
	_, examples := audittest.Planted(random, x, noise)
	return x, examples
}

func TestPlantedData(t *testing.T) {
	for trouble := range troubles {
		for seed := range short.Cut(8, 2) {
			for noise, want := range map[float64]string{0: separable, 0.1: nonSeparable} {
				x, examples := troubled(seed, 6+seed, trouble, noise)
				expect(t, fmt.Sprint(trouble, ", seed ", seed), problemOf(t, x, examples, seed%2 == 0), want)
			}
		}
	}
}

// These are too wide for the exact simplex, and for the rational checker.
func TestWideTroubles(t *testing.T) {
	if testing.Short() {
		t.Skip("its problems are large")
	}
	for trouble := range troubles {
		for seed := range 8 {
			noise := seed % 2
			x, examples := troubled(seed, 60, trouble, float64(noise)/10)
			outcome, err := Decide(t.Context(), nil, problemOf(t, x, examples, true))
			_, minimal, _ := audit.Witness(t.Context(), x, outcome.Witness)
			if err != nil || minimal != (noise == 1) || (outcome.Separator != nil) != (noise == 0) {
				t.Errorf("%s, seed %d: got %v, %v", trouble, seed, outcome, err)
			}
		}
	}
}

func TestOneUlpFromAFace(t *testing.T) {
	for seed := range short.Rounds(60) {
		// Each class keeps to its side of x₀ = 1, but for a negative row that lies between two
		// positive ones on that plane, or an ulp to either side.
		random, width := audittest.Seeded(seed), 2+seed%5
		x, labels := audittest.Normal(random, 300, width), make([]int, 300)
		for i := range labels {
			labels[i] = i % 2
			x.F64[i*width] = 1 + math.Copysign(x.F64[i*width], float64(i%2)-0.5)
		}
		for j := range width {
			x.Row(1, nil)[j], x.Row(2, nil)[j], x.Row(3, nil)[j] = 1-float64(j), 1, 1+float64(j)
		}
		x.Row(2, nil)[0] = math.Nextafter(1, float64(seed%3))
		verdict, _ := verdictOf(t, fmt.Sprint("seed ", seed), problemOf(t, x, audittest.Labelled(labels...), true))
		if (verdict == nonSeparable) != (seed%3 > 0) {
			t.Errorf("seed %d: %s", seed, verdict)
		}
	}
}

func TestSeparatorHasTheNormOfStart(t *testing.T) {
	x, examples := troubled(1, 8, "one-hot", 0)
	for _, scaled := range []bool{false, true} {
		p := problemOf(t, x, examples, scaled)
		p.Start = p.Scaler.Unscale(dataset.Plane{W: []float64{3, 0, 0, 0, 0, 0, 4, 0}, Bias: 9})
		found := p.Scaler.Scale(*expect(t, "planted", p, separable).Separator)
		if norm := exact.Norm(found.W, 0); math.Abs(norm-5) > 1e-12 {
			t.Errorf("norm %v, want 5", norm)
		}
	}
}

func TestMarginBound(t *testing.T) {
	x, examples := troubled(1, 10, "plain", 0)
	for _, scaled := range []bool{false, true} {
		p := problemOf(t, x, examples, scaled)
		separator := *expect(t, "planted", p, separable).Separator
		trained, margin := p.Scaler.Scale(separator), math.Inf(1)
		for _, e := range examples {
			margin = min(margin, e.Y()*x.Score(separator, e.Row())/exact.Norm(trained.W, trained.Bias))
		}
		tightest := math.Inf(1)
		for p.Budget = 1000; ; p.Budget += p.Budget / 8 {
			verdict, outcome := verdictOf(t, "planted", p)
			if verdict != undecided {
				break
			}
			tightest = min(tightest, outcome.MarginBound)
		}
		if !(margin <= tightest && tightest < 4*margin) {
			t.Errorf("bound %v, for a separator with margin %v", tightest, margin)
		}
	}
}

func TestAutoBudgetLeavesWideDataAlone(t *testing.T) {
	for _, c := range []struct {
		rows, width int
		share       Share
		want        bool
	}{
		{60_000, 784, Share{1, 1, false}, true}, {100_000, 384, Share{16, 1, false}, true}, {100_000, 384, Share{1, 1, false}, false},
		{2_000_000, 384, Share{16, 1, false}, false}, {20_000, 512, Share{1, 1, false}, true}, {2_000_000, 32, Share{64, 1, false}, false},
		{2000, 200, Share{1, 1, false}, false}, {2000, 200, Share{1, 1, true}, true}, {2000, 200, Share{1, 10, false}, true},
		{100, 5000, Share{1, 1, false}, false}, {200, 16, Share{1, 45, true}, false},
	} {
		p := Problem{X: &dataset.Matrix{Rows: c.rows, Width: c.width}, Examples: make([]dataset.Example, c.rows)}
		if p.Budget = AutoBudget(p.X, c.rows, 2, c.share); p.unaffordable(c.width+2) != c.want {
			t.Errorf("%d × %d, %+v: unaffordable is not %v", c.rows, c.width, c.share, c.want)
		}
	}
}

func TestWorkersChangeNothing(t *testing.T) {
	random := audittest.Seeded(1)
	x := audittest.Narrowed(audittest.Normal(random, 60_000, 20))
	for _, noise := range []float64{0, 1e-4} {
		_, examples := audittest.Planted(random, x, noise)
		p := problemOf(t, x, examples, false)
		alone, _ := Decide(t.Context(), nil, p)
		shared, _ := Decide(t.Context(), work.NewPool(3), p)
		if !alone.decided() || !reflect.DeepEqual(alone, shared) {
			t.Errorf("got %v and %v", alone, shared)
		}
	}
}

func TestCancelFromProgress(t *testing.T) {
	x, examples := troubled(1, 30, "plain", 0)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p := problemOf(t, x, examples, true)
	p.Progress = func(round, _ int) {
		if round == 2 {
			cancel()
		}
	}
	if outcome, err := Decide(ctx, nil, p); outcome.decided() || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, %v", outcome, err)
	}
}

func BenchmarkSettle(b *testing.B) {
	for _, shape := range []struct{ groups, rows, width int }{{256, 200, 16}, {1, 200_000, 64}, {1, 2_000_000, 32}, {1, 20_000, 200}} {
		for _, noise := range []float64{0, 0.05} {
			b.Run(fmt.Sprintf("%dx%d/noise=%v", shape.rows, shape.width, noise), func(b *testing.B) {
				random, problems := audittest.Seeded(1), make([]Problem, shape.groups)
				for i := range problems {
					x := audittest.Narrowed(audittest.Normal(random, shape.rows, shape.width))
					plane, examples := audittest.Planted(random, x, noise)
					for j := range plane.W {
						plane.W[j] += random.NormFloat64() / 10 // about as near as training gets
					}
					problems[i] = problemOf(b, x, examples, true)
					problems[i].Start, problems[i].Budget = plane, 0
				}
				for i := 0; b.Loop(); i++ {
					if outcome, err := Decide(b.Context(), nil, problems[i%len(problems)]); !outcome.decided() {
						b.Fatal("unsettled", err)
					}
				}
			})
		}
	}
}
