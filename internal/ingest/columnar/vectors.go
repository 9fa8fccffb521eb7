package columnar

import (
	"fmt"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/numeric/exact"
)

// Vector is one row of a vector column. Its memory is valid until the next row is read.
type Vector[T exact.Float] struct {
	Values []T
	Rests  []int16 // residuals; empty unless an integer was rounded
	Null   bool
	Finite bool // if false, some value may be NaN or infinite
}

// paddedResiduals returns a residual for each value, even if none was rounded.
func (v *Vector[T]) paddedResiduals() []int16 {
	return append(v.Rests, make([]int16, len(v.Values)-len(v.Rests))...)
}

// Vectors reads a vector column a row at a time.
type Vectors[T exact.Float] interface {
	// Next returns the next row, or nil after the last.
	Next() (*Vector[T], error)
	Close()
}

// OpenVectors opens a vector field of a part at the given row, which must be 0 unless it is Divisible.
func OpenVectors[T exact.Float](r *Reader, part, field, row, length int) (Vectors[T], error) {
	f := &r.file.Fields[field]
	if f.Shape == Spark {
		rows, err := OpenStoredVectors[T](r, part, field)
		return &denseSpark[T]{StoredVectors: rows}, err
	}
	cursor, err := r.listCursor(part, field, row, length)
	if err != nil {
		return nil, err
	}
	return &listReader[T]{numbers: Numbers[T]{Cursor: cursor, Type: f.Type}}, nil
}

// Length returns the length of a field's first selected vector that has elements, or 0 if there is none.
func (r *Reader) Length(field int, selected dataset.Mask) (int, error) {
	f := &r.file.Fields[field]
	if selected == nil && f.node != nil && f.node.length > 0 && r.file.arrow == nil {
		if first := r.file.Parts[0]; first.chunks[f.node.column].numValues == int64(first.Rows)*int64(f.node.length) {
			return f.node.length, nil
		}
	}
	for i, part := range r.file.Parts {
		if length, err := r.firstLength(i, field, selected.From(int(part.First))); length > 0 || err != nil {
			return length, err
		}
	}
	return 0, nil
}

// firstLength is Length for one part.
func (r *Reader) firstLength(part, field int, selected dataset.Mask) (int, error) {
	rows := r.file.Parts[part].Rows
	if selected.Count(rows) == 0 {
		return 0, nil
	}
	vectors, err := OpenStoredVectors[float64](r, part, field)
	if err != nil {
		return 0, err
	}
	defer vectors.Close()
	for row := range rows {
		v, err := vectors.Next()
		if v == nil || err != nil {
			return 0, err
		}
		if v.Length > 0 && selected.Has(row) {
			return v.Length, nil
		}
	}
	return 0, nil
}

var errLength = fmt.Errorf("a vector has more elements than the limit of %d features", MaxLength)

// listReader splits a list column's blocks into rows.
type listReader[T exact.Float] struct {
	numbers Numbers[T]
	memory  *buffer
	// The current block, and the starts of its remaining rows.
	values []T
	states []State
	starts []int32
	finite bool

	row    Vector[T]
	joined Vector[T] // accumulates a row that may continue in the next block
}

func (l *listReader[T]) Close() {
	l.numbers.Close()
	l.memory.release()
}

// load converts the next block, and returns how many of its slots continue the previous row.
func (l *listReader[T]) load() (int, error) {
	b, err := l.numbers.Next(BlockSlots)
	if err != nil {
		return 0, err
	}
	if l.memory == nil || len(l.memory.bytes) < 8*b.Slots {
		l.memory.release()
		l.memory = newBuffer(8 * max(b.Slots, BlockSlots))
	}
	l.values = scalar.View[T](l.memory.bytes)[:b.Slots]
	l.states = b.States
	l.starts = b.Starts
	l.numbers.residuals = l.numbers.residuals[:0]
	if b.Slots == 0 {
		return 0, nil
	}
	if err := l.numbers.convert(b, l.values, 0); err != nil {
		return 0, err
	}
	l.finite = Finite(l.values)
	if len(l.starts) == 0 {
		return b.Slots, nil
	}
	return int(l.starts[0]), nil
}

