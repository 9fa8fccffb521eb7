package fit_test

import (
	"context"
	"slices"
	"sync"
	"testing"

	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/sched"
	"plabatch/internal/train/fit"
	"plabatch/internal/train/plan"
	"plabatch/internal/train/plan/plantest"
)

// fitted takes a run's models to their verdicts, in teams for the given number of workers.
func fitted(t *testing.T, r *plantest.Run, workers int) map[string]model.Model {
	var mutex sync.Mutex
	models := map[string]model.Model{}
	r.Process(t, func(ctx context.Context, chunk sched.Chunk) error {
		chunk.Workers = workers
		var requests []fit.Request
		for s, target := range chunk.Targets {
			requests = append(requests, fit.Request{Set: s, Target: target})
		}
		_, err := fit.Run(ctx, r.Resources, r.Plan, chunk, requests, func(_ *plan.Target, m *model.Model) {
			mutex.Lock()
			defer mutex.Unlock()
			kept := *m
			kept.W = slices.Clone(m.W)
			models[m.Name] = kept
		})
		return err
	})
	return models
}

func TestEachModelGetsItsVerdict(t *testing.T) {
	const table = "case,x,label\nclose,90,0\nclose,101,0\nclose,102,1\nclose,900,1\nmixed,1,0\nmixed,2,1\nmixed,3,0\nmixed,4,0\nsame,1,0\n"
	for prove, want := range map[model.Prove][]model.Verdict{
		model.ProveAuto: {model.Separable, model.NonSeparable, model.SingleClass},
		model.ProveOff:  {model.LikelyNonSeparable, model.LikelyNonSeparable, model.SingleClass},
	} {
		r := plantest.New(t, ingest.Request{By: []string{"case"}}, func(f *model.Footer) { f.Settings.Epochs, f.Settings.Prove = 2, prove }, table)
		models := fitted(t, r, 1)
		near, mixed, same := models["case=close/label=1"], models["case=mixed/label=1"], models["case=same/label=1"]
		if got := []model.Verdict{near.Verdict, mixed.Verdict, same.Verdict}; !slices.Equal(got, want) || same.Bias >= 0 {
			t.Errorf("--prove %s gives %v, want %v", prove, got, want)
		}
		if prove == model.ProveOff {
			continue
		}
		if boundary := -near.Bias / near.W[0]; boundary <= 101 || boundary >= 102 || near.Source != model.FromSolver || near.Predictor == nil {
			t.Errorf("got %+v", near)
		}
		if len(mixed.Witness) != 3 || mixed.Witness[1].Row != 5 || mixed.Source != model.FromAverage || mixed.Predictor != nil {
			t.Errorf("got %+v", mixed)
		}
	}
}

func TestTeamsChangeNoWeightAndFoldsAreNotPublished(t *testing.T) {
	for _, rule := range []perceptron.Rule{perceptron.Averaged, perceptron.Pocket} {
		run := func(folds int) *plantest.Run {
			return plantest.New(t, ingest.Request{}, func(f *model.Footer) {
				f.Settings.Rule, f.Settings.Folds, f.Settings.Seeds = rule, folds, []int64{1, 2}
			}, plantest.Points(1, 300, 1, 4))
		}
		together, apart := fitted(t, run(3), 1), fitted(t, run(0), 12)
		for name, m := range together {
			if !slices.Equal(m.W, apart[name].W) || m.Bias != apart[name].Bias || len(together) != 12 {
				t.Errorf("%s: %q is %v in a team of %d, and %v alone", rule, name, m.Plane, len(together), apart[name].Plane)
			}
		}
	}
}
