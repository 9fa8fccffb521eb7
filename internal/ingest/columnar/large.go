package columnar

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
)

// largePage is the size from which a page of plain numbers is streamed. DuckDB writes pages of 100 MB.
const largePage = 4 << 20

// streams reports whether a page is large, and can be read without holding all of it.
func (c *chunkCursor) streams(header *page) bool {
	switch c.pages.codec {
	case compress.Codecs.Uncompressed, compress.Codecs.Snappy, compress.Codecs.Zstd:
		return header.inflated >= largePage && header.encoding == parquet.Encodings.Plain &&
			c.leaf.width > 0 && c.leaf.physical != parquet.Types.Boolean
	}
	return false
}

// startStream reads a page's levels into c.body, and leaves its values in c.large.
func (c *chunkCursor) startStream(header *page) (err error) {
	p := c.pages
	from, start, size := p.data.from, p.data.start+int64(p.at), int64(header.size)
	p.skip(header.size)
	if header.checked {
		sum := crc32.NewIEEE()
		if _, err := io.CopyBuffer(sum, io.NewSectionReader(from, start, size), make([]byte, remoteRead)); err != nil {
			return err
		}
		if sum.Sum32() != header.checksum {
			return errChecksum
		}
	}

	levelBytes := header.levelBytes()
	c.body = newBuffer(levelBytes)
	if err := readAt(from, c.body.bytes, start); err != nil {
		return err
	}
	start, size = start+int64(levelBytes), size-int64(levelBytes)
	inflated := header.inflated - levelBytes
	c.large, c.taken = newStream(from, start, size, p.data.least), 0
	switch {
	case header.stored:
	case p.codec == compress.Codecs.Zstd:
		err = c.large.inflate(int64(inflated), openZstd)
	case p.codec == compress.Codecs.Snappy:
		block := io.NewSectionReader(from, start, size)
		c.large.size = int64(inflated)
		c.large.inflater = io.NopCloser(&snappyReader{source: block, from: bufio.NewReaderSize(block, c.large.least), size: inflated, history: 64 << 10})
	}
	if err != nil || header.kind == file.PageTypeDataPageV2 {
		return err
	}

	for range min(c.leaf.repeats, 1) + min(c.leaf.present, 1) {
		prefixed, err := c.large.slice(0, c.taken+4)
		if err != nil {
			return err
		}
		c.taken += 4 + int(binary.LittleEndian.Uint32(prefixed[c.taken:]))
	}
	levels, err := c.large.slice(0, c.taken)
	c.body.release()
	c.body = newBuffer(len(levels))
	copy(c.body.bytes, levels)
	return err
}
