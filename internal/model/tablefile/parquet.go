// Package tablefile turns Go records into Arrow columns and Parquet files, and Arrow columns into records.
package tablefile

import (
	"cmp"
	"encoding/binary"
	"fmt"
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

// Schema returns the schema of a table of records.
func Schema[R any](record Codec[R]) *arrow.Schema {
	return arrow.NewSchema(record.Type.(*arrow.StructType).Fields(), nil)
}

// ParquetMagic begins and ends a Parquet file.
const ParquetMagic = "PAR1"

// maxFooterBytes is Thrift's limit on a message, past which Parquet readers refuse a footer.
const maxFooterBytes = 100_000_000

// ParquetWriter writes a row group for each batch, with one data page for each leaf column. Arrow writes
// the footer.
type ParquetWriter struct {
	to         positionWriter
	properties *parquet.WriterProperties
	footer     *metadata.FileMetaDataBuilder
	rowGroups  int
	encoder    pageEncoder
	compressed []byte
}

// positionWriter tracks its offset in the file. After an error it writes nothing more.
type positionWriter struct {
	to      io.Writer
	written int64
	err     error
}

func (w *positionWriter) Write(data []byte) (n int, _ error) {
	if w.err == nil {
		n, w.err = w.to.Write(data)
		w.written += int64(n)
	}
	return n, w.err
}

// NewParquetWriter starts a file. It compresses all but the leaf columns with the given paths.
func NewParquetWriter(to io.Writer, schema *arrow.Schema, uncompressed ...string) (*ParquetWriter, error) {
	options := []parquet.WriterProperty{parquet.WithCompression(compress.Codecs.Snappy)}
	for _, path := range uncompressed {
		options = append(options, parquet.WithCompressionFor(path, compress.Codecs.Uncompressed))
	}
	w := &ParquetWriter{to: positionWriter{to: to}, properties: parquet.NewWriterProperties(options...)}
	parquetSchema, err := pqarrow.ToParquet(schema, w.properties, pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, err
	}
	w.footer = metadata.NewFileMetadataBuilder(parquetSchema, w.properties, nil)
	_, err = io.WriteString(&w.to, ParquetMagic)
	return w, err
}

// WriteBytes writes bytes outside any column chunk, which Parquet readers ignore. It returns their offset.
func (w *ParquetWriter) WriteBytes(data []byte) (offset int64, err error) {
	offset = w.to.written
	_, err = w.to.Write(data)
	return offset, err
}

// WriteRows writes a column of structs as a row group.
func (w *ParquetWriter) WriteRows(rows *Column) error {
	group := w.footer.AppendRowGroup()
	group.SetNumRows(rows.length)
	if err := w.writeChildren(group, nil, rows); err != nil {
		return err
	}
	w.rowGroups++
	return group.Finish(0, int16(w.rowGroups-1))
}

func (w *ParquetWriter) writeChildren(group *metadata.RowGroupMetaDataBuilder, path []*Column, parent *Column) error {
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

func (w *ParquetWriter) writeLeaf(chunk *metadata.ColumnChunkMetaDataBuilder, path []*Column) error {
	e := &w.encoder
	dictionary := e.encode(path, chunk.Descr().MaxRepetitionLevel() > 0)
	start := w.to.written
	info := metadata.ChunkMetaInfo{NumValues: int64(e.count), IndexPageOffset: -1}
	var stats metadata.EncodingStats
	encoding, hasDictionary := parquet.Encodings.Plain, dictionary != nil
	if hasDictionary {
		w.writePage(file.PageTypeDictionaryPage, *dictionary, encoding)
		info.DictPageOffset, info.UncompressedSize = start, dictionary.saved()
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
	w.writePage(file.PageTypeDataPage, data, encoding, parquet.Encodings.RLE, parquet.Encodings.RLE)
	info.CompressedSize = w.to.written - start
	info.UncompressedSize += info.CompressedSize + data.saved()
	return cmp.Or(w.to.err, chunk.Finish(info, hasDictionary, false, stats))
}

// storedPage is a page's body as written, with its uncompressed size and its number of values.
type storedPage struct {
	body                     []byte
	uncompressedSize, values int
}

// saved returns how many bytes compression took off.
func (p storedPage) saved() int64 { return int64(p.uncompressedSize - len(p.body)) }

// writePage takes the encoding of a page's values, and of a data page's levels too. Arrow's page writer would
// compress a dictionary anew for each row group.
func (w *ParquetWriter) writePage(kind file.PageType, page storedPage, encodings ...parquet.Encoding) {
	// In Thrift's compact protocol a field starts with the delta of its ID, and its type.
	const nextInteger, dataHeader, dictionaryHeader, endOfStruct = 1<<4 | 5, 2<<4 | 12, 4<<4 | 12, 0
	header := make([]byte, 0, 64)
	add := func(value int) { header = binary.AppendVarint(append(header, nextInteger), int64(value)) }
	add(int(kind))
	add(page.uncompressedSize)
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
	_, _ = w.to.Write(append(header, endOfStruct, endOfStruct)) // the caller checks w.to.err
	_, _ = w.to.Write(page.body)
}

// Close writes the footer, with one pair of key-value metadata. It leaves the io.Writer open.
func (w *ParquetWriter) Close(key, value string) error {
	w.encoder, w.compressed = pageEncoder{}, nil // frees memory for the footer, which a vocabulary makes large
	if err := w.footer.AppendKeyValueMetadata(key, value); err != nil {
		return err
	}
	footer, err := w.footer.Finish()
	if err != nil {
		return err
	}
	size, err := footer.WriteTo(&w.to, nil)
	if size > maxFooterBytes {
		return fmt.Errorf("the file's footer would take %d bytes, and Parquet readers stop at %d: split the run", size, maxFooterBytes)
	}
	_, _ = w.to.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(size)), ParquetMagic...))
	return cmp.Or(err, w.to.err)
}
