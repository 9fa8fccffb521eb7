package audit

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/viterin/vek"

	"plabatch/internal/audit/audittest"
	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/sched/work"
	"plabatch/internal/short"
)

// unfiltered is the result of a claim of one span, with signs from math/big.
func unfiltered(x *dataset.Matrix, claim Claim) Result {
	result, least := Result{MinMargin: math.NaN()}, math.Inf(1)
	for _, e := range claim.Examples {
		signed, sign := e.Y()*x.Score(claim.Plane, e.Row()), audittest.Sign(x, claim.Plane, e)
		least = min(least, signed)
		if sign <= 0 {
			result.Errors++
			result.Loss -= signed
		}
		if sign < 0 || sign == 0 && e.Y() < 0 {
			result.Mispredicted++
		}
	}
	if norm := exact.Norm(claim.Plane.W, 0); norm > 0 && len(claim.Examples) > 0 {
		result.MinMargin = least/norm + 0
	}
	return result
}

func mustCheck(t testing.TB, pool *work.Pool, x *dataset.Matrix, claims ...Claim) []Result {
	results, err := Check(t.Context(), pool, x, claims)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func same(a, b Result) bool { return fmt.Sprint(a) == fmt.Sprint(b) }

// checkScores has most of the claims take scores, which must be Matrix.Score bit for bit and change no result.
func checkScores(t *testing.T, x *dataset.Matrix, claims []Claim) {
	t.Helper()
	want, claims := mustCheck(t, nil, x, claims...), slices.Clone(claims)
	for c := range claims {
		if c%8 != 3 {
			claims[c].Scores = slices.Repeat([]float64{-7}, len(claims[c].Examples))
		}
	}
	for c, got := range mustCheck(t, work.NewPool(3), x, claims...) {
		if !same(got, want[c]) {
			t.Fatalf("claim %d: got %v with scores, and %v without", c, got, want[c])
		}
		for i, score := range claims[c].Scores {
			if want := x.Score(claims[c].Plane, claims[c].Examples[i].Row()); math.Float64bits(score) != math.Float64bits(want) {
				t.Fatalf("claim %d, example %d: the score is %v, want %v", c, i, score, want)
			}
		}
	}
}

func TestCheckByHand(t *testing.T) {
	x := audittest.Literal(2, 0, 0, 0, 0, 1, 1, -1, 0)
	got := mustCheck(t, nil, x,
		Claim{Plane: dataset.Plane{W: []float64{3, 4}}, Examples: audittest.Labelled(1, 0, 0, 0)},
		Claim{Plane: dataset.Plane{W: []float64{0, 0}, Bias: 2}, Examples: audittest.Labelled(1, 1, 0)},
		Claim{Plane: dataset.Plane{W: []float64{1, 1}}})
	want := []Result{{3, 2, 7, -1.4}, {1, 1, 2, math.NaN()}, {0, 0, 0, math.NaN()}}
	if !slices.EqualFunc(got, want, same) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestCheckCountsRemainders(t *testing.T) {
	x := audittest.Integers(1, 1<<60-1, 1<<60, 1<<60+1)
	got := mustCheck(t, nil, x, Claim{Plane: dataset.Plane{W: []float64{1}, Bias: -(1 << 60)}, Examples: audittest.Labelled(0, 1, 1)})
	if want := (Result{Errors: 1}); got[0] != want {
		t.Errorf("got %v, want %v", got[0], want)
	}
}

func TestFilterHidesNothing(t *testing.T) {
	scales := []float64{1, 1, 1, 1e-300, 1e-44, 1e-22, 1e19, 1e36, 1e40, 1e300}
	for seed := range short.Cut(210, 70) {
		random := audittest.Seeded(seed)
		width, narrow := 1+seed%70, seed%4 > 0
		cellScale, weightScale := scales[random.IntN(len(scales))], scales[random.IntN(len(scales))]
		if narrow {
			cellScale = min(cellScale, 1e36)
		}
		plane := dataset.Plane{W: vek.MulNumber(audittest.Normal(random, 1, width).F64, weightScale)}
		// The last cell of most rows cancels the others, so that rounding decides the score.
		sum := 0.0
		x := audittest.Matrix(24, width, func(i, j int) float64 {
			value := random.NormFloat64()
			if j == 0 {
				sum = 0
			} else if j == width-1 && i%4 > 0 {
				value = max(-50, min(50, -sum/(plane.W[j]/weightScale)))
			}
			sum += value * (plane.W[j] / weightScale)
			return value * cellScale
		})
		if narrow {
			x = audittest.Narrowed(x)
		}
		_, mixed := audittest.Planted(random, x, 0.5)
		right := slices.Clone(mixed)
		for i, e := range right {
			if audittest.Sign(x, plane, e) < 0 {
				right[i] ^= dataset.Negative
			}
		}
		var claims []Claim
		for _, examples := range [][]dataset.Example{mixed, right, mixed[:5], right[20:], {right[1], mixed[9], right[23]}} {
			claims = append(claims, Claim{Plane: plane, Examples: examples})
		}
		checkScores(t, x, claims)
		for c, got := range mustCheck(t, nil, x, claims...) {
			if want := unfiltered(x, claims[c]); !same(got, want) {
				t.Fatalf("seed %d, claim %d: got %v, want %v", seed, c, got, want)
			}
		}
	}
}

func TestCheckIgnoresOtherRows(t *testing.T) {
	x := audittest.Literal(1, 2, math.NaN(), math.Inf(1), -1)
	got := mustCheck(t, nil, x, Claim{Plane: dataset.Plane{W: []float64{1}}, Examples: []dataset.Example{0, 3}})
	if want := (Result{1, 1, 1, -1}); got[0] != want {
		t.Errorf("got %v, want %v", got[0], want)
	}
}

func TestResultDependsOnlyOnItsClaim(t *testing.T) {
	random := audittest.Seeded(1)
	x := audittest.Narrowed(audittest.Normal(random, 30_000, 100))
	plane, examples := audittest.Planted(random, x, 0.1)
	const skipped = 777
	claim := Claim{Plane: plane, Examples: examples[skipped:]}
	want := mustCheck(t, nil, x, claim)[0]

	errs := 0
	moved := Claim{Plane: plane}
	for _, e := range claim.Examples {
		moved.Examples = append(moved.Examples, e-skipped)
		if e.Y()*x.Score(plane, e.Row()) <= 0 {
			errs++
		}
	}
	if want.Errors != int64(errs) {
		t.Errorf("%d errors, want %d", want.Errors, errs)
	}
	rest := x.Slice(skipped, x.Rows)
	for name, got := range map[string]Result{
		"workers": mustCheck(t, work.NewPool(3), x, claim)[0],
		"company": mustCheck(t, nil, x, Claim{Plane: plane, Examples: examples[:9000]}, claim)[1],
		"offset":  mustCheck(t, nil, &rest, moved)[0],
	} {
		if got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

// Pairs of classes, on enough rows for several tasks and for several spans of each loss.
func TestClaimsOfOnePass(t *testing.T) {
	const classes = 6
	for seed, dense := range short.Cut([]int{200, 0, 20}, []int{20}) {
		random, full := audittest.Seeded(seed), audittest.MostlyZero(seed, 20_000, dense, 200-dense, 0.1)
		x := full
		if dense < full.Width {
			x = audittest.Sparsified(full, dense)
		}
		var claims []Claim
		for a := range classes {
			for b := range a {
				plane, all := audittest.Planted(random, full, 0.05*float64(b%2))
				all = slices.DeleteFunc(all, func(e dataset.Example) bool { return e.Row()%classes != a && e.Row()%classes != b })
				claims = append(claims, Claim{Plane: plane, Examples: all})
			}
		}
		checkScores(t, x, claims)
		shared := mustCheck(t, work.NewPool(3), x, claims...)
		for c, got := range mustCheck(t, nil, x, claims...) {
			if want := spanBySpan(full, claims[c]); got != want || shared[c] != want || mustCheck(t, nil, x, claims[c])[0] != want {
				t.Errorf("seed %d, claim %d: got %v and %v, want %v", seed, c, got, shared[c], want)
			}
		}
	}
}

// spanBySpan sums the loss in the order that every models file has it.
func spanBySpan(x *dataset.Matrix, claim Claim) Result {
	result, least := Result{}, math.Inf(1)
	for span := range slices.Chunk(claim.Examples, 1<<20/x.Width) {
		loss := 0.0
		for _, e := range span {
			margin := e.Y() * x.Score(claim.Plane, e.Row())
			if least = min(least, margin); margin <= 0 {
				result.Errors, result.Mispredicted, loss = result.Errors+1, result.Mispredicted+1, loss-margin
			}
		}
		result.Loss += loss
	}
	result.MinMargin = least / exact.Norm(claim.Plane.W, 0)
	return result
}

func TestSeparatesFindsAnErrorAnywhere(t *testing.T) {
	random := audittest.Seeded(1)
	x := audittest.Normal(random, 600, 3)
	plane, examples := audittest.Planted(random, x, 0)
	for wrong := range len(examples) + 1 {
		changed := append(slices.Clone(examples), 0)
		changed[wrong] ^= dataset.Negative
		if got, err := Separates(t.Context(), nil, x, plane, changed[:len(examples)]); got != (wrong == len(examples)) || err != nil {
			t.Fatalf("with row %d wrong: got %v, %v", wrong, got, err)
		}
	}
}

func TestCheckStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	claim := Claim{Plane: dataset.Plane{W: []float64{1}}, Examples: audittest.Labelled(1)}
	if _, err := Check(ctx, nil, audittest.Literal(1, 1), []Claim{claim}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, shape := range []struct {
		groups, rows, width, claims int
		narrow                      bool
		noise                       float64
	}{
		{1, 60_000, 784, 10, true, 0.04},
		{1, 50_000, 768, 100, true, 0.01},
		{1, 100_000, 384, 32, true, 0.06},
		{1, 2_000_000, 32, 1, true, 0.1},
		{10_000, 200, 16, 1, false, 0.05},
		{1_000_000, 5, 4, 1, false, 0.05},
	} {
		b.Run(fmt.Sprintf("%dx%dx%d/claims=%d", shape.groups, shape.rows, shape.width, shape.claims), func(b *testing.B) {
			random := audittest.Seeded(1)
			x := audittest.Normal(random, shape.groups*shape.rows, shape.width)
			if shape.narrow {
				x = audittest.Narrowed(x)
			}
			claims := make([]Claim, shape.claims)
			for c := range claims {
				claims[c].Plane, claims[c].Examples = audittest.Planted(random, x, shape.noise)
			}
			group := slices.Clone(claims)
			for b.Loop() {
				for g := range shape.groups {
					for c := range group {
						group[c].Examples = claims[c].Examples[g*shape.rows:][:shape.rows]
					}
					mustCheck(b, nil, x, group...)
				}
			}
		})
	}
}
