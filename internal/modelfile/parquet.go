package modelfile

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/klauspost/compress/s2"
)

const parquetMagic = "PAR1"

// parquetWriter writes a row group for each batch, with one data page for each leaf column. Arrow writes
// the pages' headers and the footer.
type parquetWriter struct {
	to         tellingWriter
	properties *parquet.WriterProperties
	footer     *metadata.FileMetaDataBuilder
	rowGroups  int
	encoder    pageEncoder
	compressed []byte
}

// tellingWriter knows its place in the file.
type tellingWriter struct {
	to      io.Writer
	written int64
}

func (w *tellingWriter) Tell() int64 { return w.written }

func (w *tellingWriter) Write(data []byte) (int, error) {
	n, err := w.to.Write(data)
	w.written += int64(n)
	return n, err
}

func newParquetWriter(to io.Writer, schema *arrow.Schema) (*parquetWriter, error) {
	w := &parquetWriter{to: tellingWriter{to: to}, properties: parquet.NewWriterProperties(
		parquet.WithCompression(compress.Codecs.Snappy),
		parquet.WithCompressionFor("weights.list.element", compress.Codecs.Uncompressed),
		parquet.WithCompressionFor("predictor.weights.list.element", compress.Codecs.Uncompressed),
	)}
	described, err := pqarrow.ToParquet(schema, w.properties, pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, err
	}
	w.footer = metadata.NewFileMetadataBuilder(described, w.properties, nil)
	for key, value := range schema.Metadata().ToMap() {
		if err := w.footer.AppendKeyValueMetadata(key, value); err != nil {
			return nil, err
		}
	}
	_, err = io.WriteString(&w.to, parquetMagic)
	return w, err
}

func (w *parquetWriter) write(rows *column) error {
	group := w.footer.AppendRowGroup()
	group.SetNumRows(rows.length)
	if err := w.writeChildren(group, nil, rows); err != nil {
		return err
	}
	w.rowGroups++
	return group.Finish(0, int16(w.rowGroups-1))
}

func (w *parquetWriter) writeChildren(group *metadata.RowGroupMetaDataBuilder, path []*column, parent *column) error {
	if parent.children == nil {
		return w.writeLeaf(group.NextColumnChunk(), path)
	}
	for _, child := range parent.children {
		if err := w.writeChildren(group, append(slices.Clip(path), child), child); err != nil {
			return err
		}
	}
	return nil
}

func (w *parquetWriter) writeLeaf(chunk *metadata.ColumnChunkMetaDataBuilder, path []*column) error {
	e, codec := &w.encoder, w.properties.CompressionFor(chunk.Descr().Path())
	pages, err := file.NewPageWriter(&w.to, codec, compress.DefaultCompressionLevel, chunk, -1, -1, memory.DefaultAllocator, false, nil, nil)
	if err != nil {
		return err
	}
	e.encode(path, chunk.Descr().MaxRepetitionLevel() > 0)
	encoding, named := parquet.Encodings.Plain, path[len(path)-1].names != nil
	if named {
		encoding = parquet.Encodings.RLEDict
		dictionary := file.NewDictionaryPage(memory.NewBufferBytes(e.dictionary), int32(len(e.terms)), parquet.Encodings.Plain)
		if _, err := pages.WriteDictionaryPage(dictionary); err != nil {
			return err
		}
	}
	body := e.body
	if codec == compress.Codecs.Snappy {
		w.compressed = s2.EncodeSnappy(w.compressed[:cap(w.compressed)], body)
		body = w.compressed
	}
	page := file.NewDataPageV1(memory.NewBufferBytes(body), int32(e.count), encoding, parquet.Encodings.RLE, parquet.Encodings.RLE, int32(len(e.body)))
	if _, err := pages.WriteDataPage(page); err != nil {
		return err
	}
	return pages.Close(named, false)
}

func (w *parquetWriter) Close() error {
	w.encoder, w.compressed = pageEncoder{}, nil // a vocabulary makes the footer need their memory
	footer, err := w.footer.Finish()
	if err != nil {
		return err
	}
	size, err := footer.WriteTo(&w.to, nil)
	if err == nil {
		_, err = w.to.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(size)), parquetMagic...))
	}
	return err
}
