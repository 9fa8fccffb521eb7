package bench

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/kernel"
	"plabatch/internal/perceptron"
)

// mode is a job that leads the trainer to one of its loops.
type mode struct {
	name string
	shape
	groups  int
	options perceptron.Options
	// pairs combines the labels into classes, and trains each pair of those.
	pairs bool
	// entries is how many sparse entries to add to each row, from a vocabulary of one word for each row.
	entries int
	// portable marks the modes that also run on the kernels without assembly.
	portable bool
}

func textbook(epochs int) perceptron.Options {
	return perceptron.Options{Rule: perceptron.Classic, Order: perceptron.Cyclic, Epochs: epochs}
}

// defaults are trained on standardised rows, with a margin of 1.
var defaults = perceptron.Options{Rule: perceptron.Averaged, Order: perceptron.Shuffle, Epochs: 50, EarlyStop: true}

var modes = []mode{
	{name: "one-float32", shape: shape{rows: 20_000, width: 128, labels: 1, narrow: true, noise: 0.02}, options: textbook(16), portable: true},
	{name: "one-float64", shape: shape{rows: 20_000, width: 64, labels: 1, noise: 0.02}, options: textbook(16), portable: true},
	{name: "shared-float32", shape: shape{rows: 2_000, width: 384, labels: 12, narrow: true, noise: 0.02}, options: textbook(20)},
	{name: "shared-float64", shape: shape{rows: 2_000, width: 192, labels: 12, noise: 0.02}, options: textbook(20)},
	{name: "groups-float64", shape: shape{rows: 200, width: 16, labels: 1, noise: 0.05}, groups: 100, options: textbook(100)},
	{name: "late-short-float32", shape: shape{rows: 50_000, width: 8, labels: 8, narrow: true}, options: textbook(30)},
	{name: "late-float32", shape: shape{rows: 20_000, width: 64, labels: 1, narrow: true, gap: 0.015}, options: textbook(1000)},

	{name: "default-overlap", shape: shape{rows: 200_000, width: 12, labels: 1, noise: 0.15}, options: defaults},
	{name: "default-labels", shape: shape{rows: 8_000, width: 384, labels: 12, narrow: true, noise: 0.02}, options: defaults},
	{name: "default-pairs", shape: shape{rows: 8_000, width: 384, labels: 3, narrow: true, noise: 0.02}, pairs: true, options: defaults},
	{name: "default-groups", shape: shape{rows: 200, width: 16, labels: 1, noise: 0.05}, groups: 100, options: defaults},
	{name: "default-tiny-groups", shape: shape{rows: 5, width: 4, labels: 1, noise: 0.05}, groups: 2_000, options: defaults},
	{name: "default-levels", shape: shape{rows: 50_000, width: 4, labels: 1, narrow: true, noise: 0.1}, entries: 8, options: defaults},
	{name: "default-words", shape: shape{rows: 5_000, width: 1, labels: 16, narrow: true, noise: 0.1}, entries: 57, options: defaults},
}

func BenchmarkKernel(b *testing.B) {
	for _, name := range kernel.Available() {
		for _, m := range modes {
			if m.portable || name != kernel.Vek && name != kernel.Reference {
				b.Run(string(name)+"/"+m.name, func(b *testing.B) { m.train(b, name) })
			}
		}
	}
}

// randomWords returns rows of about so many words each, whose frequencies follow Zipf's law.
func randomWords(rows, entries int) *dataset.Sparse {
	random, words := rand.New(rand.NewPCG(1, 1)), &dataset.Sparse{Width: rows, Starts: []int64{0}}
	row := make([]uint32, entries)
	for range rows {
		for i := range row {
			row[i] = uint32(math.Pow(float64(rows), random.Float64()))
		}
		slices.Sort(row)
		words.Columns = append(words.Columns, slices.Compact(row)...)
		words.Starts = append(words.Starts, int64(len(words.Columns)))
	}
	return words
}

// tasks returns a task for each label, or for each pair of the classes that the labels spell in binary.
func (m mode) tasks(s *sample) (tasks []dataset.Task) {
	if !m.pairs {
		for label := range m.labels {
			tasks = append(tasks, s.task(label))
		}
		return tasks
	}
	classes := s.classes()
	for class := range 1 << m.labels {
		for other := range class {
			tasks = append(tasks, dataset.Task{Labels: classes, Positive: class, Negative: other})
		}
	}
	return tasks
}

func (m mode) problems(b *testing.B, group int) (problems []perceptron.Problem) {
	s, margin := m.draw(b, uint64(group)), 0.0
	rows := perceptron.Rows{X: &s.x, Training: s.allRows(b)}
	var err error
	if m.options == defaults {
		margin = 1
	}
	if m.entries > 0 {
		s.x.Sparse = randomWords(m.rows, m.entries)
	} else if m.options == defaults {
		rows.Scaler, err = dataset.FitScaler(b.Context(), nil, &s.x, rows.Training, dataset.Scaling{})
		check(b, err)
	}
	data, err := perceptron.Prepare(b.Context(), nil, dataset.Heap{}, rows, m.options.Order)
	check(b, err)
	for _, task := range m.tasks(s) {
		problems = append(problems, perceptron.Problem{Data: data, Task: task, Eta: 1, Margin: margin, ClassWeights: [2]float64{1, 1}})
	}
	return problems
}

func (m mode) train(b *testing.B, name kernel.Name) {
	var problems []*perceptron.Problem
	for group := range max(m.groups, 1) {
		for _, p := range m.problems(b, group) {
			problems = append(problems, &p)
		}
	}
	arena := newMemory(b).NewArena()
	trainer := perceptron.Trainer{Options: m.options, Kernel: name, Memory: arena, Visited: new(atomic.Int64)}
	repeat(b, func() {
		check(b, trainer.Train(b.Context(), problems))
		arena.Free()
	})
	var updates int64
	for _, p := range problems {
		updates += p.Updates
	}
	b.ReportMetric(float64(updates), "updates")
}
