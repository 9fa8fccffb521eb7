package evaluate

import (
	"context"
	"slices"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/metrics/calibrate"
	"plabatch/internal/model"
	"plabatch/internal/sched/work"
	"plabatch/internal/train/fit"
	"plabatch/internal/train/plan"
)

// Rules is a fitted target at one point of the sweep.
type Rules struct {
	// Final is what predict would apply, and Folds has its stand-in for each fold's rows. Any is nil if it had
	// no rows to train on, or a model that failed.
	Final *classify.Rule
	Folds []*classify.Rule
}

// Assemble returns the rules at one point of the sweep. If there are folds, it calibrates them all.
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
	if rules.Final, err = ruleOf(fitted.Models); rules.Final == nil || fitted.Folds == nil {
		return rules, err
	}
	rules.Folds = make([]*classify.Rule, len(fitted.Folds))
	for fold, models := range fitted.Folds {
		if rules.Folds[fold], err = ruleOf(models); err != nil {
			return rules, err
		}
	}
	data := calibrate.Data{Set: fitted.Set, Classes: fitted.Target.Classes, Scaler: fitted.Scaler}
	calibrations, err := calibrate.Fit(ctx, pool, data, rules.Final, rules.Folds)
	for i, r := range append(slices.Clip(rules.Folds), rules.Final) {
		if r != nil && err == nil {
			r.Calibrations = calibrations[i]
		}
	}
	return rules, err
}

// Predict passes take each candidate's predictions for some rows of their set. On folds, a row is predicted by the
// rule that did not train on it. It may call take concurrently for different candidates.
func Predict(ctx context.Context, pool *work.Pool, s *plan.TrainingSet, candidates []Rules, on model.On, rows []int32,
	take func(candidate int, p *classify.Predictions),
) error {
	parts := [][]int32{rows}
	if on == model.OnFolds {
		parts = s.ByFold(rows)
	}
	rules := make([]*classify.Rule, len(candidates))
	for fold, rows := range parts {
		for i, c := range candidates {
			if rules[i] = c.Final; c.Final != nil && on == model.OnFolds {
				rules[i] = c.Folds[fold]
			}
		}
		err := classify.Predict(ctx, pool, rules, classify.Want{Probabilities: true}, classify.Input{X: &s.X, Complete: true}, rows,
			func(candidate int, p *classify.Predictions) {
				if p.Rule != nil {
					take(candidate, p)
				}
			})
		if err != nil {
			return err
		}
	}
	return nil
}
