package modelfile

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/klauspost/compress/s2"
)

const parquetMagic = "PAR1"

// parquetWriter writes a row group for each batch, with one data page for each leaf column. Arrow writes
// the footer.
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
	e := &w.encoder
	e.encode(path, chunk.Descr().MaxRepetitionLevel() > 0)
	start := w.to.written
	info := metadata.ChunkMetaInfo{NumValues: int64(e.count), IndexPageOffset: -1}
	var stats metadata.EncodingStats
	encoding, named := parquet.Encodings.Plain, path[len(path)-1].names != nil
	if named {
		if err := w.writePage(file.PageTypeDictionaryPage, e.dictionary.page, encoding); err != nil {
			return err
		}
		info.DictPageOffset, info.UncompressedSize = start, e.dictionary.page.saved()
		stats.DictEncodingStats = map[parquet.Encoding]int32{encoding: 1}
		encoding = parquet.Encodings.RLEDict
	}
	data := storedPage{e.body, len(e.body), e.count}
	if w.properties.CompressionFor(chunk.Descr().Path()) == compress.Codecs.Snappy {
		w.compressed = s2.EncodeSnappy(w.compressed[:cap(w.compressed)], e.body)
		data.body = w.compressed
	}
	info.DataPageOffset = w.to.written
	stats.DataEncodingStats = map[parquet.Encoding]int32{encoding: 1}
	if err := w.writePage(file.PageTypeDataPage, data, encoding, parquet.Encodings.RLE, parquet.Encodings.RLE); err != nil {
		return err
	}
	info.CompressedSize = w.to.written - start
	info.UncompressedSize += info.CompressedSize + data.saved()
	return chunk.Finish(info, named, false, stats)
}

// storedPage is a page's body as the file holds it, with its size before compression and its number of values.
type storedPage struct {
	body             []byte
	inflated, values int
}

// saved returns how many bytes compression took off.
func (p storedPage) saved() int64 { return int64(p.inflated - len(p.body)) }

// writePage takes the encoding of a page's values, and of a data page's levels too. Arrow's page writer would
// compress a dictionary anew for each row group.
func (w *parquetWriter) writePage(kind file.PageType, page storedPage, encodings ...parquet.Encoding) error {
	// In Thrift's compact protocol a field starts with how far its number is past the last one's, and its type.
	const nextInteger, dataHeader, dictionaryHeader, endOfStruct = 1<<4 | 5, 2<<4 | 12, 4<<4 | 12, 0
	header := make([]byte, 0, 64)
	add := func(value int) { header = binary.AppendVarint(append(header, nextInteger), int64(value)) }
	add(int(kind))
	add(page.inflated)
	add(len(page.body))
	if kind == file.PageTypeDictionaryPage {
		header = append(header, dictionaryHeader)
	} else {
		header = append(header, dataHeader)
	}
	add(page.values)
	for _, encoding := range encodings {
		add(int(encoding))
	}
	if _, err := w.to.Write(append(header, endOfStruct, endOfStruct)); err != nil {
		return err
	}
	_, err := w.to.Write(page.body)
	return err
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
