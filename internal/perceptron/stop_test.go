package perceptron

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/kernel"
)

// noisy returns a problem with a margin, on rows of which one in twenty has the wrong label.
func noisy(t *testing.T, rows, width int, order Order) Problem {
	r := rand.New(rand.NewPCG(uint64(rows), 11))
	x := newMatrix(rows, width, true, r.NormFloat64)
	labels := planted(r, x, 0)
	for i := 0; i < rows; i += 20 {
		labels[i] ^= 1
	}
	p := plain(prepare(t, Rows{X: x}, order), labels)
	p.Margin = 1
	return p
}

// standardised returns a problem on scaled rows, which have ones in a few of many sparse columns.
func standardised(t *testing.T, rows, dense, sparse int) Problem {
	r := rand.New(rand.NewPCG(1, 12))
	x, labels := newMatrix(rows, dense, true, r.NormFloat64), make([]uint16, rows)
	if sparse > 0 {
		x.Sparse = &dataset.Sparse{Width: sparse, Starts: make([]int64, rows+1), Columns: make([]uint32, rows+dataset.Overread)[:rows]}
	}
	for i := range labels {
		if labels[i] = uint16(r.IntN(2)); sparse > 0 {
			x.Sparse.Starts[i+1], x.Sparse.Columns[i] = int64(i+1), uint32(i%sparse)
		}
	}
	all, _ := dataset.Sequence(dataset.Heap{}, rows)
	scaler, err := dataset.FitScaler(t.Context(), nil, x, all, dataset.Scaling{})
	if err != nil {
		t.Fatal(err)
	}
	p := plain(prepare(t, Rows{X: x, Scaler: scaler}, Shuffle), labels)
	p.Margin = 1
	return p
}

func TestEpochsArePlannedFromRowsAndTerms(t *testing.T) {
	for _, c := range []struct {
		rows, dense, sparse, limit int
		effort                     float64
		epochs                     int64
	}{
		{150, 4, 0, 50, 0, 50}, {1000, 4, 0, 50, 0, 20}, {1000, 4, 0, 50, 2, 20}, {19_999, 4, 0, 50, 0, 2},
		{20_000, 1, 0, 50, 0, 1}, {20_000, 11, 0, 50, 0, 2}, {20_000, 4, 2496, 50, 0, 2}, {20_000, 4, 2497, 50, 0, 4},
		{20_000, 11, 0, 50, 2, 4}, {20_000, 11, 0, 3, 2, 3}, {20_000, 11, 0, 50, 0.5, 1}, {20_000, 4, 0, 50, 0.5, 1},
	} {
		o, p, stop := Options{Rule: Averaged, Order: Shuffle, Epochs: c.limit, EarlyStop: true}, standardised(t, c.rows, c.dense, c.sparse), Plateaued
		if p.Effort = c.effort; c.epochs == int64(c.limit) {
			stop = Capped
		}
		want := train(t, kernel.Reference, Options{Rule: o.Rule, Order: o.Order, Epochs: int(c.epochs)}, []Problem{p})[0]
		for _, name := range kernel.Available() {
			if got := train(t, name, o, []Problem{p})[0]; got.Stop != stop || got.EpochsRun != c.epochs || !sameWeights(got, want) {
				t.Errorf("%s, %+v: %s after %d epochs", name, c, got.Stop, got.EpochsRun)
			}
		}
	}
	o := Options{Rule: Averaged, Order: Shuffle, Epochs: 50, EarlyStop: true}
	if got := train(t, kernel.Available()[0], o, []Problem{noisy(t, 20_000, 4, o.Order)})[0]; got.Stop != Plateaued || got.EpochsRun != 8 {
		t.Errorf("unscaled rows: %s after %d epochs", got.Stop, got.EpochsRun)
	}
}

func TestTheUnitMarginShrinksOnlyForAveragesOfSparseRows(t *testing.T) {
	for _, c := range []struct {
		rule      Rule
		sparse    int
		low, high float64
	}{{Averaged, 0, 1, 1}, {Averaged, 200, 0.3, 0.9}, {Averaged, 4000, 0.25, 0.25}, {Pocket, 4000, 1, 1}} {
		got := train(t, kernel.Available()[0], Options{Rule: c.rule, Order: Shuffle, Epochs: 1}, []Problem{standardised(t, 4000, 4, c.sparse)})[0]
		if share := got.UnitMargin / got.MeanNorm; !(share >= c.low && share <= c.high) {
			t.Errorf("%+v: the margin is %v of the mean norm, %v", c, share, got.MeanNorm)
		}
	}
}

func TestShufflingInRunsVisitsEachRowOnce(t *testing.T) {
	for rows, wantRuns := range map[int]bool{minRunRows - 1: false, minRunRows: true, minRunRows + runRows - 1: true} {
		x, o := newMatrix(rows, 1, true, func() float64 { return 1 }), Options{Rule: Averaged, Order: Shuffle, Epochs: 1}
		p := plain(prepare(t, Rows{X: x, InRuns: true}, o.Order), make([]uint16, rows))
		visited := dataset.RowsOf(begun[float32](t, kernel.Reference, o, &p).base.examples)
		inRuns, shuffled := true, !slices.IsSorted(visited)
		for i, row := range visited[:minRunRows/2] {
			inRuns = inRuns && (row%runRows == 0 || row == visited[max(i-32, 0)]+1)
		}
		if slices.Sort(visited); !shuffled || inRuns != wantRuns || !slices.Equal(visited, p.Data.Training) {
			t.Errorf("%d rows: visited %d; shuffled is %v, and in runs %v", rows, len(visited), shuffled, inRuns)
		}
	}
}

