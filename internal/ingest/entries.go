package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
)

// entries is some consecutive rows of a category, a bag, a map or a sparse vector.
type entries struct {
	position, rows int
	// Row i has the entries starts[i] to starts[i+1], in any order. If starts is nil, each row has one.
	starts []int64
	codes  []uint32  // places among the column's features, or else nullCode or unseenCode
	values []float64 // nil if all are 1
}

func (e *entries) bounds(row int) (from, to int) {
	if e.starts == nil {
		return row, row + 1
	}
	return int(e.starts[row]), int(e.starts[row+1])
}

// countUnseen returns how many entries are of values that training never saw.
func (e *entries) countUnseen() (count int64) {
	for _, code := range e.codes {
		if code == unseenCode {
			count++
		}
	}
	return count
}

// isRagged reports whether the rows of a column that KeepsZeros differ in their counts of entries.
func isRagged(column *feature.Column) bool { return column.Form != "" }

// hasValues reports whether the entries of a column that KeepsZeros can be other than 1.
func hasValues(column *feature.Column) bool { return !column.Categorical }

// entryReader reads the entries of one part of a file.
type entryReader interface {
	// read returns the next n rows, which last until the next call. The mask starts at the first of them.
	read(n int, selected rowMask) (*entries, error)
	close()
}

// openEntries opens a column that KeepsZeros. Its levels are nil if it is a vector.
func openEntries(column *feature.Column, levels *vocabulary, s *source, reader *columnar.Reader, part int) (entryReader, error) {
	field := s.column(column.Name)
	if !isRagged(column) {
		e, err := levels.encoder(s, reader, part)
		return &categoryReader{encoder: e}, err
	}
	r := &raggedReader{column: column, row: s.layout.Parts[part].First}
	var err error
	switch {
	case allNull(s.field(field)):
		r.more = r.addNullRow
	case column.Form == feature.SparseVector && s.field(field).Shape == columnar.List:
		r.vectors, err = columnar.OpenVectors[float64](reader, part, field, 0, column.Length)
		r.more = r.addVector
	default:
		if levels != nil {
			r.encoder = levels.blockEncoder(s, field)
		}
		r.blocks, err = reader.Entries(part, field)
		r.more = r.addBlock
	}
	return r, inColumn(column.Name, err)
}

// entryRows is how many rows of entries are read at once.
const entryRows = 2048

// eachEntries calls visit with the entries of a span's column, in order.
func eachEntries(ctx context.Context, s span, file *opened, column *feature.Column, levels *vocabulary, selected rowMask, visit func(*entries) error) error {
	reader := file.reader()
	for part, positions := range s.parts() {
		r, err := openEntries(column, levels, s.source, reader, part)
		if err != nil {
			return err
		}
		err = positions.inSteps(ctx, entryRows, func(position, n int) error {
			e, err := r.read(n, selected.from(position))
			if err != nil {
				return err
			}
			e.position = position
			return visit(e)
		})
		r.close()
		if err != nil {
			return err
		}
	}
	return nil
}

type categoryReader struct {
	*encoder
	last entries
}

func (r *categoryReader) read(n int, selected rowMask) (*entries, error) {
	r.last = entries{rows: n, codes: scalar.Resize(r.last.codes, n)}
	return &r.last, r.encoder.read(r.last.codes, selected)
}

// raggedReader cuts the blocks of a list, a map or a Spark vector into rows.
type raggedReader struct {
	column  *feature.Column
	blocks  columnar.Entries
	vectors columnar.Vectors[float64]
	encoder *encoder
	more    func(selected rowMask) error // adds to pending, or sets ended
	ended   bool

	row     int64   // of the file: the first of pending
	pending entries // what has been decoded; its last row may go on, so starts has no end
	last    entries // what read returned

	slots   rowMask
	indices scalar.Values
}

// maxPending bounds the memory that the rows of one read may take.
const maxPending = 1 << 27

// errMissingValue is a missing number in a column whose absent entries are zeros.
var errMissingValue = errors.New("a value is missing, which --missing cannot mend in a map or a sparse vector: fill it in, or leave the column out with --exclude")

func (r *raggedReader) close() {
	if r.blocks != nil {
		r.blocks.Close()
	}
	if r.vectors != nil {
		r.vectors.Close()
	}
}

func (r *raggedReader) read(n int, selected rowMask) (*entries, error) {
	r.dropLast()
	p := &r.pending
	for len(p.starts) <= n && !r.ended {
		if len(p.codes) > maxPending {
			return nil, r.inRow(0, fmt.Errorf("the next %d rows have more than the limit of %d entries", n, maxPending))
		}
		if err := r.more(selected); err != nil {
			return nil, err
		}
	}
	if len(p.starts) < n {
		return nil, inColumn(r.column.Name, columnar.ErrShort)
	}
	starts := append(p.starts, int64(len(p.codes)))[:n+1] //nolint:gocritic // the end is not one of pending's starts
	r.last = (entries{rows: n, starts: starts, codes: p.codes[:starts[n]]})
	if hasValues(r.column) {
		r.last.values = p.values[:starts[n]]
	}
	return &r.last, nil
}

