package columnar

import (
	"slices"

	"plabatch/internal/ingest/scalar"
)

// State says what a slot holds.
type State uint8

// The states. The last two take one slot for the whole row.
const (
	Present State = iota
	Null
	EmptyList
	NullList
)

// Block is consecutive slots of one column. A slot is a scalar or an element of a list. Its memory belongs to
// the cursor, and is valid until the next call.
type Block struct {
	Slots  int
	States []State // nil if all are Present
	Starts []int32 // for lists, the slots that begin a row
	// The values of the Present slots are in Values, or else those at Indices in Dictionary.
	Values     scalar.Values
	Dictionary *scalar.Values
	Indices    []uint32
}

// values returns the values of the Present slots. It looks up dictionary indices into scratch.
func (b *Block) values(scratch *scalar.Values) (*scalar.Values, error) {
	if b.Dictionary == nil {
		return &b.Values, nil
	}
	if !b.Dictionary.Gather(b.Indices, scratch) {
		return nil, ErrIndex
	}
	return scratch, nil
}

// Cursor reads one column of one part.
type Cursor interface {
	// Next returns some slots, or none after the last. It returns at most n.
	Next(n int) (*Block, error)
	Close()
}

// Each calls present for each run of values among the next n rows of a scalar column, and null for each null.
func Each(c Cursor, n int, present func(v *scalar.Values, from, to int) error, null func() error) error {
	var gathered scalar.Values
	for n > 0 {
		b, err := c.Next(min(n, BlockSlots))
		if err != nil {
			return err
		}
		if b.Slots == 0 {
			return ErrShort
		}
		values, err := b.values(&gathered)
		if err != nil {
			return err
		}
		for slot, value := 0, 0; slot < b.Slots; {
			run := b.Slots
			if b.States != nil {
				if run = slices.Index(b.States[slot:], Null); run < 0 {
					run = b.Slots - slot
				}
			}
			if run > 0 {
				err = present(values, value, value+run)
			} else {
				err = null()
			}
			slot, value = slot+max(run, 1), value+run
			if err != nil {
				return err
			}
		}
		n -= b.Slots
	}
	return nil
}

// Errors for damage that shows only when blocks are read.
var (
	ErrShort = damaged("a column has fewer rows than it should")
	ErrLong  = damaged("a column has more rows than it should")
	ErrIndex = damaged("a value is not in its dictionary")
	errStart = damaged("a list starts in the middle of a row")
)

// Reader opens cursors on a file. It is for one goroutine, though each cursor may then go to another.
type Reader struct {
	file    *File
	from    Storage
	remote  bool
	minRead int // bytes to read at once
	// For Arrow: the last batch that was opened, and each column's dictionary as it was then.
	lastLoader   *loader
	dictionaries map[*node]*dictionary
}

// Reader returns a reader of the file. If it is remote, reads are few and large.
func (f *File) Reader(from Storage, remote bool) *Reader {
	r := &Reader{file: f, from: from, remote: remote, minRead: localRead, dictionaries: map[*node]*dictionary{}}
	if remote {
		r.minRead = remoteRead
	}
	return r
}

// Cursor opens a scalar field of a part at the given row.
func (r *Reader) Cursor(part, field, row int) (Cursor, error) {
	if f := &r.file.Fields[field]; f.Constant {
		return &constantCursor{value: r.file.Constants[f.Name], left: r.file.Parts[part].Rows - row}, nil
	}
	if r.file.open != nil {
		return r.file.open(part, field, row)
	}
	return r.cursor(part, r.file.Fields[field].leaves[0], row, 1)
}

// cursor opens a leaf at the given row. Every row before that has length slots.
func (r *Reader) cursor(part int, leaf *node, row, length int) (Cursor, error) {
	if r.file.arrow != nil {
		return r.arrowCursor(part, leaf, row)
	}
	c := r.chunkCursor(part, leaf)
	if err := c.skip(row * length); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// cursors opens every leaf of a field at its first row.
func (r *Reader) cursors(part, field int) (cursors []Cursor, err error) {
	for _, leaf := range r.file.Fields[field].leaves {
		c, err := r.cursor(part, leaf, 0, 0)
		if err != nil {
			for _, open := range cursors {
				open.Close()
			}
			return nil, err
		}
		cursors = append(cursors, c)
	}
	return cursors, nil
}

// Divisible reports whether a cursor can seek to any row of a field without decoding much before it. For a
// vector, length is the expected number of elements in each row.
func (r *Reader) Divisible(part, field, length int) bool {
	f := &r.file.Fields[field]
	switch {
	case f.Constant:
		return true
	case r.remote || f.Shape == Spark || r.file.open != nil:
		return false
	case r.file.arrow != nil:
		l, err := r.loader(part)
		return err == nil && (l.batch == nil || l.batch.codec == uncompressed)
	}
	pages := r.pages(part, f.leaves[0].column)
	defer pages.close()
	return pages.numValues == int64(r.file.Parts[part].Rows)*int64(max(1, length)) && pages.hasSmallPages()
}

// constantCursor reads a field that the file does not store.
type constantCursor struct {
	value *scalar.Values // nil for null
	left  int
	block Block
}

var (
	nullStates  = slices.Repeat([]State{Null}, BlockSlots)
	zeroIndices = make([]uint32, BlockSlots)
)

// Constant returns a cursor over so many rows of one value, which is nil for null.
func Constant(value *scalar.Values, rows int) Cursor {
	return &constantCursor{value: value, left: rows}
}

func (c *constantCursor) Next(n int) (*Block, error) {
	n = min(n, c.left, BlockSlots)
	c.left, c.block = c.left-n, Block{Slots: n, States: nullStates[:n]}
	if c.value != nil {
		c.block = Block{Slots: n, Dictionary: c.value, Indices: zeroIndices[:n]}
	}
	return &c.block, nil
}

func (c *constantCursor) Close() {}
