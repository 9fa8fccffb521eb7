package bench

import (
	"sync/atomic"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/kernel"
	"plabatch/internal/perceptron"
)

// mode is a job that leads the trainer to one of its strategies.
type mode struct {
	name string
	shape
	groups, epochs int
	order          perceptron.Order
	// portable marks the one mode of the kernels that have no assembly.
	portable bool
}

var modes = []mode{
	{"one-float32", shape{rows: 20_000, width: 128, labels: 1, narrow: true, noise: 0.02}, 1, 16, perceptron.Cyclic, true},
	{"one-float64", shape{rows: 20_000, width: 64, labels: 1, noise: 0.02}, 1, 16, perceptron.Cyclic, true},
	{"overlap-float32", shape{rows: 20_000, width: 12, labels: 1, narrow: true, noise: 0.15}, 1, 50, perceptron.Cyclic, false},
	{"shared-float32", shape{rows: 2_000, width: 384, labels: 12, narrow: true, noise: 0.02}, 1, 20, perceptron.Cyclic, false},
	{"shared-float64", shape{rows: 2_000, width: 192, labels: 12, noise: 0.02}, 1, 20, perceptron.Cyclic, false},
	{"groups-float32", shape{rows: 200, width: 16, labels: 1, narrow: true, noise: 0.05}, 100, 100, perceptron.Cyclic, false},
	{"groups-float64", shape{rows: 200, width: 16, labels: 1, noise: 0.05}, 100, 100, perceptron.Cyclic, false},
	{"shuffled-groups-float32", shape{rows: 200, width: 16, labels: 1, narrow: true, noise: 0.05}, 100, 50, perceptron.Shuffle, false},
	{"late-short-float32", shape{rows: 50_000, width: 8, labels: 8, narrow: true}, 1, 30, perceptron.Cyclic, false},
	{"late-float32", shape{rows: 20_000, width: 64, labels: 1, narrow: true, gap: 0.015}, 1, 1000, perceptron.Cyclic, false},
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

func (m mode) train(b *testing.B, name kernel.Name) {
	var planned []perceptron.Problem
	for group := range m.groups {
		s := m.draw(b, uint64(group))
		data, err := perceptron.Prepare(b.Context(), nil, dataset.Heap{}, perceptron.Rows{X: &s.x, Training: s.allRows(b)}, m.order)
		check(b, err)
		for label := range m.labels {
			planned = append(planned, perceptron.Problem{Data: data, Task: s.task(label), Eta: 1, ClassWeights: [2]float64{1, 1}})
		}
	}
	arena := newMemory(b).NewArena()
	trainer := perceptron.Trainer{
		Options: perceptron.Options{Rule: perceptron.Classic, Order: m.order, Epochs: m.epochs},
		Kernel:  name, Memory: arena, Visited: new(atomic.Int64),
	}
	problems := make([]*perceptron.Problem, len(planned))
	repeat(b, func() {
		for i, p := range planned {
			problems[i] = &p
		}
		check(b, trainer.Train(b.Context(), problems))
		arena.Free()
	})
	var updates int64
	for _, p := range problems {
		updates += p.Updates
	}
	b.ReportMetric(float64(updates), "updates")
}
