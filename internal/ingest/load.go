package ingest

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/store"
	"plabatch/internal/work"
)

// Load reads all files into one table.
func (in *Input) Load(ctx context.Context, pool *work.Pool, mem dataset.Allocator) (*dataset.Table, error) {
	return in.load(ctx, pool, mem, in.sources, store.File{})
}

// LoadFile reads one file of an input that is PerFile, and may be called concurrently. An error in
// the file's content is a *BadFile. An empty file gives no Groups.
func (in *Input) LoadFile(ctx context.Context, pool *work.Pool, mem dataset.Allocator, i int) (*dataset.Table, error) {
	return in.load(ctx, pool, mem, in.sources[i:i+1], in.Files[i])
}

// loading is a table in the making.
type loading struct {
	*Input
	mem       dataset.Allocator
	table     *dataset.Table
	spans     []span
	positions int // the number of rows in the files
}

func (in *Input) load(ctx context.Context, pool *work.Pool, mem dataset.Allocator, sources []*source, file store.File) (*dataset.Table, error) {
	keep := func(key []dataset.Value) bool { return in.keep == nil || in.keep(file, key) }
	t := &dataset.Table{X: dataset.Matrix{Width: in.width()}, Labels: make([][]uint16, len(in.classes))}
	l := loading{Input: in, mem: mem, table: t}
	var first int64
	for _, s := range sources {
		if s.err != nil && (len(in.Columns.By) > 0 || keep(nil)) {
			return nil, s.err
		}
		if t.Sources = append(t.Sources, dataset.Source{Name: s.Name, Path: s.Path, First: first}); s.usable() {
			first += s.layout.Rows
		}
	}
	if l.spans, l.positions = spansOf(sources); l.positions == 0 {
		return t, nil
	}
	places, err := l.arrange(ctx, pool, keep)
	if err != nil {
		return nil, err
	}
	if t.Groups.Len() == 0 {
		return t, nil
	}
	if places != nil {
		l.spans = slices.DeleteFunc(l.spans, func(s span) bool {
			from, to := s.positions()
			return !slices.ContainsFunc(places[from:to], func(row uint32) bool { return row != nowhere })
		})
	}

	_, rows := t.Groups.Rows(t.Groups.Len() - 1)
	if err := l.readLabels(ctx, pool); err != nil {
		return nil, err
	}
	if err := l.readWeights(ctx, pool, rows, places); err != nil {
		return nil, err
	}
	if err := l.readIDs(ctx, pool); err != nil {
		return nil, err
	}
	features, err := newTarget(mem, rows, t.X.Width, in.narrow(sources), places)
	if err != nil {
		return nil, err
	}
	if err := l.fill(ctx, pool, features, in.stripes()); err != nil {
		return nil, err
	}
	t.X = features.Matrix
	if t.Incomplete, err = dataset.Make[int32](mem, features.countIncomplete()); err != nil {
		return nil, err
	}
	t.Incomplete = features.appendIncomplete(t.Incomplete[:0])
	return t, nil
}

func (l *loading) readLabels(ctx context.Context, pool *work.Pool) (err error) {
	t, labels := l.table, l.labels
	if len(labels) == 0 {
		if labels, err = scanAll[uint16](ctx, pool, l.mem, l.spans, l.positions, l.classes); err != nil {
			return err
		}
	}
	if t.Positions == nil {
		copy(t.Labels, labels)
		return nil
	}
	return pool.Each(ctx, len(labels), func(_ context.Context, i int) error {
		sorted, err := dataset.Make[uint16](l.mem, len(t.Positions))
		if err != nil {
			return err
		}
		for row, position := range t.Positions {
			sorted[row] = labels[i][position]
		}
		t.Labels[i] = sorted
		return nil
	})
}

func (l *loading) readWeights(ctx context.Context, pool *work.Pool, rows int, places []uint32) error {
	column := l.Columns.Weight
	if column == nil {
		return nil
	}
	weights, err := newTarget(l.mem, rows, 1, false, places)
	if err != nil {
		return err
	}
	if err := l.fill(ctx, pool, weights, []stripe{{columns: []dataset.Column{*column}, width: 1}}); err != nil {
		return err
	}
	for row, weight := range weights.F64 {
		if !(weight >= 0 && weight <= math.MaxFloat64) {
			source, at := l.table.Origin(row)
			what := fmt.Sprint(weight)
			if math.IsNaN(weight) {
				what = "null or NaN"
			}
			return &BadFile{source.Path, fmt.Errorf("row %d, column %q: the weight is %s, and must be finite and not negative", at, column.Name, what)}
		}
	}
	l.table.Weights = weights.F64
	return nil
}

// pieceCells is the least that is worth starting in the middle of a part for.
const pieceCells = 1 << 19

// fill decodes stripes of every span into their rows.
func (l *loading) fill(ctx context.Context, pool *work.Pool, to *target, stripes []stripe) error {
	// Parts are cut into pieces only when whole ones would leave workers idle.
	pieces := 1
	if pool.Workers() > 1 {
		pieces = work.SpanCount(2*pool.Workers(), len(l.spans)*len(stripes))
	}
	return eachColumn(ctx, pool, l.spans, len(stripes), func(s span, file *opened, i int) error {
		stripe, reader := &stripes[i], file.reader()
		for part := s.from; part < s.to; part++ {
			rows := s.layout.Parts[part].Rows
			fill := func(reader *columnar.Reader, from, end int) error {
				f, err := stripe.open(to, s.source, reader, part, from)
				if err != nil {
					return err
				}
				defer f.close()
				first, step := s.base+int(s.layout.Parts[part].First), dataset.SpanRows(stripe.width)
				for at := from; at < end && err == nil; at += step {
					err = cmp.Or(f.fill(first+at, min(step, end-at)), ctx.Err())
				}
				return err
			}
			if n := min(pieces, rows*stripe.width/pieceCells); n > 1 && stripe.divisible(s.source, reader, part) {
				err := each(ctx, pool, n, func(i int) error { return fill(file.reader(), i*rows/n, (i+1)*rows/n) })
				if err == nil {
					continue
				}
				// Pieces count on every vector having the same length. Only a whole pass can say which does not.
			}
			if err := fill(reader, 0, rows); err != nil {
				return err
			}
		}
		return nil
	})
}
