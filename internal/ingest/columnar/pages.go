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
	// localRead and remoteRead are the least that is read of a chunk at once.
	localRead  = 4 << 10
	remoteRead = 1 << 20
	// smallChunk is the most that is read whole from a local file, to save system calls.
	smallChunk = 128 << 10
	// maxHeaderBytes is enough for a page header with long statistics.
	maxHeaderBytes = 16 << 20
	// uncounted is how far a chunk may run past its size: parquet-mr before 1.2.9 left a header out.
	uncounted = 100
)

var errChecksum = damaged("a page does not match its checksum")

// page is a Parquet page header.
type page struct {
	kind           file.PageType
	size, inflated int
	slots          int
	encoding       parquet.Encoding
	checksum       uint32
	checked        bool
	// Version 1 compresses its levels with its values. Version 2 puts them first, as they are.
	definitionEncoding, repetitionEncoding parquet.Encoding
	definitionBytes, repetitionBytes       int
	stored                                 bool // its values are not compressed either
}

func (p *page) isData() bool {
	return p.kind == file.PageTypeDataPage || p.kind == file.PageTypeDataPageV2
}

// levelBytes is the size of the uncompressed levels of a version 2 page.
func (p *page) levelBytes() int { return p.definitionBytes + p.repetitionBytes }

func (p *page) parse(t *thrift) {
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
			p.inflated = count()
		case 3:
			p.size = count()
		case 4:
			p.checksum, p.checked = uint32(t.integer()), true
		case 5, 7, 8:
			t.fields(func(id int) {
				switch v1, v2 := outer == 5, outer == 8; {
				case id == 1:
					p.slots = count()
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
					p.stored = t.kind == thriftFalse
				}
			})
		}
	})
}

// pages iterates over the pages of a column chunk.
type pages struct {
	chunk
	data stream
	at   int   // the offset in data
	left int64 // the slots of the remaining data pages
}

func (r *Reader) pages(part, column int) *pages {
	c := r.file.Parts[part].chunks[column]
	data := stream{from: r.from, start: c.start, size: min(c.size+uncounted, r.file.size-c.start), least: r.least()}
	if c.size <= smallChunk {
		data.least = max(data.least, smallChunk+uncounted)
	}
	return &pages{chunk: c, data: data, left: c.slots}
}

func (r *Reader) least() int {
	if r.remote {
		return remoteRead
	}
	return localRead
}

// rewound returns another reader of the same chunk, at its first page.
func (p *pages) rewound() *pages {
	data := stream{from: p.data.from, start: p.data.start, size: p.data.size, least: p.data.least}
	return &pages{chunk: p.chunk, data: data, left: p.slots}
}

func (p *pages) close()         { p.data.close() }
func (p *pages) remaining() int { return int(p.data.size) - p.at }

// skip advances by n bytes. It releases a finished window at once, so that the next column reuses
// that memory while it is in the CPU's cache.
func (p *pages) skip(n int) {
	if p.at += n; p.data.buffered(p.at) <= uncounted {
		p.data.detach().release()
	}
}

// next reads a header. The caller must then read or skip the page's size in bytes.
func (p *pages) next() (page, error) {
	for want := cmp.Or(p.data.buffered(p.at), p.data.least); ; want = max(4*want, p.data.least) {
		encoded, err := p.data.slice(p.at, p.at+min(want, p.remaining()))
		if err != nil {
			return page{}, err
		}
		var header page
		t := thrift{data: encoded, kind: thriftStruct}
		if header.parse(&t); !t.bad {
			p.at += t.at
			return header, p.admit(&header)
		}
		if want > maxHeaderBytes || want >= p.remaining() {
			return page{}, damaged("a page header is malformed")
		}
	}
}

func (p *pages) admit(header *page) error {
	if header.isData() {
		p.left -= int64(header.slots)
	}
	switch {
	case header.size > p.remaining(), p.left < 0,
		int64(header.inflated) > max(p.inflated, 4<<20), // the odd writer understates a small chunk
		header.levelBytes() > min(header.size, header.inflated),
		header.kind == file.PageTypeDictionaryPage && header.slots > 8*header.inflated:
		return damaged("a page does not fit its column")
	case max(header.size, header.inflated) > MaxPageBytes:
		return fmt.Errorf("a page is over the limit of %d bytes: write smaller pages or row groups", MaxPageBytes)
	}
	return nil
}

// raw returns the page's bytes as stored, having verified their checksum.
func (p *pages) raw(header *page) ([]byte, error) {
	raw, err := p.data.slice(p.at, p.at+header.size)
	if err == nil && header.checked && crc32.ChecksumIEEE(raw) != header.checksum {
		return nil, errChecksum
	}
	return raw, err
}

// read returns the page's levels and values.
func (p *pages) read(header *page) (*buffer, error) {
	raw, err := p.raw(header)
	if err != nil {
		return nil, err
	}
	defer p.skip(header.size)
	codec, levels := p.codec, header.levelBytes()
	if header.stored {
		codec = compress.Codecs.Uncompressed
	}
	// A page that Snappy could not compress is decoded in place, if it is most of the window and ends it.
	if codec == compress.Codecs.Snappy && levels == 0 && p.data.buffered(p.at+len(raw)) <= uncounted && len(p.data.window.bytes) <= 2*len(raw) {
		if joined := joinLiterals(raw, header.inflated); joined != nil {
			body := p.data.detach()
			body.bytes = joined
			return body, nil
		}
	}
	body := newBuffer(header.inflated)
	copy(body.bytes, raw[:levels])
	if err := inflate(codec, body.bytes[levels:], raw[levels:]); err != nil {
		body.release()
		return nil, err
	}
	return body, nil
}

// small reports whether the first data page is a small share of the chunk.
func (p *pages) small() bool {
	for {
		header, err := p.next()
		if err != nil || header.isData() {
			return err == nil && 3*int64(header.slots) <= p.slots
		}
		p.skip(header.size)
	}
}

// verify checks every header and checksum, and the size that compressed data claims for itself.
// Arrow's own readers would allocate that size unchecked.
func (p *pages) verify() error {
	defer p.close()
	for p.left > 0 {
		header, err := p.next()
		if err == nil && header.checked {
			_, err = p.raw(&header)
		}
		if err == nil && !header.stored {
			err = p.verifyClaim(&header)
		}
		if err != nil {
			return err
		}
		p.skip(header.size)
	}
	return nil
}

func (p *pages) verifyClaim(header *page) error {
	const longestPrefix = 32
	levels := header.levelBytes()
	prefix, err := p.data.slice(p.at+levels, p.at+min(header.size, levels+longestPrefix))
	if claimedSize(p.codec, prefix) > uint64(header.inflated-levels) {
		return damaged(errInflatedSize.Error())
	}
	return err
}
