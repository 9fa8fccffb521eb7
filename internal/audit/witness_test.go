package audit

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"plabatch/internal/audit/audittest"
	"plabatch/internal/dataset"
	"plabatch/internal/short"
)

func expectWitness(t testing.TB, name string, x *dataset.Matrix, examples []dataset.Example, wantProved, wantMinimal bool) {
	t.Helper()
	proved, minimal, err := Witness(t.Context(), x, examples)
	if proved != wantProved || minimal != wantMinimal || err != nil {
		t.Errorf("%s: proved %v, minimal %v, error %v; want %v, %v", name, proved, minimal, err, wantProved, wantMinimal)
	}
}

func TestWitnessByHand(t *testing.T) {
	literal, labelled := audittest.Literal, audittest.Labelled
	for _, c := range []struct {
		name            string
		x               *dataset.Matrix
		examples        []dataset.Example
		proved, minimal bool
	}{
		{"no rows", literal(1, 1), nil, false, false},
		{"one class", literal(1, 1, 1), labelled(1, 1), false, false},
		{"tie", literal(1, 5, 5), labelled(0, 1), true, true},
		{"signed zeros", literal(1, 0, math.Copysign(0, -1)), labelled(0, 1), true, true},
		{"one ulp apart", literal(1, 1, 1+0x1p-52), labelled(0, 1), false, false},
		{"equal only as float64", audittest.Integers(1, 1<<60, 1<<60+1), labelled(0, 1), false, false},
		{"between, by remainders", audittest.Integers(1, 1<<60, 1<<60+1, 1<<60+2), labelled(0, 1, 0), true, true},
		{"differences overflow", literal(1, -1.7e308, 1e308, 1.7e308), labelled(0, 1, 0), true, true},
		{"xor, a copy and a constant", literal(4, 0, 0, 0, 7, 1, 1, 1, 7, 0, 1, 0, 7, 1, 0, 1, 7), labelled(0, 0, 1, 1), true, true},
		{"a row to spare", literal(1, 5, 5, 9), labelled(0, 1, 1), true, false},
		{"a row named twice", literal(1, 5, 5), []dataset.Example{1, dataset.Negative, 1}, true, false},
		{"not a number", literal(1, math.NaN(), math.NaN()), labelled(0, 1), false, false},
		{"infinite", literal(1, math.Inf(1), math.Inf(1)), labelled(0, 1), false, false},
		{"equal modulo the prime", literal(2, 0, 0, 1, prime, 2, 0), labelled(0, 1, 0), false, false},
		{"a witness that the prime flattens", literal(2, 0, 0, 1, prime, 1, 0, 0, prime), labelled(0, 0, 1, 1), true, true},
	} {
		expectWitness(t, c.name, c.x, c.examples, c.proved, c.minimal)
	}
}

func TestPrime(t *testing.T) {
	if !bigPrime.ProbablyPrime(0) || bigPrime.BitLen() != limbBits {
		t.Errorf("%d is not a prime of %d bits", bigPrime, limbBits)
	}
}

func TestProofsMatchEverySubset(t *testing.T) {
	for seed := range short.Rounds(1400) {
		x, examples := audittest.Awkward(seed)
		conflict := audittest.Conflict(x, examples)
		expectWitness(t, fmt.Sprint("seed ", seed), x, examples, conflict, audittest.Minimal(x, examples))

		decision, err := Decide(t.Context(), x, examples, math.MaxInt64)
		if err != nil || conflict != audittest.Minimal(x, decision.Witness) || conflict != (decision.Plane.W == nil) {
			t.Fatalf("seed %d: conflict is %v, but got %v, %v", seed, conflict, decision, err)
		}
		if conflict {
			expectWitness(t, fmt.Sprint("reduced seed ", seed), x, decision.Witness, true, true)
		} else if seed%7 == 0 && !audittest.Separates(x, decision.Plane, examples) {
			t.Fatalf("seed %d: %v does not separate", seed, decision.Plane)
		}
	}
}

