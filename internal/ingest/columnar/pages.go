package columnar

import (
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
	// headerBytes is enough for most page headers, and maxHeaderBytes for those with long statistics.
	headerBytes    = 256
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
				default:
					t.skip()
				}
			})
		default:
			t.skip()
		}
	})
}

// pages walks the pages of a chunk.
type pages struct {
	chunk
	from    Storage
	least   int
	at, end int64
	left    int64  // the slots of the data pages to come
	ahead   []byte // the bytes from at that are in window or carried
	window  *buffer
	carried [headerBytes]byte
}

func (r *Reader) pages(part, column int) pages {
	c := r.file.Parts[part].chunks[column]
	p := pages{chunk: c, from: r.from, least: r.least(), end: min(c.start+c.size+uncounted, r.file.size)}
	if c.size <= smallChunk {
		p.least = max(p.least, smallChunk+uncounted)
	}
	return p.rewound()
}

func (r *Reader) least() int {
	if r.remote {
		return remoteRead
	}
	return localRead
}

func (p *pages) rewound() pages {
	return pages{chunk: p.chunk, from: p.from, least: p.least, at: p.start, end: p.end, left: p.slots}
}

func (p *pages) close() {
	p.window.release()
	p.window, p.ahead = nil, nil
}

// need makes ahead hold n bytes, or all that remain. It reads on into the next header.
func (p *pages) need(n int) error {
	rest := int(p.end - p.at)
	if len(p.ahead) >= min(n, rest) {
		return nil
	}
	window := newBuffer(min(max(n+headerBytes, p.least), rest))
	have := copy(window.bytes, p.ahead)
	p.window.release()
	p.window, p.ahead = window, window.bytes
	return readAt(p.from, window.bytes[have:], p.at+int64(have))
}

// skip moves on by n bytes. A spent window goes back at once, so that columns share one in the cache.
func (p *pages) skip(n int) {
	p.at, p.ahead = p.at+int64(n), p.ahead[min(n, len(p.ahead)):]
	if len(p.ahead) <= len(p.carried) && p.window != nil {
		kept := copy(p.carried[:], p.ahead)
		p.close()
		p.ahead = p.carried[:kept]
	}
}

// next reads a header. The caller must then read or skip the page's size in bytes.
func (p *pages) next() (page, error) {
	for want := 1; ; want = 4*len(p.ahead) + 1 {
		if err := p.need(want); err != nil {
			return page{}, err
		}
		var header page
		t := thrift{data: p.ahead, kind: thriftStruct}
		header.parse(&t)
		if !t.bad {
			p.skip(t.at)
			return header, p.admit(&header)
		}
		if want > maxHeaderBytes || int64(len(p.ahead)) == p.end-p.at {
			return page{}, damaged("a page header is malformed")
		}
	}
}

func (p *pages) admit(header *page) error {
	if header.isData() {
		p.left -= int64(header.slots)
	}
	switch {
	case int64(header.size) > p.end-p.at, p.left < 0,
		int64(header.inflated) > max(p.inflated, 4<<20), // the odd writer understates a small chunk
		header.definitionBytes+header.repetitionBytes > min(header.size, header.inflated),
		header.kind == file.PageTypeDictionaryPage && header.slots > 8*header.inflated:
		return damaged("a page does not fit its column")
	case max(header.size, header.inflated) > MaxPageBytes:
		return fmt.Errorf("a page is over the limit of %d bytes: write smaller pages or row groups", MaxPageBytes)
	}
	return nil
}

// raw returns the page's bytes as stored, having verified their checksum.
func (p *pages) raw(header *page) ([]byte, error) {
	if err := p.need(header.size); err != nil {
		return nil, err
	}
	raw := p.ahead[:header.size]
	if header.checked && crc32.ChecksumIEEE(raw) != header.checksum {
		return nil, errChecksum
	}
	return raw, nil
}

// read returns the page's levels and values.
func (p *pages) read(header *page) (*buffer, error) {
	raw, err := p.raw(header)
	if err != nil {
		return nil, err
	}
	if body := p.takeWindow(header, raw); body != nil {
		return body, nil
	}
	defer p.skip(header.size)
	codec := p.codec
	if header.stored {
		codec = compress.Codecs.Uncompressed
	}
	body := newBuffer(header.inflated)
	levels := copy(body.bytes, raw[:header.definitionBytes+header.repetitionBytes])
	if err := inflate(codec, body.bytes[levels:], raw[levels:]); err != nil {
		body.release()
		return nil, err
	}
	return body, nil
}

// takeWindow is read for a page that Snappy could not shrink and that fills the window, which becomes its body.
// It returns nil for any other.
func (p *pages) takeWindow(header *page, raw []byte) *buffer {
	body := p.window
	if p.codec != compress.Codecs.Snappy || header.stored || header.definitionBytes+header.repetitionBytes > 0 ||
		body == nil || len(body.bytes) > 2*len(raw) || len(p.ahead)-len(raw) > len(p.carried) {
		return nil
	}
	joined := joinLiterals(raw, header.inflated)
	if joined == nil {
		return nil
	}
	p.at, p.window = p.at+int64(len(raw)), nil
	p.ahead = p.carried[:copy(p.carried[:], p.ahead[len(raw):])]
	body.bytes = joined
	return body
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
	levels := header.definitionBytes + header.repetitionBytes
	end := min(header.size, levels+longestPrefix)
	if err := p.need(end); err != nil {
		return err
	}
	if claimedSize(p.codec, p.ahead[levels:end]) > uint64(header.inflated-levels) {
		return damaged(errInflatedSize.Error())
	}
	return nil
}
