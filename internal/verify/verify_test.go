package verify_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
	"plabatch/internal/perceptron"
	"plabatch/internal/sched"
	"plabatch/internal/store"
	"plabatch/internal/train"
	"plabatch/internal/train/plan/plantest"
	"plabatch/internal/verify"
)

// trained returns a job that has run: on two shops, with a fallback, a holdout and probabilities.
func trained(t *testing.T) train.Job {
	job := train.Job{
		Inputs: store.Inputs{Paths: []string{plantest.Save(t, plantest.Points(1, 400, 2, 2))}}, Request: ingest.Request{By: []string{"shop"}},
		Settings: model.DefaultSettings(perceptron.Averaged), Out: filepath.Join(t.TempDir(), "models.parquet"),
	}
	job.Settings.Fallback, job.Settings.Holdout, job.Settings.Folds = 10, 0.3, 3
	_, err := train.Run(t.Context(), plantest.Resources(t, 2), job)
	plantest.Check(t, err)
	return job
}

func TestEachFalseClaimOfAClassifierIsFound(t *testing.T) {
	job := trained(t)
	for _, c := range []struct {
		phrase string
		change func(*model.Classifier)
	}{
		{"", func(*model.Classifier) {}},
		{"evaluation", func(c *model.Classifier) { c.Evaluation.Confusion[0].Weight++ }},
		{"evaluation", func(c *model.Classifier) { c.Evaluation.AUC += 1e-9 }},
		{"evaluation", func(c *model.Classifier) { c.Evaluation.Majority ^= 1 }},
		{"evaluation", func(c *model.Classifier) { c.Evaluation.On = model.OnTraining }},
		{"evaluation", func(c *model.Classifier) { c.Evaluation = nil }},
		{"evaluation", func(c *model.Classifier) { c.Lead().Calibration.Slope *= 1.01 }},
		{"profile", func(c *model.Classifier) { c.Profile.Rows++ }},
		{"checksum", func(c *model.Classifier) { c.Lead().Altered = true }},
	} {
		file, err := modelfile.Open(t.Context(), job.Out)
		plantest.Check(t, err)
		c.change(file.Classifiers[1])
		result, err := verify.Run(t.Context(), plantest.Resources(t, 2), file, listed(t, job))
		plantest.Check(t, err)
		found := result.False.First
		if len(found) != min(len(c.phrase), 1) || len(found) > 0 && (found[0].Code != finding.FalseClaim || found[0].Model != "shop=1/label=1" || !strings.Contains(found[0].Reason, c.phrase)) {
			t.Errorf("found %v, want %q", found, c.phrase)
		}
	}
}

func TestRevisitGivesEachModelItsRowsAndWitness(t *testing.T) {
	job := trained(t)
	file, err := modelfile.Open(t.Context(), job.Out)
	plantest.Check(t, err)
	d, err := verify.Open(t.Context(), plantest.Resources(t, 2), file, listed(t, job))
	plantest.Check(t, err)
	var visited atomic.Int64
	visit := func(cases []*verify.Case) error {
		for _, c := range cases {
			witness, err := c.Witness()
			if visited.Add(1); err != nil || len(witness) != 4 || int64(len(c.Training)) != c.Model.Rows || int64(len(c.Holdout)) != c.Model.HoldoutRows {
				t.Errorf("%s has %d and %d rows, and the witness %v: %v", c.Model.Name, len(c.Training), len(c.Holdout), witness, err)
			}
		}
		return t.Context().Err()
	}
	plantest.Check(t, verify.Walk(t.Context(), d, sched.Stages[int]{Process: func(_ context.Context, chunk sched.Chunk) (_ []int, err error) {
		for _, s := range chunk.Sets {
			err = errors.Join(err, d.Cases(s, func(*model.Model) bool { return true }, visit))
		}
		return nil, err
	}}))
	if visited.Load() != 3 {
		t.Errorf("visited %d models", visited.Load())
	}
}

func listed(t *testing.T, job train.Job) []store.File {
	files, err := store.List(t.Context(), job.Paths)
	plantest.Check(t, err)
	return files
}