// surrounded returns the corners of a simplex, and a last row of the other class inside it. For
// each factor a column of sums goes in front, which leaves more equations than rows. A factor of 3
// makes a later column follow from it by thirds, which floating point cannot prove.
func surrounded(dimensions int, factors ...float64) (*dataset.Matrix, []dataset.Example) {
	sums := len(factors)
	random, width := audittest.Seeded(dimensions), dimensions+sums
	x := audittest.Matrix(dimensions+2, width, func(_, _ int) float64 { return float64(random.IntN(1 << 30)) })
	inside := x.Row(dimensions+1, nil)
	clear(inside)
	for at, value := range x.F64[:(dimensions+1)*width] {
		inside[at%width] += math.Round(value / float64(dimensions+1))
	}
	for row := range slices.Chunk(x.F64, width) {
		for j, factor := range factors {
			row[j] = row[sums+j] + factor*row[sums+j+1]
		}
	}
	return x, audittest.Labelled(append(make([]int, dimensions+1), 1)...)
}

func TestWideWitness(t *testing.T) {
	for _, c := range []struct {
		factors []float64
		floats  signs
	}{{nil, allPositive}, {[]float64{1, -2, 1}, allPositive}, {[]float64{1, 3}, unknownSigns}} {
		x, examples := surrounded(120, c.factors...)
		if got, _ := enclose(t.Context(), x, examples); got != c.floats {
			t.Errorf("%v: floating point found %v, want %v", c.factors, got, c.floats)
		}
		expectWitness(t, "whole", x, examples, true, true)
		expectWitness(t, "a row short", x, examples[1:], false, false)
		examples[7] ^= dataset.Negative
		expectWitness(t, "a label changed", x, examples, false, false)
	}
	x, examples := surrounded(120, 1)
	x.Row(5, nil)[0] = math.Nextafter(x.Row(5, nil)[0], 0)
	expectWitness(t, "a sum off by an ulp", x, examples, false, false)
}

// The inside row moves to a hair from the face opposite corner 0, so that one α is tiny.
func TestEnclosureOfATinyWeight(t *testing.T) {
	const dimensions = 63
	for _, c := range []struct {
		hair float64
		want []signs
	}{{0x1p-30, []signs{allPositive}}, {-0x1p-30, []signs{mixedSigns}}, {0, []signs{unknownSigns}}, {0x1p-44, []signs{allPositive, unknownSigns}}, {-0x1p-44, []signs{mixedSigns, unknownSigns}}} {
		for seed := range 20 {
			random := audittest.Seeded(seed)
			x := audittest.Matrix(dimensions+2, dimensions, func(_, _ int) float64 { return float64(random.IntN(16)) })
			for j := range dimensions {
				// Corner 1 counts twice, so that the face's mean is exact.
				inside := x.Row(1, nil)[j]
				for i := 1; i <= dimensions; i++ {
					inside += x.Row(i, nil)[j]
				}
				x.Row(dimensions+1, nil)[j] = inside/(dimensions+1) + c.hair*(x.Row(0, nil)[j]-x.Row(1, nil)[j])
			}
			examples := audittest.Labelled(append(make([]int, dimensions+1), 1)...)
			if got, _ := enclose(t.Context(), x, examples); !slices.Contains(c.want, got) {
				t.Errorf("hair %v, seed %d: floating point found %v, want one of %v", c.hair, seed, got, c.want)
			}
		}
	}
}

func TestDecideKeepsToItsLimit(t *testing.T) {
	x, examples := surrounded(30)
	const limit = 6e6
	decision, err := Decide(t.Context(), x, examples, limit)
	if err != nil || decision.Witness != nil || decision.Plane.W != nil || decision.Work < limit || decision.Work > 2*limit {
		t.Errorf("got %v, %v", decision, err)
	}
}

func TestWitnessStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, factors := range [][]float64{nil, {3}} {
		x, examples := surrounded(5, factors...)
		if proved, _, err := Witness(ctx, x, examples); proved || !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, %v", proved, err)
		}
	}
}

func BenchmarkWitness(b *testing.B) {
	for _, dimensions := range []int{16, 100, 784} {
		for method, factors := range map[string][]float64{"floats": {1}, "integers": {3}} {
			b.Run(fmt.Sprint(method, "/", dimensions), func(b *testing.B) {
				x, examples := surrounded(dimensions, factors...)
				for b.Loop() {
					expectWitness(b, method, x, examples, true, true)
				}
			})
		}
	}
}
