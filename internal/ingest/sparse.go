package ingest

import (
	"context"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/sched/work"
)

// sparseBuilder lays the entries of some columns side by side in rows. It first counts the entries of ragged
// columns, and then adds all columns in order. Workers may take different rows of one column at once.
type sparseBuilder struct {
	dataset.Sparse
	rowOf  rowMap
	filled []uint32 // how many entries each row has so far
}

func newSparseBuilder(mem dataset.Allocator, rows int, rowOf rowMap) (b *sparseBuilder, err error) {
	b = &sparseBuilder{rowOf: rowOf}
	if b.Starts, err = dataset.Zeros[int64](mem, rows+1); err == nil {
		b.filled, err = dataset.Zeros[uint32](mem, rows)
	}
	return b, err
}

// count reserves space for the entries of a column, if it is ragged.
func (b *sparseBuilder) count(position int, e *feature.Entries) {
	for i := 0; i+1 < len(e.Starts); i++ {
		if row := b.rowOf.at(position + i); row != noRow {
			b.Starts[row+1] += e.Starts[i+1] - e.Starts[i]
		}
	}
}

// build follows the counting. It calls entries for each column in turn, which must pass all its entries to add.
func (b *sparseBuilder) build(mem dataset.Allocator, columns []feature.Column,
	entries func(column int, add func(position int, e *feature.Entries) error) error) (*dataset.Sparse, error) {
	if err := b.allocate(mem, columns); err != nil {
		return nil, err
	}
	for i := range columns {
		offset, width := b.Width, columns[i].Width()
		if err := entries(i, func(position int, e *feature.Entries) error { b.add(position, e, offset, width); return nil }); err != nil {
			return nil, err
		}
		b.Width += width
	}
	return b.finish(), nil
}

func (b *sparseBuilder) allocate(mem dataset.Allocator, columns []feature.Column) (err error) {
	var perRow int64
	withValues := false
	for i := range columns {
		traits := columns[i].Traits()
		withValues = withValues || !traits.Indicators
		if !traits.Ragged {
			perRow++
		}
	}
	for row := range b.filled {
		b.Starts[row+1] += b.Starts[row] + perRow
	}
	total := int(b.Starts[len(b.filled)])
	if b.Columns, err = dataset.Make[uint32](mem, total); err == nil && withValues {
		b.Values, err = dataset.Make[float64](mem, total)
	}
	return err
}

// add appends the entries of a column whose features start at offset. It leaves out the codes that
// stand for no feature.
func (b *sparseBuilder) add(position int, e *feature.Entries, offset, width int) {
	if e.Starts == nil {
		b.addCategory(position, e, offset, width)
		return
	}
	sorter := sorters.Get().(*entrySorter)
	defer sorters.Put(sorter)
	for first := 0; first < e.Rows; {
		keys, end := sorter.sort(e, first, width)
		var values []float64
		if e.Values != nil {
			values = e.Values[e.Starts[first]:]
		}
		for len(keys) > 0 {
			n := 1
			for n < len(keys) && keys[n].row() == keys[0].row() {
				n++
			}
			if row := b.rowOf.at(position + first + keys[0].row()); row != noRow {
				b.addRow(row, keys[:n], values, uint32(offset))
			}
			keys = keys[n:]
		}
		first = end
	}
}

// addRow appends a row's sorted entries, except zeros. Of a repeated key the last counts, as Parquet says.
func (b *sparseBuilder) addRow(row uint32, keys []entryKey, values []float64, offset uint32) {
	at := b.Starts[row] + int64(b.filled[row])
	columns, added := b.Columns[at:b.Starts[row+1]], 0
	for i, key := range keys {
		x := 1.0
		if values != nil {
			x = values[key.index()]
		}
		columns[added] = offset + key.code()
		if b.Values != nil {
			b.Values[int(at)+added] = x
		}
		if x != 0 && !dataset.NotFinite(x) && (i+1 == len(keys) || !key.repeats(keys[i+1])) {
			added++
		}
	}
	b.filled[row] += uint32(added)
}

func (b *sparseBuilder) addCategory(position int, e *feature.Entries, offset, width int) {
	starts, filled, columns := b.Starts, b.filled, b.Columns
	for i, code := range e.Codes[:e.Rows] {
		row := b.rowOf.at(position + i)
		if row == noRow || int(code) >= width {
			continue
		}
		at := starts[row] + int64(filled[row])
		columns[at] = uint32(offset) + code
		if b.Values != nil {
			b.Values[at] = 1
		}
		filled[row]++
	}
}

// finish removes the space that repeats, zeros and unseen values left unused.
func (b *sparseBuilder) finish() *dataset.Sparse {
	var end int64
	for row, count := range b.filled {
		if from := b.Starts[row]; from != end {
			copy(b.Columns[end:], b.Columns[from:][:count])
			b.Starts[row] = end
			if b.Values != nil {
				copy(b.Values[end:], b.Values[from:][:count])
			}
		}
		end += int64(count)
	}
	sparse := dataset.Sparse{Width: b.Width, Starts: b.Starts, Columns: b.Columns[:end]}
	b.Starts[len(b.filled)] = end
	if b.Values != nil && slices.ContainsFunc(b.Values[:end], func(x float64) bool { return x != 1 }) {
		sparse.Values = b.Values[:end]
	}
	return &sparse
}

// readSparse sets the sparse part of the matrix, if it has one.
func (l *loader) readSparse(ctx context.Context, pool *work.Pool) error {
	first := l.Columns.FirstSparse()
	columns := l.Columns.Features[first:]
	if len(columns) == 0 {
		return nil
	}
	b, err := newSparseBuilder(l.mem, l.rows, l.rowOf)
	if err != nil {
		return err
	}
	caches := make([]*entryCache, len(columns))
	for i := range columns {
		if caches[i] = l.cachedEntries[columns[i].Name]; !columns[i].Traits().Ragged {
			continue
		}
		if caches[i] == nil {
			if caches[i], err = newEntryCache(l.mem, &columns[i], l.positions); err != nil {
				return err
			}
			if err := runTasks(ctx, pool, l.spans, l.reader.entries(first+i).task(l.selected, entryRows, caches[i].add)); err != nil {
				return err
			}
		}
		for position, e := range caches[i].runs {
			b.count(position, e)
		}
	}
	l.table.X.Sparse, err = b.build(l.mem, columns, func(i int, add func(int, *feature.Entries) error) error {
		return l.replay(ctx, pool, first+i, caches[i], add)
	})
	return err
}
