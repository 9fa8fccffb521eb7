// Package evaluate turns fitted models into classifiers: it selects the best point of a sweep, calibrates it and
// computes its metrics.
package evaluate

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
	"plabatch/internal/numeric/linalg"
	"plabatch/internal/sched"
	"plabatch/internal/sched/arena"
	"plabatch/internal/train/fit"
	"plabatch/internal/train/plan"
)

// Evaluator evaluates the classifiers of a run as they are trained. It is safe for concurrent use.
type Evaluator struct {
	sched.Resources
	plan *plan.Plan
	// pools holds each label's scores until the run ends, for the pooled AUC. It is nil if that is not needed.
	pools  []metrics.ScorePool
	memory dataset.Allocator
}

// New returns the evaluator of a plan. With memory, which must outlast it, it keeps the scores that Complete needs.
func New(res sched.Resources, p *plan.Plan, memory dataset.Allocator) *Evaluator {
	e := &Evaluator{Resources: res, plan: p, memory: memory}
	if p.Grouped() && memory != nil {
		e.pools = make([]metrics.ScorePool, len(p.Columns.Labels))
	}
	return e
}

// maxCandidates is how many candidates share a pass over the rows.
const maxCandidates = 32

// candidate is a fitted target at one point of the sweep.
type candidate struct {
	index int // of the target
	*fit.Result
	sweep model.Sweep
}

// batch evaluates candidates, and reuses its buffers from one training set to the next.
type batch struct {
	*Evaluator
	scratch *arena.Arena
	// These are indexed by the last candidates. An evaluation is nil if a model failed.
	rules       []Rules
	tallies     []metrics.Tally
	evaluations []*model.Evaluation
}

// Evaluate returns the classifier of each fitted target. The targets of one set must be adjacent.
func (e *Evaluator) Evaluate(ctx context.Context, fitted []fit.Result) ([]*model.Classifier, error) {
	defer e.Progress.Spent(sched.Evaluating, time.Now())
	m := &batch{Evaluator: e, scratch: e.Memory.NewArena()}
	defer m.scratch.Free()
	classifiers := make([]*model.Classifier, len(fitted))
	var candidates []candidate
	held := 0 // about how many values the scratch memory holds
	for i := range fitted {
		f := &fitted[i]
		classifiers[i] = e.newClassifier(f)
		if len(f.Models) > 0 && f.Evaluation == nil && e.plan.IsWhole(f.Target.Label) {
			sweep, err := m.bestSweep(ctx, f)
			if err != nil {
				return nil, err
			}
			candidates = append(candidates, candidate{i, f, sweep})
		}
		if len(candidates) == 0 || len(candidates) < maxCandidates && i+1 < len(fitted) && fitted[i+1].Set == f.Set {
			continue
		}
		err := m.evaluate(ctx, candidates, f.Set.On, f.Set.Evaluated)
		for k := 0; k < len(candidates) && err == nil; k++ {
			err = m.record(classifiers[candidates[k].index], candidates[k].sweep, k)
		}
		if err != nil {
			return nil, err
		}
		// Freeing costs as much as evaluating a tiny group.
		if held += len(f.Models) * (len(f.Set.Evaluated) + f.Set.X.Features()); held > 1<<12 || len(candidates) > 1 {
			m.scratch.Free()
			held = 0
		}
		candidates = candidates[:0]
	}
	return classifiers, nil
}

// newClassifier returns a classifier with copies of the fitted models. It is complete unless it needs an evaluation.
func (e *Evaluator) newClassifier(f *fit.Result) *model.Classifier {
	c := f.Target.Classifier
	c.Evaluation, c.Models = f.Evaluation, make([]*model.Model, len(f.Models))
	for i, m := range f.Models {
		c.Models[i] = new(*m)
	}
	if len(c.Models) > 0 && !e.plan.IsWhole(c.Label) {
		c.Profile = nil
		MarkFewestErrors(c.Models, len(e.plan.Sweeps))
	}
	return &c
}

// bestSweep returns the first point of the sweep with the highest accuracy, or balanced accuracy under --class-weight
// balanced, or that best meets --threshold.
func (m *batch) bestSweep(ctx context.Context, f *fit.Result) (model.Sweep, error) {
	best, top := m.plan.Sweeps[0], math.Inf(-1)
	if len(m.plan.Sweeps) == 1 {
		return best, nil
	}
	on, rows := f.Set.Choosing()
	for sweeps := range slices.Chunk(m.plan.Sweeps, maxCandidates) {
		var candidates []candidate
		for _, sweep := range sweeps {
			candidates = append(candidates, candidate{Result: f, sweep: sweep})
		}
		if err := m.evaluate(ctx, candidates, on, rows); err != nil {
			return best, err
		}
		for i, e := range m.evaluations {
			if e == nil {
				continue
			}
			accuracy := e.Accuracy()
			if goal := m.plan.Settings.Threshold; goal != "" {
				accuracy = e.Merit(goal, f.Models[0].Positive)
			} else if m.plan.Settings.ClassWeight == model.Balanced {
				accuracy = e.BalancedAccuracy()
			}
			if accuracy > top {
				best, top = sweeps[i], accuracy
			}
		}
		m.scratch.Free()
	}
	return best, nil
}

