package columnar

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

var errSnappy = errors.New("the Snappy data is malformed")

// longestTag is the most bytes that precede a literal or describe a copy.
const longestTag = 5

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
	const enough = 256 << 10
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
	copy(tag[:longestTag], elements)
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

// joinLiterals decodes a Snappy block of the given inflated size where it lies, if it has only literals. Pages
// of measured numbers seldom have anything else, and so most of their bytes need not move. For any other block
// it changes nothing and returns nil.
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
