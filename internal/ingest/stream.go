package ingest

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/store"
	"plabatch/internal/work"
)

// StreamOptions says what a stream yields besides features and keys.
type StreamOptions struct {
	Keep            []string // names and globs of the columns for Batch.Kept
	Labels, Weights bool
	// Keys lists the keys of the models, so that a key whose type has changed is found by value.
	Keys iter.Seq[[]dataset.Value]
}

// Batch is some consecutive rows of a file. All but Kept is reused once yield returns.
type Batch struct {
	File       store.File
	FirstRow   int64
	X          dataset.Matrix // a missing value is NaN
	Incomplete []int32        // the rows of X that have one
	// Keys holds the file's distinct keys so far, and Key each row's index into it. Both are nil without By.
	Keys *dataset.Keys
	Key  []int32
	Kept []arrow.Array // of the types that KeptFields gives; they stay valid, and need no release
	// Labels has, for each label column, each row's class, dataset.NoClass or dataset.UnseenClass.
	Labels  [][]uint16
	Weights []float64 // nil if the file has no weight column
	// Unseen counts, for each of Columns.Features, the values in the batch that training never saw.
	Unseen []int64
}

// A batch has about batchCells cells, within these bounds on its rows.
const (
	batchCells   = 1 << 20
	minBatchRows = 64
	maxBatchRows = 1 << 16
)

// Stream is StreamBatches with kept columns alone.
func Stream(ctx context.Context, pool *work.Pool, files []store.File, columns dataset.Columns, keep []string, yield func(*Batch) error) error {
	return StreamBatches(ctx, pool, files, columns, StreamOptions{Keep: keep}, yield)
}

// StreamBatches yields every row of files, in order and in bounded memory, whatever the conditions in
// columns. Files without rows yield nothing.
func StreamBatches(ctx context.Context, pool *work.Pool, files []store.File, columns dataset.Columns, options StreamOptions, yield func(*Batch) error) error {
	in, err := newInput(ctx, pool, files, Request{})
	if err != nil {
		return err
	}
	s := streaming{Input: in, pool: pool, codes: make([][]uint32, len(columns.By))}
	in.Columns = dataset.Columns{Features: columns.Features, By: columns.By}
	if options.Labels {
		in.Columns.Labels, s.batch.Labels = columns.Labels, make([][]uint16, len(columns.Labels))
	}
	if err := in.bindColumns(options.Keys); err != nil {
		return err
	}
	for _, classes := range in.classes {
		classes.allowUnseen = true
	}
	if s.kept, err = in.keptFields(options.Keep); err != nil {
		return err
	}
	var longest int
	for _, source := range in.sources {
		for _, part := range source.layout.Parts {
			longest = max(longest, part.Rows)
		}
	}
	rows := min(max(batchCells/in.width(), minBatchRows), maxBatchRows, longest)
	if s.features, err = newTarget(dataset.Heap{}, rows, in.width(), in.narrow(in.sources), nil); err != nil {
		return err
	}
	if options.Weights && columns.Weight != nil {
		s.weight = columns.Weight
		if s.weights, err = newTarget(dataset.Heap{}, rows, 1, false, nil); err != nil {
			return err
		}
	}
	s.batch.Unseen = make([]int64, len(columns.Features))
	s.groups = in.columnGroups(s.batch.Unseen)
	for _, source := range in.sources {
		if err := s.file(ctx, source, yield); err != nil {
			return err
		}
	}
	return nil
}

type streaming struct {
	*Input
	pool              *work.Pool
	groups            []columnGroup
	kept              []arrow.Field
	weight            *dataset.Column
	features, weights *target
	index             *groupIndex
	codes             [][]uint32 // of the keys' columns
	batch             Batch
}

func (s *streaming) file(ctx context.Context, source *source, yield func(*Batch) error) error {
	file := source.opened(ctx)
	defer file.close()
	s.index, s.batch.File = s.newGroupIndex(), source.File
	reader := file.reader()
	for part := range source.layout.Parts {
		if err := s.part(ctx, source, reader, part, yield); err != nil {
			return err
		}
	}
	return nil
}

// step reads the next n rows of some columns into the batch.
type step struct {
	read  func(n int) error
	close func()
}

// openSteps returns the steps of a part. They must be closed even if there is an error.
func (s *streaming) openSteps(source *source, reader *columnar.Reader, part int) (steps []step, err error) {
	b := &s.batch
	for i := range s.groups {
		f, err := s.groups[i].open(s.features, source, reader, part, 0)
		if err != nil {
			return steps, err
		}
		steps = append(steps, step{func(n int) error { return f.fill(0, n) }, f.close})
	}
	for i, v := range slices.Concat(s.index.columns, s.classes) {
		e, err := v.encoder(source, reader, part)
		if err != nil {
			return steps, err
		}
		var codes []uint32
		steps = append(steps, step{func(n int) error {
			codes = scalar.Resize(codes, n)
			err := e.read(codes, nil)
			if label := i - len(s.codes); label < 0 {
				s.codes[i] = codes
			} else {
				b.Labels[label] = scalar.Resize(b.Labels[label], n)
				storeCodes(b.Labels[label], codes)
			}
			return err
		}, e.close})
	}
	for i, field := range s.kept {
		k, err := openKept(source, reader, part, field)
		if err != nil {
			return steps, err
		}
		steps = append(steps, step{func(n int) (err error) { b.Kept[i], err = k.read(n); return inColumn(field.Name, err) }, k.close})
	}
	if b.Weights = nil; s.weight == nil || source.matches(s.weight.Name) == nil {
		return steps, nil
	}
	if _, err := source.check(&use{Column: s.weight, role: "a weight", numeric: true}); err != nil {
		return steps, err
	}
	f, err := scalarGroup(s.weight).open(s.weights, source, reader, part, 0)
	if err != nil {
		return steps, err
	}
	return append(steps, step{func(n int) error {
		if err := f.fill(0, n); err != nil {
			return err
		}
		b.Weights = s.weights.F64[:n]
		if row := slices.IndexFunc(b.Weights, isBadWeight); row >= 0 {
			return errWeight(b.FirstRow+int64(row), s.weight.Name, b.Weights[row])
		}
		return nil
	}, f.close}), nil
}

func (s *streaming) part(ctx context.Context, source *source, reader *columnar.Reader, part int, yield func(*Batch) error) error {
	var steps []step
	defer func() {
		for _, step := range steps {
			step.close()
		}
	}()
	steps, err := s.openSteps(source, reader, part)
	if err != nil {
		return blame(ctx, source.Path, err)
	}

	b, rows := &s.batch, source.layout.Parts[part].Rows
	for at := 0; at < rows; at += s.features.Rows {
		n := min(s.features.Rows, rows-at)
		clear(s.features.incomplete)
		clear(s.features.Residual)
		clear(b.Unseen)
		b.FirstRow, b.Kept = source.layout.Parts[part].First+int64(at), make([]arrow.Array, len(s.kept))
		if err := each(ctx, s.pool, len(steps), func(i int) error { return steps[i].read(n) }); err != nil {
			return blame(ctx, source.Path, err)
		}
		b.X, b.Incomplete = s.features.Slice(0, n), s.features.appendIncomplete(b.Incomplete[:0])
		if len(s.codes) > 0 {
			if err := s.index.combine(ctx, s.codes, nil); err != nil {
				return err
			}
			b.Keys, b.Key = &s.index.keys, scalar.View[int32](dataset.Bytes(s.codes[0]))
		}
		if err := yield(b); err != nil {
			return err
		}
	}
	return nil
}
