// Package verify finds the rows of stored models in their data again, and checks their claims.
package verify

import (
	"context"
	"errors"
	"slices"

	"plabatch/internal/audit"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/sched"
	"plabatch/internal/store"
	"plabatch/internal/train/fit"
	"plabatch/internal/train/plan"
)

// Result is the outcome of checking a models file against data.
type Result struct {
	Models int          `json:"models"`
	False  finding.List `json:"false"` // a finding for each model with a false claim
}

// checkedModel is a model that the data calls for, and its first false claim or "".
type checkedModel struct{ name, fault string }

// faults maps the names of a set's models to their first false claims.
type faults map[string]string

// Run checks the claims of a models file from the data alone. The history of training cannot be checked.
func Run(ctx context.Context, res sched.Resources, models *model.File, files []store.File) (*Result, error) {
	result, seen := &Result{Models: len(models.Models())}, map[string]bool{}
	d, err := Open(ctx, res, models, files)
	if err == nil {
		defer d.Close()
		err = Walk(ctx, d, sched.Stages[[]checkedModel]{Process: d.check, Write: func(targets [][]checkedModel) error {
			for _, m := range slices.Concat(targets...) {
				if seen[m.name] = true; m.fault != "" {
					result.False.Addf(m.name, "%s", m.fault)
				}
			}
			return nil
		}})
	}
	// Data that no longer fits the models' columns has changed, which is a finding and no error.
	if errors.As(err, new(*ingest.UnseenClass)) || errors.Is(err, plan.ErrMissing) {
		result.False.Addf("", "the data has changed: %v", err)
		return result, nil
	}
	for _, m := range models.Models() {
		if !seen[m.Name] && m.Verdict != model.Failed {
			result.False.Addf(m.Name, "the data has no rows for it")
		}
	}
	return result, err
}

// check returns the models of each of a chunk's targets.
func (d *Data) check(ctx context.Context, chunk sched.Chunk) (targets [][]checkedModel, err error) {
	for _, s := range chunk.Sets {
		found := faults{}
		for _, t := range s.Targets {
			if err := d.checkFailures(ctx, chunk, s, t, found); err != nil {
				return nil, err
			}
		}
		err := d.Cases(s, func(*model.Model) bool { return true }, func(cases []*Case) error { return d.checkModels(ctx, cases, found) })
		if err == nil {
			err = d.checkClassifiers(ctx, s, found)
		}
		if err != nil {
			return nil, err
		}
		for _, t := range s.Targets {
			var models []checkedModel
			for _, m := range t.Planned {
				if found[m.Name] == "" && d.stored[m.Name].Altered {
					found[m.Name] = "it fails its checksum, so it was damaged or edited"
				}
				models = append(models, checkedModel{m.Name, found[m.Name]})
			}
			targets = append(targets, models)
		}
	}
	return targets, nil
}

// checkFailures checks that the file has a target's models, and that those which it calls failed do fail.
func (d *Data) checkFailures(ctx context.Context, chunk sched.Chunk, s *plan.TrainingSet, t *plan.Target, found faults) error {
	const usable = "it is failed, but its data can be used"
	overflowed := *t
	overflowed.Planned, overflowed.Folds = nil, nil
	for _, planned := range t.Planned {
		switch m := d.stored[planned.Name].Model; {
		case planned.Verdict == model.Failed && (m == nil || m.Verdict != model.Failed):
			found[planned.Name] = planned.Message
		case m == nil:
			found[planned.Name] = "the data calls for this model, but the file lacks it"
		case m.Verdict != model.Failed || planned.Verdict == model.Failed:
		case planned.SingleClass():
			found[m.Name] = usable
		case !d.Plan.Settings.WarmStart: // a warm start cannot be repeated, so its overflow is taken on trust
			overflowed.Planned = append(overflowed.Planned, planned)
		}
	}
	if overflowed.Planned == nil {
		return nil
	}
	fitted, err := fit.Run(ctx, d.Resources, d.Plan, chunk, []fit.Request{{Set: s, Target: &overflowed}}, nil)
	if err != nil {
		return err
	}
	for _, m := range fitted[0].Models {
		if m.Verdict != model.Failed {
			found[m.Name] = usable
		}
	}
	return nil
}

func (d *Data) checkModels(ctx context.Context, cases []*Case, found faults) error {
	claims, each := make([]audit.Claim, len(cases)), make([]string, len(cases))
	for i, c := range cases {
		claims[i] = audit.Claim{Plane: c.Model.Plane, Examples: c.Training}
	}
	results, err := audit.Check(ctx, d.Pool, cases[0].X, claims)
	if err != nil {
		return err
	}
	err = d.Pool.Each(ctx, len(cases), func(ctx context.Context, i int) (err error) {
		each[i], err = cases[i].verify(ctx, results[i])
		return err
	})
	for i, c := range cases {
		found[c.Model.Name] = each[i]
	}
	return err
}
