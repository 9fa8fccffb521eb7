// Package columnar reads the columns of Parquet and Arrow IPC files a block at a time, in bounded
// memory and through one interface.
//
// Damage in a file is an error. A panic is a bug, and nothing here recovers from one of its own.
package columnar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"
	"sync/atomic"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest/scalar"
)

// The limits.
const (
	MaxPageBytes   = 1 << 30   // a Parquet page or an Arrow buffer, decompressed
	MaxFooterBytes = 256 << 20 // a Parquet footer or an Arrow message header
	MaxLength      = 1 << 16   // the elements of a dense vector
	MaxRows        = 1<<31 - 1
	maxDepth       = 64       // of nested types
	maxValueBytes  = 16 << 20 // of a binary value of fixed size
)

var tooDeep = fmt.Sprintf("it is nested deeper than the limit of %d levels", maxDepth)

// ErrFormat is the error for a file that is neither Parquet nor Arrow IPC.
var ErrFormat = errors.New("not a Parquet or Arrow file")

func damaged(what string) error { return finding.BadFile.Errorf("the file is damaged: %s", what) }

// Guard calls into Arrow, whose readers panic on some damaged files, and turns a panic into an error. Our own
// code must stay outside the call, so that its bugs are not hidden.
func Guard(call func() error) error {
	return guard(call, damaged)
}

// guard turns the text of a panic into an error with the given function.
func guard(call func() error, toError func(string) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = toError(fmt.Sprint(cause))
		}
	}()
	return call()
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

// File is the layout of a file. It holds no data, and does not keep the file open.
type File struct {
	*Schema
	Rows      int64
	Parts     []Part
	Constants map[string]*scalar.Values // by the name of a Constant field
	size      int64
	// Both of these are nil for Parquet.
	arrow *arrowFile
	open  Opener
}

// Opener opens a scalar field of a part at the given row.
type Opener func(part, field, row int) (Cursor, error)

// NewFile returns the layout of scalar columns that another package has decoded, in parts with the given rows.
func NewFile(fields []Field, rows []int, open Opener) (*File, error) {
	f := &File{Schema: &Schema{Fields: fields}, open: open}
	for _, count := range rows {
		if err := f.add(Part{}, int64(count)); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// Part is a row group or a record batch that has rows.
type Part struct {
	First   int64
	Rows    int
	ordinal int           // of a record batch among all of the file's, empty ones too
	chunks  []columnChunk // of a row group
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

// Catalogue reads layouts, and lets files with equal schemas share one. It is safe for concurrent use.
type Catalogue struct {
	last atomic.Pointer[parsedSchema]
}

type parsedSchema struct {
	encoded []byte
	schema  *Schema
}

// schema returns the result of parse, or the last file's schema if that has the same encoding.
func (c *Catalogue) schema(encoded []byte, parse func() (*Schema, error)) (*Schema, error) {
	last := c.last.Load()
	if last != nil && bytes.Equal(last.encoded, encoded) {
		return last.schema, nil
	}
	schema, err := parse()
	if err != nil {
		return nil, err
	}
	if last != nil && reflect.DeepEqual(last.schema, schema) {
		schema = last.schema
	}
	c.last.Store(&parsedSchema{encoded, schema})
	return schema, nil
}

// Layout reads a file's layout, and detects its format from its content.
func (c *Catalogue) Layout(from Storage) (*File, error) {
	head, tail := make([]byte, min(8, from.Size())), make([]byte, min(8, from.Size()))
	if err := readAt(from, tail, from.Size()-int64(len(tail))); err != nil {
		return nil, err
	}
	if bytes.HasSuffix(tail, []byte(parquetMagic)) {
		f, _, err := c.parquetLayout(from)
		return f, err
	}
	if err := readAt(from, head, 0); err != nil {
		return nil, err
	}
	switch starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }; {
	case starts(arrowMagic) && bytes.HasSuffix(tail, []byte(arrowMagic)):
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

// readFooter returns the footer of a Parquet or Arrow file, which ends in the footer's length and the magic.
func readFooter(from Storage, magic string) ([]byte, error) {
	trailer := make([]byte, 4+len(magic))
	end := from.Size() - int64(len(trailer))
	if err := readAt(from, trailer, end); err != nil {
		return nil, err
	}
	size := int64(binary.LittleEndian.Uint32(trailer))
	switch {
	case string(trailer[4:]) != magic: // only CheckParquet has not checked
		return nil, errors.New("not a whole Parquet file")
	case size > end-int64(len(magic)):
		return nil, damaged("its footer is longer than the file")
	case size > MaxFooterBytes:
		return nil, fmt.Errorf("its footer is over the limit of %d bytes: write fewer row groups", MaxFooterBytes)
	}
	footer := make([]byte, size)
	return footer, readAt(from, footer, end-size)
}
