package predict

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"plabatch/internal/classify"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

// Job is what to predict, and with what.
type Job struct {
	Models      *model.File
	Classifiers []*classify.Classifier // at least one
	// Picked says that the user chose the classifiers. Only their labels are written then, and if
	// they are all of one file they apply to every input.
	Picked bool
	// IgnoreKey applies the classifiers, which must share a key, to rows of any key or none.
	IgnoreKey bool
	Files     []store.File
}

// Tally counts the rows by what became of them, for one label. But for ByFallback, the counts add up to all rows.
type Tally struct {
	Label     string `json:"label"`
	Predicted int64  `json:"predicted"`
	Rest      int64  `json:"rest"` // scored, but not of the one class that the model knows
	// These have neither a class nor a score.
	NoModel  int64 `json:"no_model"`
	Failed   int64 `json:"failed_model"`
	Missing  int64 `json:"missing"`
	Overflow int64 `json:"overflow"`

	ByFallback int64 `json:"by_fallback,omitempty"`
}

func (t *Tally) add(other Tally) {
	t.Predicted += other.Predicted
	t.Rest += other.Rest
	t.NoModel += other.NoModel
	t.Failed += other.Failed
	t.Missing += other.Missing
	t.Overflow += other.Overflow
	t.ByFallback += other.ByFallback
}

// Summary describes the rows that a job has answered.
type Summary struct {
	Rows   int64   `json:"rows"`
	Labels []Tally `json:"labels"`
	// By column, the values that training never saw and the gaps that were filled.
	Unseen map[string]int64 `json:"unseen"`
	Filled map[string]int64 `json:"filled"`
}

// Predictor takes streamed rows to their groups' classifiers.
type Predictor struct {
	// Labels are the places of the footer's labels that it answers for.
	Labels []int

	job    *Job
	router *router
	spans  sync.Pool

	mutex   sync.Mutex
	summary Summary
}

// NewPredictor returns the answerer of a job.
func NewPredictor(job *Job, want classify.Want) (*Predictor, error) {
	routes, err := newRouter(job, want)
	if err != nil {
		return nil, err
	}
	a := &Predictor{Labels: routes.labels, job: job, router: routes, summary: Summary{Unseen: map[string]int64{}, Filled: map[string]int64{}}}
	a.spans.New = func() any { return &span{Predictor: a, scorer: classify.NewScorer(job.Models.Footer)} }
	for _, label := range a.Labels {
		a.summary.Labels = append(a.summary.Labels, Tally{Label: job.Models.Columns.Labels[label].Name})
	}
	return a, nil
}

// Stream yields the job's rows in order, in batches that are ready for Answer.
func (a *Predictor) Stream(ctx context.Context, pool *work.Pool, options ingest.StreamOptions, yield func(*ingest.Batch) error) (*Summary, error) {
	columns := a.job.Models.Columns
	options.Keys = a.job.Models.Keys()
	if a.job.IgnoreKey {
		columns.By = nil
	}
	return &a.summary, ingest.StreamBatches(ctx, pool, a.job.Files, columns, options, func(b *ingest.Batch) error {
		a.router.update(b.File, b.Keys)
		if err := a.checkComplete(b); err != nil {
			return err
		}
		a.countDrift(b)
		return yield(b)
	})
}

func (a *Predictor) countDrift(b *ingest.Batch) {
	a.summary.Rows += int64(b.X.Rows)
	columns := &a.job.Models.Columns
	missing := make([]int64, len(columns.Features))
	if a.job.Models.Settings.Missing.Fills() {
		columns.CountMissing(missing, &b.X, b.Incomplete)
	}
	for i, column := range columns.Features {
		if missing[i] > 0 {
			a.summary.Filled[column.Name] += missing[i]
		}
		if b.Unseen[i] > 0 {
			a.summary.Unseen[column.Name] += b.Unseen[i]
		}
	}
}

// Classifier returns the classifier of a row for one of Labels, or nil.
func (a *Predictor) Classifier(b *ingest.Batch, label, row int) *classify.Classifier {
	return a.panel(b, row).Members[label]
}

func (a *Predictor) panel(b *ingest.Batch, row int) *classify.Panel {
	if b.Key == nil {
		return a.router.routes[0]
	}
	return a.router.routes[b.Key[row]]
}

// checkComplete applies --missing error to the rows that have a model. Empty rows of CSV pass, as in training.
func (a *Predictor) checkComplete(b *ingest.Batch) error {
	if a.job.Models.Settings.Missing != model.MissingError {
		return nil
	}
	for _, row := range b.Incomplete {
		if _, empty := slices.BinarySearch(b.EmptyRows, int(b.FirstRow)+int(row)); empty {
			continue
		}
		for label := range a.Labels {
			if c := a.Classifier(b, label, int(row)); c != nil && c.Failed == nil {
				return fmt.Errorf("%q, row %d: column %q is null, NaN or infinite; to allow that, train with --missing drop, mean or flag",
					b.File.Path, b.FirstRow+int64(row), a.job.Models.Columns.FirstMissing(&b.X, row))
			}
		}
	}
	return nil
}
