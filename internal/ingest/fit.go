package ingest

import (
	"context"
	"slices"
	"sync/atomic"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/sched/work"
)

// fitting learns the classes of the labels, and fits the feature columns that need it.
type fitting struct {
	*Input
	classes []*feature.Vocabulary      // for each label; nil if its classes are known
	columns []*feature.Column          // the features that are fitted
	fitters []*feature.Fitter          // for each of those
	zeroed  []atomic.Int64             // likewise, for Zeroed
	byName  map[string]*feature.Fitter // set by finish
	rows    atomic.Int64               // that --where selects
}

func (in *Input) newFitting(maxLevels int) *fitting {
	c := &in.Columns
	f := &fitting{Input: in, classes: make([]*feature.Vocabulary, len(c.Labels)), byName: map[string]*feature.Fitter{}}
	for i := range c.Labels {
		if c.Labels[i].Values == nil {
			f.classes[i] = feature.NewVocabulary(&c.Labels[i], feature.OfClasses, feature.MaxClasses)
		}
	}
	limits := feature.Limits{Rows: in.Rows(), Levels: maxLevels}
	for i := range c.Features {
		if kind, ok := c.Features[i].Encoder().(feature.EntryEncoder); ok {
			f.columns, f.fitters = append(f.columns, &c.Features[i]), append(f.fitters, kind.Fit(limits))
		}
	}
	f.zeroed, in.Zeroed = make([]atomic.Int64, len(f.columns)), map[string]int64{}
	return f
}

// makeCaches lets Load reuse the codes of pooled files.
func (f *fitting) makeCaches(mem dataset.Allocator) (err error) {
	for i := 0; i < len(f.classes) && err == nil; i++ {
		if f.classes[i] != nil {
			f.cachedLabels[i], err = dataset.Make[uint16](mem, f.pooled.positions)
		}
	}
	if f.scratch != nil {
		mem = f.scratch
	}
	f.cachedEntries = map[string]*entryCache{}
	for i := 0; i < len(f.columns) && err == nil; i++ {
		if !f.fitters[i].Sampled {
			f.cachedEntries[f.columns[i].Name], err = newEntryCache(taggedAllocator{mem}, f.columns[i], f.pooled.positions)
		}
	}
	return err
}

// scan reads some rows. With --per-file, it reads into forks of the vocabularies, so that a bad file adds no values.
func (f *fitting) scan(ctx context.Context, pool *work.Pool, e extent) error {
	fork := func(v *feature.Vocabulary) *feature.Vocabulary {
		if f.perFile && v != nil {
			return v.Fork()
		}
		return v
	}
	classes, levels := make([]*feature.Vocabulary, len(f.classes)), make([]*feature.Vocabulary, len(f.fitters))
	var tasks []task
	for i, v := range f.classes {
		if classes[i] = fork(v); v != nil {
			tasks = append(tasks, codesTask(classes[i], e.selected, f.cachedLabels[i]))
		}
	}
	for i, fitter := range f.fitters {
		levels[i] = fork(fitter.Levels)
	}
	err := runTasks(ctx, pool, e.spans, tasks...)
	if err == nil {
		err = eachSpan(ctx, pool, e.spans, len(f.fitters), func(s span, file *openFile, i int) error {
			if f.fitters[i].Abandoned() {
				return nil
			}
			return f.fitters[i].Tolerate(s.run(ctx, file, f.fitTask(i, levels[i], e.selected)))
		})
	}
	if err != nil {
		return err
	}
	f.rows.Add(int64(e.selected.Count(e.positions)))
	for i := 0; f.perFile && i < len(classes) && err == nil; i++ {
		err = f.classes[i].Merge(classes[i])
	}
	for i := 0; f.perFile && i < len(levels) && err == nil; i++ {
		err = f.fitters[i].Tolerate(f.fitters[i].Levels.Merge(levels[i]))
	}
	return err
}

func (f *fitting) fitTask(i int, levels *feature.Vocabulary, selected dataset.Mask) task {
	cache := f.cachedEntries[f.columns[i].Name]
	return entriesOf(f.columns[i], levels).task(selected, entryRows, func(position int, e *feature.Entries) error {
		if !f.columns[i].Categorical {
			f.zeroed[i].Add(e.CountIncomplete(selected.From(position)))
		}
		if err := f.fitters[i].Add(e, levels, selected.From(position)); err != nil || cache == nil {
			return err
		}
		return cache.add(position, e)
	})
}

// learnValues reads all rows, and sets the Values of the columns.
func (f *fitting) learnValues(ctx context.Context, pool *work.Pool, mem dataset.Allocator) error {
	if f.cachedLabels = make([][]uint16, len(f.classes)); !f.perFile {
		if err := f.makeCaches(mem); err != nil {
			return err
		}
	}
	if err := f.eachExtent(ctx, pool, f.scan); err != nil {
		return err
	}
	if f.rows.Load() == 0 {
		return f.where.errNoRows()
	}
	return each(ctx, pool, len(f.classes)+len(f.fitters), func(i int) error {
		if i < len(f.classes) {
			return f.sortClasses(ctx, i)
		}
		return f.sortLevels(ctx, pool, i-len(f.classes))
	})
}

