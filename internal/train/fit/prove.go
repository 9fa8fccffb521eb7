package fit

import (
	"context"
	"time"

	"plabatch/internal/model"
	"plabatch/internal/sched"
	"plabatch/internal/solver"
	"plabatch/internal/train/plan"
)

// prove decides what the audit left open, and gives each model its verdict.
func (t *team) prove(ctx context.Context, finished func(*plan.Target, *model.Model)) error {
	return t.Pool.Each(ctx, len(t.members), func(ctx context.Context, i int) error {
		m := t.members[i]
		if m.Verdict != model.Failed {
			if err := t.solve(ctx, m); err != nil {
				return err
			}
			if err := t.assignVerdict(ctx, m); err != nil {
				return err
			}
		}
		t.Progress.Models.Add(1)
		if finished != nil {
			finished(m.from.Target, m.Model)
		}
		return nil
	})
}

func (t *team) assignVerdict(ctx context.Context, m *member) error {
	switch {
	case m.planned.SingleClass():
		m.Verdict = model.SingleClass
	case m.Errors == 0:
		m.Verdict, m.SeparatingFeature = model.Separable, t.plan.SeparatingFeature(m.from.Set, m.examples)
	case m.Witness != nil:
		m.Verdict = model.NonSeparable
	default:
		m.Verdict = model.LikelyNonSeparable
	}
	if err := t.keep(m, &m.Plane); err != nil {
		return err
	}
	if m.Predictor = t.predictor(m); m.Predictor != nil {
		if err := t.keep(m, m.Predictor); err != nil {
			return err
		}
	}
	holdout, err := m.planned.Examples(t.memory, m.from.Set.Holdout)
	if err != nil || len(holdout) == 0 {
		return err
	}
	found, err := AuditOne(ctx, t.Pool, &m.from.Set.X, m.Predicting(), holdout)
	m.HoldoutRows, m.HoldoutErrors = int64(len(holdout)), found.Mispredicted
	return err
}

// solve sends the model to the solver if it has errors, or needs the widest margin.
func (t *team) solve(ctx context.Context, m *member) error {
	settings := &t.plan.Settings
	undecided := m.Errors > 0 && settings.Prove != model.ProveOff
	if m.planned.SingleClass() || !undecided && !settings.MaxMargin {
		return nil
	}
	defer t.Progress.Spent(sched.Proving, time.Now())
	t.Progress.InSolver.Add(1)
	defer t.Progress.InSolver.Add(-1)
	problem := solver.Problem{
		X: &m.from.Set.X, Examples: m.examples, Scaler: m.from.Scaler, Start: m.Plane, Duplicates: m.duplicates,
		Progress: func(_, _ int) { t.Progress.Rounds.Add(1) },
	}
	if settings.Prove == model.ProveAuto && undecided {
		problem.Budget = solver.AutoBudget(&m.from.Set.X, len(m.examples), int(m.Epochs), t.plan.MaxModels)
	}
	if undecided {
		if err := t.decide(ctx, m, problem); err != nil {
			return err
		}
	}
	if !settings.MaxMargin || m.Errors > 0 {
		return nil
	}
	problem.Start = m.Plane
	widest, err := solver.Widest(ctx, t.Pool, problem)
	if err != nil || widest == nil {
		m.Message = "the margin is too thin for --max-margin to widen"
		return err
	}
	return t.adopt(ctx, m, *widest, model.FromSolver)
}

// decide looks for a separator or a witness.
func (t *team) decide(ctx context.Context, m *member, problem solver.Problem) error {
	outcome, err := solver.Decide(ctx, t.Pool, problem)
	switch {
	case err != nil:
		return err
	case outcome.Separator != nil:
		return t.adopt(ctx, m, *outcome.Separator, model.FromSolver)
	case outcome.Witness != nil:
		for _, e := range outcome.Witness {
			m.WitnessIndices = append(m.WitnessIndices, int64(e.Row()))
		}
		m.Witness = m.from.Set.Origins(m.WitnessIndices)
	default:
		m.MarginBound = min(m.MarginBound, outcome.MarginBound)
	}
	return nil
}
