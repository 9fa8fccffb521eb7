// Package columnar reads the columns of Parquet and Arrow IPC files a block at a time, in bounded
// memory and through one interface.
//
// Arrow's readers panic on some damage. Call this package under Recover.
package columnar

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"plabatch/internal/ingest/scalar"
)

// The limits.
const (
	MaxPageBytes   = 1 << 30   // a Parquet page or an Arrow buffer, decompressed
	MaxFooterBytes = 256 << 20 // a Parquet footer or an Arrow message header
	MaxLength      = 1 << 16   // the elements of a vector
	MaxRows        = 1<<31 - 1
	maxDepth       = 64 // of nested types
)

// ErrFormat is the error for a file that is neither Parquet nor Arrow IPC.
var ErrFormat = errors.New("not a Parquet or Arrow file")

func damaged(what string) error { return errors.New("the file is damaged: " + what) }

// Recover, when deferred, turns a panic into the error of a damaged file.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(fmt.Sprint(cause))
	}
}

// Storage holds the bytes of a file.
type Storage interface {
	io.ReaderAt
	Size() int64
}

// readAt fills buffer.
func readAt(from Storage, buffer []byte, offset int64) error {
	if offset < 0 || int64(len(buffer)) > from.Size()-offset {
		return damaged("it refers to bytes past its end")
	}
	if len(buffer) == 0 {
		return nil
	}
	if n, err := from.ReadAt(buffer, offset); n < len(buffer) {
		return err
	}
	return nil
}

// File is the layout of a file. It holds no data and keeps nothing open.
type File struct {
	*Schema
	Rows  int64
	Parts []Part
	size  int64
	arrow *arrowFile // nil for Parquet
}

// Part is a row group or a record batch that has rows.
type Part struct {
	First   int64
	Rows    int
	ordinal int     // among all of the file's, empty ones too
	chunks  []chunk // of a row group
}

func (f *File) add(part Part, rows int64) error {
	switch {
	case rows < 0:
		return damaged("a row count is negative")
	case rows > MaxRows-f.Rows:
		return fmt.Errorf("it has more rows than the limit of %d", MaxRows)
	case rows > 0:
		part.First, part.Rows = f.Rows, int(rows)
		f.Parts, f.Rows = append(f.Parts, part), f.Rows+rows
	}
	return nil
}

// Catalogue reads layouts, and lets files share a schema. It may be used concurrently.
type Catalogue struct {
	last atomic.Pointer[parsedSchema]
}

type parsedSchema struct {
	source []byte
	schema *Schema
}

// schema returns what parse makes of source, without calling it if the last file had the same.
func (c *Catalogue) schema(source []byte, parse func([]byte) (*Schema, error)) (*Schema, error) {
	last := c.last.Load()
	if last != nil && bytes.Equal(last.source, source) {
		return last.schema, nil
	}
	schema, err := parse(source)
	if err != nil {
		return nil, err
	}
	if last != nil && last.schema.equal(schema) {
		schema = last.schema
	}
	c.last.Store(&parsedSchema{source, schema})
	return schema, nil
}

// tailBytes is the size of the first read, which is enough for most footers.
const tailBytes = 16 << 10

// Layout reads a file's layout, telling its format by its content.
func (c *Catalogue) Layout(from Storage) (*File, error) {
	tail := newBuffer(int(min(tailBytes, from.Size())))
	defer tail.release()
	if err := readAt(from, tail.bytes, from.Size()-int64(len(tail.bytes))); err != nil {
		return nil, err
	}
	from = &preloaded{from, from.Size() - int64(len(tail.bytes)), tail.bytes}
	if bytes.HasSuffix(tail.bytes, []byte(parquetMagic)) {
		return c.parquetLayout(from)
	}
	head := make([]byte, min(8, from.Size()))
	if err := readAt(from, head, 0); err != nil {
		return nil, err
	}
	switch starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }; {
	case starts(arrowMagic) && bytes.HasSuffix(tail.bytes, []byte(arrowMagic)):
		return c.arrowFileLayout(from)
	case starts(continuation):
		return c.arrowStreamLayout(from)
	case starts(parquetMagic), starts(arrowMagic):
		return nil, damaged("it has no footer, so it was cut short or is still being written")
	case starts("PARE"):
		return nil, errEncrypted
	case starts("FEA1"):
		return nil, errors.New("version 1 of Feather is not supported: save it again as version 2, or as Parquet")
	}
	return nil, ErrFormat
}

