package ingest

import (
	"errors"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
)

// raggedReader reads a list, a map or a vector as rows of entries.
type raggedReader struct {
	name       string
	length     int // of vectors, or 0
	withValues bool
	inferred   bool // from text, so an error is that of the last row
	null       *nullValues
	fills      bool    // as in source
	lookup     *lookup // nil for vectors
	// more adds to pending, or sets ended.
	more  func(selected dataset.Mask) error
	close func()
	ended bool

	row     int64           // in the file, of the first of pending
	pending feature.Entries // what has been decoded; its last row may continue, so Starts has no end
	last    feature.Entries // what Read returned

	slots dataset.Mask
}

// maxPending bounds the memory that the rows of one read may take.
const maxPending = 1 << 27

// Elements implements feature.Chunk.
func (c *chunk) Elements(levels *feature.Vocabulary) (feature.EntryReader, error) {
	return c.openRagged(&raggedReader{lookup: c.newLookup(levels), withValues: c.stored.Shape == columnar.Map})
}

// NonZeros implements feature.Chunk.
func (c *chunk) NonZeros(length int) (feature.EntryReader, error) {
	return c.openRagged(&raggedReader{length: length, withValues: true})
}

func (c *chunk) openRagged(r *raggedReader) (feature.EntryReader, error) {
	r.name, r.row, r.null, r.fills, r.inferred = c.name, c.First, c.null, c.fills, c.stored.Inferred
	if r.length > 0 {
		vectors, err := columnar.OpenStoredVectors[float64](c.reader, c.index, c.column)
		r.more, r.close = func(selected dataset.Mask) error { return r.addVector(vectors, selected) }, func() { vectors.Close() }
		return r, inColumn(c.name, err)
	}
	if allNull(c.stored) {
		r.more, r.close = r.addEmptyRow, func() {}
		return r, nil
	}
	blocks, err := c.reader.Entries(c.index, c.column)
	r.more, r.close = func(selected dataset.Mask) error { return r.addBlock(blocks, selected) }, func() { blocks.Close() }
	return r, inColumn(c.name, err)
}

func (r *raggedReader) Close() { r.close() }

func (r *raggedReader) Read(n int, selected dataset.Mask) (*feature.Entries, error) {
	r.dropLast()
	p := &r.pending
	for len(p.Starts) <= n && !r.ended {
		if len(p.Codes) > maxPending {
			return nil, r.inRow(0, finding.PastLimit.Errorf("the next %d rows have more than the limit of %d entries", n, maxPending))
		}
		if err := r.more(selected); err != nil {
			return nil, err
		}
	}
	if len(p.Starts) < n {
		return nil, inColumn(r.name, columnar.ErrShort)
	}
	starts := append(p.Starts, int64(len(p.Codes)))[:n+1] //nolint:gocritic // the end is not one of pending's starts
	r.last = feature.Entries{Rows: n, Starts: starts, Codes: p.Codes[:starts[n]]}
	if r.withValues {
		r.last.Values = p.Values[:starts[n]]
	}
	return &r.last, nil
}

// dropLast removes the rows that Read returned from pending.
func (r *raggedReader) dropLast() {
	p, last := &r.pending, &r.last
	p.Starts = p.Starts[:copy(p.Starts, p.Starts[last.Rows:])]
	for i := range p.Starts {
		p.Starts[i] -= int64(len(last.Codes))
	}
	p.Codes, p.Values = p.Codes[:copy(p.Codes, p.Codes[len(last.Codes):])], p.Values[:copy(p.Values, p.Values[len(last.Values):])]
	r.row += int64(last.Rows)
}

// inRow says that an error was met in a row of pending.
func (r *raggedReader) inRow(row int, err error) error {
	return inCell(r.row+int64(row), r.name, err)
}

// inEntry says that an error was met in an entry of pending.
func (r *raggedReader) inEntry(entry int, err error) error {
	after, _ := slices.BinarySearch(r.pending.Starts, int64(entry+1))
	return r.inRow(after-1, err)
}

// isSelected reports whether a row of pending is selected. Decoding may run ahead of the last row.
func isSelected(selected dataset.Mask, row int) bool {
	return selected == nil || row >= 0 && row < len(selected) && selected[row]
}

