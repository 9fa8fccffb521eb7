package columnar

import (
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"plabatch/internal/ingest/scalar"
)

// onePage hands the values of one page to Arrow's decoders, which are not exported by themselves.
type onePage struct {
	file.PageReader
	page file.Page
	read bool
}

func (p *onePage) Next() bool      { p.read = !p.read; return p.read }
func (p *onePage) Page() file.Page { return p.page }
func (p *onePage) Err() error      { return nil }

// otherEncoding returns Arrow's reader of a page's values: the delta encodings, byte stream split and ALP.
func (l *leaf) otherEncoding(header *page, data []byte) (file.ColumnChunkReader, error) {
	var err error
	switch header.encoding {
	case parquet.Encodings.DeltaBinaryPacked, parquet.Encodings.DeltaLengthByteArray:
		_, err = skipDeltas(data, header.slots)
	case parquet.Encodings.DeltaByteArray:
		var suffixes []byte
		if suffixes, err = skipDeltas(data, header.slots); err == nil {
			_, err = skipDeltas(suffixes, header.slots)
		}
	}
	if err != nil {
		return nil, err
	}
	node, err := schema.NewPrimitiveNode("values", parquet.Repetitions.Required, l.physical, -1, int32(l.width))
	if err != nil {
		return nil, err
	}
	rle := parquet.Encodings.RLE
	values := file.NewDataPageV1(memory.NewBufferBytes(data), int32(header.slots), header.encoding, rle, rle, int32(len(data)))
	return file.NewColumnReader(schema.NewColumn(node, 0, 0), &onePage{page: values}, memory.DefaultAllocator, new(sync.Pool)), nil
}

// skipDeltas returns what follows a delta-packed sequence of at most the given length. Arrow's
// decoders allocate by the counts in its header, so they are checked here first.
func skipDeltas(data []byte, most int) ([]byte, error) {
	errDeltas := damaged("a delta-encoded page is malformed")
	var header [4]uint64 // values in a block, miniblocks in a block, values in all, the first value
	for i := range header {
		x, n := binary.Uvarint(data)
		if n <= 0 {
			return nil, errDeltas
		}
		header[i], data = x, data[n:]
	}
	block, miniblocks, count := header[0], header[1], header[2]
	if block > 1<<20 || miniblocks == 0 || miniblocks > block || count > uint64(most) {
		return nil, errDeltas
	}
	each := int(block / miniblocks)
	for left := int(count) - 1; left > 0; {
		_, n := binary.Uvarint(data)
		size := n + int(miniblocks)
		if n <= 0 || size > len(data) {
			return nil, errDeltas
		}
		for _, width := range data[n:size] {
			if left > 0 {
				size, left = size+each*int(width)/8, left-each
			}
		}
		data = data[min(size, len(data)):]
	}
	return data, nil
}

// readOther decodes n values into c.values.
func (c *chunkCursor) readOther(n int) (err error) {
	v := &c.values
	v.Width, v.BigEndian, v.Data = c.leaf.width, c.leaf.bigEndian, scalar.Resize(v.Data, n*c.leaf.width)
	var got int
	switch reader := c.other.(type) {
	case *file.Int32ColumnChunkReader:
		_, got, err = reader.ReadBatch(int64(n), scalar.View[int32](v.Data), nil, nil)
	case *file.Int64ColumnChunkReader:
		_, got, err = reader.ReadBatch(int64(n), scalar.View[int64](v.Data), nil, nil)
	case *file.Float32ColumnChunkReader:
		_, got, err = reader.ReadBatch(int64(n), scalar.View[float32](v.Data), nil, nil)
	case *file.Float64ColumnChunkReader:
		_, got, err = reader.ReadBatch(int64(n), scalar.View[float64](v.Data), nil, nil)
	case *file.ByteArrayColumnChunkReader:
		texts := make([]parquet.ByteArray, n)
		_, got, err = reader.ReadBatch(int64(n), texts, nil, nil)
		v.Texts = scalar.Resize(v.Texts, n)
		for i, text := range texts {
			v.Texts[i] = text
		}
	case *file.FixedLenByteArrayColumnChunkReader:
		texts := make([]parquet.FixedLenByteArray, n)
		_, got, err = reader.ReadBatch(int64(n), texts, nil, nil)
		for i, text := range texts {
			copy(v.At(i), text)
		}
	}
	if err == nil {
		err = c.other.Err()
	}
	switch {
	case err != nil:
		return fmt.Errorf("a page cannot be decoded: %w", err)
	case got != n:
		return errRuns
	}
	return nil
}