// One row in twenty is positive, and the classes overlap. The fewest errors come from never saying so.
func TestThePocketGoesByWeightedErrors(t *testing.T) {
	r, o := rand.New(rand.NewPCG(1, 13)), Options{Rule: Pocket, Order: Shuffle, Epochs: 50}
	x, labels, weights := newMatrix(2000, 2, false, r.NormFloat64), make([]uint16, 2000), slices.Repeat([]float64{1}, 2000)
	for i := 0; i < x.Rows; i += 20 {
		labels[i], weights[i] = 1, 19
		x.F64[2*i] += 1.5
	}
	byClass, byRow := plain(prepare(t, Rows{X: x}, o.Order), labels), plain(prepare(t, Rows{X: x, Weights: weights}, o.Order), labels)
	byClass.ClassWeights[0] = 19
	for i, got := range train(t, kernel.Available()[0], o, []Problem{byClass, byRow}) {
		recalled := 0
		for row := 0; row < x.Rows; row += 20 {
			if x.Score(got.Kept, row) > 0 {
				recalled++
			}
		}
		if recalled < 60 {
			t.Errorf("problem %d: the pocket recalls %d of 100", i, recalled)
		}
	}
}

func TestTheLastWeightsAreKeptOnlyWithoutErrors(t *testing.T) {
	r, o := rand.New(rand.NewPCG(1, 14)), Options{Rule: Averaged, Order: Shuffle, Epochs: 2}
	x := newMatrix(500, 2, false, r.NormFloat64)
	clean := plain(prepare(t, Rows{X: x}, o.Order), planted(r, x, 0.3))
	clean.Margin = 100
	got := train(t, kernel.Available()[0], o, []Problem{clean})[0]
	if got.Stop != Capped || errorsOf(clean, got.Last) > 0 || got.Kept.W != nil || got.Average.W == nil {
		t.Errorf("without errors: %+v", got)
	}
	if got := train(t, kernel.Available()[0], o, []Problem{noisy(t, 500, 2, o.Order)})[0]; got.Kept.W == nil || !samePlane(got.Kept, got.Average) {
		t.Errorf("with errors: %+v", got)
	}
}

// cancelledAt is a context that is cancelled once so many rows have been visited.
type cancelledAt struct {
	context.Context
	visited *atomic.Int64
	rows    int64
}

func (c cancelledAt) Err() error {
	if c.visited.Load() >= c.rows {
		return context.Canceled
	}
	return nil
}

func TestCancellationIsNoticedWithinAnEpoch(t *testing.T) {
	o := Options{Rule: Averaged, Order: Shuffle, Epochs: math.MaxInt}
	large, small := noisy(t, 30_000, 300, o.Order), noisy(t, 100, 4, o.Order)
	for _, c := range []struct {
		problems []Problem
		limit    int64
	}{{[]Problem{large}, 30_000}, {slices.Repeat([]Problem{large}, 7), 30_000}, {slices.Repeat([]Problem{small}, 3), 500_000}} {
		trainer := Trainer{Options: o, Kernel: kernel.Available()[0], Memory: dataset.Heap{}, Visited: new(atomic.Int64)}
		err := trainer.Train(cancelledAt{context.Background(), trainer.Visited, 1}, copiesOf(c.problems))
		if !errors.Is(err, context.Canceled) || trainer.Visited.Load() > c.limit {
			t.Errorf("%d models: %v after %d rows", len(c.problems), err, trainer.Visited.Load())
		}
	}
}

func TestBytesPerModelBoundsWhatTrainingAllocates(t *testing.T) {
	const classes = 12
	for _, shape := range [][2]int{{6000, 8}, {120, 5000}} {
		r := rand.New(rand.NewPCG(1, 15))
		x, labels := newMatrix(shape[0], shape[1], true, r.NormFloat64), make([]uint16, shape[0])
		for i := range labels {
			labels[i] = uint16(i % classes)
		}
		for _, rule := range []Rule{Averaged, Pocket} {
			o := Options{Rule: rule, Order: Shuffle, Epochs: 3}
			var problems []Problem
			for p, class := plain(prepare(t, Rows{X: x}, o.Order), labels), 0; class < classes; class++ {
				for other := range class {
					p.Task.Positive, p.Task.Negative, p.RandomStart = class, other, true
					problems = append(problems, p)
				}
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			train(t, kernel.Available()[0], o, problems)
			runtime.ReadMemStats(&after)
			working, result := o.BytesPerModel(2*x.Rows/classes, x.Width)
			if used := int64(after.TotalAlloc-before.TotalAlloc) / int64(len(problems)); used > working+result || used < (working+result)/8 {
				t.Errorf("%s, %v: %d bytes a model, with a bound of %d", rule, shape, used, working+result)
			}
		}
	}
}
