package ingest

import (
	"context"
	"errors"
	"math/bits"
	"slices"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/work"
)

// sparseBuilder lays the entries of some columns side by side in rows. It first counts every column's
// entries, and then adds the columns in order. Workers may take different rows of one column at once.
type sparseBuilder struct {
	dataset.Sparse
	places []uint32 // the row for each position; nil if they are the same
	filled []uint32 // how many entries each row has so far
}

func newSparseBuilder(mem dataset.Allocator, rows, width int, places []uint32) (b *sparseBuilder, err error) {
	b = &sparseBuilder{Sparse: dataset.Sparse{Width: width}, places: places}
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
		if row := rowAt(b.places, e.position+i); row != noRow {
			b.Starts[row+1] += e.starts[i+1] - e.starts[i]
		}
	}
}

// allocate follows the counting.
func (b *sparseBuilder) allocate(mem dataset.Allocator, columns []dataset.Column) (err error) {
	var categories int64
	withValues := false
	for i := range columns {
		if withValues = withValues || hasValues(&columns[i]); !isRagged(&columns[i]) {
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

var errChanged = errors.New("the file changed while it was being read")

// add appends the entries of a column whose features start at offset.
func (b *sparseBuilder) add(e *entries, offset, width int) error {
	sorter := sorters.Get().(*entrySorter)
	defer sorters.Put(sorter)
	sorter.reset(offset, width)
	for i := range e.rows {
		row := rowAt(b.places, e.position+i)
		if row == noRow {
			continue
		}
		from, to := e.bounds(i)
		at := b.Starts[row] + int64(b.filled[row])
		columns, added := b.Columns[at:b.Starts[row+1]], 0
		switch {
		case len(columns) < to-from:
			return errChanged
		case e.values != nil:
			b.filled[row] += uint32(sorter.sortValues(columns, b.Values[at:], e.codes[from:to], e.values[from:to]))
			continue
		case to-from != 1:
			added = sorter.sortSet(columns, e.codes[from:to])
		case int(e.codes[from]) < width:
			columns[0], added = uint32(offset)+e.codes[from], 1
		}
		b.filled[row] += uint32(added)
		for j := 0; j < added && b.Values != nil; j++ {
			b.Values[int(at)+j] = 1
		}
	}
	return nil
}

// finish closes the room that repeats, zeros and unseen values left unused.
func (b *sparseBuilder) finish() *dataset.Sparse {
	var end int64
	for row, count := range b.filled {
		if from := b.Starts[row]; from != end {
			copy(b.Columns[end:], b.Columns[from:][:count])
			if b.Starts[row] = end; b.Values != nil {
				copy(b.Values[end:], b.Values[from:][:count])
			}
		}
		end += int64(count)
	}
	sparse := dataset.Sparse{Width: b.Width, Starts: b.Starts, Columns: b.Columns[:end]}
	if b.Starts[len(b.filled)] = end; b.Values != nil && slices.ContainsFunc(b.Values[:end], func(x float64) bool { return x != 1 }) {
		sparse.Values = b.Values[:end]
	}
	return &sparse
}

// entrySorter puts a row's entries in order. It leaves out the codes that stand for no feature.
type entrySorter struct {
	offset, width uint32
	// bitmaps has a bit for each feature, and then twice more a bit for each word of the one before.
	// They are clear between rows, so a row costs what its entries do, whatever the width.
	bitmaps [3][]uint64
	keys    []uint64
}

var sorters = sync.Pool{New: func() any { return new(entrySorter) }}

func (s *entrySorter) reset(offset, width int) {
	s.offset, s.width = uint32(offset), uint32(width)
	for level := range s.bitmaps {
		if width = width/64 + 1; cap(s.bitmaps[level]) < width {
			s.bitmaps[level] = make([]uint64, width)
		}
		s.bitmaps[level] = s.bitmaps[level][:width]
	}
}

// sortSet writes the distinct features, and returns how many there are.
func (s *entrySorter) sortSet(to, codes []uint32) (n int) {
	low, middle, top := s.bitmaps[0], s.bitmaps[1], s.bitmaps[2]
	for _, code := range codes {
		if code < s.width {
			low[code>>6] |= 1 << (code % 64)
			middle[code>>12] |= 1 << (code >> 6 % 64)
			top[code>>18] |= 1 << (code >> 12 % 64)
		}
	}
	for i := range top {
		for ; top[i] != 0; top[i] &= top[i] - 1 {
			j := 64*i + bits.TrailingZeros64(top[i])
			for ; middle[j] != 0; middle[j] &= middle[j] - 1 {
				k := 64*j + bits.TrailingZeros64(middle[j])
				for ; low[k] != 0; low[k] &= low[k] - 1 {
					to[n] = s.offset + uint32(64*k+bits.TrailingZeros64(low[k]))
					n++
				}
			}
		}
	}
	return n
}

// sortValues writes the features whose values are not zero, and returns how many there are. Of a
// repeated key the last counts, as Parquet says.
func (s *entrySorter) sortValues(to []uint32, toValues []float64, codes []uint32, values []float64) (n int) {
	s.keys = s.keys[:0]
	for i, code := range codes {
		if code < s.width {
			s.keys = append(s.keys, uint64(code)<<32|uint64(i))
		}
	}
	slices.Sort(s.keys)
	for i, key := range s.keys {
		if x := values[uint32(key)]; x != 0 && (i+1 == len(s.keys) || s.keys[i+1]>>32 != key>>32) {
			to[n], toValues[n] = s.offset+uint32(key>>32), x
			n++
		}
	}
	return n
}

// firstSparse returns the index of the first feature column of the sparse part, or the count of columns.
func (in *Input) firstSparse() int {
	first := len(in.Columns.Features)
	for first > 0 && in.Columns.Features[first-1].Sparse {
		first--
	}
	return first
}

// readSparse returns the sparse part of the table, or nil if there is none.
func (l *loading) readSparse(ctx context.Context, pool *work.Pool, rows int, places []uint32) (*dataset.Sparse, error) {
	first := l.firstSparse()
	columns, levels := l.Columns.Features[first:], l.levels[first:]
	if len(columns) == 0 {
		return nil, nil
	}
	_, width := l.Columns.Widths()
	b, err := newSparseBuilder(l.mem, rows, width, places)
	if err != nil {
		return nil, err
	}
	decode := func(i int, visit func(*entries) error) error {
		return eachColumn(ctx, pool, l.spans, 1, func(s span, file *opened, _ int) error {
			return eachEntries(ctx, s, file, &columns[i], levels[i], l.selected, visit)
		})
	}
	kept := make([]*keptEntries, len(columns))
	for i := range columns {
		if kept[i] = l.keptEntries[columns[i].Name]; !isRagged(&columns[i]) {
			continue
		}
		if kept[i] == nil {
			kept[i] = new(keptEntries)
			if err := decode(i, func(e *entries) error { return kept[i].keep(l.mem, e) }); err != nil {
				return nil, err
			}
		}
		for j := range kept[i].chunks {
			b.count(&kept[i].chunks[j])
		}
	}
	if err := b.allocate(l.mem, columns); err != nil {
		return nil, err
	}
	for i, offset := 0, 0; i < len(columns) && err == nil; i, offset = i+1, offset+columns[i].Width() {
		add := func(e *entries) error { return b.add(e, offset, columns[i].Width()) }
		if kept[i] == nil || hasValues(&columns[i]) {
			err = decode(i, add)
		} else {
			err = pool.Each(ctx, len(kept[i].chunks), func(_ context.Context, j int) error { return add(&kept[i].chunks[j]) })
		}
	}
	if err != nil {
		return nil, err
	}
	return b.finish(), nil
}

// keptEntries spares a column from being decoded again. Of entries with values it keeps only the starts,
// since a second copy of those would double the memory of the table.
type keptEntries struct {
	codes []uint32 // of a category, by position; the chunks are pieces of it

	mu     sync.Mutex
	chunks []entries // in any order
}

// keep may be called concurrently.
func (k *keptEntries) keep(mem dataset.Allocator, e *entries) (err error) {
	chunk := entries{position: e.position, rows: e.rows}
	if e.starts == nil {
		chunk.codes = k.codes[e.position:][:e.rows]
		copy(chunk.codes, e.codes)
	} else if chunk.starts, err = cloneTo(mem, e.starts); err == nil && e.values == nil {
		chunk.codes, err = cloneTo(mem, e.codes)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.chunks = append(k.chunks, chunk)
	return err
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
