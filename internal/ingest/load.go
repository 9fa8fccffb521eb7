package ingest

import (
	"context"
	"fmt"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

// Load reads all files into one table.
func (in *Input) Load(ctx context.Context, pool *work.Pool, mem dataset.Allocator) (*dataset.Table, error) {
	defer in.freeCache()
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
	mem   dataset.Allocator
	table *dataset.Table
	extent
	isFloat32 bool
	rows      int      // of the table
	rowOf     []uint32 // the row for each position, or noRow; nil if every row keeps its position
}

func (in *Input) load(ctx context.Context, pool *work.Pool, mem dataset.Allocator, sources []*source, file store.File) (*dataset.Table, error) {
	keep := func(key []dataset.Value) bool { return in.keep == nil || in.keep(file, key) }
	width, _ := in.Columns.Widths()
	t := &dataset.Table{X: dataset.Matrix{Width: width}, Labels: make([][]uint16, len(in.classes))}
	l := loading{Input: in, mem: mem, table: t}
	var first int64
	for _, s := range sources {
		if s.err != nil && (len(in.Columns.By) > 0 || keep(nil)) {
			return nil, s.err
		}
		t.Sources = append(t.Sources, dataset.Source{Name: s.Name, Path: s.Path, First: first})
		if s.usable() {
			first += s.layout.Rows
		} else if s.pruned {
			t.Filtered += s.layout.Rows
		}
	}
	if len(in.Columns.By) == 0 && !keep(nil) {
		return t, nil
	}
	if err := l.selectRows(ctx, pool, sources); err != nil {
		return nil, err
	}
	selected := l.selected.count(l.positions)
	t.Filtered += int64(l.positions - selected)
	if selected == 0 {
		return t, nil
	}
	if err := l.arrange(ctx, pool, keep); err != nil {
		return nil, err
	}
	if t.Groups.Len() == 0 {
		return t, nil
	}
	_, l.rows = t.Groups.Rows(t.Groups.Len() - 1)
	l.dropUnusedSpans()
	l.isFloat32 = fitFloat32(sources)
	for _, read := range []func(context.Context, *work.Pool) error{l.readLabels, l.readWeights, l.readHeldOut, l.readIDs, l.readDense, l.readSparse} {
		if err := read(ctx, pool); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// dropUnusedSpans spares reading the spans that have no row in the table.
func (l *loading) dropUnusedSpans() {
	if l.rowOf == nil {
		return
	}
	l.spans = slices.DeleteFunc(slices.Clone(l.spans), func(s span) bool {
		from, to := s.positions()
		return !slices.ContainsFunc(l.rowOf[from:to], func(row uint32) bool { return row != noRow })
	})
}

// readDense sets the dense part of the matrix, and the list of rows that have a missing value.
func (l *loading) readDense(ctx context.Context, pool *work.Pool) error {
	t := l.table
	features, err := newTarget(l.mem, l.rows, t.X.Width, l.isFloat32, l.rowOf)
	if err != nil {
		return err
	}
	features.selected = l.selected
	if l.rowOf != nil {
		if err := touchPages(ctx, pool, features.Bytes()); err != nil {
			return err
		}
	}
	if err := l.fill(ctx, pool, features, l.columnGroups()); err != nil {
		return err
	}
	t.X = features.Matrix
	if t.Incomplete, err = dataset.Make[int32](l.mem, features.countIncomplete()); err != nil {
		return err
	}
	t.Incomplete = features.appendIncomplete(t.Incomplete[:0])
	l.setMissingFlags(&t.X, t.Incomplete)
	return nil
}

// selectRows applies --where, unless InferSchema already has.
func (l *loading) selectRows(ctx context.Context, pool *work.Pool, sources []*source) (err error) {
	if l.pooled != nil {
		l.extent = *l.pooled
	} else {
		l.extent, err = l.extentOf(ctx, pool, l.mem, sources)
	}
	return err
}

func (l *loading) readHeldOut(ctx context.Context, pool *work.Pool) error {
	t := l.table
	matches, err := l.holdoutWhere.apply(ctx, pool, l.mem, l.extent)
	t.HeldOut = matches
	if err != nil || matches == nil || t.Positions == nil {
		return err
	}
	if t.HeldOut, err = makeBools(l.mem, l.rows); err != nil {
		return err
	}
	for row, position := range t.Positions {
		t.HeldOut[row] = matches[position]
	}
	return nil
}

func (l *loading) readLabels(ctx context.Context, pool *work.Pool) error {
	t := l.table
	labels, err := l.scanLabels(ctx, pool)
	if err != nil {
		return err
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

func (l *loading) readWeights(ctx context.Context, pool *work.Pool) error {
	column := l.Columns.Weight
	if column == nil {
		return nil
	}
	weights, err := newTarget(l.mem, l.rows, 1, false, l.rowOf)
	if err != nil {
		return err
	}
	if err := l.fill(ctx, pool, weights, []columnGroup{*scalarGroup(column)}); err != nil {
		return err
	}
	if row := slices.IndexFunc(weights.F64, isBadWeight); row >= 0 {
		source, at := l.table.Origin(row)
		return &BadFile{source.Path, errWeight(at, column.Name, weights.F64[row])}
	}
	l.table.Weights = weights.F64
	return nil
}

func isBadWeight(weight float64) bool { return !(weight >= 0 && weight <= math.MaxFloat64) }

func errWeight(row int64, column string, weight float64) error {
	what := fmt.Sprint(weight)
	if math.IsNaN(weight) {
		what = "null or NaN"
	}
	return inCell(row, column, fmt.Errorf("the weight is %s, and must be finite and not negative", what))
}

// pieceCells is the least that is worth starting in the middle of a part for.
const pieceCells = 1 << 19

// fill decodes columnGroups of every span into their rows.
func (l *loading) fill(ctx context.Context, pool *work.Pool, to *target, groups []columnGroup) error {
	// Parts are cut into pieces only when whole ones would leave workers idle.
	pieces := 1
	if pool.Workers() > 1 && len(groups) > 0 {
		pieces = work.SpanCount(2*pool.Workers(), len(l.spans)*len(groups))
	}
	return eachColumn(ctx, pool, l.spans, len(groups), func(s span, file *opened, i int) error {
		group, reader := &groups[i], file.reader()
		for part, positions := range s.parts() {
			rows := positions.to - positions.from
			fill := func(reader *columnar.Reader, from, end int) error {
				f, err := group.open(to, s.source, reader, part, from)
				if err != nil {
					return err
				}
				defer f.close()
				return interval{positions.from + from, positions.from + end}.inSteps(ctx, dataset.SpanRows(group.width), f.fill)
			}
			if n := min(pieces, rows*group.width/pieceCells); n > 1 && group.divisible(s.source, reader, part) {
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
