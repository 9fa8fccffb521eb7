package ingest

import (
	"context"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/sched/work"
)

// sparseBuilder lays the entries of some columns side by side in rows. It first counts every column's
// entries, and then adds the columns in order. Workers may take different rows of one column at once.
type sparseBuilder struct {
	dataset.Sparse
	rowOf  []uint32 // the row for each position; nil if they are the same
	filled []uint32 // how many entries each row has so far
}

func newSparseBuilder(mem dataset.Allocator, rows, width int, rowOf []uint32) (b *sparseBuilder, err error) {
	b = &sparseBuilder{Sparse: dataset.Sparse{Width: width}, rowOf: rowOf}
	if b.Starts, err = dataset.Make[int64](mem, rows+1); err != nil {
		return nil, err
	}
	if b.filled, err = dataset.Make[uint32](mem, rows); err != nil {
		return nil, err
	}
	clear(b.Starts)
	clear(b.filled)
	return b, nil
}

// count makes room for the entries of a ragged column.
func (b *sparseBuilder) count(e *entries) {
	for i := range e.rows {
		if row := rowAt(b.rowOf, e.position+i); row != noRow {
			b.Starts[row+1] += e.starts[i+1] - e.starts[i]
		}
	}
}

// allocate follows the counting.
func (b *sparseBuilder) allocate(mem dataset.Allocator, columns []feature.Column) (err error) {
	var categories int64
	withValues := false
	for i := range columns {
		withValues = withValues || hasValues(&columns[i])
		if !isRagged(&columns[i]) {
			categories++
		}
	}
	for row := range b.filled {
		b.Starts[row+1] += b.Starts[row] + categories
	}
	total := int(b.Starts[len(b.filled)])
	if b.Columns, err = dataset.Make[uint32](mem, total); err == nil && withValues {
		b.Values, err = dataset.Make[float64](mem, total)
	}
	return err
}

// add appends the entries of a column whose features start at offset. It leaves out the codes that
// stand for no feature.
func (b *sparseBuilder) add(e *entries, offset, width int) {
	if e.starts == nil {
		b.addCategory(e, offset, width)
		return
	}
	sorter := sorters.Get().(*entrySorter)
	defer sorters.Put(sorter)
	for first := 0; first < e.rows; {
		keys, end := sorter.sort(e, first, width)
		var values []float64
		if e.values != nil {
			values = e.values[e.starts[first]:]
		}
		for len(keys) > 0 {
			n := 1
			for n < len(keys) && keys[n].row() == keys[0].row() {
				n++
			}
			if row := rowAt(b.rowOf, e.position+first+keys[0].row()); row != noRow {
				b.addRow(row, keys[:n], values, uint32(offset))
			}
			keys = keys[n:]
		}
		first = end
	}
}

// addRow appends a row's sorted entries but for zeros. Of a repeated key the last counts, as Parquet says.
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
		if x != 0 && (i+1 == len(keys) || !key.repeats(keys[i+1])) {
			added++
		}
	}
	b.filled[row] += uint32(added)
}

func (b *sparseBuilder) addCategory(e *entries, offset, width int) {
	starts, filled, columns := b.Starts, b.filled, b.Columns
	for i, code := range e.codes[:e.rows] {
		row := rowAt(b.rowOf, e.position+i)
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

// finish closes the room that repeats, zeros and unseen values left unused.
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

// firstSparse returns the index of the first feature column of the sparse part, or the count of columns.
func (in *Input) firstSparse() int {
	first := len(in.Columns.Features)
	for first > 0 && in.Columns.Features[first-1].Sparse {
		first--
	}
	return first
}

// readSparse sets the sparse part of the matrix, if it has one.
func (l *loading) readSparse(ctx context.Context, pool *work.Pool) error {
	first := l.firstSparse()
	columns, levels := l.Columns.Features[first:], l.levels[first:]
	if len(columns) == 0 {
		return nil
	}
	_, width := l.Columns.Widths()
	b, err := newSparseBuilder(l.mem, l.rows, width, l.rowOf)
	if err != nil {
		return err
	}
	cached := make([]*cachedEntries, len(columns))
	for i := range columns {
		cached[i] = l.cachedEntries[columns[i].Name]
		if !isRagged(&columns[i]) {
			continue
		}
		if cached[i] == nil {
			cached[i] = new(cachedEntries)
			cache := func(e *entries) error { return cached[i].add(l.mem, &columns[i], e) }
			if err := l.decodeEntries(ctx, pool, &columns[i], levels[i], cache); err != nil {
				return err
			}
		}
		for j := range cached[i].chunks {
			b.count(&cached[i].chunks[j])
		}
	}
	if err := b.allocate(l.mem, columns); err != nil {
		return err
	}
	offset := 0
	for i := range columns {
		width := columns[i].Width()
		if err := l.replay(ctx, pool, &columns[i], levels[i], cached[i], func(e *entries) { b.add(e, offset, width) }); err != nil {
			return err
		}
		offset += width
	}
	l.table.X.Sparse = b.finish()
	return nil
}
