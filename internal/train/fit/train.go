package fit

import (
	"context"
	"slices"
	"time"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/sched"
	"plabatch/internal/train/plan"
)

func (t *team) trainer() perceptron.Trainer {
	return perceptron.Trainer{Options: t.plan.Settings.Options, Kernel: t.Kernel, Memory: t.memory, Visited: &t.Progress.Visited, DropLast: true}
}

// train runs the perceptrons, and records how training went.
func (t *team) train(ctx context.Context) error {
	defer t.Progress.Spent(sched.Training, time.Now())
	defer t.memory.Free()
	var problems []*perceptron.Problem
	for _, m := range t.members {
		if m.planned.SingleClass() {
			continue
		}
		problems = append(problems, &m.problem)
		// A wide model nearly always keeps its average, so that is written straight into the results' memory.
		if features := m.from.Set.X.Features(); t.plan.Settings.Rule == perceptron.Averaged && m.Rows < rowsPerTerm*int64(features) {
			var err error
			if m.problem.AverageBuffer, err = dataset.Make[float64](t.results, features); err != nil {
				return err
			}
		}
	}
	if err := t.trainer().Train(ctx, problems); err != nil {
		return err
	}
	for _, m := range t.members {
		if result := &m.problem.Result; !m.planned.SingleClass() {
			m.Epochs = result.EpochsRun
			m.Updates = result.Updates
			m.Mistakes = result.Mistakes
			m.Stop = result.Stop
			m.MarginBound = result.MarginBound
			if result.Overflowed {
				m.Fail("the weights overflowed: use --scale standard, or a smaller --eta or --weight")
				continue
			}
		}
		if err := t.restoreBias(m); err != nil {
			return err
		}
		m.Plane, m.Source = m.preferred(t.plan.Settings.Rule)
		if m.inFold { // a fold's model keeps only the plane that predicts
			t.setPredictor(m)
			m.Plane, m.Predictor = m.Predicting(), nil
			if err := t.keep(m, &m.Plane); err != nil {
				return err
			}
		}
	}
	t.members = slices.DeleteFunc(t.members, func(m *member) bool { return m.inFold })
	return nil
}

// preferred returns the weights that the rule publishes.
func (m *member) preferred(rule perceptron.Rule) (dataset.Plane, model.Source) {
	switch result := &m.problem.Result; {
	case m.planned.SingleClass():
		return dataset.Plane{W: make([]float64, m.from.Set.X.Features()), Bias: float64(2*min(m.Positives, 1) - 1)}, ""
	case result.Kept.W == nil:
		return result.Last, model.FromLast
	case rule == perceptron.Pocket:
		return result.Kept, model.FromPocket
	default:
		return result.Kept, model.FromAverage
	}
}

// keep moves a plane's weights off the heap, to memory that can spill.
func (t *team) keep(m *member, plane *dataset.Plane) (err error) {
	if buffer := m.problem.AverageBuffer; len(buffer) > 0 && &buffer[0] == &plane.W[0] {
		return nil
	}
	plane.W, err = dataset.Clone(t.results, plane.W)
	return err
}

// Replay trains a model again without a warm start, and returns its start and its first updates, up to limit.
func Replay(ctx context.Context, res sched.Resources, p *plan.Plan, s *plan.TrainingSet, target *plan.Target, m *plan.Model, limit int) ([]perceptron.Step, error) {
	t := &team{Resources: res, plan: p, memory: res.Memory.NewArena()}
	defer t.memory.Free()
	data, err := prepare(ctx, res.Pool, p, t.memory, s)
	if err != nil {
		return nil, err
	}
	l, err := newLabelling(ctx, res.Pool, p, t.memory, data, target, m.Selector.Labels)
	if err != nil {
		return nil, err
	}
	replayed := &member{Model: &m.Model, planned: m}
	l.setProblem(replayed)
	return t.trainer().Replay(ctx, &replayed.problem, limit)
}