// dropLast removes the rows that read returned from pending.
func (r *raggedReader) dropLast() {
	p, last := &r.pending, &r.last
	p.starts = p.starts[:copy(p.starts, p.starts[last.rows:])]
	for i := range p.starts {
		p.starts[i] -= int64(len(last.codes))
	}
	p.codes, p.values = p.codes[:copy(p.codes, p.codes[len(last.codes):])], p.values[:copy(p.values, p.values[len(last.values):])]
	r.row += int64(last.rows)
}

// inRow says that an error was met in a row of pending.
func (r *raggedReader) inRow(row int, err error) error {
	return inCell(r.row+int64(row), r.column.Name, err)
}

// inEntry says that an error was met in an entry of pending.
func (r *raggedReader) inEntry(entry int, err error) error {
	after, _ := slices.BinarySearch(r.pending.starts, int64(entry+1))
	return r.inRow(after-1, err)
}

// wanted reports whether a row of pending is selected. Decoding may run ahead of the last row.
func wanted(selected rowMask, row int) bool {
	return selected == nil || row >= 0 && row < len(selected) && selected[row]
}

// addNullRow stands for a row of a column that has no type, and so only nulls.
func (r *raggedReader) addNullRow(selected rowMask) error {
	row := len(r.pending.starts)
	r.pending.starts = append(r.pending.starts, 0)
	if r.column.Form == feature.SparseVector && wanted(selected, row) {
		return r.inRow(row, errMissingValue)
	}
	return nil
}

// addVector takes the values that are not zero from a row that is stored as a plain list.
func (r *raggedReader) addVector(selected rowMask) error {
	p, row := &r.pending, len(r.pending.starts)
	v, err := r.vectors.Next()
	if r.ended = v == nil; r.ended || err != nil {
		return r.inRow(row, err)
	}
	p.starts = append(p.starts, int64(len(p.codes)))
	switch {
	case !wanted(selected, row):
		return nil
	case v.Null:
		return r.inRow(row, errMissingValue)
	case len(v.Values) != r.column.Length:
		return r.inRow(row, errLength(len(v.Values), r.column.Length))
	}
	for i, x := range v.Values {
		if err := checkEntry(x, v.Rests, i); err != nil {
			return r.inRow(row, err)
		}
		if x != 0 {
			p.codes, p.values = append(p.codes, uint32(i)), append(p.values, x)
		}
	}
	return nil
}

// checkEntry refuses a number that the sparse part of a matrix cannot hold.
func checkEntry(x float64, residuals []int16, i int) error {
	switch {
	case missing(x):
		return errMissingValue
	case len(residuals) > 0 && residuals[i] != 0:
		return errors.New("an integer is beyond 2⁵³, which a map or a sparse vector cannot hold exactly: store it as a float")
	}
	return nil
}

func (r *raggedReader) addBlock(selected rowMask) error {
	b, err := r.blocks.Next()
	if err != nil {
		return inColumn(r.column.Name, err)
	}
	if r.ended = b.Slots == 0; r.ended {
		return nil
	}
	p := &r.pending
	first, firstRow := len(p.codes), len(p.starts)
	for _, start := range b.Starts {
		p.starts = append(p.starts, int64(first)+int64(start))
	}
	p.codes = slices.Grow(p.codes, b.Slots)[:first+b.Slots]
	codes, slots := p.codes[first:], r.selectSlots(b, selected, firstRow)
	if r.encoder == nil {
		err = r.readIndices(b, codes, slots, firstRow)
	} else if slot, problem := r.encoder.encode(&b.Block, codes, slots); problem != nil {
		err = r.inEntry(first+slot, problem)
	}
	if err != nil || !hasValues(r.column) {
		return err
	}
	p.values = append(p.values, b.Numbers...)
	for slot, x := range b.Numbers {
		if err := checkEntry(x, b.Rests, slot); err != nil && codes[slot] < pendingCode && slots.has(slot) {
			return r.inEntry(first+slot, err)
		}
	}
	return nil
}

// selectSlots spreads the mask of rows over a block's slots. Its first start is that of the given row.
func (r *raggedReader) selectSlots(b *columnar.EntryBlock, selected rowMask, row int) rowMask {
	if selected == nil {
		return nil
	}
	r.slots = scalar.Resize(r.slots, b.Slots)
	starts := b.Starts
	for slot := range r.slots {
		if len(starts) > 0 && int(starts[0]) == slot {
			starts, row = starts[1:], row+1
		}
		r.slots[slot] = wanted(selected, row-1)
	}
	return r.slots
}

// readIndices takes a block of Spark vectors, whose first start is that of the given row.
func (r *raggedReader) readIndices(b *columnar.EntryBlock, codes []uint32, slots rowMask, row int) error {
	for i, length := range b.Lengths {
		switch {
		case !slots.has(int(b.Starts[i])):
		case length < 0:
			return r.inRow(row+i, errMissingValue)
		case int(length) != r.column.Length:
			return r.inRow(row+i, errLength(int(length), r.column.Length))
		}
	}
	values := &b.Values
	if b.Dictionary != nil {
		if values = &r.indices; !b.Dictionary.Gather(b.Indices, values) {
			return inColumn(r.column.Name, columnar.ErrIndex)
		}
	}
	indices := scalar.View[uint32](values.Data)
	for slot := range codes {
		codes[slot] = nullCode
		if b.States == nil || b.States[slot] == columnar.Present {
			codes[slot], indices = indices[0], indices[1:]
		}
	}
	return nil
}
