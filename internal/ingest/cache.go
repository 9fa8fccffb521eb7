package ingest

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/sched/work"
)

// entryCache saves decoding a column and looking up its values twice. It omits the entries' stored values,
// since a second copy of those would double the memory of the table, and the codes that replay would not use.
type entryCache struct {
	mem       dataset.Allocator
	keepCodes bool
	whole     bool     // replay needs nothing else
	codes     []uint32 // by position, if each row has one entry; the runs are slices of it

	mu   sync.Mutex
	runs map[int]*feature.Entries // by the position of the first row
}

func newEntryCache(mem dataset.Allocator, column *feature.Column, positions int) (c *entryCache, err error) {
	traits := column.Traits()
	c = &entryCache{mem: mem, whole: column.Categorical, keepCodes: column.Categorical || traits.Shape == feature.MapShape, runs: map[int]*feature.Entries{}}
	if traits.IsOneHot() {
		c.codes, err = dataset.Make[uint32](mem, positions)
	}
	return c, err
}

// add may be called concurrently.
func (c *entryCache) add(position int, e *feature.Entries) (err error) {
	run := &feature.Entries{Rows: e.Rows}
	if c.codes != nil {
		run.Codes = c.codes[position:][:e.Rows]
		copy(run.Codes, e.Codes)
	} else if run.Starts, err = dataset.Clone(c.mem, e.Starts); err == nil && c.keepCodes {
		run.Codes, err = dataset.Clone(c.mem, e.Codes)
	}
	if err == nil && c.whole && e.Values != nil {
		run.Values, err = dataset.Clone(c.mem, e.Values)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs[position] = run
	return err
}

// eachRun calls visit with the cached entries, concurrently.
func (c *entryCache) eachRun(ctx context.Context, pool *work.Pool, visit func(position int, e *feature.Entries) error) error {
	positions := slices.Sorted(maps.Keys(c.runs))
	return pool.Each(ctx, len(positions), func(_ context.Context, i int) error { return visit(positions[i], c.runs[positions[i]]) })
}

// replay calls visit with the entries of a feature column, concurrently. It decodes only what is not cached.
// The cache may be nil unless the column is ragged, and then rows are as long as they were when it was filled.
func (l *loader) replay(ctx context.Context, pool *work.Pool, i int, cache *entryCache, visit func(int, *feature.Entries) error) error {
	column := &l.Columns.Features[i]
	switch {
	case cache != nil && cache.whole:
		return cache.eachRun(ctx, pool, visit)
	case column.Traits().Shape == feature.MapShape:
		return runTasks(ctx, pool, l.spans, cache.mapValuesTask(column.Name, visit))
	}
	return runTasks(ctx, pool, l.spans, l.reader.entries(i).task(l.selected, entryRows, func(position int, e *feature.Entries) error {
		if cache != nil && (cache.runs[position] == nil || !slices.Equal(cache.runs[position].Starts, e.Starts)) {
			return errors.New("the file changed while it was being read")
		}
		return visit(position, e)
	}))
}

// mapValuesTask decodes the values of a map, and joins them to their cached keys.
func (c *entryCache) mapValuesTask(name string, visit func(int, *feature.Entries) error) task {
	return task{step: entryRows, open: func(p part) (decoder, error) {
		chunk := p.chunk(name)
		if allNull(chunk.stored) {
			return decoder{func(int, int) error { return nil }, func() {}}, nil
		}
		numbers, err := p.reader.MapValues(p.index, chunk.column)
		var values []float64
		return decoder{func(position, _ int) error {
			e := *c.runs[position]
			values = scalar.Resize(values, len(e.Codes))
			if _, err := numbers.Read(values); err != nil {
				return inColumn(name, err)
			}
			maskSentinels(p.null, values)
			e.Values = values
			return visit(position, &e)
		}, func() { numbers.Close() }}, inColumn(name, err)
	}}
}
