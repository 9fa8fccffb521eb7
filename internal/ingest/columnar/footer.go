package columnar

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"plabatch/internal/ingest/scalar"
)

const (
	parquetMagic = "PAR1"
	// lastLogicalType is the ID of GEOGRAPHY, the newest that Arrow knows. It panics on others.
	lastLogicalType = 18
)

var errEncrypted = errors.New("encrypted Parquet is not supported")

// chunk locates a column of a row group.
type chunk struct {
	start, size int64
	inflated    int64 // its size before compression
	slots       int64
	codec       compress.Compression
}

// edit replaces footer[from:to].
type edit struct {
	from, to int
	with     string
}

// footer is what a walk over Parquet's FileMetaData finds. Field IDs are those of parquet.thrift.
type footer struct {
	thrift
	File
	claimed int64  // the file's own count of its rows
	unknown []edit // these remove unknown logical types
	varying []edit // these remove the rows, leaving what like files share
	err     error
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
			f.checkSchema()
		case 3:
			f.claimed = f.integer()
			f.varying = append(f.varying, edit{start, f.at, "\x00"})
		case 4:
			ordinal := 0
			f.elements(func() { f.rowGroup(ordinal); ordinal++ })
			f.varying = append(f.varying, edit{start, f.at, "\x0c"})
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

// checkSchema makes sure that the schema is a tree, since Arrow allocates by its counts of children.
func (f *footer) checkSchema() {
	awaited := []int64{1} // how many elements each open group still lacks
	f.elements(func() {
		var children int64
		end := f.at
		f.fields(func(id int) {
			switch id {
			case 5:
				children = f.integer()
			case 10:
				known := true
				f.fields(func(id int) { known = id <= lastLogicalType; f.skip() })
				if !known {
					f.unknown = append(f.unknown, edit{end, f.at, ""})
				}
			default:
				f.skip()
			}
			end = f.at
		})
		if len(awaited) == 0 || len(awaited) > maxDepth || children < 0 {
			f.fail()
			return
		}
		awaited[len(awaited)-1]--
		awaited = append(awaited, children)
		for len(awaited) > 0 && awaited[len(awaited)-1] == 0 {
			awaited = awaited[:len(awaited)-1]
		}
	})
	if len(awaited) > 0 {
		f.fail()
	}
}

func (f *footer) rowGroup(ordinal int) {
	part, rows := Part{ordinal: ordinal}, int64(0)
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

func (f *footer) edited(edits []edit) []byte {
	slices.SortFunc(edits, func(a, b edit) int { return a.from - b.from })
	var out []byte
	at := 0
	for _, e := range edits {
		out = append(append(out, f.data[at:e.from]...), e.with...)
		at = e.to
	}
	return append(out, f.data[at:]...)
}

func (c *Catalogue) parquetLayout(from Storage) (*File, error) {
	f, err := readFooter(from)
	if err != nil {
		return nil, err
	}
	layout := f.File
	if layout.Schema, err = c.schema(f.edited(slices.Concat(f.unknown, f.varying)), parquetSchema); err != nil {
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

// parseFooter drops the Arrow schema from the metadata if Arrow could not safely use it. The file's
// own types are enough to read it.
func parseFooter(footer []byte) (*metadata.FileMetaData, *pqarrow.SchemaManifest, error) {
	meta, err := metadata.NewFileMetaData(footer, nil)
	if err != nil {
		return nil, nil, damaged(err.Error())
	}
	for i, pair := range meta.KeyValueMetadata() {
		if pair.Key != "ARROW:schema" {
			continue
		}
		if manifest, err := storedManifest(meta, pair.GetValue()); err == nil {
			return meta, manifest, nil
		}
		meta.KeyValueMetadata()[i].Key = ""
	}
	manifest, err := pqarrow.NewSchemaManifest(meta.Schema, nil, nil)
	if err != nil {
		return nil, nil, fmt.Errorf("its schema is not valid Parquet: %w", err)
	}
	return meta, manifest, nil
}

func storedManifest(meta *metadata.FileMetaData, stored string) (_ *pqarrow.SchemaManifest, err error) {
	defer Recover(&err)
	message, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(stored, "="))
	if err != nil {
		return nil, err
	}
	if _, err := checkSchemaMessage(message); err != nil {
		return nil, err
	}
	return pqarrow.NewSchemaManifest(meta.Schema, meta.KeyValueMetadata(), nil)
}

func parquetSchema(footer []byte) (*Schema, error) {
	meta, manifest, err := parseFooter(footer)
	if err != nil {
		return nil, err
	}
	s := &Schema{Keys: meta.KeyValueMetadata().Keys()}
	for i := range meta.Schema.NumColumns() {
		s.flat = append(s.flat, meta.Schema.Column(i).MaxRepetitionLevel() == 0)
	}
	for i := range manifest.Fields {
		root := &manifest.Fields[i]
		field := newField(root.Field.Name, root.Field.Type)
		field.leaves = leavesOf(meta.Schema, root, 0)
		if field.Shape == Scalar {
			switch meta.Schema.Column(root.ColIndex).LogicalType().(type) {
			case schema.EnumLogicalType, schema.JSONLogicalType:
				field.Type = scalar.String
			}
		}
		s.Fields = append(s.Fields, field)
	}
	var pandas string
	if value := meta.KeyValueMetadata().FindValue("pandas"); value != nil {
		pandas = *value
	}
	s.markIndex(pandas)
	return s, nil
}

func leavesOf(columns *schema.Schema, field *pqarrow.SchemaField, element int16) (leaves []leaf) {
	if !field.IsLeaf() {
		if field.LevelInfo.RepLevel > 0 {
			element = field.LevelInfo.DefLevel
		}
		for i := range field.Children {
			leaves = append(leaves, leavesOf(columns, &field.Children[i], element)...)
		}
		return leaves
	}
	column := columns.Column(field.ColIndex)
	l := leaf{column: field.ColIndex, physical: column.PhysicalType(), present: uint32(column.MaxDefinitionLevel()), element: uint32(element)}
	switch l.physical {
	case parquet.Types.ByteArray:
		l.bigEndian = true
	case parquet.Types.FixedLenByteArray:
		l.width, l.bigEndian = column.TypeLength(), true
	default:
		l.width = l.physical.ByteSize()
	}
	return []leaf{l}
}

// OpenParquet checks every page header and checksum of a file, and opens it for Arrow's own readers.
// Closing the result leaves from open.
func OpenParquet(from Storage) (_ *file.Reader, err error) {
	defer Recover(&err)
	layout, err := new(Catalogue).parquetLayout(from)
	if err != nil {
		return nil, err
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
	return openParquet(from)
}

func openParquet(from Storage) (*file.Reader, error) {
	f, err := readFooter(from)
	if err != nil {
		return nil, err
	}
	meta, _, err := parseFooter(f.edited(f.unknown))
	if err != nil {
		return nil, err
	}
	meta.SetSourceFileSize(from.Size())
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled, properties.BufferSize = true, remoteRead
	properties.MaxCompressedPageSize, properties.MaxUncompressedPageSize = min(MaxPageBytes, from.Size()), MaxPageBytes
	return file.NewParquetReader(io.NewSectionReader(from, 0, from.Size()), file.WithMetadata(meta), file.WithReadProps(properties))
}
