package columnar

import (
	"fmt"

	"plabatch/internal/ingest/scalar"
	"plabatch/internal/numeric/exact"
)

// Vector is one row of a vector column. Its memory lasts until the next is read.
type Vector[T exact.Float] struct {
	Values []T
	Rests  []int16 // empty unless an integer was rounded
	Null   bool
	Finite bool // if false, some value may be NaN or infinite
}

// paddedRests returns a residual for each value, even if none was rounded.
func (v *Vector[T]) paddedRests() []int16 {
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
		rows, err := openSpark[T](r, part, field)
		if err != nil {
			return nil, err
		}
		return &denseSpark[T]{sparkRows: rows}, nil
	}
	cursor, err := r.cursor(part, f.leaves[0], row, length)
	if err != nil {
		return nil, err
	}
	return &lists[T]{numbers: Numbers[T]{Cursor: cursor, Type: f.Type}}, nil
}

// Length returns the length of a field's first vector that has elements, or 0 if there is none.
func (r *Reader) Length(field int) (int, error) {
	f := &r.file.Fields[field]
	if fixed := f.node.length; fixed > 0 && r.file.arrow == nil {
		if first := r.file.Parts[0]; first.chunks[f.node.column].slots == int64(first.Rows)*int64(fixed) {
			return fixed, nil
		}
	}
	for part := range r.file.Parts {
		if length, err := r.firstLength(part, field); length > 0 || err != nil {
			return length, err
		}
	}
	return 0, nil
}

// firstLength is Length for one part.
func (r *Reader) firstLength(part, field int) (int, error) {
	if r.file.Fields[field].Shape == Spark {
		return r.sparkLength(part, field)
	}
	vectors, err := OpenVectors[float64](r, part, field, 0, 0)
	if err != nil {
		return 0, err
	}
	defer vectors.Close()
	for {
		v, err := vectors.Next()
		if v == nil || err != nil {
			return 0, err
		}
		if len(v.Values) > 0 {
			return len(v.Values), nil
		}
	}
}

var errLength = fmt.Errorf("a vector has more elements than the limit of %d features", MaxLength)

// lists cuts a column's blocks into rows.
type lists[T exact.Float] struct {
	numbers Numbers[T]
	memory  *buffer
	// The current block, and the rows in it that are still to come.
	values []T
	states []State
	starts []int32
	finite bool

	row    Vector[T]
	joined Vector[T] // holds a row that may go on in the next block
}

func (l *lists[T]) Close() {
	l.numbers.Close()
	l.memory.release()
}

// load converts the next block, and returns how many of its slots finish a row already begun.
func (l *lists[T]) load() (int, error) {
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
	l.numbers.rests = l.numbers.rests[:0]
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
func (l *lists[T]) view(from, to int) *Vector[T] {
	l.row = Vector[T]{Values: l.values[from:to], Finite: l.finite}
	if len(l.numbers.rests) > 0 {
		l.row.Rests = l.numbers.rests[from:to]
	}
	if l.states != nil && to == from+1 && l.states[from] >= EmptyList {
		l.row = Vector[T]{Null: l.states[from] == NullList}
	}
	return &l.row
}

func (l *lists[T]) Next() (*Vector[T], error) {
	if len(l.starts) == 0 {
		stray, err := l.load()
		if stray > 0 {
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
			row.Rests = append(row.paddedRests(), piece.paddedRests()...)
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
