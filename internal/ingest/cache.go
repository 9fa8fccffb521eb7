package ingest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/sched/work"
)

// cachedEntries spares a column from being decoded and looked up again. It leaves out the entries' values,
// since a second copy of those would double the memory of the table, and the indices of vectors.
type cachedEntries struct {
	codes []uint32 // of a category, by position; the chunks are pieces of it

	mu     sync.Mutex
	chunks []entries // in any order
}

// add may be called concurrently.
func (c *cachedEntries) add(mem dataset.Allocator, column *feature.Column, e *entries) (err error) {
	chunk := entries{position: e.position, rows: e.rows}
	if e.starts == nil {
		chunk.codes = c.codes[e.position:][:e.rows]
		copy(chunk.codes, e.codes)
	} else if chunk.starts, err = cloneTo(mem, e.starts); err == nil && column.HasLevels() {
		chunk.codes, err = cloneTo(mem, e.codes)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.chunks = append(c.chunks, chunk)
	return err
}

// freeCache lets training reuse the memory of the cached entries. A later Load would decode them again.
func (in *Input) freeCache() {
	if in.scratch != nil {
		in.cachedEntries = nil
		in.scratch.Free()
	}
}

// cloneTo copies values while a file is being read.
func cloneTo[T dataset.Plain](mem dataset.Allocator, values []T) ([]T, error) {
	clone, err := dataset.Make[T](mem, len(values))
	if err != nil {
		return nil, allocationError{err}
	}
	copy(clone, values)
	return clone, nil
}

// decodeEntries decodes a column, and calls visit with its entries, concurrently.
func (l *loading) decodeEntries(ctx context.Context, pool *work.Pool, column *feature.Column, levels *vocabulary, visit func(*entries) error) error {
	return eachColumn(ctx, pool, l.spans, 1, func(s span, file *opened, _ int) error {
		return eachEntries(ctx, s, file, column, levels, l.selected, visit)
	})
}

var errChanged = errors.New("the file changed while it was being read")

// replay calls visit with a column's entries, concurrently. It decodes only what is not in cached, which
// may be nil for a category. A ragged column's rows are as long as they were when they were cached.
func (l *loading) replay(ctx context.Context, pool *work.Pool, column *feature.Column, levels *vocabulary, cached *cachedEntries, visit func(*entries)) error {
	if cached == nil {
		return l.decodeEntries(ctx, pool, column, levels, func(e *entries) error { visit(e); return nil })
	}
	slices.SortFunc(cached.chunks, func(a, b entries) int { return cmp.Compare(a.position, b.position) })
	switch column.Form {
	case feature.Map:
		return eachColumn(ctx, pool, l.spans, 1, func(s span, file *opened, _ int) error {
			return inColumn(column.Name, cached.replayMap(ctx, s, file, s.column(column.Name), visit))
		})
	case feature.SparseVector:
		return l.decodeEntries(ctx, pool, column, levels, func(e *entries) error {
			if before := cached.within(e.position, e.position+e.rows); len(before) != 1 || !slices.Equal(before[0].starts, e.starts) {
				return errChanged
			}
			visit(e)
			return nil
		})
	default:
		return pool.Each(ctx, len(cached.chunks), func(_ context.Context, i int) error { visit(&cached.chunks[i]); return nil })
	}
}

// within returns the chunks that start at the positions from..to. The chunks must have been sorted.
func (c *cachedEntries) within(from, to int) []entries {
	compare := func(e entries, position int) int { return cmp.Compare(e.position, position) }
	first, _ := slices.BinarySearchFunc(c.chunks, from, compare)
	end, _ := slices.BinarySearchFunc(c.chunks, to, compare)
	return c.chunks[first:end]
}

// replayMap decodes the values of a span's maps, and joins them to their cached keys.
func (c *cachedEntries) replayMap(ctx context.Context, s span, file *opened, field int, visit func(*entries)) error {
	if allNull(s.field(field)) {
		return nil
	}
	reader := file.reader()
	var values []float64
	for part, positions := range s.parts() {
		numbers, err := reader.MapValues(part, field)
		if err != nil {
			return err
		}
		for _, e := range c.within(positions.from, positions.to) {
			values = scalar.Resize(values, len(e.codes))
			if _, err = numbers.Read(values); err == nil {
				err = ctx.Err()
			}
			if err != nil {
				break
			}
			e.values = values
			visit(&e)
		}
		numbers.Close()
		if err != nil {
			return err
		}
	}
	return nil
}
