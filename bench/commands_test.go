package bench

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"plabatch/internal/classify"
	"plabatch/internal/classify/predict"
	"plabatch/internal/ingest"
	"plabatch/internal/kernel"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
	"plabatch/internal/perceptron"
	"plabatch/internal/sched"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
	"plabatch/internal/train"
)

// workload is an input and the flags of train.
type workload struct {
	name string
	shape
	layout
	request ingest.Request
	// flags changes the default settings, if it is set.
	flags func(*model.Settings)
}

var (
	tableRows = shape{rows: 20_000, width: 16, labels: 1, noise: 0.02}

	groups = workload{"groups", tableRows, layout{groups: 50, copies: 1}, byStore, nil}
	pairs  = workload{"pairs", shape{rows: 5_000, width: 64, labels: 3, narrow: true, noise: 0.02}, layout{vector: true, groups: 1, copies: 1}, pooled, nil}
	sparse = workload{
		"sparse", shape{rows: 20_000, width: 4, labels: 1, noise: 0.1}, layout{groups: 1_000, copies: 1},
		ingest.Request{Labels: []string{"label"}, Categorical: []string{"store"}}, nil,
	}
)

func (w workload) with(name string, flags func(*model.Settings)) workload {
	w.name, w.flags = name, flags
	return w
}

func (w workload) job(b *testing.B, out string) train.Job {
	job := train.Job{Inputs: store.Inputs{Paths: []string{w.write(b, w.draw(b, 0))}}, Request: w.request, Settings: model.DefaultSettings(perceptron.Averaged), Out: out}
	if w.flags != nil {
		w.flags(&job.Settings)
	}
	return job
}

func newResources(b *testing.B) sched.Resources {
	return sched.Resources{Pool: work.NewPool(runtime.GOMAXPROCS(0)), Memory: newMemory(b), Kernel: kernel.Available()[0], Progress: new(sched.Progress)}
}

// run trains, and checks that the workload takes the path that it is there to time.
func (w workload) run(b *testing.B, resources sched.Resources, job train.Job) *train.Summary {
	summary, err := train.Run(b.Context(), resources, job)
	check(b, err)
	if _, width := summary.Columns.Widths(); (width > 0) != (w.request.Categorical != nil) {
		b.Fatalf("%d features are sparse", width)
	}
	if classes := int64(1) << w.labels; summary.Models != summary.Classifiers*classes*(classes-1)/2 || !summary.Published() {
		b.Fatalf("%d classifiers have %d models, of which %d failed", summary.Classifiers, summary.Models, summary.Failed.Count)
	}
	return summary
}

// BenchmarkTrain times the whole command, from files to a models file that no disk has to sync.
func BenchmarkTrain(b *testing.B) {
	for _, w := range []workload{
		groups.with("textbook", func(s *model.Settings) {
			*s = model.DefaultSettings(perceptron.Classic)
			s.Order, s.Scale, s.Prove = perceptron.Cyclic, model.ScaleNone, model.ProveOff
		}),
		groups.with("default", nil),
		groups.with("holdout", func(s *model.Settings) { s.Holdout = 0.2 }),
		pairs,
		pairs.with("folds", func(s *model.Settings) { s.Folds = 3 }),
		sparse,
		{"csv", tableRows, layout{csv: true, groups: 5, copies: 1}, pooled, nil},
	} {
		b.Run(w.name, func(b *testing.B) {
			job, resources := w.job(b, os.DevNull), newResources(b)
			var updates int64
			repeat(b, func() { updates = w.run(b, resources, job).Updates })
			b.ReportMetric(float64(updates), "updates")
		})
	}
}

// applyModels trains on each workload, and times the use of its models on the same rows.
func applyModels(b *testing.B, workloads []workload, want classify.Want, use func(*testing.B, *work.Pool, *predict.Predictor, []store.File) error) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			training, resources := w.job(b, filepath.Join(b.TempDir(), "models.parquet")), newResources(b)
			w.run(b, resources, training)
			repeat(b, func() {
				models, err := modelfile.Open(b.Context(), training.Out)
				check(b, err)
				predictor, err := predict.New(models, predict.Options{Want: want})
				check(b, err)
				files, err := store.List(b.Context(), training.Paths)
				check(b, err)
				check(b, use(b, resources.Pool, predictor, files))
			})
		})
	}
}

func BenchmarkPredict(b *testing.B) {
	probabilities := pairs.with("probabilities", func(s *model.Settings) { s.Folds = 2 })
	applyModels(b, []workload{groups, pairs, probabilities, sparse}, classify.Want{Scores: true, Probabilities: true}, func(b *testing.B, pool *work.Pool, p *predict.Predictor, files []store.File) error {
		_, err := p.Run(b.Context(), pool, files, predict.Output{Parquet: io.Discard})
		return err
	})
}

func BenchmarkEvaluate(b *testing.B) {
	applyModels(b, []workload{groups, pairs}, classify.Want{Probabilities: true}, func(b *testing.B, pool *work.Pool, p *predict.Predictor, files []store.File) error {
		_, err := metrics.Input(b.Context(), pool, p, files)
		return err
	})
}