// view returns the slots from..to of the block.
func (l *listReader[T]) view(from, to int) *Vector[T] {
	l.row = Vector[T]{Values: l.values[from:to], Finite: l.finite}
	if len(l.numbers.residuals) > 0 {
		l.row.Rests = l.numbers.residuals[from:to]
	}
	if l.states != nil && to == from+1 && l.states[from] >= EmptyList {
		l.row = Vector[T]{Null: l.states[from] == NullList}
	}
	return &l.row
}

func (l *listReader[T]) Next() (*Vector[T], error) {
	if len(l.starts) == 0 {
		continued, err := l.load()
		if continued > 0 {
			err = errStart
		}
		if err != nil || len(l.starts) == 0 {
			return nil, err
		}
	}
	from := int(l.starts[0])
	if l.starts = l.starts[1:]; len(l.starts) > 0 {
		return l.view(from, int(l.starts[0])), nil
	}

	row, piece := &l.joined, l.view(from, len(l.values))
	*row = Vector[T]{Values: row.Values[:0], Rests: row.Rests[:0], Null: piece.Null, Finite: true}
	for last := false; ; {
		if len(row.Rests)+len(piece.Rests) > 0 {
			row.Rests = append(row.paddedResiduals(), piece.paddedResiduals()...)
		}
		row.Values, row.Finite = append(row.Values, piece.Values...), row.Finite && piece.Finite
		if len(row.Values) > MaxLength {
			return nil, errLength
		}
		if last {
			return row, nil
		}
		more, err := l.load()
		if err != nil || more == 0 {
			return row, err
		}
		piece, last = l.view(0, more), len(l.starts) > 0
	}
}

// EntryBlock is a run of entries of a list or a map. Its Block holds the list's elements or the map's keys. A row may
// go on in the next block.
type EntryBlock struct {
	Block
	Numbers []float64 // a value for each slot, which is NaN if null; nil for a list
	Rests   []int16   // the residual of each slot; empty unless an integer was rounded
}

// Entries reads a list or a map, whose keys and values have the same slots.
type Entries struct {
	keys    Cursor
	values  *Numbers[float64] // nil for a list
	block   EntryBlock
	left    int // rows
	started bool
}

// Entries opens a List or Map field of a part.
func (r *Reader) Entries(part, field int) (*Entries, error) {
	f, rows := &r.file.Fields[field], r.file.Parts[part].Rows
	if f.Shape == List {
		elements, err := r.listCursor(part, field, 0, 0)
		return &Entries{keys: elements, left: rows}, err
	}
	cursors, err := r.cursors(part, field)
	if err != nil {
		return nil, err
	}
	return &Entries{keys: cursors[0], values: &Numbers[float64]{Cursor: cursors[1], Type: f.Type}, left: rows}, nil
}

// MapValues opens the values of a Map field alone. They have the slots that Entries gives.
func (r *Reader) MapValues(part, field int) (*Numbers[float64], error) {
	f := &r.file.Fields[field]
	cursor, err := r.cursor(part, f.leaves[1], 0, 0)
	return &Numbers[float64]{Cursor: cursor, Type: f.Type}, err
}

// Close closes the cursors.
func (e *Entries) Close() {
	e.keys.Close()
	if e.values != nil {
		e.values.Close()
	}
}

// Next returns some slots, or none after the last. They are valid until the next call.
func (e *Entries) Next() (*EntryBlock, error) {
	keys, err := e.keys.Next(BlockSlots)
	if err != nil {
		return nil, err
	}
	e.left -= len(keys.Starts)
	switch {
	case e.left < 0:
		return nil, ErrLong
	case keys.Slots == 0 && e.left > 0:
		return nil, ErrShort
	case !e.started && (len(keys.Starts) == 0 || keys.Starts[0] != 0):
		return nil, errStart
	}
	b := &e.block
	e.started, b.Block = true, *keys
	if e.values != nil {
		b.Numbers = scalar.Resize(b.Numbers, b.Slots)
		b.Rests, err = e.values.Read(b.Numbers)
	}
	return b, err
}
