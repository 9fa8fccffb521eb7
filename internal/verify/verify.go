// Package verify finds the rows of stored models in their data again, and checks their claims.
package verify

import (
	"context"
	"errors"
	"sync"

	"plabatch/internal/audit"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
	"plabatch/internal/sched"
	"plabatch/internal/sched/compute"
	"plabatch/internal/store"
	"plabatch/internal/train/fit"
	"plabatch/internal/train/plan"
)

// Result is the outcome of checking a models file against data.
type Result struct {
	Models int          `json:"models"`
	False  finding.List `json:"false"` // a finding for each model with a false claim
}

// verifier is an audit under way.
type verifier struct {
	compute.Resources
	stored map[string]*model.Model // by name
	faults sync.Map                // from a model's name to its first false claim
	seen   map[string]bool         // the names that the data calls for
	result Result
}

// Run checks the claims of a models file from the data alone. The account of training cannot be checked.
func Run(ctx context.Context, res compute.Resources, models *model.File, inputs []string) (*Result, error) {
	v := &verifier{Resources: res, stored: byName(models), seen: map[string]bool{}, result: Result{Models: len(models.Models)}}
	files, err := store.List(ctx, inputs)
	if err != nil {
		return nil, err
	}
	err = v.checkFiles(ctx, models, files)
	// Data that no longer fits the models' columns has changed, which is a finding and no error.
	if errors.As(err, new(*ingest.UnseenClass)) || errors.Is(err, plan.ErrMissing) {
		v.result.False.Addf("", "the data has changed: %v", err)
		return &v.result, nil
	}
	for _, m := range models.Models {
		if !v.seen[m.Name] && m.Verdict != model.Failed {
			v.result.False.Addf(m.Name, "the data has no rows for it")
		}
	}
	return &v.result, err
}

func (v *verifier) checkFiles(ctx context.Context, models *model.File, files []store.File) error {
	memory := v.Memory.NewArena()
	defer memory.Free()
	p, input, err := Reopen(ctx, v.Resources, memory, models, files)
	if err != nil {
		return err
	}
	evaluator := metrics.NewEvaluator(v.Resources, p, nil)
	return sched.Run(ctx, v.Resources, p, input, sched.Stages{
		Process: func(ctx context.Context, chunk sched.Chunk) error {
			for _, s := range chunk.Sets {
				if err := v.checkSet(ctx, evaluator, p, s); err != nil {
					return err
				}
			}
			return nil
		},
		Write: sched.OneByOne(v.compare),
	})
}

func (v *verifier) checkSet(ctx context.Context, evaluator *metrics.Evaluator, p *plan.Plan, s *plan.TrainingSet) error {
	if err := confirmOverflows(ctx, v.Resources, p, s, v.stored); err != nil {
		return err
	}
	if err := visitSet(ctx, v.Resources, p, s, v.stored, v.checkModels); err != nil {
		return err
	}
	return v.checkClassifiers(ctx, evaluator, p, s)
}

func (v *verifier) checkModels(ctx context.Context, cases []*Case) error {
	var claims []audit.Claim
	for _, c := range cases {
		claims = append(claims, audit.Claim{Plane: c.Model.Plane, Examples: c.Training})
	}
	found, err := audit.Check(ctx, v.Pool, cases[0].X, claims)
	if err != nil {
		return err
	}
	return v.Pool.Each(ctx, len(cases), func(ctx context.Context, i int) error {
		fault, err := cases[i].verify(ctx, v.Pool, found[i])
		if fault != "" {
			v.faults.Store(cases[i].Model.Name, fault)
		}
		return err
	})
}

// confirmOverflows trains again each model that the file says failed in training, and fails it if it overflows.
// A warm start cannot be repeated, so its failure is taken on trust.
func confirmOverflows(ctx context.Context, res compute.Resources, p *plan.Plan, s *plan.TrainingSet, stored map[string]*model.Model) (err error) {
	for m := range s.Models() {
		claimed := stored[m.Name]
		if claimed == nil || claimed.Verdict != model.Failed || m.Verdict == model.Failed || m.SingleClass() {
			continue
		}
		overflows := p.Settings.WarmStart
		if !overflows {
			if overflows, err = fit.Overflows(ctx, res, p, m); err != nil {
				return err
			}
		}
		if overflows {
			m.Fail(claimed.Message)
		}
	}
	return nil
}

// compare adds a finding for each of a classifier's models that the file lacks or gets wrong.
func (v *verifier) compare(c *plan.Classifier) error {
	for _, planned := range c.Models {
		m, findings := v.stored[planned.Name], &v.result.False
		v.seen[planned.Name] = true
		fault, faulty := v.faults.Load(planned.Name)
		switch {
		case planned.Verdict == model.Failed && (m == nil || m.Verdict != model.Failed):
			findings.Addf(planned.Name, "%s", planned.Message)
		case m == nil:
			findings.Addf(planned.Name, "the data calls for this model, but the file lacks it")
		case m.Verdict == model.Failed && planned.Verdict != model.Failed:
			findings.Addf(m.Name, "it is failed, but its data can be used")
		case faulty:
			findings.Addf(m.Name, "%s", fault)
		case m.Altered:
			findings.Addf(m.Name, "it fails its checksum, so it was damaged or edited")
		}
	}
	return nil
}
