package columnar

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

const parquetMagic = "PAR1"

var errEncrypted = errors.New("encrypted Parquet is not supported")

// chunk locates a column of a row group.
type chunk struct {
	start, size int64
	inflated    int64 // its size before compression
	slots       int64
	codec       compress.Compression
}

// footer is what a walk over Parquet's FileMetaData finds. Field IDs are those of parquet.thrift.
type footer struct {
	thrift
	File
	claimed  int64  // the file's own count of its rows
	schema   thrift // at the list of its elements
	metadata pairs
	shared   []byte // the schema and metadata, which like files share
	err      error
}

func readFooter(from Storage) (*footer, error) {
	var end [8]byte
	if err := readAt(from, end[:], from.Size()-8); err != nil {
		return nil, err
	}
	size := int64(binary.LittleEndian.Uint32(end[:]))
	switch {
	case string(end[4:]) != parquetMagic:
		return nil, errors.New("not a whole Parquet file")
	case size > from.Size()-12:
		return nil, damaged("its footer is longer than the file")
	case size > MaxFooterBytes:
		return nil, fmt.Errorf("its footer is over the limit of %d bytes: write fewer row groups", MaxFooterBytes)
	}
	f := &footer{thrift: thrift{data: make([]byte, size), kind: thriftStruct}, File: File{size: from.Size()}}
	if err := readAt(from, f.data, f.size-8-size); err != nil {
		return nil, err
	}
	f.fields(func(id int) {
		switch start := f.at; id {
		case 2:
			f.schema = f.thrift
			f.skip()
			f.shared = append(f.shared, f.data[start:f.at]...)
		case 3:
			f.claimed = f.integer()
		case 4:
			f.elements(f.rowGroup)
		case 5:
			f.elements(f.pair)
			f.shared = append(f.shared, f.data[start:f.at]...)
		case 8:
			f.err = errEncrypted
			f.skip()
		default:
			f.skip()
		}
	})
	switch {
	case f.bad:
		return nil, damaged("its footer is malformed")
	case f.err == nil && f.claimed != f.Rows && f.claimed != 0: // an old Rust writer left it 0
		return nil, damaged("its row counts disagree")
	}
	return f, f.err
}

func (f *footer) pair() {
	var texts [2]string
	f.fields(func(id int) {
		if id == 1 || id == 2 {
			texts[id-1] = string(f.binary())
		} else {
			f.skip()
		}
	})
	f.metadata.add(texts[0], texts[1])
}

func (f *footer) rowGroup() {
	part, rows := Part{}, int64(0)
	f.fields(func(id int) {
		switch id {
		case 1:
			f.elements(func() { part.chunks = append(part.chunks, f.chunk()) })
		case 3:
			rows = f.integer()
		default:
			f.skip()
		}
	})
	if err := f.add(part, rows); err != nil {
		f.err = err
	}
}

func (f *footer) chunk() (c chunk) {
	var dictionary int64
	f.fields(func(id int) {
		if id != 3 {
			f.skip()
			return
		}
		f.fields(func(id int) {
			switch id {
			case 4:
				c.codec = compress.Compression(f.integer())
			case 5:
				c.slots = f.integer()
			case 6:
				c.inflated = f.integer()
			case 7:
				c.size = f.integer()
			case 9:
				c.start = f.integer()
			case 11:
				dictionary = f.integer()
			default:
				f.skip()
			}
		})
	})
	if 0 < dictionary && dictionary < c.start {
		c.start = dictionary
	}
	return c
}

func (c *Catalogue) parquetLayout(from Storage) (*File, error) {
	f, err := readFooter(from)
	if err != nil {
		return nil, err
	}
	return c.layoutOf(f)
}

func (c *Catalogue) layoutOf(f *footer) (_ *File, err error) {
	layout := f.File
	if layout.Schema, err = c.schema(f.shared, func() (*Schema, error) { return parquetSchema(f.schema, f.metadata) }); err != nil {
		return nil, err
	}
	// The counts size the matrix, so they must agree before anything trusts them.
	for _, part := range layout.Parts {
		if len(part.chunks) != len(layout.flat) {
			return nil, damaged("a row group lacks columns")
		}
		for i, c := range part.chunks {
			if rows := int64(part.Rows); c.slots < rows || layout.flat[i] && c.slots != rows {
				return nil, damaged("its row counts disagree")
			}
			if c.start < 4 || c.size <= 0 || c.size > layout.size-c.start {
				return nil, damaged("a column lies outside the file")
			}
		}
	}
	return &layout, nil
}

// OpenParquet checks a file's footer, page headers and checksums, and opens it for Arrow's own readers,
// which trust them. Closing the result leaves from open.
func OpenParquet(from Storage) (opened *file.Reader, err error) {
	f, err := readFooter(from)
	if err != nil {
		return nil, err
	}
	layout, err := new(Catalogue).layoutOf(f)
	if err != nil {
		return nil, err
	}
	for _, field := range layout.Fields {
		if field.Unreadable != "" {
			return nil, fmt.Errorf("column %q: %s", field.Name, field.Unreadable)
		}
	}
	reader := layout.Reader(from, true)
	for part := range layout.Parts {
		for column := range layout.flat {
			pages := reader.pages(part, column)
			if err := pages.verify(); err != nil {
				return nil, err
			}
		}
	}

	var meta *metadata.FileMetaData
	if err := guard(func() (err error) { meta, err = metadata.NewFileMetaData(f.data, nil); return err }); err != nil {
		return nil, damaged(err.Error())
	}
	for _, pair := range meta.KeyValueMetadata() {
		// The file's own types are enough to read it without a stored schema that is unusable.
		if pair.Key == storedSchemaKey {
			if columns, _, err := storedSchema(pair.GetValue()); err != nil || anyProblem(columns) {
				pair.Key = ""
			}
		}
	}
	meta.SetSourceFileSize(from.Size())
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled, properties.BufferSize = true, remoteRead
	properties.MaxCompressedPageSize = min(MaxPageBytes, from.Size())
	properties.MaxUncompressedPageSize = MaxPageBytes
	err = Guard(func() (err error) {
		opened, err = file.NewParquetReader(io.NewSectionReader(from, 0, from.Size()), file.WithMetadata(meta), file.WithReadProps(properties))
		return err
	})
	return opened, err
}
