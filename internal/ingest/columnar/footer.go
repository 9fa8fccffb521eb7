package columnar

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

const parquetMagic = "PAR1"

var errEncrypted = errors.New("encrypted Parquet is not supported")

// columnChunk locates one column of a row group.
type columnChunk struct {
	start, size      int64
	uncompressedSize int64
	numValues        int64
	codec            compress.Compression
}

// footer holds the parts of Parquet's FileMetaData that we use. Field IDs are those of parquet.thrift.
type footer struct {
	thrift
	File
	numRows  int64  // FileMetaData.num_rows
	schema   thrift // positioned at the list of SchemaElement
	metadata keyValues
	shared   []byte // the encoded schema and metadata, by which files share a Schema
	err      error
}

func parseFooter(data []byte, fileSize int64) (*footer, error) {
	f := &footer{thrift: thrift{data: data, kind: thriftStruct}, File: File{size: fileSize}, metadata: keyValues{}}
	f.fields(func(id int) {
		switch start := f.at; id {
		case 2:
			f.schema = f.thrift
			f.skip()
			f.shared = append(f.shared, f.data[start:f.at]...)
		case 3:
			f.numRows = f.integer()
		case 4:
			f.elements(f.rowGroup)
		case 5:
			f.elements(f.pair)
			f.shared = append(f.shared, f.data[start:f.at]...)
		case 8:
			f.err = errEncrypted
		}
	})
	switch {
	case f.bad:
		return nil, damaged("its footer is malformed")
	case f.err == nil && f.numRows != f.Rows && f.numRows != 0: // an old Rust writer left it 0
		return nil, damaged("its row counts disagree")
	}
	return f, f.err
}

func (f *footer) pair() {
	var texts [2]string
	f.fields(func(id int) {
		if id == 1 || id == 2 {
			texts[id-1] = string(f.binary())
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
		}
	})
	if err := f.add(part, rows); err != nil {
		f.err = err
	}
}

func (f *footer) chunk() (c columnChunk) {
	var dictionary int64
	f.fields(func(id int) {
		if id != 3 {
			return
		}
		f.fields(func(id int) {
			switch id {
			case 4:
				c.codec = compress.Compression(f.integer())
			case 5:
				c.numValues = f.integer()
			case 6:
				c.uncompressedSize = f.integer()
			case 7:
				c.size = f.integer()
			case 9:
				c.start = f.integer()
			case 11:
				dictionary = f.integer()
			}
		})
	})
	if 0 < dictionary && dictionary < c.start {
		c.start = dictionary
	}
	return c
}

// parquetLayout also returns the encoded footer.
func (c *Catalogue) parquetLayout(from Storage) (*File, []byte, error) {
	data, err := readFooter(from, parquetMagic)
	if err != nil {
		return nil, nil, err
	}
	f, err := parseFooter(data, from.Size())
	if err != nil {
		return nil, nil, err
	}
	layout := f.File // a copy, which does not keep the footer in memory
	layout.Schema, err = c.schema(f.shared, func() (*Schema, error) { return parquetSchema(f.schema, f.metadata) })
	if err == nil {
		err = layout.checkChunks()
	}
	if err != nil {
		return nil, nil, err
	}
	return &layout, data, nil
}

// checkChunks validates the counts and offsets of a Parquet file, since the counts size the matrix.
func (f *File) checkChunks() error {
	for _, part := range f.Parts {
		if len(part.chunks) != len(f.flat) {
			return damaged("a row group lacks columns")
		}
		for i, c := range part.chunks {
			if rows := int64(part.Rows); c.numValues < rows || f.flat[i] && c.numValues != rows {
				return damaged("its row counts disagree")
			}
			if c.start < 4 || c.size <= 0 || c.size > f.size-c.start {
				return damaged("a column lies outside the file")
			}
		}
	}
	return nil
}

// CheckParquet validates a file's footer, page headers and checksums, which Arrow's own readers trust.
// It returns the footer for those readers, whose stored Arrow schema it has not validated.
func CheckParquet(from Storage) (meta *metadata.FileMetaData, err error) {
	layout, footer, err := new(Catalogue).parquetLayout(from)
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
			if err := reader.pages(part, column).verify(); err != nil {
				return nil, err
			}
		}
	}

	if err := guard(func() (err error) { meta, err = metadata.NewFileMetaData(footer, nil); return err }, errors.New); err != nil {
		return nil, damaged(err.Error())
	}
	meta.SetSourceFileSize(from.Size())
	return meta, nil
}
