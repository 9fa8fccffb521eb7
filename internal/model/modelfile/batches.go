package modelfile

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"plabatch/internal/ingest/columnar"
	"plabatch/internal/model"
	"plabatch/internal/model/tablefile"
	"plabatch/internal/store"
)

// batches is a models file in one of its two formats. Its methods may panic on damage, but start no
// goroutine that could.
type batches interface {
	// footer returns the text under store.ModelsKey, or nil.
	footer() *string
	// each yields the rows in batches that have at least the named columns, and about the given
	// number of rows where the format leaves a choice.
	each(ctx context.Context, columns []string, rows int, yield func(arrow.RecordBatch) error) error
}

const (
	streamStart = "\xff\xff\xff\xff"
	streamEnd   = streamStart + "\x00\x00\x00\x00"
)

var (
	errNotModels = errors.New("it is not a models file: name the file that train wrote")
	errCutShort  = errors.New("it was cut short, or is still being written")
	errRowCount  = errors.New("it is damaged: its row counts disagree")
)

func openBatches(from columnar.Storage) (batches, error) {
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

// allowance is an allocator that refuses a buffer which a file of some size cannot honestly need.
type allowance int

func allowanceFor(from columnar.Storage) allowance {
	return allowance(min(4*model.MaxNameBytes+64*from.Size(), columnar.MaxPageBytes))
}

func (a allowance) Allocate(size int) []byte { return a.Reallocate(size, nil) }
func (allowance) Free([]byte)                {}

func (a allowance) Reallocate(size int, old []byte) []byte {
	if size > int(a) {
		panic(fmt.Sprintf("it asks for a buffer of %d bytes", size))
	}
	return memory.NewGoAllocator().Reallocate(size, old)
}

type streamBatches struct {
	from   *io.SectionReader
	reader *ipc.Reader
}

func openStream(from columnar.Storage, schemaSize int64) (batches, error) {
	if schemaSize > min(from.Size(), columnar.MaxFooterBytes) {
		return nil, errCutShort
	}
	// Arrow trusts the sizes in a schema, so it is checked first, as a stream of its own. The whole
	// stream is not, since the models before any damage are still of use.
	schema := make([]byte, schemaSize)
	if _, err := from.ReadAt(schema, 0); err != nil {
		return nil, err
	}
	if _, err := new(columnar.Catalogue).Layout(bytes.NewReader(append(schema, streamEnd...))); err != nil {
		return nil, err
	}
	s := &streamBatches{from: io.NewSectionReader(from, 0, from.Size())}
	return s, columnar.Guard(func() (err error) {
		s.reader, err = ipc.NewReader(s.from, ipc.WithAllocator(allowanceFor(from)),
			ipc.WithMetadataSizeLimit(from.Size()), ipc.WithBodySizeLimit(from.Size()))
		return err
	})
}

func (s *streamBatches) footer() *string {
	if text, ok := s.reader.Schema().Metadata().GetValue(store.ModelsKey); ok {
		return &text
	}
	return nil
}

func (s *streamBatches) each(_ context.Context, _ []string, _ int, yield func(arrow.RecordBatch) error) error {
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
	// Arrow also takes a stream that merely stops between two batches for a whole one.
	switch {
	case s.reader.Err() != nil:
		return s.reader.Err()
	case position()-end != int64(len(streamEnd)):
		return errCutShort
	case position() != s.from.Size():
		return errors.New("more bytes follow the end of its stream: join streams with merge --disjoint")
	}
	return nil
}

type parquetBatches struct {
	*file.Reader
	allowance allowance
}

func openParquet(from columnar.Storage) (batches, error) {
	checked, err := columnar.CheckParquet(from)
	if err != nil {
		return nil, err
	}
	p := parquetBatches{allowance: allowanceFor(from)}
	properties := parquet.NewReaderProperties(p.allowance)
	properties.MaxCompressedPageSize = from.Size()
	properties.MaxUncompressedPageSize = int64(p.allowance)
	p.Reader, err = file.NewParquetReader(io.NewSectionReader(from, 0, from.Size()),
		file.WithMetadata(checked), file.WithReadProps(properties))
	return p, err
}

func (p parquetBatches) footer() *string {
	return p.MetaData().KeyValueMetadata().FindValue(store.ModelsKey)
}

// each drives a reader for each column. Arrow's record reader would open them in goroutines.
func (p parquetBatches) each(ctx context.Context, columns []string, most int, yield func(arrow.RecordBatch) error) error {
	readers, err := p.columnReaders(ctx, columns)
	if err != nil {
		return err
	}
	fields, arrays := make([]arrow.Field, len(columns)), make([]arrow.Array, len(columns))
	for rows := range p.batchSizes(most) {
		for k, reader := range readers {
			// After the last row it asks for one more, which must not be there.
			var chunks *arrow.Chunked
			err := columnar.Guard(func() (err error) { chunks, err = reader.NextBatch(int64(max(rows, 1))); return err })
			if err != nil {
				return fmt.Errorf("it is damaged: column %q: %w", columns[k], err)
			}
			if chunks.Len() != rows || len(chunks.Chunks()) > 1 {
				return errRowCount
			}
			if rows == 0 {
				return nil
			}
			arrays[k] = chunks.Chunk(0)
			fields[k] = arrow.Field{Name: columns[k], Type: arrays[k].DataType(), Nullable: true}
		}
		if err := yield(array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(rows))); err != nil {
			return err
		}
	}
	return errRowCount
}

// batchSizes yields the rows of each batch, and then 0 if they add up to the file's. No batch spans two row groups,
// since the writer keeps those small however wide the models are.
func (p parquetBatches) batchSizes(most int) iter.Seq[int] {
	return func(yield func(int) bool) {
		unread := p.NumRows()
		for group := range p.NumRowGroups() {
			for left := p.RowGroup(group).NumRows(); left > 0; left -= int64(most) {
				rows := min(int64(most), left)
				if unread -= rows; !yield(int(rows)) {
					return
				}
			}
		}
		if unread == 0 {
			yield(0)
		}
	}
}

func (p parquetBatches) columnReaders(ctx context.Context, columns []string) ([]*pqarrow.ColumnReader, error) {
	// Without the footer's keys Arrow ignores any schema stored there, whose sizes it would trust.
	p.MetaData().FileMetaData.KeyValueMetadata = nil
	source, err := pqarrow.NewFileReader(p.Reader, pqarrow.ArrowReadProperties{}, p.allowance)
	if err != nil {
		return nil, err
	}
	leaves, groups := map[int]bool{}, make([]int, p.NumRowGroups())
	for i := range p.MetaData().NumColumns() {
		leaves[i] = true
	}
	for i := range groups {
		groups[i] = i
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