// evaluate computes the evaluations of candidates that share a training set, on some of its rows.
func (m *batch) evaluate(ctx context.Context, candidates []candidate, on model.On, rows []int32) (err error) {
	s, count := candidates[0].Set, len(candidates)
	m.rules, m.tallies, m.evaluations = linalg.Resized(m.rules, count), linalg.Resized(m.tallies, count), linalg.Zeroed(m.evaluations, count)
	for i, c := range candidates {
		m.rules[i], err = Assemble(ctx, m.Pool, m.scratch, m.plan.Footer, c.Result, c.sweep)
		if final := m.rules[i].Final; err == nil && final != nil {
			err = m.tallies[i].Reset(m.scratch, final, len(m.plan.Classes(final.Classifier)), len(rows), s.Weights != nil)
		}
		if err != nil {
			return err
		}
	}
	truth := func(i int) metrics.Truth {
		return metrics.Truth{Classes: candidates[i].Target.Classes, Weights: s.Weights}
	}
	unscored := m.rules
	if slices.ContainsFunc(candidates, func(c candidate) bool { return c.Scores != nil }) {
		unscored = slices.Clone(m.rules)
	}
	for i, c := range candidates {
		if c.Scores != nil {
			unscored[i].Final = nil
		}
	}
	if slices.ContainsFunc(unscored, func(r Rules) bool { return r.Final != nil }) {
		err = Predict(ctx, m.Pool, s, unscored, on, rows, func(i int, p *classify.Predictions) {
			m.tallies[i].Add(p, truth(i), on == model.OnFolds) // each fold's scores have their own scale
		})
	}
	if err != nil {
		return err
	}
	return m.Pool.Each(ctx, count, func(_ context.Context, i int) (err error) {
		if t := &m.tallies[i]; m.rules[i].Final != nil {
			if scores := candidates[i].Scores; scores != nil {
				m.rules[i].Final.PredictScores(rows, scores, func(p *classify.Predictions) { t.Add(p, truth(i), false) })
			}
			m.evaluations[i], err = t.Evaluation(m.scratch, on, t.Majority(s.Training, truth(i), len(s.Holdout) == 0))
		}
		return err
	})
}

// record completes a classifier from candidate k of the last evaluation.
func (m *batch) record(c *model.Classifier, sweep model.Sweep, k int) error {
	rules := m.rules[k]
	for _, each := range c.Models {
		if each.Best = each.Sweep == sweep; each.Best && rules.Folds != nil {
			if at := rules.Final.ModelOf(each.Task); at >= 0 {
				*each = *rules.Final.Models[at]
				each.Best, each.Calibration = true, new(rules.Final.Calibrations[at])
			}
		}
	}
	if c.Evaluation = m.evaluations[k]; rules.Final == nil {
		c.Profile = nil
	}
	if m.pools == nil || rules.Final == nil {
		return nil
	}
	if c.Evaluation.On == model.OnFolds { // its scores are logits already
		rules.Final = nil
	}
	return m.pools[c.Label].Keep(m.memory, c.Name, &m.tallies[k], rules.Final)
}

// Complete sets the pooled AUCs of a run with groups. The totals must hold every classifier.
func (e *Evaluator) Complete(totals []*metrics.Total) error {
	defer e.Progress.Spent(sched.Evaluating, time.Now())
	memory := e.Memory.NewArena()
	defer memory.Free()
	for label := range e.pools {
		if err := e.pools[label].Complete(memory, totals[label]); err != nil {
			return err
		}
		memory.Free()
	}
	return nil
}

// MarkFewestErrors marks as best the first model of each task with the lowest error rate, on the holdout if there is
// one. It is for models that are not evaluated together as a classifier.
func MarkFewestErrors(models []*model.Model, sweeps int) {
	errorRate := func(m *model.Model) float64 {
		switch {
		case m.Verdict == model.Failed:
			return 2
		case m.HoldoutRows > 0:
			return float64(m.HoldoutErrors) / float64(m.HoldoutRows)
		}
		return float64(m.Errors) / float64(m.Rows)
	}
	for sweep := range slices.Chunk(models, sweeps) {
		best := slices.MinFunc(sweep, func(a, b *model.Model) int { return cmp.Compare(errorRate(a), errorRate(b)) })
		for _, m := range sweep {
			m.Best = m == best
		}
	}
}
