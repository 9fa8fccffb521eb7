// Package predict streams rows through their group's classifiers into a Parquet file.
package predict

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/store"
	"plabatch/internal/work"
)

// Job is what to predict, and with what.
type Job struct {
	Footer      *model.Footer
	Classifiers []*classify.Classifier // at least one
	// Picked says that the user chose the classifiers. Only their labels are written then, and if
	// they are all of one file they apply to every input.
	Picked bool
	// IgnoreKey applies the classifiers, which must share a key, to rows of any key or none.
	IgnoreKey bool
	Files     []store.File
	Keep      []string
}

// Tally counts the rows by what became of them, for one label. The counts add up to all rows.
type Tally struct {
	Label     string `json:"label"`
	Predicted int64  `json:"predicted"`
	Rest      int64  `json:"rest"` // scored, but not of the one class that the model knows
	// The others have neither a class nor a score.
	NoModel  int64 `json:"no_model"`
	Failed   int64 `json:"failed_model"`
	Missing  int64 `json:"missing"`
	Overflow int64 `json:"overflow"`
}

func (t *Tally) add(other Tally) {
	t.Predicted, t.Rest, t.NoModel = t.Predicted+other.Predicted, t.Rest+other.Rest, t.NoModel+other.NoModel
	t.Failed, t.Missing, t.Overflow = t.Failed+other.Failed, t.Missing+other.Missing, t.Overflow+other.Overflow
}

// Summary describes a finished job.
type Summary struct {
	Rows   int64   `json:"rows"`
	Labels []Tally `json:"labels"`
}

const (
	// spanCells is about how many cells of the input one worker scores at once.
	spanCells = 1 << 16
	// runRows is how many rows have their classifiers fetched into the CPU's cache together.
	runRows = 128
)

// Run writes a row for each row of the job's files, in their order.
func Run(ctx context.Context, pool *work.Pool, job *Job, to io.Writer) (*Summary, error) {
	routes, err := newRouter(job)
	if err != nil {
		return nil, err
	}
	kept, err := ingest.KeptFields(ctx, pool, job.Files, job.Keep)
	if err != nil {
		return nil, err
	}
	p := &predicting{router: routes, pool: pool}
	p.filling, p.full = newRowGroup(len(kept), len(p.labels)), newRowGroup(len(kept), len(p.labels))
	p.scorers.New = func() any { return classify.NewScorer(job.Footer) }
	var labels []dataset.Column
	for _, at := range routes.labels {
		label := job.Footer.Columns.Labels[at]
		labels, p.summary.Labels = append(labels, label), append(p.summary.Labels, Tally{Label: label.Name})
	}
	if p.output, err = newOutput(to, kept, labels); err != nil {
		return nil, err
	}
	columns := job.Footer.Columns
	if job.IgnoreKey {
		columns.By = nil
	}
	err = ingest.StreamBatches(ctx, pool, job.Files, columns, ingest.StreamOptions{Keep: job.Keep}, func(b *ingest.Batch) error { return p.batch(ctx, b) })
	if err != nil {
		return nil, err
	}
	for _, last := range []*rowGroup{p.full, p.filling} {
		if err := p.output.write(ctx, last); err != nil {
			return nil, err
		}
	}
	return &p.summary, p.output.file.Close()
}

type predicting struct {
	*router
	pool    *work.Pool
	scorers sync.Pool
	output  *output
	// One worker writes the full row group while the others start to fill the next.
	filling, full *rowGroup

	mu      sync.Mutex
	summary Summary
}

func (p *predicting) batch(ctx context.Context, b *ingest.Batch) error {
	p.update(b.File, b.Keys)
	if err := p.checkComplete(b); err != nil {
		return err
	}
	p.summary.Rows += int64(b.X.Rows)
	span := max(1, spanCells/b.X.Width)
	for first := 0; first < b.X.Rows; {
		rows := min(p.filling.room(), b.X.Rows-first)
		err := p.pool.Each(ctx, 1+work.SpanCount(rows, span), func(ctx context.Context, task int) error {
			if task == 0 {
				return p.output.write(ctx, p.full)
			}
			from := (task - 1) * span
			for label := range p.labels {
				p.score(b, label, first+from, first+min(rows, from+span), p.filling.rows+from)
			}
			return nil
		})
		if err != nil {
			return err
		}
		p.filling.extend(b.Kept, first, first+rows)
		if first += rows; p.filling.room() == 0 {
			p.filling, p.full = p.full, p.filling
		}
	}
	return nil
}

func (p *predicting) classifier(b *ingest.Batch, label, row int) *classify.Classifier {
	if b.Key == nil {
		return p.routes[label][0]
	}
	return p.routes[label][b.Key[row]]
}

// checkComplete applies --missing error to the rows that have a model.
func (p *predicting) checkComplete(b *ingest.Batch) error {
	if p.footer.Settings.Missing != model.MissingError {
		return nil
	}
	for _, row := range b.Incomplete {
		for label := range p.labels {
			if c := p.classifier(b, label, int(row)); c != nil && c.Failed == nil {
				cells := b.X.Row(int(row), make([]float64, b.X.Width))
				feature := slices.IndexFunc(cells, dataset.NotFinite)
				return fmt.Errorf("%q, row %d: column %q is null, NaN or infinite; to allow that, train with --missing drop or --missing mean",
					b.File.Path, b.FirstRow+int64(row), p.footer.Columns.ColumnOf(feature))
			}
		}
	}
	return nil
}

// score puts one label's results for the batch's rows from..to into the row group, starting at a row there.
func (p *predicting) score(b *ingest.Batch, label, from, to, at int) {
	scorer := p.scorers.Get().(*classify.Scorer)
	defer p.scorers.Put(scorer)
	classes, scores := p.filling.classes[label][at:], p.filling.scores[label][at:]
	passed, _ := slices.BinarySearch(b.Incomplete, int32(from))
	var tally Tally
	var run [runRows]*classify.Classifier
	for i := range to - from {
		row := from + i
		if i%runRows == 0 {
			for k := range min(runRows, to-row) {
				run[k] = p.classifier(b, label, row+k)
			}
			scorer.Fetch(run[:])
		}
		incomplete := passed < len(b.Incomplete) && int(b.Incomplete[passed]) == row
		if incomplete {
			passed++
		}
		class, score := dataset.NoClass, math.NaN()
		switch c := run[i%runRows]; {
		case c == nil:
			tally.NoModel++
		case c.Failed != nil:
			tally.Failed++
		case incomplete && p.footer.Settings.Missing == model.MissingDrop:
			tally.Missing++
		default:
			switch class, score = scorer.Predict(c, &b.X, row, incomplete); {
			case class != dataset.NoClass:
				tally.Predicted++
			case math.IsNaN(score):
				tally.Overflow++
			default:
				tally.Rest++
			}
		}
		classes[i], scores[i] = uint16(class), score
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.summary.Labels[label].add(tally)
}
