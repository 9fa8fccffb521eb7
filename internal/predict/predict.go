// Package predict streams rows through their group's classifiers into a Parquet file.
package predict

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/array"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/model"
	"plabatch/internal/store"
	"plabatch/internal/work"
)

// Job is what to predict, and with what.
type Job struct {
	Footer      *model.Footer
	Classifiers []*model.Classifier // at least one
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
	// resultCells bounds the rows times labels that are scored before any is written.
	resultCells = 1 << 20
	// spanCells is about how many cells of the input one worker scores at once.
	spanCells = 1 << 16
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
	p.scorers.New = func() any { return job.Footer.NewScorer() }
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
	err = ingest.Stream(ctx, pool, job.Files, columns, job.Keep, func(b *ingest.Batch) error { return p.batch(ctx, b) })
	if err == nil {
		err = p.flush(ctx)
	}
	if err != nil {
		return nil, err
	}
	return &p.summary, p.output.file.Close()
}

type predicting struct {
	*router
	pool    *work.Pool
	scorers sync.Pool
	output  *output
	// One worker writes the waiting results while the others score the next.
	next, waiting results

	mu      sync.Mutex
	summary Summary
}

func (p *predicting) flush(ctx context.Context) error {
	if p.waiting.scores == nil {
		return nil
	}
	return p.output.write(ctx, &p.waiting)
}

func (p *predicting) batch(ctx context.Context, b *ingest.Batch) error {
	p.update(b.File, b.Keys)
	if err := p.checkComplete(b); err != nil {
		return err
	}
	p.summary.Rows += int64(b.X.Rows)
	step, span := max(1, resultCells/len(p.labels)), max(1, spanCells/b.X.Width)
	for first := 0; first < b.X.Rows; first += step {
		rows := min(step, b.X.Rows-first)
		p.prepare(b, first, rows)
		err := p.pool.Each(ctx, 1+work.SpanCount(rows, span), func(ctx context.Context, task int) error {
			if task == 0 {
				return p.flush(ctx)
			}
			for label := range p.labels {
				p.score(b, label, first, (task-1)*span, min(rows, task*span))
			}
			return nil
		})
		if err != nil {
			return err
		}
		p.next, p.waiting = p.waiting, p.next
	}
	return nil
}

// prepare makes room for the results of some rows of a batch.
func (p *predicting) prepare(b *ingest.Batch, first, rows int) {
	r := &p.next
	r.kept, r.classes, r.scores = r.kept[:0], scalar.Resize(r.classes, len(p.labels)), scalar.Resize(r.scores, len(p.labels))
	for _, column := range b.Kept {
		r.kept = append(r.kept, array.NewSlice(column, int64(first), int64(first+rows)))
	}
	for label := range p.labels {
		r.classes[label], r.scores[label] = scalar.Resize(r.classes[label], rows), scalar.Resize(r.scores[label], rows)
	}
}

func (p *predicting) classifier(b *ingest.Batch, label, row int) *model.Classifier {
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
				feature := slices.IndexFunc(cells, func(x float64) bool { return math.IsNaN(x - x) })
				return fmt.Errorf("%q: row %d: the feature %q is null, NaN or infinite; to allow that, train with --missing drop or --missing mean",
					b.File.Path, b.FirstRow+int64(row), p.footer.Columns.FeatureNames()[feature])
			}
		}
	}
	return nil
}

// score fills in one label's results from..to, which are those of the batch's rows from first on.
func (p *predicting) score(b *ingest.Batch, label, first, from, to int) {
	scorer := p.scorers.Get().(*model.Scorer)
	defer p.scorers.Put(scorer)
	classes, scores := p.next.classes[label], p.next.scores[label]
	passed, _ := slices.BinarySearch(b.Incomplete, int32(first+from))
	var tally Tally
	for i := from; i < to; i++ {
		row := first + i
		incomplete := passed < len(b.Incomplete) && int(b.Incomplete[passed]) == row
		if incomplete {
			passed++
		}
		class, score := dataset.NoClass, math.NaN()
		switch c := p.classifier(b, label, row); {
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
