package predict

import (
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/classify"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

// Output says what to write, and where.
type Output struct {
	// Parquet takes a Parquet file. If it is nil, the sink that Open returns takes record batches.
	Parquet    io.Writer
	Open       func(*arrow.Schema) Sink
	Keep       []string
	AllClasses bool // adds every class's probability
	Explain    int  // adds so many reasons
}

// Sink takes record batches, which it may keep.
type Sink interface {
	Write(arrow.RecordBatch) error
	Close() error
}

// Run writes a row for each row of some files, in their order.
func (p *Predictor) Run(ctx context.Context, pool *work.Pool, files []store.File, to Output) (*Summary, error) {
	if to.AllClasses && p.Settings.Folds == 0 {
		return nil, finding.InvalidOptions.Errorf("--all-classes needs probabilities, which these models lack: train them with --folds 5")
	}
	var out *writer
	// One worker writes the full row group while the others start to fill the next.
	var filling, full *rowGroup
	start := func(kept []arrow.Field) (err error) {
		if out, err = newWriter(to, kept, p); err == nil {
			filling, full = out.newRowGroup(), out.newRowGroup()
		}
		return err
	}
	summary, err := p.Stream(ctx, pool, files, ingest.StreamOptions{Keep: to.Keep, KeepID: true, Start: start}, func(b Batch) error {
		for first, span := 0, b.SpanRows(); first < b.X.Rows; {
			rows := min(filling.capacity(), b.X.Rows-first)
			shift := filling.rows - first
			filling.extend(b.Kept, first, first+rows)
			err := pool.Each(ctx, 1+work.SpanCount(rows, span), func(ctx context.Context, task int) error {
				if task == 0 {
					return out.write(ctx, full)
				}
				return b.Predict(first+(task-1)*span, first+min(rows, task*span), func(label int, p *classify.Predictions) {
					filling.labels[label].set(shift, classify.Input{X: &b.X, Earlier: b.Also}, p)
				})
			})
			if err != nil {
				return err
			}
			if first += rows; filling.capacity() == 0 {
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