// preloaded is a Storage with one range already in memory.
type preloaded struct {
	Storage
	start int64
	bytes []byte
}

func (p *preloaded) ReadAt(buffer []byte, offset int64) (int, error) {
	if at := offset - p.start; at >= 0 && at+int64(len(buffer)) <= int64(len(p.bytes)) {
		return copy(buffer, p.bytes[at:]), nil
	}
	return p.Storage.ReadAt(buffer, offset)
}

// State says what a slot holds.
type State uint8

// The states. The last two take one slot for the whole row.
const (
	Present State = iota
	Null
	EmptyList
	NullList
)

// Block is a run of slots of one column. A slot is a scalar or an element of a list. Its memory
// belongs to the cursor, and lasts until the next call.
type Block struct {
	Slots  int
	States []State // nil if all are Present
	Starts []int32 // for lists, the slots that begin a row
	// The values of the Present slots are in Values, or else those at Indices in Dictionary.
	Values     scalar.Values
	Dictionary *scalar.Values
	Indices    []uint32
}

// Cursor reads one column of one part.
type Cursor interface {
	// Next returns some slots, or none after the last. A scalar column returns at most n.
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
		values := &b.Values
		if b.Dictionary != nil {
			if values = &gathered; !b.Dictionary.Gather(b.Indices, values) {
				return ErrIndex
			}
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
			if slot, value = slot+max(run, 1), value+run; err != nil {
				return err
			}
		}
		n -= b.Slots
	}
	return nil
}

// Errors that the readers of blocks find.
var (
	ErrShort = damaged("a column has fewer rows than it should")
	ErrLong  = damaged("a column has more rows than it should")
	ErrIndex = damaged("a value is not in its dictionary")
)

// Reader opens cursors on a file. It is for one goroutine, though each cursor may then go to another.
type Reader struct {
	file    *File
	from    Storage
	remote  bool
	arrow   arrowReader
	general *pqarrow.FileReader // made on demand, for Arrays
}

// Reader returns a reader of the file. If it is remote, reads are few and large.
func (f *File) Reader(from Storage, remote bool) *Reader {
	return &Reader{file: f, from: from, remote: remote}
}

// Preload reads the given fields of a part in one request, if the file is remote and they are small
// and close together.
func (r *Reader) Preload(part int, fields []int) error {
	if !r.remote || r.file.arrow != nil {
		return nil
	}
	start, end, wanted := r.file.size, int64(0), int64(0)
	for _, field := range fields {
		c := r.file.Parts[part].chunks[r.file.Fields[field].leaves[0].column]
		start, end, wanted = min(start, c.start), max(end, min(c.start+c.size+uncounted, r.file.size)), wanted+c.size
	}
	if end-start > min(8*remoteRead, wanted+wanted/8+localRead) {
		return nil
	}
	if earlier, ok := r.from.(*preloaded); ok {
		r.from = earlier.Storage
	}
	loaded := &preloaded{r.from, start, make([]byte, end-start)}
	r.from = loaded
	return readAt(loaded.Storage, loaded.bytes, start)
}

// Cursor opens a scalar field of a part at the given row.
func (r *Reader) Cursor(part, field, row int) (Cursor, error) {
	return r.cursor(part, field, 0, row, 1)
}

// cursor opens one leaf of a field at the given row. Every row before that has length slots.
func (r *Reader) cursor(part, field, leaf, row, length int) (Cursor, error) {
	if r.file.arrow != nil {
		return r.arrowCursor(part, field, leaf, row)
	}
	at := &r.file.Fields[field].leaves[leaf]
	return newChunkCursor(r.pages(part, at.column), at, row*length)
}

// Divisible reports whether a cursor can start at any row of a field without decoding much that lies
// before it. A vector's rows should each have length elements.
func (r *Reader) Divisible(part, field, length int) bool {
	f := &r.file.Fields[field]
	switch {
	case r.remote || f.Shape == Spark:
		return false
	case r.file.arrow != nil:
		batch, err := r.batch(part)
		return err == nil && batch.codec == uncompressed
	}
	pages := r.pages(part, f.leaves[0].column)
	defer pages.close()
	return pages.slots == int64(r.file.Parts[part].Rows)*int64(max(1, length)) && pages.small()
}
