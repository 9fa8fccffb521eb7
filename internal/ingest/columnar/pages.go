package columnar

import (
	"cmp"
	"fmt"
	"hash/crc32"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
)

const (
	// localRead and remoteRead are the minimum sizes of a read.
	localRead  = 4 << 10
	remoteRead = 1 << 20
	// smallChunk is the largest column chunk that is read whole from a local file, to save system calls.
	smallChunk = 128 << 10
	// maxHeaderBytes is enough for a page header with long statistics.
	maxHeaderBytes = 16 << 20
	// chunkOverrun is how far a column chunk may exceed its stated size: parquet-mr before 1.2.9 did not count
	// the dictionary page's header.
	chunkOverrun = 100
)

var errChecksum = damaged("a page does not match its checksum")

// pageHeader is a Parquet page header.
type pageHeader struct {
	kind                   file.PageType
	size, uncompressedSize int
	numValues              int
	encoding               parquet.Encoding
	checksum               uint32
	hasChecksum            bool
	// Version 1 compresses its levels with its values. Version 2 puts them first, uncompressed.
	definitionEncoding, repetitionEncoding parquet.Encoding
	definitionBytes, repetitionBytes       int
	uncompressed                           bool // version 2's is_compressed is false
}

func (p *pageHeader) isData() bool {
	return p.kind == file.PageTypeDataPage || p.kind == file.PageTypeDataPageV2
}

// levelBytes is the size of the uncompressed levels of a version 2 page.
func (p *pageHeader) levelBytes() int { return p.definitionBytes + p.repetitionBytes }

func (p *pageHeader) parse(t *thrift) {
	count := func() int {
		x := t.integer()
		if x < 0 || x > MaxRows {
			t.fail()
		}
		return int(x)
	}
	t.fields(func(outer int) {
		switch outer {
		case 1:
			p.kind = file.PageType(count())
		case 2:
			p.uncompressedSize = count()
		case 3:
			p.size = count()
		case 4:
			p.checksum, p.hasChecksum = uint32(t.integer()), true
		case 5, 7, 8:
			t.fields(func(id int) {
				switch v1, v2 := outer == 5, outer == 8; {
				case id == 1:
					p.numValues = count()
				case id == 2 && !v2, id == 4 && v2:
					p.encoding = parquet.Encoding(count())
				case id == 3 && v1:
					p.definitionEncoding = parquet.Encoding(count())
				case id == 4 && v1:
					p.repetitionEncoding = parquet.Encoding(count())
				case id == 5 && v2:
					p.definitionBytes = count()
				case id == 6 && v2:
					p.repetitionBytes = count()
				case id == 7 && v2:
					p.uncompressed = t.kind == thriftFalse
				}
			})
		}
	})
}

// pageReader iterates over the pages of a column chunk.
type pageReader struct {
	columnChunk
	data stream
	at   int   // the offset in data
	left int64 // the slots of the remaining data pages
}

func (r *Reader) pages(part, column int) *pageReader {
	c := r.file.Parts[part].chunks[column]
	data := stream{from: r.from, start: c.start, size: min(c.size+chunkOverrun, r.file.size-c.start), minRead: r.minRead}
	if c.size <= smallChunk {
		data.minRead = max(data.minRead, smallChunk+chunkOverrun)
	}
	return &pageReader{columnChunk: c, data: data, left: c.numValues}
}

// rewound returns another reader of the same chunk, at its first page.
func (p *pageReader) rewound() *pageReader {
	data := stream{from: p.data.from, start: p.data.start, size: p.data.size, minRead: p.data.minRead}
	return &pageReader{columnChunk: p.columnChunk, data: data, left: p.numValues}
}

func (p *pageReader) close()         { p.data.close() }
func (p *pageReader) remaining() int { return int(p.data.size) - p.at }

// skip advances by n bytes. It releases a finished window at once, so that the next column reuses
// that memory while it is in the CPU's cache.
func (p *pageReader) skip(n int) {
	if p.at += n; p.data.buffered(p.at) <= chunkOverrun {
		p.data.detach().release()
	}
}

