package fit

import (
	"context"
	"slices"
	"time"

	"plabatch/internal/audit"
	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/sched"
	"plabatch/internal/sched/work"
	"plabatch/internal/solver"
	"plabatch/internal/train/plan"
)

// The audit copies weights into the team's memory, which can spill, once a model has this many.
const minArenaWeights = 1 << 12

// audit checks the trained weights on every training row. The models of one set share a pass over its rows.
func (t *team) audit(ctx context.Context) (err error) {
	defer t.Progress.Spent(sched.Auditing, time.Now())
	var claims []audit.Claim
	for rest := slices.DeleteFunc(slices.Clone(t.members), func(m *member) bool { return m.Verdict == model.Failed }); len(rest) > 0; {
		s := rest[0].from.Set
		for claims = claims[:0]; len(claims) < len(rest) && rest[len(claims)].from.Set == s; {
			m := rest[len(claims)]
			if m.examples, err = t.listExamples(m); err != nil {
				return err
			}
			claim := audit.Claim{Plane: m.Plane, Examples: m.examples}
			if m.sharesScores(t.plan.IsBinary(m.from.Target.Label)) {
				if claim.Scores, err = dataset.Make[float64](t.chunk, len(m.examples)); err != nil {
					return err
				}
				m.from.Scores, m.scored = claim.Scores, m.Plane
			}
			claims = append(claims, claim)
		}
		var memory dataset.Allocator
		if s.X.Features() >= minArenaWeights {
			memory = t.memory
		}
		results, err := audit.CheckIn(ctx, t.Pool, memory, &s.X, claims)
		if err != nil {
			return err
		}
		for i, result := range results {
			rest[i].record(result)
		}
		rest = rest[len(results):]
	}
	return nil
}

// sharesScores reports whether the evaluation will probably need the very scores that the audit checks. They may take as
// much memory as the rows, or a few values for each.
func (m *member) sharesScores(binary bool) bool {
	const minRows = 2048
	s := m.from.Set
	return s.On == model.OnTraining && len(s.Evaluated) == len(s.Training) && len(m.from.Models) == 1 && binary && m.Source == model.FromAverage && len(m.examples) >= minRows &&
		len(s.Targets) <= max(s.X.Width/2, 32)
}

func (m *member) record(found audit.Result) {
	m.Errors, m.Loss, m.MinMargin = found.Errors, found.Loss, found.MinMargin
}

// adopt audits other weights, and publishes them in place of the model's.
func (t *team) adopt(ctx context.Context, m *member, plane dataset.Plane, source model.Source) error {
	found, err := AuditOne(ctx, t.Pool, &m.from.Set.X, plane, m.examples)
	m.Plane, m.Source = plane, source
	m.record(found)
	return err
}

// AuditOne checks one plane on some examples.
func AuditOne(ctx context.Context, pool *work.Pool, x *dataset.Matrix, plane dataset.Plane, examples []dataset.Example) (audit.Result, error) {
	results, err := audit.Check(ctx, pool, x, []audit.Claim{{Plane: plane, Examples: examples}})
	if err != nil {
		return audit.Result{}, err
	}
	return results[0], nil
}

// prove runs the solver where the audit is inconclusive, and gives each model its verdict.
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
	if t.setPredictor(m); m.Predictor != nil {
		if err := t.keep(m, m.Predictor); err != nil {
			return err
		}
	}
	m.Effects = t.plan.Effects(m.from.Set, m.Predicting())
	if goal := t.plan.Settings.Threshold; goal != "" && m.HasBoundary() {
		m.ShiftBias(-m.threshold(m.Predicting(), m.examples, goal, [2]int64{1, 1}))
	}
	if final := m.Predicting(); m.scored.W != nil && (final.Bias != m.scored.Bias || !slices.Equal(final.W, m.scored.W)) {
		m.from.Scores = nil
	}
	return m.from.CountHoldout(ctx, t.Pool, t.memory, t.plan.Footer, m.Model, m.planned)
}

// CountHoldout sets a model's held-out rows and errors.
func (r *Request) CountHoldout(ctx context.Context, pool *work.Pool, from dataset.Allocator, f *model.Footer, m *model.Model, planned *plan.Model) error {
	holdout, err := planned.Examples(from, r.Set.Holdout)
	if err != nil || len(holdout) == 0 {
		return err
	}
	found, err := AuditOne(ctx, pool, &r.Set.X, f.Alone(r.Target.Label, m).Predicting(), holdout)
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
		problem.Budget = solver.AutoBudget(&m.from.Set.X, len(m.examples), int(m.Epochs), t.plan.BudgetShare(m.from.Target))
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
		if m.MarginBound = min(m.MarginBound, outcome.MarginBound); outcome.TooWide {
			m.Message = model.SolverTooWide
		} else if outcome.Skipped {
			m.Message = model.SolverSkipped
		}
	}
	return nil
}