// addEmptyRow stands for a row of a column that has no type, and so only nulls.
func (r *raggedReader) addEmptyRow(dataset.Mask) error {
	r.pending.Starts = append(r.pending.Starts, int64(len(r.pending.Codes)))
	return nil
}

// addVector takes the non-zeros of a vector.
func (r *raggedReader) addVector(vectors *columnar.StoredVectors[float64], selected dataset.Mask) error {
	p, row := &r.pending, len(r.pending.Starts)
	v, err := vectors.Next()
	if r.ended = v == nil; r.ended || err != nil {
		return r.inRow(row, err)
	}
	p.Starts = append(p.Starts, int64(len(p.Codes)))
	switch {
	case !isSelected(selected, row):
		return nil
	case v.Null:
		p.Codes, p.Values = append(p.Codes, feature.NullCode), append(p.Values, math.NaN())
		return r.inRow(row, r.checkEntry(math.NaN(), nil, 0))
	case v.Length != r.length:
		return r.inRow(row, errLength(v.Length, r.length))
	}
	for i, x := range v.Values {
		if x == 0 {
			continue
		}
		if r.null != nil && slices.Contains(r.null.numbers, x) {
			x = math.NaN()
		}
		if err := r.checkEntry(x, v.Rests, i); err != nil {
			return r.inRow(row, err)
		}
		p.Codes, p.Values = append(p.Codes, uint32(v.Index(i))), append(p.Values, x)
	}
	if p.Starts[row] == int64(len(p.Codes)) { // it counts as one entry, as an empty list or map does
		p.Codes, p.Values = append(p.Codes, feature.NullCode), append(p.Values, 0)
	}
	return nil
}

// checkEntry refuses a number that the sparse part of a matrix cannot hold.
func (r *raggedReader) checkEntry(x float64, residuals []int16, i int) error {
	switch {
	case dataset.NotFinite(x) && !r.fills:
		return feature.ErrMissingEntry
	case len(residuals) > 0 && residuals[i] != 0:
		return errors.New("an integer is beyond 2⁵³, which a map or a sparse vector cannot hold exactly: store it as a float")
	}
	return nil
}

func (r *raggedReader) addBlock(blocks *columnar.Entries, selected dataset.Mask) error {
	b, err := blocks.Next()
	if err != nil && r.inferred {
		return r.inRow(len(r.pending.Starts)-1, err)
	} else if err != nil {
		return inColumn(r.name, err)
	}
	if r.ended = b.Slots == 0; r.ended {
		return nil
	}
	p := &r.pending
	first, firstRow := len(p.Codes), len(p.Starts)
	for _, start := range b.Starts {
		p.Starts = append(p.Starts, int64(first)+int64(start))
	}
	p.Codes = slices.Grow(p.Codes, b.Slots)[:first+b.Slots]
	codes, slots := p.Codes[first:], r.selectSlots(b, selected, firstRow)
	if slot, err := r.lookup.encode(&b.Block, codes, slots); err != nil {
		return r.inEntry(first+slot, err)
	}
	for slot, state := range b.States {
		if state == columnar.NullList {
			codes[slot] = feature.NullListCode
		}
	}
	if !r.withValues {
		return nil
	}
	maskSentinels(r.null, b.Numbers)
	p.Values = append(p.Values, b.Numbers...)
	for slot, x := range b.Numbers {
		if codes[slot] >= feature.PendingCode {
			p.Values[first+slot] = 0 // it is no entry, so it is not missing either
		} else if err := r.checkEntry(x, b.Rests, slot); err != nil && slots.Has(slot) {
			return r.inEntry(first+slot, err)
		}
	}
	return nil
}

// selectSlots spreads the mask of rows over a block's slots. Its first start is that of the given row.
func (r *raggedReader) selectSlots(b *columnar.EntryBlock, selected dataset.Mask, row int) dataset.Mask {
	if selected == nil {
		return nil
	}
	r.slots = scalar.Resize(r.slots, b.Slots)
	starts := b.Starts
	for slot := range r.slots {
		if len(starts) > 0 && int(starts[0]) == slot {
			starts, row = starts[1:], row+1
		}
		r.slots[slot] = isSelected(selected, row-1)
	}
	return r.slots
}
