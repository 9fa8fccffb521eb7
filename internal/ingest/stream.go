package ingest

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/store"
	"plabatch/internal/work"
)

// Batch is some consecutive rows of a file. X, Incomplete and Key are reused once yield returns.
type Batch struct {
	File       store.File
	FirstRow   int64
	X          dataset.Matrix // a missing value is NaN
	Incomplete []int32        // the rows of X that have one
	// Keys holds the file's distinct keys so far, and Key each row's index into it. Both are nil without By.
	Keys *dataset.Keys
	Key  []int32
	Kept []arrow.Array // of the types that KeptFields gives; they stay valid, and need no release
}

// A batch has about batchCells cells, within these bounds on its rows.
const (
	batchCells   = 1 << 20
	minBatchRows = 64
	maxBatchRows = 1 << 16
)

// Stream yields the features, keys and kept columns of files, in order and in bounded memory. Files
// without rows yield nothing.
func Stream(ctx context.Context, pool *work.Pool, files []store.File, columns dataset.Columns, keep []string, yield func(*Batch) error) error {
	in, err := newInput(ctx, pool, files, Request{})
	if err != nil {
		return err
	}
	in.Columns = dataset.Columns{Features: columns.Features, By: columns.By}
	if err := in.bindColumns(); err != nil {
		return err
	}
	s := streaming{Input: in, pool: pool, stripes: in.stripes(), codes: make([][]uint32, len(columns.By))}
	if s.kept, err = in.keptFields(keep); err != nil {
		return err
	}
	var longest int
	for _, source := range in.sources {
		for _, part := range source.layout.Parts {
			longest = max(longest, part.Rows)
		}
	}
	rows := min(max(batchCells/in.width(), minBatchRows), maxBatchRows, longest)
	if s.to, err = newTarget(dataset.Heap{}, rows, in.width(), in.narrow(in.sources), nil); err != nil {
		return err
	}
	for _, source := range in.sources {
		if err := s.file(ctx, source, yield); err != nil {
			return err
		}
	}
	return nil
}

type streaming struct {
	*Input
	pool    *work.Pool
	stripes []stripe
	kept    []arrow.Field
	to      *target
	ring    *keyring
	codes   [][]uint32
	batch   Batch
}

func (s *streaming) file(ctx context.Context, source *source, yield func(*Batch) error) error {
	file := source.opened(ctx)
	defer file.close()
	s.ring, s.batch.File = newKeyring(s.Columns.By), source.File
	reader := file.reader()
	for part := range source.layout.Parts {
		if err := s.part(ctx, source, reader, part, yield); err != nil {
			return err
		}
	}
	return nil
}

func (s *streaming) part(ctx context.Context, source *source, reader *columnar.Reader, part int, yield func(*Batch) error) error {
	var steps []func(n int) error // each reads the next n rows of some columns
	var closers []func()
	defer func() {
		for _, closer := range closers {
			closer()
		}
	}()
	err := guarded(func() error {
		for i := range s.stripes {
			f, err := s.stripes[i].open(s.to, source, reader, part, 0)
			if err != nil {
				return err
			}
			steps, closers = append(steps, func(n int) error { return f.fill(0, n) }), append(closers, f.close)
		}
		for i, v := range s.ring.columns {
			c, err := v.coder(source, reader, part)
			if err != nil {
				return err
			}
			steps, closers = append(steps, func(n int) error { s.codes[i] = scalar.Resize(s.codes[i], n); return c.read(s.codes[i]) }), append(closers, c.close)
		}
		for i, field := range s.kept {
			k, err := openKept(ctx, source, reader, part, field)
			if err != nil {
				return err
			}
			closers = append(closers, k.close)
			steps = append(steps, func(n int) (err error) { s.batch.Kept[i], err = k.read(n); return inColumn(field.Name, err) })
		}
		return nil
	})
	if err != nil {
		return blame(ctx, source.Path, err)
	}

	b, rows := &s.batch, source.layout.Parts[part].Rows
	for at := 0; at < rows; at += s.to.Rows {
		n := min(s.to.Rows, rows-at)
		clear(s.to.incomplete)
		clear(s.to.Residual)
		b.Kept = make([]arrow.Array, len(s.kept))
		if err := each(ctx, s.pool, len(steps), func(i int) error { return steps[i](n) }); err != nil {
			return blame(ctx, source.Path, err)
		}
		b.FirstRow, b.X, b.Incomplete = source.layout.Parts[part].First+int64(at), s.to.Slice(0, n), s.to.appendIncomplete(b.Incomplete[:0])
		if len(s.codes) > 0 {
			s.ring.combine(s.codes)
			b.Keys, b.Key = &s.ring.keys, scalar.View[int32](dataset.Bytes(s.codes[0]))
		}
		if err := yield(b); err != nil {
			return err
		}
	}
	return nil
}
