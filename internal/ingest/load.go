package ingest

import (
	"context"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

// Load reads all files into one table.
func (in *Input) Load(ctx context.Context, pool *work.Pool, mem dataset.Allocator) (*dataset.Table, error) {
	if in.scratch != nil {
		// Training reuses the memory of the cached entries. A later Load would decode them again.
		defer func() { in.cachedEntries = nil; in.scratch.Free() }()
	}
	return in.load(ctx, pool, mem, in.sources, store.File{})
}

// LoadFile reads one file of an input that is PerFile, and may be called concurrently. An error in
// the file's content is a *BadFile. An empty file gives no Groups.
func (in *Input) LoadFile(ctx context.Context, pool *work.Pool, mem dataset.Allocator, i int) (*dataset.Table, error) {
	return in.load(ctx, pool, mem, in.sources[i:i+1], in.Files[i])
}

// loader builds one table.
type loader struct {
	*Input
	mem   dataset.Allocator
	table *dataset.Table
	extent
	isFloat32 bool
	rows      int // of the table
	rowOf     rowMap
}

func (in *Input) load(ctx context.Context, pool *work.Pool, mem dataset.Allocator, sources []*source, file store.File) (*dataset.Table, error) {
	keep := func(key []dataset.Value) bool { return in.keep == nil || in.keep(file, key) }
	width, _ := in.Columns.Widths()
	t := &dataset.Table{X: dataset.Matrix{Width: width}, Labels: make([][]uint16, len(in.Columns.Labels))}
	l := loader{Input: in, mem: taggedAllocator{mem}, table: t}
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
	var err error
	if in.pooled != nil {
		l.extent = *in.pooled
	} else if l.extent, err = in.extentOf(ctx, pool, mem, sources); err != nil {
		return nil, err
	}
	selected := l.selected.Count(l.positions)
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
	l.isFloat32 = in.reader.fitsFloat32(sources)
	for _, read := range []func(context.Context, *work.Pool) error{l.readLabels, l.readWeights, l.readHeldOut, l.readIDs, l.readDense, l.readSparse} {
		if err := read(ctx, pool); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// dropUnusedSpans avoids reading the spans that have no row in the table.
func (l *loader) dropUnusedSpans() {
	if l.rowOf == nil {
		return
	}
	l.spans = slices.DeleteFunc(slices.Clone(l.spans), func(s span) bool {
		from, to := s.positions()
		return !slices.ContainsFunc(l.rowOf[from:to], func(row uint32) bool { return row != noRow })
	})
}

// readDense sets the dense part of the matrix, and the list of rows that have a missing value.
func (l *loader) readDense(ctx context.Context, pool *work.Pool) error {
	t := l.table
	b, err := newDenseBuilder(l.mem, l.rows, t.X.Width, l.isFloat32, l.rowOf)
	if err == nil && l.rowOf != nil {
		err = touchPages(ctx, pool, b.Bytes())
	}
	if err != nil {
		return err
	}
	b.selected = l.selected
	var tasks []task
	for _, g := range l.reader.groups {
		if cache := l.cachedEntries[g.columns[0].Name]; cache != nil {
			g.cached = cache.codes
		}
		tasks = append(tasks, g.task(b))
	}
	if err := runTasks(ctx, pool, l.spans, tasks...); err != nil {
		return err
	}
	if t.Incomplete, err = dataset.Make[int32](l.mem, b.countIncomplete()); err != nil {
		return err
	}
	t.X, t.Incomplete = b.Matrix, b.appendIncomplete(t.Incomplete[:0])
	l.reader.derive(&t.X, t.Incomplete)
	return nil
}

// touchPages has each worker fault in its own share of some memory, whose content is lost. Workers that
// scatter rows over fresh memory would all fault on the same huge pages, and each clear a copy.
func touchPages(ctx context.Context, pool *work.Pool, memory []byte) error {
	const page, share = 4 << 10, 8 << 20
	return pool.Spans(ctx, len(memory), share, func(_, from, to int) error {
		for at := from; at < to; at += page {
			memory[at] = 0
		}
		return nil
	})
}

func (l *loader) readHeldOut(ctx context.Context, pool *work.Pool) error {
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

func (l *loader) readLabels(ctx context.Context, pool *work.Pool) (err error) {
	t := l.table
	copy(t.Labels, l.cachedLabels)
	for i := range t.Labels {
		if t.Labels[i] == nil && err == nil {
			t.Labels[i], err = dataset.Make[uint16](l.mem, l.positions)
		}
	}
	if err == nil {
		err = runTasks(ctx, pool, l.spans, l.reader.labelTasks(l.selected, t.Labels, l.cachedLabels)...)
	}
	if err != nil || t.Positions == nil {
		return err
	}
	return pool.Each(ctx, len(t.Labels), func(_ context.Context, i int) error {
		sorted, err := dataset.Make[uint16](l.mem, l.rows)
		byPosition := t.Labels[i]
		for row := range sorted {
			sorted[row] = byPosition[t.Positions[row]]
		}
		t.Labels[i] = sorted
		return err
	})
}

func (l *loader) readWeights(ctx context.Context, pool *work.Pool) error {
	column := l.Columns.Weight
	if column == nil {
		return nil
	}
	b, err := newDenseBuilder(l.mem, l.rows, 1, false, l.rowOf)
	if err == nil {
		err = runTasks(ctx, pool, l.spans, weightsTask(column, b))
	}
	if err != nil {
		return err
	}
	l.table.Weights = b.F64
	return checkWeights(column, b.F64, func(i int) (string, int64) {
		file, row := l.table.Origin(i)
		return file.Path, row
	})
}
