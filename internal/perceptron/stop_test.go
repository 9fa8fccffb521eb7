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

func TestOnlyLargeDataStopsEarly(t *testing.T) {
	o := Options{Rule: Averaged, Order: Shuffle, Epochs: 50, EarlyStop: true}
	for _, c := range []struct {
		rows   int
		epochs int64
		stop   Stop
	}{{150, 50, Capped}, {1000, 10, Plateaued}, {40_000, 3, Plateaued}} {
		p := noisy(t, c.rows, 4, o.Order)
		want := train(t, kernel.Reference, Options{Rule: o.Rule, Order: o.Order, Epochs: int(c.epochs)}, []Problem{p})[0]
		for _, name := range kernel.Available() {
			if got := train(t, name, o, []Problem{p})[0]; got.Stop != c.stop || got.EpochsRun != c.epochs || !sameWeights(got, want) {
				t.Errorf("%s, %d rows: %s after %d epochs", name, c.rows, got.Stop, got.EpochsRun)
			}
		}
	}
}

func TestTrainingGoesOnWhileMistakesFall(t *testing.T) {
	o := Options{Rule: Averaged, Order: Shuffle, Epochs: 50, EarlyStop: true}
	r := rand.New(rand.NewPCG(1, 12))
	x := newMatrix(20_000, 40, true, r.NormFloat64)
	p := plain(prepare(t, Rows{X: x}, o.Order), planted(r, x, 0.1))
	p.Margin = 1
	got := train(t, kernel.Available()[0], o, []Problem{p})[0]
	for epoch := plateauEpochs; epoch <= len(got.Mistakes); epoch++ {
		falling := float64(got.Mistakes[epoch-1]) <= 0.9*float64(got.Mistakes[epoch-2])
		if stopped := epoch == len(got.Mistakes) && got.Stop == Plateaued; falling == stopped || got.EpochsRun <= plateauEpochs {
			t.Fatalf("%s after the mistakes %v", got.Stop, got.Mistakes)
		}
	}
}

// Each row has a feature of its own, so mistakes keep falling as random labels are learnt by heart.
func TestTrainingStopsMemorisingLargeData(t *testing.T) {
	const rows, shared = ampleVisits / ampleEpochs, 4
	r := rand.New(rand.NewPCG(1, 14))
	x := newMatrix(rows, shared, true, r.NormFloat64)
	x.Sparse = &dataset.Sparse{Width: rows, Starts: make([]int64, rows+1), Columns: make([]uint32, rows+dataset.Overread)[:rows]}
	labels := make([]uint16, rows)
	for i := range rows {
		x.Sparse.Starts[i+1], x.Sparse.Columns[i], labels[i] = int64(i+1), uint32(i), uint16(r.IntN(2))
	}
	o := Options{Rule: Averaged, Order: Shuffle, Epochs: 50, EarlyStop: true}
	got := train(t, kernel.Available()[0], o, []Problem{plain(prepare(t, Rows{X: x}, o.Order), labels)})[0]
	last := len(got.Mistakes) - 1
	if got.Stop != Plateaued || got.EpochsRun != ampleEpochs || got.Mistakes[last]*10 > got.Mistakes[last-1]*9 {
		t.Errorf("%s after the mistakes %v", got.Stop, got.Mistakes)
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
