package perceptron

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/kernel"
	"plabatch/internal/short"
)

// sparseForm returns x with all but its first columns in a sparse part, which starts after an unused entry.
func sparseForm(x *dataset.Matrix, denseWidth int) *dataset.Matrix {
	var dense []float64
	sparse := &dataset.Sparse{Width: x.Width - denseWidth, Starts: []int64{1}, Columns: []uint32{0}, Values: []float64{1}}
	for i := range x.Rows {
		row := x.Row(i, make([]float64, x.Width))
		dense = append(dense, row[:denseWidth]...)
		for column, value := range row[denseWidth:] {
			if value != 0 {
				sparse.Columns, sparse.Values = append(sparse.Columns, uint32(column)), append(sparse.Values, value)
			}
		}
		sparse.Starts = append(sparse.Starts, int64(len(sparse.Columns)))
	}
	if !slices.ContainsFunc(sparse.Values, func(value float64) bool { return value != 1 }) {
		sparse.Values = nil
	}
	out := newMatrix(x.Rows, denseWidth, x.IsFloat32(), func() (cell float64) {
		cell, dense = dense[0], dense[1:]
		return cell
	})
	out.Sparse = sparse
	return out
}

// mostlyZero returns rows whose columns after the first few are seldom other than zero.
func mostlyZero(r *rand.Rand, rows, denseWidth, sparseWidth int, narrow bool) *dataset.Matrix {
	dense, column, rarity := cellSource(r, narrow), -1, pick(r, 2, 8, 30)
	sparse := pick(r, dense, func() float64 { return 1 })
	return newMatrix(rows, denseWidth+sparseWidth, narrow, func() float64 {
		if column++; column%(denseWidth+sparseWidth) < denseWidth {
			return dense()
		}
		if r.IntN(rarity) == 0 {
			return sparse()
		}
		return 0
	})
}

func TestSparseAndDenseRowsGiveTheSameBits(t *testing.T) {
	for seed := range short.Rounds(360) {
		r := rand.New(rand.NewPCG(uint64(seed), 9))
		o := Options{Rule: []Rule{Classic, Averaged, Pocket}[seed%3], Order: []Order{Cyclic, Shuffle, Random}[seed/3%3], Epochs: pick(r, 1, 3, 8), Patience: pick(r, 0, 2)}
		count, denseWidth := pick(r, 5, 30, 90), pick(r, 0, 1, 4, 29)
		if seed%28 == 1 {
			count = maxRowsByRow + 500 // several segments, and the other way to average
		}
		rows := Rows{X: mostlyZero(r, count, denseWidth, pick(r, 1, 20, 150), seed/9%2 == 0), Key: r.Uint64()}
		dense := problemsOnRows(t, r, rows, pick(r, 1, 2, 4, 8, 9, 20), o.Order)
		rows = dense[0].Data.Rows
		rows.X = sparseForm(rows.X, denseWidth)
		sparse, data := slices.Clone(dense), prepare(t, rows, o.Order)
		for i := range sparse {
			sparse[i].Data = data
		}

		wanted, reference := train(t, kernel.Available()[0], o, dense), train(t, kernel.Reference, o, sparse)
		for _, name := range kernel.Available() {
			for i, got := range train(t, name, o, sparse) {
				want := wanted[i]
				same := sameWeights(got, want) && got.Stop == want.Stop && slices.Equal(got.Mistakes, want.Mistakes)
				if got.Overflowed != want.Overflowed || !want.Overflowed && (!same || got.MarginBound != reference[i].MarginBound) {
					t.Fatalf("seed %d, %s, %+v, problem %d:\n got %+v\nwant %+v", seed, name, o, i, got, want)
				}
			}
		}
	}
}

// Blocks shrink as rows grow, and decide the shuffled order.
func TestStoredZerosDoNotChangeTheShuffle(t *testing.T) {
	r, o := rand.New(rand.NewPCG(1, 10)), Options{Rule: Averaged, Order: Shuffle, Epochs: 2}
	x := newMatrix(3000, 900, true, func() float64 { return float64(r.IntN(3) / 2) })
	labels := planted(r, x, 0)
	var steps [2][]Step
	var results [2]Result
	for i, x := range []*dataset.Matrix{x, sparseForm(x, 2)} {
		p := plain(prepare(t, Rows{X: x}, o.Order), labels)
		results[i], steps[i] = train(t, kernel.Available()[0], o, []Problem{p})[0], replayed(t, o, p, 3)
	}
	if !sameWeights(results[0], results[1]) || !reflect.DeepEqual(steps[0], steps[1]) {
		t.Error("the two forms differ")
	}
}

func TestReplayEndsAtTheLastWeights(t *testing.T) {
	r, o := rand.New(rand.NewPCG(2, 10)), Options{Rule: Pocket, Order: Shuffle, Epochs: 3}
	x := newMatrix(50, 3, false, r.NormFloat64)
	p := plain(prepare(t, Rows{X: x}, o.Order), planted(r, x, 0))
	steps, err := Trainer{Options: o, Kernel: kernel.Available()[0], Memory: dataset.Heap{}, Visited: new(atomic.Int64)}.Replay(t.Context(), &p, 1000)
	want := train(t, kernel.Reference, o, []Problem{p})[0]
	if err != nil || int64(len(steps)) != want.Updates+1 || !samePlane(steps[len(steps)-1].Plane, want.Last) {
		t.Errorf("%d steps for %d updates, and %v", len(steps), want.Updates, err)
	}
}

// Most of the team converges, and the rest go on alone with their weights still side by side.
func TestASparseTeamThatShrinksGivesTheSameBits(t *testing.T) {
	r, o := rand.New(rand.NewPCG(3, 10)), Options{Rule: Averaged, Order: Shuffle, Epochs: 8}
	x := newMatrix(maxRowsByRow+1, 6, true, func() float64 { return float64(r.IntN(2)) })
	var results [2][]Result
	for form, x := range []*dataset.Matrix{x, sparseForm(x, 1)} {
		data := prepare(t, Rows{X: x}, o.Order)
		var problems []Problem
		for j := range 5 {
			unit, labels := dataset.Plane{W: make([]float64, 6)}, make([]uint16, x.Rows)
			unit.W[j] = 1
			for i := range labels {
				if labels[i] = uint16(x.Score(unit, i)); j < 2 && i%10 == j {
					labels[i] ^= 1
				}
			}
			problems = append(problems, plain(data, labels))
		}
		results[form] = train(t, kernel.Available()[0], o, problems)
	}
	if !slices.EqualFunc(results[0], results[1], sameWeights) || results[1][0].Stop != Capped || results[1][4].EpochsRun > 4 {
		t.Errorf("dense %+v\nsparse %+v", results[0], results[1])
	}
}
