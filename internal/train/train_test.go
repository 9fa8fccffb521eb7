package train

import (
	"errors"
	"io"
	"path/filepath"
	"slices"
	"testing"

	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
	"plabatch/internal/perceptron"
	"plabatch/internal/store"
	"plabatch/internal/train/plan/plantest"
)

// newJob returns a job with a classifier for each shop of a table.
func newJob(t *testing.T, table string) Job {
	return Job{
		Inputs: store.Inputs{Paths: []string{plantest.Save(t, table)}}, Request: ingest.Request{By: []string{"shop"}},
		Settings: model.DefaultSettings(perceptron.Averaged), Out: filepath.Join(t.TempDir(), "models.parquet"),
	}
}

func TestTheSummaryAddsUpTheModelsAndAgreesWithThePreview(t *testing.T) {
	job := newJob(t, plantest.Points(1, 600, 4, 3)+"9,1,1,\n0,,1,1\n")
	job.Settings.Missing, job.Settings.Holdout, job.Request.Where = model.MissingDrop, 0.25, []string{"shop != 3"}
	preview, err := Preview(t.Context(), plantest.Resources(t, 2), job)
	plantest.Check(t, err)
	s, err := Run(t.Context(), plantest.Resources(t, 2), job)
	plantest.Check(t, err)
	file, err := modelfile.Open(t.Context(), job.Out)
	plantest.Check(t, err)
	var held, updates int64
	for _, c := range file.Classifiers {
		held += c.Evaluation.Rows
		for _, m := range c.Models {
			updates += m.Updates
		}
	}
	for _, s := range []*Summary{s, preview} {
		if got, want := []int64{s.Rows, s.Filtered, s.Dropped, s.HeldOut, s.Models, s.Classifiers}, []int64{452, 150, 2, held, 9, 3}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	if s.Updates != updates || s.Evaluation[0].Rows != held || s.Trained != 9 || preview.Trained != 0 || preview.Accuracy != nil {
		t.Errorf("got %+v, and the preview %+v", s, preview)
	}
}

func TestOnlyARunThatPassesEverythingIsPublished(t *testing.T) {
	for want, change := range map[string]func(*Job){
		"models.parquet":          func(*Job) {},
		"models.parquet.rejected": func(job *Job) { job.Gates.MinAccuracy = new(1.0) },
		"":                        func(job *Job) { job.BeforePublish = func(*Summary) error { return io.ErrClosedPipe } },
	} {
		job := newJob(t, plantest.Points(1, 200, 2, 2))
		change(&job)
		s, err := Run(t.Context(), plantest.Resources(t, 2), job)
		var got string
		if left, _ := filepath.Glob(job.Out + "*"); len(left) > 0 {
			got = filepath.Base(left[len(left)-1])
		}
		if got != want || errors.Is(err, io.ErrClosedPipe) != (want == "") || err == nil && s.Published() != (want == "models.parquet") {
			t.Errorf("left %q, want %q: %v", got, want, err)
		}
	}
}
