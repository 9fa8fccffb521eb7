package solver

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/audit"
	"plabatch/internal/audit/audittest"
	"plabatch/internal/dataset"
	"plabatch/internal/short"
)

// spread moves sparse column j to j·gap, which leaves most columns empty.
func spread(x *dataset.Matrix, gap int) *dataset.Matrix {
	out, sparse := *x, *x.Sparse
	out.Sparse, sparse.Width, sparse.Columns = &sparse, sparse.Width*gap, slices.Clone(sparse.Columns)
	for k := range sparse.Columns {
		sparse.Columns[k] *= uint32(gap)
	}
	return &out
}

// gathered undoes spread for a plane, and fails if an empty column has a weight.
func gathered(t *testing.T, plane dataset.Plane, dense, gap int) dataset.Plane {
	t.Helper()
	out := dataset.Plane{W: slices.Clone(plane.W[:dense]), Bias: plane.Bias}
	for j, weight := range plane.W[dense:] {
		if j%gap == 0 {
			out.W = append(out.W, weight)
		} else if weight != 0 {
			t.Fatalf("empty column %d has the weight %v", j, weight)
		}
	}
	return out
}

func TestSparseRowsGetTheVerdictOfDenseOnes(t *testing.T) {
	seeds, verdicts := short.Cut(120, 16), map[string]int{}
	for seed := range seeds {
		dense, gap := seed%4, []int{1, 1, 7, 1000}[seed/4%4]
		full := audittest.MostlyZero(seed, 80, dense, 3+seed%13, 0.35)
		_, examples := audittest.Planted(audittest.Seeded(seed), full, 0.15*float64(seed%5/3))
		examples = slices.DeleteFunc(examples, func(e dataset.Example) bool { return e.Row()%5 == 1 })
		if !slices.ContainsFunc(examples, func(e dataset.Example) bool { return e.Y() != examples[0].Y() }) {
			continue
		}
		name, scaled, x := fmt.Sprint("seed ", seed), seed%7 < 3, audittest.Sparsified(full, dense)
		whole := problemOf(t, x, examples, scaled)
		whole.X = full
		want, _ := verdictOf(t, name, whole)
		verdicts[want]++

		p := problemOf(t, spread(x, gap), examples, scaled)
		outcome, err := Decide(t.Context(), nil, p)
		if want == nonSeparable {
			_, minimal, _ := audit.Witness(t.Context(), p.X, outcome.Witness)
			_, smaller, _ := audit.Witness(t.Context(), p.X, outcome.Witness[min(1, len(outcome.Witness)):])
			named := !slices.ContainsFunc(outcome.Witness, func(e dataset.Example) bool { return !slices.Contains(examples, e) })
			if err != nil || !minimal || smaller || !named || !audittest.Minimal(full, outcome.Witness) {
				t.Fatalf("%s: got %v, %v", name, outcome, err)
			}
			continue
		}
		if outcome.Separator == nil || !audittest.Separates(full, gathered(t, *outcome.Separator, dense, gap), examples) {
			t.Fatalf("%s: got %v, %v", name, outcome, err)
		}
		p.Start = *outcome.Separator
		widest, err := Widest(t.Context(), nil, p)
		if widest == nil || !floats.EqualApprox(gathered(t, *widest, dense, gap).W, mustWiden(t, whole).W, 1e-4) {
			t.Fatalf("%s: the widest plane is %v, with error %v", name, widest, err)
		}
	}
	if verdicts[separable] < seeds/4 || verdicts[nonSeparable] < seeds/4 || verdicts[undecided] > 0 {
		t.Errorf("the cases are lopsided: %v", verdicts)
	}
}

func TestEqualRowsAreFoundAtAnyWidth(t *testing.T) {
	for seed := range 12 {
		// The middle of every row is the same, and rows 20 to 24 are equal but for the sign of a zero.
		full := audittest.MostlyZero(seed, 600, 2, 297, 0.1)
		change := func(row, column int, value float64) {
			if full.IsFloat32() {
				full.F32[row*full.Width+column] = float32(value)
			} else {
				full.F64[row*full.Width+column] = value
			}
		}
		for row := range full.Rows {
			for j, value := range slices.Clone(full.FullRow(20, make([]float64, full.Width))) {
				if row > 20 && row < 25 || j > 130 && j < 170 {
					change(row, j, value)
				}
			}
			change(row, 0, math.Copysign(0, float64(row%2)-0.5))
		}
		change(25, 1, math.NaN())
		for _, x := range []*dataset.Matrix{full, spread(audittest.Sparsified(full, 2), 50_000)} {
			duplicates := NewDuplicates(x, dataset.Heap{})
			for _, c := range []struct {
				examples []dataset.Example
				want     []int32
			}{
				{[]dataset.Example{3, 20 | dataset.Negative, 21, 500}, []int32{20, 21}},
				{[]dataset.Example{3, 21, 22, 24 | dataset.Negative}, []int32{21, 24}},
				{[]dataset.Example{3 | dataset.Negative, 20, 21, 23, 599 | dataset.Negative}, nil},
			} {
				outcome, err := Decide(t.Context(), nil, Problem{X: x, Examples: c.examples, Budget: 1, Duplicates: duplicates})
				if got := dataset.RowsOf(outcome.Witness); err != nil || !slices.Equal(got, c.want) || outcome.Separator != nil {
					t.Errorf("seed %d, %d features: got %v, %v; want %v", seed, x.Features(), got, err, c.want)
				}
			}
			if want := []repeat{{21, 20}, {22, 20}, {23, 20}, {24, 20}}; !slices.Equal(duplicates.repeats, want) {
				t.Errorf("seed %d: got the repeats %v", seed, duplicates.repeats)
			}
		}
	}
}

func TestRowsThatDifferInAResidualAreNotEqual(t *testing.T) {
	x := audittest.Integers(1, 1<<60, 1<<60+1, 1<<60+1)
	if pair, err := NewDuplicates(x, dataset.Heap{}).conflict(t.Context(), audittest.Labelled(0, 1, 0)); err != nil || !slices.Equal(dataset.RowsOf(pair), []int32{1, 2}) {
		t.Errorf("got %v, %v", pair, err)
	}
}

func TestRowsWithoutEntriesConflict(t *testing.T) {
	x := audittest.Sparsified(audittest.Literal(2, 0, 0, 0, 0, 1, 0), 0)
	outcome, err := Decide(t.Context(), nil, Problem{X: x, Examples: audittest.Labelled(0, 1), Start: dataset.Plane{W: make([]float64, 2)}})
	if err != nil || len(outcome.Witness) != 2 {
		t.Errorf("got %v, %v", outcome, err)
	}
}

func TestTooManyTouchedColumnsAreLeftAlone(t *testing.T) {
	const rows = 20_000
	x := &dataset.Matrix{Rows: rows, F64: []float64{}, Sparse: &dataset.Sparse{Width: rows, Starts: []int64{0}}}
	labels := make([]int, rows)
	for i := range rows {
		x.Sparse.Starts, x.Sparse.Columns, labels[i] = append(x.Sparse.Starts, int64(i+1)), append(x.Sparse.Columns, uint32(i)), i%2
	}
	p := Problem{X: x, Examples: audittest.Labelled(labels...), Progress: func(_, _ int) { t.Fatal("the search started") }}
	if outcome, err := Decide(t.Context(), nil, p); err != nil || outcome.decided() || !math.IsInf(outcome.MarginBound, 1) {
		t.Errorf("got %v, %v", outcome, err)
	}
}
