package fit

import (
	"context"
	"time"

	"plabatch/internal/compute"
	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/plan"
	"plabatch/internal/work"
)

// prepare scales and orders a set's rows for training.
func prepare(ctx context.Context, pool *work.Pool, p *plan.Plan, from dataset.Allocator, s *plan.TrainingSet) (*perceptron.Data, error) {
	rows := perceptron.Rows{X: &s.X, Training: s.Training, Weights: s.Weights, Key: s.Seed}
	if p.Settings.Scale == model.ScaleStandard {
		var err error
		if rows.Scaler, err = dataset.FitScaler(ctx, pool, &s.X, s.Training); err != nil {
			return nil, err
		}
	}
	return perceptron.Prepare(ctx, pool, from, rows, p.Settings.Order)
}

func problemOf(p *plan.Plan, m *plan.Model, data *perceptron.Data) perceptron.Problem {
	problem := perceptron.Problem{
		Data: data, Task: m.Task, Seed: m.Seed, Eta: m.Eta, Margin: m.Margin, Start: m.Start,
		ClassWeights: [2]float64{1, 1}, RandomStart: p.Settings.Init == model.InitRandom,
	}
	if p.Settings.ClassWeight == model.Balanced {
		half := float64(m.Rows) / 2
		problem.ClassWeights = [2]float64{half / float64(m.Positives), half / float64(m.Rows-m.Positives)}
	}
	return problem
}

func (t *Team) trainer() perceptron.Trainer {
	return perceptron.Trainer{Options: t.plan.Settings.Options, Kernel: t.Kernel, Memory: t.memory, Visited: &t.Progress.Visited}
}

// Train runs the perceptrons, and records how training went.
func (t *Team) Train(ctx context.Context) error {
	defer t.Progress.Spent(compute.Training, time.Now())
	defer t.memory.Free()
	var problems []*perceptron.Problem
	for _, m := range t.members {
		if !m.SingleClass() {
			problems = append(problems, &m.problem)
		}
	}
	if err := t.trainer().Train(ctx, problems); err != nil {
		return err
	}
	for _, m := range t.members {
		if result := &m.problem.Result; !m.SingleClass() {
			m.Epochs, m.Updates, m.Mistakes, m.Stop = result.EpochsRun, result.Updates, result.Mistakes, result.Stop
			if m.MarginBound = result.MarginBound; result.Overflowed {
				m.Fail("the weights overflowed: use --scale standard, or a smaller --eta or --weight")
			}
		}
	}
	return nil
}

// Replay trains a model again, and returns its start and its first updates, up to limit.
func Replay(ctx context.Context, res compute.Resources, p *plan.Plan, m *plan.Model, limit int) (steps []perceptron.Step, err error) {
	err = retrain(ctx, res, p, m, func(trainer perceptron.Trainer, problem *perceptron.Problem) error {
		steps, err = trainer.Replay(ctx, problem, limit)
		return err
	})
	return steps, err
}

// Overflows trains a model again, and reports whether its weights overflow.
func Overflows(ctx context.Context, res compute.Resources, p *plan.Plan, m *plan.Model) (overflows bool, err error) {
	err = retrain(ctx, res, p, m, func(trainer perceptron.Trainer, problem *perceptron.Problem) error {
		err := trainer.Train(ctx, []*perceptron.Problem{problem})
		overflows = problem.Overflowed
		return err
	})
	return overflows, err
}

func retrain(ctx context.Context, res compute.Resources, p *plan.Plan, m *plan.Model, do func(perceptron.Trainer, *perceptron.Problem) error) error {
	t := &Team{Resources: res, plan: p, memory: res.Memory.NewArena()}
	defer t.Free()
	data, err := prepare(ctx, res.Pool, p, t.memory, m.Set)
	if err != nil {
		return err
	}
	return do(t.trainer(), new(problemOf(p, m, data)))
}
