package columnar

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

var errUncompressedSize = damaged("a page does not have its stated size")

// claimedSize returns the uncompressed size in the header of compressed data, or 0.
func claimedSize(name compress.Compression, prefix []byte) (size uint64) {
	var frame zstd.Header
	if name == compress.Codecs.Snappy {
		size, _ = binary.Uvarint(prefix)
	} else if name == compress.Codecs.Zstd && frame.Decode(prefix) == nil {
		size = frame.FrameContentSize
	}
	return size
}

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0)) // only bad options fail
	return decoder
})

// decodeHadoopLZ4 reads Spark's LZ4 framing: each block has its uncompressed size, and then length-prefixed
// chunks. Old versions of Arrow wrote one raw chunk under the same codec name.
func decodeHadoopLZ4(to, from []byte) ([]byte, error) {
	free, rest := to, from
	size := func(limit int) int {
		if len(rest) < 4 || int(binary.BigEndian.Uint32(rest)) > limit {
			return 0
		}
		n := int(binary.BigEndian.Uint32(rest))
		rest = rest[4:]
		return n
	}
	for left := size(len(free)); left > 0; {
		chunk := size(len(rest) - 4)
		n, err := lz4.UncompressBlock(rest[:chunk], free[:left])
		if err != nil || n == 0 {
			break
		}
		free, rest, left = free[n:], rest[chunk:], left-n
		if left == 0 {
			left = size(len(free))
		}
	}
	if len(free) == 0 {
		return to, nil
	}
	n, err := lz4.UncompressBlock(from, to)
	return to[:n], err
}

// decompress fills to, whose size the page header states. Arrow's Snappy and Zstandard codecs would allocate
// whatever size the compressed bytes claim, and Arrow lacks Hadoop's LZ4.
func decompress(name compress.Compression, to, from []byte) error {
	var out []byte
	codec, err := compress.GetCodec(name)
	switch {
	case err != nil && name != compress.Codecs.Lz4:
		return errors.New("the codec " + name.String() + " is not supported")
	case len(to) == 0:
		return nil
	case name == compress.Codecs.Snappy:
		if size, _ := snappy.DecodedLen(from); size == len(to) {
			out, err = snappy.Decode(to, from)
		}
	case name == compress.Codecs.Zstd:
		out, err = zstdDecoder().DecodeAll(from, to[:0:len(to)])
	case name == compress.Codecs.Lz4:
		out, err = decodeHadoopLZ4(to, from)
	default:
		out, err = compress.Decode(codec, to, from)
	}
	switch {
	case err != nil:
		return damaged(err.Error())
	case len(out) != len(to):
		return errUncompressedSize
	case &out[0] != &to[0]:
		copy(to, out)
	}
	return nil
}

func openZstd(from io.Reader) (io.ReadCloser, error) {
	reader, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	if err != nil {
		return nil, err
	}
	return reader.IOReadCloser(), nil
}

type lz4Reader struct{ *lz4.Reader }

// Close returns the reader's buffers to the lz4 package's pool.
func (r lz4Reader) Close() error {
	r.Reset(nil)
	return nil
}

var errSnappy = errors.New("the Snappy data is malformed")

// maxTagBytes is the maximum size of an element's tag.
const maxTagBytes = 5

// snappyReader decodes one Snappy block incrementally. The libraries need the whole input and output in
// memory.
type snappyReader struct {
	source *io.SectionReader
	from   *bufio.Reader
	size   int // of the output
	// history is how much output is kept for copies. Encoders seldom refer back more than 64 KiB; if this one
	// does, decoding restarts and keeps everything.
	history int

	started       bool
	out           []byte
	dropped, read int // the output discarded from the front of out, and that returned to the caller
	literal       int // the remaining bytes of the current literal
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
	const enough = 256 << 10
	if !s.started {
		if size, err := binary.ReadUvarint(s.from); err != nil || size != uint64(s.size) {
			return errors.Join(errSnappy, err)
		}
		s.started = true
	}
	if _, err := s.from.Peek(maxTagBytes); err != nil && !errors.Is(err, io.EOF) {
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
		size, length, offset := snappyElement(in)
		if size > len(in) {
			break
		}
		isLiteral := in[0]&3 == 0
		in = in[size:]
		switch {
		case isLiteral:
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

// snappyElement parses the tag that elements start with. It returns the tag's size, the length of its
// literal or copy, and how far back a copy starts.
func snappyElement(elements []byte) (size, length, offset int) {
	var tag [8]byte
	copy(tag[:maxTagBytes], elements)
	word := binary.LittleEndian.Uint64(tag[:])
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

// joinLiterals decodes a Snappy block of the given uncompressed size in place, if it has only literals, as
// pages of real-valued data usually do. For any other block it changes nothing and returns nil.
func joinLiterals(block []byte, size int) []byte {
	claimed, header := binary.Uvarint(block)
	if header <= 0 || claimed != uint64(size) || size == 0 {
		return nil
	}
	for rest, left := block[header:], size; len(rest) > 0 || left > 0; {
		var literal []byte
		if literal, rest = cutLiteral(rest); literal == nil || len(literal) > left {
			return nil
		}
		left -= len(literal)
	}
	joined, rest := cutLiteral(block[header:])
	for len(rest) > 0 {
		var literal []byte
		literal, rest = cutLiteral(rest)
		joined = append(joined, literal...)
	}
	return joined
}

// cutLiteral returns nil unless the elements of a Snappy block start with a whole literal.
func cutLiteral(elements []byte) (literal, rest []byte) {
	size, length, _ := snappyElement(elements)
	if size+length > len(elements) || elements[0]&3 != 0 {
		return nil, nil
	}
	return elements[size : size+length], elements[size+length:]
}
