package evaluate

import (
	"context"
	"slices"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/metrics"
	"plabatch/internal/metrics/calibrate"
	"plabatch/internal/model"
	"plabatch/internal/sched/work"
	"plabatch/internal/train/fit"
	"plabatch/internal/train/plan"
)

// Rules is a fitted target at one point of the sweep.
type Rules struct {
	// Final is the rule that predict applies, and Folds has the rule that is trained without each fold. A rule is nil
	// if it has no training rows, or a failed model.
	Final     *classify.Rule
	Folds     []*classify.Rule
	partition plan.Partition
}

// Assemble returns the rules at one point of the sweep. If there are folds, it calibrates them all, and places their
// --threshold.
func Assemble(ctx context.Context, pool *work.Pool, from dataset.Allocator, f *model.Footer, fitted *fit.Result, sweep model.Sweep) (rules Rules, err error) {
	ruleOf := func(models []*model.Model) (*classify.Rule, error) {
		if f.Settings.Swept() {
			models = slices.DeleteFunc(slices.Clone(models), func(m *model.Model) bool { return m.Sweep != sweep })
		}
		if r, err := classify.OnTerms(from, f, &fitted.Target.Classifier, models); err != nil || r.Usable() {
			return r, err
		}
		return nil, nil
	}
	rules.partition = fitted.Target.Partition
	if rules.Final, err = ruleOf(fitted.Models); rules.Final == nil || fitted.Folds == nil {
		return rules, err
	}
	rules.Folds = make([]*classify.Rule, len(fitted.Folds))
	for fold, models := range fitted.Folds {
		if rules.Folds[fold], err = ruleOf(models); err != nil {
			return rules, err
		}
	}
	data := calibrate.Data{Set: fitted.Set, Target: fitted.Target, Scaler: fitted.Scaler}
	calibrations, err := calibrate.Fit(ctx, pool, data, rules.Final, rules.Folds)
	if err != nil {
		return rules, err
	}
	for i, r := range rules.all() {
		if r != nil {
			r.Calibrations = calibrations[i]
		}
	}
	if f.Settings.Threshold != "" {
		err = rules.placeThreshold(ctx, pool, from, f, fitted)
	}
	return rules, err
}

func (r *Rules) all() []*classify.Rule { return append(slices.Clip(r.Folds), r.Final) }

// placeThreshold moves the boundary of each rule, which has one model, to the logit that does best out of fold.
// A fold leaves its own rows out of that choice, or its metrics would be too high.
func (r *Rules) placeThreshold(ctx context.Context, pool *work.Pool, from dataset.Allocator, f *model.Footer, fitted *fit.Result) error {
	s, t, byFold := fitted.Set, fitted.Target, make([]metrics.Scored, len(r.Folds)+1)
	err := Predict(ctx, pool, s, []Rules{*r}, model.OnFolds, s.Training, func(_ int, p *classify.Predictions) {
		scored := &byFold[slices.Index(r.Folds, p.Rule)]
		for i, row := range p.Rows {
			scored.Add(p.Rule.Calibrations[0].Logit(p.Scores[i]), int(t.Classes[row]) == p.Rule.Classes[1], s.Weight(row))
		}
	})
	if err != nil {
		return err
	}
	for fold, rule := range r.all() {
		if rule != nil {
			rule.MoveBoundary(metrics.Threshold(f.Settings.Threshold, slices.Concat(byFold[:fold], byFold[fold+1:])...))
		}
	}
	return fitted.CountHoldout(ctx, pool, from, f, r.Final.Models[0], t.Planned[0])
}

// Predict calls take with each candidate's predictions for some rows, out of fold if on is OnFolds. Calls for different
// candidates may be concurrent.
func Predict(ctx context.Context, pool *work.Pool, s *plan.TrainingSet, candidates []Rules, on model.On, rows []int32,
	take func(candidate int, p *classify.Predictions),
) error {
	// Neighbours with the same folds share their passes.
	for first, end := 0, 0; first < len(candidates); first = end {
		for end < len(candidates) && (on != model.OnFolds || candidates[end].partition.Is(candidates[first].partition)) {
			end++
		}
		parts, rules := [][]int32{rows}, make([]*classify.Rule, end-first)
		if on == model.OnFolds {
			parts = candidates[first].partition.Divide(rows)
		}
		for fold, rows := range parts {
			for i, c := range candidates[first:end] {
				if rules[i] = c.Final; c.Final != nil && on == model.OnFolds {
					rules[i] = c.Folds[fold]
				}
			}
			err := classify.Predict(ctx, pool, rules, classify.Want{Probabilities: true}, classify.Input{X: &s.X, Complete: true}, rows,
				func(i int, p *classify.Predictions) {
					if p.Rule != nil {
						take(first+i, p)
					}
				})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
