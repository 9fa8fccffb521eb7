// Package predict streams rows through their groups' classifiers, and writes the answers.
package predict

import (
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/classify"
	"plabatch/internal/ingest"
	"plabatch/internal/sched/work"
)

// Output says what to write.
type Output struct {
	To io.Writer
	// AsStream writes an Arrow stream in place of a Parquet file.
	AsStream   bool
	Keep       []string
	AllClasses bool // adds every class's probability
}

// Run writes a row for each row of the job's files, in their order.
func Run(ctx context.Context, pool *work.Pool, job *Job, to Output) (*Summary, error) {
	predictor, err := NewPredictor(job, classify.Want{Scores: true, Probabilities: true})
	if err != nil {
		return nil, err
	}
	var (
		out *writer
		// One worker writes the full row group while the others start to fill the next.
		filling, full *rowGroup
	)
	start := func(kept []arrow.Field) (err error) {
		if out, err = newWriter(to, kept, job.Models.Footer, predictor.Labels); err == nil {
			filling, full = out.newRowGroup(), out.newRowGroup()
		}
		return err
	}
	summary, err := predictor.Stream(ctx, pool, ingest.StreamOptions{Keep: to.Keep, Start: start}, func(b *ingest.Batch) error {
		for first, span := 0, SpanRows(b); first < b.X.Rows; {
			rows := min(filling.buffer(), b.X.Rows-first)
			err := pool.Each(ctx, 1+work.SpanCount(rows, span), func(ctx context.Context, task int) error {
				if task == 0 {
					return out.write(ctx, full)
				}
				return predictor.Predict(b, first+(task-1)*span, first+min(rows, task*span), func(run Predictions) {
					filling.labels[run.Label].set(filling.rows-first, run)
				})
			})
			if err != nil {
				return err
			}
			filling.extend(b.Kept, first, first+rows)
			first += rows
			if filling.buffer() == 0 {
				filling, full = full, filling
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, last := range []*rowGroup{full, filling} {
		if err := out.write(ctx, last); err != nil {
			return nil, err
		}
	}
	return summary, out.close()
}
