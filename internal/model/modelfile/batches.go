package modelfile

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/model"
	"plabatch/internal/model/tablefile"
	"plabatch/internal/store"
)

// batchReader reads a models file in either format. A damaged file may make it panic, but only in the caller's goroutine.
type batchReader interface {
	// footer returns the text under store.ModelsKey, or nil.
	footer() *string
	// each yields batches with at least the named columns. maxRows limits their size if the format allows it.
	each(ctx context.Context, columns []string, maxRows int, yield func(arrow.RecordBatch) error) error
}

const (
	streamStart = "\xff\xff\xff\xff"
	streamEnd   = streamStart + "\x00\x00\x00\x00"
)

var (
	errNotModels = errors.New("it is not a models file: name the file that train wrote")
	errTruncated = errors.New("it was cut short, or is still being written")
	errRowCount  = errors.New("it is damaged: its row counts disagree")
)

func openBatches(from columnar.Storage) (batchReader, error) {
	var head [8]byte
	if _, err := from.ReadAt(head[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch string(head[:4]) {
	case streamStart:
		return openStream(from, int64(len(head))+int64(binary.LittleEndian.Uint32(head[4:])))
	case tablefile.ParquetMagic:
		return openParquet(from)
	}
	return nil, errNotModels
}

// limitedAllocator panics on a buffer over its size, so that a damaged file cannot exhaust memory.
type limitedAllocator int

func allocatorFor(from columnar.Storage) limitedAllocator {
	return limitedAllocator(min(4*model.MaxNameBytes+64*from.Size(), columnar.MaxPageBytes))
}

func (a limitedAllocator) Allocate(size int) []byte { return a.Reallocate(size, nil) }
func (limitedAllocator) Free([]byte)                {}

func (a limitedAllocator) Reallocate(size int, old []byte) []byte {
	if size > int(a) {
		panic(fmt.Sprintf("it asks for a buffer of %d bytes", size))
	}
	return memory.NewGoAllocator().Reallocate(size, old)
}

type streamReader struct {
	from   *io.SectionReader
	reader *ipc.Reader
}

func openStream(from columnar.Storage, schemaSize int64) (batchReader, error) {
	if schemaSize > min(from.Size(), columnar.MaxFooterBytes) {
		return nil, errTruncated
	}
	// Arrow trusts the sizes in a schema, so validate that first. The batches are not validated in advance, since the
	// models before any damage are still usable.
	schema := make([]byte, schemaSize)
	if _, err := from.ReadAt(schema, 0); err != nil {
		return nil, err
	}
	if _, err := new(columnar.Catalogue).Layout(bytes.NewReader(append(schema, streamEnd...))); err != nil {
		return nil, err
	}
	s := &streamReader{from: io.NewSectionReader(from, 0, from.Size())}
	return s, columnar.Guard(func() (err error) {
		s.reader, err = ipc.NewReader(s.from, ipc.WithAllocator(allocatorFor(from)),
			ipc.WithMetadataSizeLimit(from.Size()), ipc.WithBodySizeLimit(from.Size()))
		return err
	})
}

func (s *streamReader) footer() *string {
	if text, ok := s.reader.Schema().Metadata().GetValue(store.ModelsKey); ok {
		return &text
	}
	return nil
}

func (s *streamReader) each(_ context.Context, _ []string, _ int, yield func(arrow.RecordBatch) error) error {
	position := func() int64 {
		at, _ := s.from.Seek(0, io.SeekCurrent)
		return at
	}
	end := position()
	for ; s.reader.Next(); end = position() {
		if s.reader.RecordBatch().NumRows() > s.from.Size() {
			return errRowCount
		}
		if err := yield(s.reader.RecordBatch()); err != nil {
			return err
		}
	}
	// Arrow does not report a stream that is truncated between two batches.
	switch {
	case s.reader.Err() != nil:
		return s.reader.Err()
	case position()-end != int64(len(streamEnd)):
		return errTruncated
	case position() != s.from.Size():
		return errors.New("more bytes follow the end of its stream: join streams with merge --disjoint")
	}
	return nil
}

type parquetReader struct {
	*file.Reader
	allocator limitedAllocator
}

func openParquet(from columnar.Storage) (batchReader, error) {
	checked, err := columnar.CheckParquet(from)
	if err != nil {
		return nil, err
	}
	p := parquetReader{allocator: allocatorFor(from)}
	properties := parquet.NewReaderProperties(p.allocator)
	properties.MaxCompressedPageSize = from.Size()
	properties.MaxUncompressedPageSize = int64(p.allocator)
	p.Reader, err = file.NewParquetReader(io.NewSectionReader(from, 0, from.Size()),
		file.WithMetadata(checked), file.WithReadProps(properties))
	return p, err
}

func (p parquetReader) footer() *string {
	return p.MetaData().KeyValueMetadata().FindValue(store.ModelsKey)
}

// each uses a reader for each column. Arrow's record reader starts goroutines, whose panics could not be recovered.
func (p parquetReader) each(ctx context.Context, columns []string, maxRows int, yield func(arrow.RecordBatch) error) error {
	readers, err := p.columnReaders(ctx, columns)
	if err != nil {
		return err
	}
	fields, arrays := make([]arrow.Field, len(columns)), make([]arrow.Array, len(columns))
	read := func(rows int64) error {
		for k, reader := range readers {
			var chunks *arrow.Chunked
			err := columnar.Guard(func() (err error) { chunks, err = reader.NextBatch(max(rows, 1)); return err })
			switch {
			case err != nil:
				return fmt.Errorf("it is damaged: column %q: %w", columns[k], err)
			case int64(chunks.Len()) != rows || len(chunks.Chunks()) > 1:
				return errRowCount
			case rows == 0:
				return nil
			}
			arrays[k] = chunks.Chunk(0)
			fields[k] = arrow.Field{Name: columns[k], Type: arrays[k].DataType(), Nullable: true}
		}
		return yield(array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, rows))
	}
	// No batch spans two row groups, whose size the writer bounds however wide the models are.
	unread := p.NumRows()
	for group := range p.NumRowGroups() {
		for left := p.RowGroup(group).NumRows(); left > 0; left -= int64(maxRows) {
			rows := min(int64(maxRows), left)
			if err := read(rows); err != nil {
				return err
			}
			unread -= rows
		}
	}
	if unread != 0 {
		return errRowCount
	}
	return read(0) // checks that no row is left
}

func (p parquetReader) columnReaders(ctx context.Context, columns []string) ([]*pqarrow.ColumnReader, error) {
	// Dropping the metadata makes Arrow ignore any stored schema, whose sizes it would trust.
	p.MetaData().FileMetaData.KeyValueMetadata = nil
	source, err := pqarrow.NewFileReader(p.Reader, pqarrow.ArrowReadProperties{}, p.allocator)
	if err != nil {
		return nil, err
	}
	leaves, groups := map[int]bool{}, dataset.Indices[int](p.NumRowGroups())
	for i := range p.MetaData().NumColumns() {
		leaves[i] = true
	}
	readers := make([]*pqarrow.ColumnReader, len(columns))
	for k, name := range columns {
		at := p.MetaData().Schema.Root().FieldIndexByName(name)
		if at < 0 {
			return nil, missingColumn(name)
		}
		err := columnar.Guard(func() (err error) { readers[k], err = source.GetFieldReader(ctx, at, leaves, groups); return err })
		if err != nil {
			return nil, fmt.Errorf("it is damaged: column %q: %w", name, err)
		}
	}
	return readers, nil
}

func missingColumn(name string) error { return fmt.Errorf("it needs one column named %q", name) }

// maxInlineFooter limits the JSON in a Parquet footer. Every reader must decode that footer, and most reject one over
// 100 MB.
const maxInlineFooter = 16 << 20

// externalFooter points to a large footer, which is stored between the last row group and Parquet's own footer.
type externalFooter struct {
	Version int   `json:"version"`
	Offset  int64 `json:"footer_offset"`
	Length  int64 `json:"footer_length"`
}

func closeParquet(file *tablefile.ParquetWriter, footer *model.Footer) error {
	encoded, err := json.Marshal(footer)
	if err == nil && len(encoded) > maxInlineFooter {
		external := externalFooter{Version: footer.Version, Length: int64(len(encoded))}
		if external.Offset, err = file.WriteBytes(encoded); err == nil {
			encoded, err = json.Marshal(external)
		}
	}
	if err != nil {
		return err
	}
	return file.Close(store.ModelsKey, string(encoded))
}

// streamSchema returns a schema that holds the footer.
func streamSchema(columns *arrow.Schema, footer *model.Footer) (*arrow.Schema, error) {
	const limit = columnar.MaxFooterBytes - 1<<20 // the columns need the rest of the message
	encoded, err := json.Marshal(footer)
	if len(encoded) > limit {
		return nil, finding.PastLimit.Errorf("the vocabularies take over %d MiB, which is too much for an Arrow stream: write to a file with --out", limit>>20)
	}
	return arrow.NewSchema(columns.Fields(), new(arrow.NewMetadata([]string{store.ModelsKey}, []string{string(encoded)}))), err
}

// readFooter decodes the text under store.ModelsKey, or the footer that it points to.
func readFooter(from columnar.Storage, text string) (*model.Footer, error) {
	const maxPointerBytes = 128
	var external externalFooter
	if len(text) > maxPointerBytes || json.Unmarshal([]byte(text), &external) != nil || external.Length <= 0 {
		return model.ParseFooter([]byte(text))
	}
	encoded := make([]byte, min(external.Length, from.Size()))
	if _, err := from.ReadAt(encoded, max(external.Offset, 0)); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if !bytes.HasPrefix(encoded, []byte(`{"version":`)) {
		return nil, errors.New("its vocabularies are missing, as when another tool has rewritten it: use the file that train wrote")
	}
	return model.ParseFooter(encoded)
}