// next reads a header. The caller must then read or skip the page's size in bytes.
func (p *pageReader) next() (pageHeader, error) {
	for want := cmp.Or(p.data.buffered(p.at), p.data.minRead); ; want = max(4*want, p.data.minRead) {
		encoded, err := p.data.slice(p.at, p.at+min(want, p.remaining()))
		if err != nil {
			return pageHeader{}, err
		}
		var header pageHeader
		t := thrift{data: encoded, kind: thriftStruct}
		if header.parse(&t); !t.bad {
			p.at += t.at
			return header, p.validate(&header)
		}
		if want > maxHeaderBytes || want >= p.remaining() {
			return pageHeader{}, damaged("a page header is malformed")
		}
	}
}

func (p *pageReader) validate(header *pageHeader) error {
	if header.isData() {
		p.left -= int64(header.numValues)
	}
	switch {
	case header.size > p.remaining(), p.left < 0,
		int64(header.uncompressedSize) > max(p.uncompressedSize, 4<<20), // some writers understate a small chunk
		header.levelBytes() > min(header.size, header.uncompressedSize),
		header.kind == file.PageTypeDictionaryPage && header.numValues > 8*header.uncompressedSize:
		return damaged("a page does not fit its column")
	case max(header.size, header.uncompressedSize) > MaxPageBytes:
		return fmt.Errorf("a page is over the limit of %d bytes: write smaller pages or row groups", MaxPageBytes)
	}
	return nil
}

// raw returns the page's compressed bytes, after verifying their checksum.
func (p *pageReader) raw(header *pageHeader) ([]byte, error) {
	raw, err := p.data.slice(p.at, p.at+header.size)
	if err == nil && header.hasChecksum && crc32.ChecksumIEEE(raw) != header.checksum {
		return nil, errChecksum
	}
	return raw, err
}

// read returns the page's levels and values.
func (p *pageReader) read(header *pageHeader) (*buffer, error) {
	raw, err := p.raw(header)
	if err != nil {
		return nil, err
	}
	defer p.skip(header.size)
	codec, levels := p.codec, header.levelBytes()
	if header.uncompressed {
		codec = compress.Codecs.Uncompressed
	}
	// A page that Snappy could not compress is decoded in place, if it is most of the window and ends it.
	if codec == compress.Codecs.Snappy && levels == 0 && p.data.buffered(p.at+len(raw)) <= chunkOverrun && len(p.data.window.bytes) <= 2*len(raw) {
		if joined := joinLiterals(raw, header.uncompressedSize); joined != nil {
			body := p.data.detach()
			body.bytes = joined
			return body, nil
		}
	}
	body := newBuffer(header.uncompressedSize)
	copy(body.bytes, raw[:levels])
	if err := decompress(codec, body.bytes[levels:], raw[levels:]); err != nil {
		body.release()
		return nil, err
	}
	return body, nil
}

// hasSmallPages reports whether the first data page is a small fraction of the chunk.
func (p *pageReader) hasSmallPages() bool {
	for {
		header, err := p.next()
		if err != nil || header.isData() {
			return err == nil && 3*int64(header.numValues) <= p.numValues
		}
		p.skip(header.size)
	}
}

// verify checks every header and checksum, and the size that compressed data claims for itself.
// Arrow's own readers would allocate that size unchecked.
func (p *pageReader) verify() error {
	defer p.close()
	for p.left > 0 {
		header, err := p.next()
		if err == nil && header.hasChecksum {
			_, err = p.raw(&header)
		}
		if err == nil && !header.uncompressed {
			err = p.verifyClaim(&header)
		}
		if err != nil {
			return err
		}
		p.skip(header.size)
	}
	return nil
}

func (p *pageReader) verifyClaim(header *pageHeader) error {
	const maxPrefix = 32
	levels := header.levelBytes()
	prefix, err := p.data.slice(p.at+levels, p.at+min(header.size, levels+maxPrefix))
	if claimedSize(p.codec, prefix) > uint64(header.uncompressedSize-levels) {
		return errUncompressedSize
	}
	return err
}