func (f *fitting) sortClasses(ctx context.Context, i int) error {
	if f.classes[i] == nil {
		return nil
	}
	recoded, err := f.classes[i].Sort(ctx)
	if err != nil {
		return err
	}
	if !slices.IsSorted(recoded) {
		recode(f.cachedLabels[i], recoded)
	}
	return f.classes[i].CheckClasses(f.rows.Load())
}

func (f *fitting) sortLevels(ctx context.Context, pool *work.Pool, i int) error {
	fitter, cache := f.fitters[i], f.cachedEntries[f.columns[i].Name]
	if fitter.Levels == nil || fitter.Abandoned() {
		return nil
	}
	recoded, err := fitter.Levels.Sort(ctx)
	if err != nil || cache == nil {
		return err
	}
	return cache.eachRun(ctx, pool, func(_ int, e *feature.Entries) error { recode(e.Codes, recoded); return nil })
}

// recode replaces each code that stands for a value with the one that sorting gave it.
func recode[T code](codes []T, recoded []uint32) {
	for i, old := range codes {
		if int(old) < len(recoded) {
			codes[i] = T(recoded[old])
		}
	}
}

// finish completes the columns, gathers their warnings, and leaves out those that do not suit.
func (f *fitting) finish(ctx context.Context, pool *work.Pool, disjoint bool) error {
	for _, classes := range f.classes {
		if classes != nil {
			f.Warnings = append(f.Warnings, classes.ClassWarnings()...)
		}
	}
	reasons := make([]*feature.Ignored, len(f.columns))
	var problems []error
	for i, column := range f.columns {
		reason, err := f.fitters[i].Finish(feature.Training{
			Rows: f.rows.Load(), Disjoint: disjoint,
			CopiedLabel: func() (*feature.Column, error) { return f.copiedLabel(ctx, pool, column) },
		})
		if rows := f.zeroed[i].Load(); rows > 0 && !column.IsMeasurement() {
			f.Zeroed[column.Name] = rows
		}
		problems = append(problems, err)
		reasons[i], f.byName[column.Name] = reason, f.fitters[i]
		f.Warnings = append(f.Warnings, f.fitters[i].Warnings...)
	}
	f.leaveOut(reasons)
	return together(problems)
}

// addMissingFlags adds a 0/1 feature for each numeric column that has a missing value in a selected row, or for all.
func (in *Input) addMissingFlags(ctx context.Context, pool *work.Pool, all bool) error {
	features := slices.DeleteFunc(slices.Clone(in.Columns.Features), func(c feature.Column) bool { return c.Traits().KeepsZeros })
	hasMissing := make([]atomic.Bool, len(features))
	err := in.eachExtent(ctx, pool, func(ctx context.Context, pool *work.Pool, e extent) error {
		groups := groupColumns(features, in.sources[0].null)
		return eachSpan(ctx, pool, e.spans, len(groups), func(s span, file *openFile, i int) error {
			return findMissing(ctx, s, file, groups[i], e.selected, hasMissing[groups[i].index:][:len(groups[i].columns)])
		})
	})
	for i, column := range features {
		if all || hasMissing[i].Load() {
			in.Columns.Features = append(in.Columns.Features, feature.NewMissingFlag(column.Name))
		}
	}
	return err
}

// findMissing decodes a span of a group's columns into a small buffer, and marks those that have a missing value.
func findMissing(ctx context.Context, s span, file *openFile, g denseGroup, selected dataset.Mask, hasMissing []atomic.Bool) error {
	const bufferCells = 1 << 14
	step, columnWidth := max(1, bufferCells/g.width), g.width/len(g.columns)
	b, err := newDenseBuilder(dataset.Heap{}, step, g.width, false, make(rowMap, step))
	if err != nil {
		return err
	}
	g.offset = 0
	var incomplete []int32
	return s.run(ctx, file, task{step: step, open: func(p part) (decoder, error) {
		d, err := g.task(b).open(p)
		return decoder{func(position, n int) error {
			for i := range n {
				if b.rowOf[i] = uint32(i); !selected.Has(position + i) {
					b.rowOf[i] = noRow
				}
			}
			clear(b.incomplete)
			err := d.read(0, n)
			incomplete = b.appendIncomplete(incomplete[:0])
			for _, row := range incomplete {
				for j := range hasMissing {
					if !hasMissing[j].Load() && slices.ContainsFunc(b.Row(int(row), nil)[j*columnWidth:][:columnWidth], dataset.NotFinite) {
						hasMissing[j].Store(true)
					}
				}
			}
			return err
		}, d.close}, err
	}})
}
