package columnar

import (
	"bufio"
	"encoding/binary"
	"errors"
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
	p := &c.pages
	start, size := p.at, int64(header.size)
	p.skip(header.size)
	if header.checked {
		sum := crc32.NewIEEE()
		if _, err := io.CopyBuffer(sum, io.NewSectionReader(p.from, start, size), make([]byte, remoteRead)); err != nil {
			return err
		}
		if sum.Sum32() != header.checksum {
			return errChecksum
		}
	}

	stored := header.definitionBytes + header.repetitionBytes
	c.body = newBuffer(stored)
	if err := readAt(p.from, c.body.bytes, start); err != nil {
		return err
	}
	start, size = start+int64(stored), size-int64(stored)
	inflated := header.inflated - stored
	c.large, c.taken = newStream(p.from, start, size, p.least), 0
	switch {
	case header.stored:
	case p.codec == compress.Codecs.Zstd:
		err = c.large.inflate(int64(inflated), openZstd)
	case p.codec == compress.Codecs.Snappy:
		from := io.NewSectionReader(p.from, start, size)
		c.large.size = int64(inflated)
		c.large.inflater = io.NopCloser(&snappyReader{source: from, from: bufio.NewReaderSize(from, c.large.least), size: inflated, history: 64 << 10})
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

var errSnappy = errors.New("the Snappy data is malformed")

// snappyReader decodes one Snappy block by degrees, where the libraries need all of it and of its output.
type snappyReader struct {
	source *io.SectionReader
	from   *bufio.Reader
	size   int // of the output
	// history is how much output is kept for copies. Encoders seldom reach back over 64 KiB; if this one
	// does, decoding starts again and keeps everything.
	history int

	started       bool
	out           []byte
	dropped, read int // how much output has left the front of out, and how much the caller has had
	literal       int // bytes of the current literal that are still to come
}

func (s *snappyReader) Read(to []byte) (int, error) {
	if s.read == s.size {
		return 0, io.EOF
	}
	for s.dropped+len(s.out) <= s.read {
		if extra := len(s.out) - s.history; extra > 3*s.history {
			s.out, s.dropped = s.out[:copy(s.out, s.out[extra:])], s.dropped+extra
		}
		if err := s.decode(); err != nil {
			return 0, err
		}
	}
	n := copy(to, s.out[s.read-s.dropped:])
	s.read += n
	return n, nil
}

// decode turns some of the buffered input into output.
func (s *snappyReader) decode() error {
	const longestTag, enough = 5, 256 << 10
	if !s.started {
		if size, err := binary.ReadUvarint(s.from); err != nil || size != uint64(s.size) {
			return errors.Join(errSnappy, err)
		}
		s.started = true
	}
	if _, err := s.from.Peek(longestTag); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	all, _ := s.from.Peek(s.from.Buffered())
	in, out := all, s.out
	for len(in) > 0 && len(out) < len(s.out)+enough {
		if s.literal > 0 {
			n := min(s.literal, len(in))
			out, in, s.literal = append(out, in[:n]...), in[n:], s.literal-n
			continue
		}
		var tag [8]byte
		copy(tag[:longestTag], in)
		size, length, offset := snappyElement(binary.LittleEndian.Uint64(tag[:]))
		if size > len(in) {
			break
		}
		in = in[size:]
		switch {
		case tag[0]&3 == 0:
			s.literal = length
		case offset == 0 || offset > s.dropped+len(out):
			return errSnappy
		case offset > len(out):
			*s = snappyReader{source: s.source, from: s.from, size: s.size, history: s.size, read: s.read}
			s.from.Reset(io.NewSectionReader(s.source, 0, s.source.Size()))
			return nil
		default:
			for start := len(out) - offset; length > 0; {
				n := min(length, len(out)-start)
				out, length = append(out, out[start:start+n]...), length-n
			}
		}
	}
	s.out = out
	if len(in) == len(all) || s.dropped+len(out) > s.size {
		return errSnappy
	}
	_, err := s.from.Discard(len(all) - len(in))
	return err
}

// snappyElement reads the tag at the bottom of word. It returns the tag's size, the length of its
// literal or copy, and how far back a copy starts.
func snappyElement(word uint64) (size, length, offset int) {
	upper, after := int(word&0xff>>2), int(word>>8)
	switch {
	case word&3 == 1:
		return 2, 4 + upper&7, upper>>3<<8 | after&0xff
	case word&3 == 2:
		return 3, 1 + upper, after & 0xffff
	case word&3 == 3:
		return 5, 1 + upper, after
	case upper < 60:
		return 1, 1 + upper, 0
	}
	return upper - 58, 1 + after&(1<<(8*(upper-59))-1), 0
}
