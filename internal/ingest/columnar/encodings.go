package columnar

import (
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow-go/v18/parquet"

	"plabatch/internal/ingest/scalar"
)

// decoder reads a page's values in an encoding other than plain and dictionary. Arrow does not export
// its decoders, and refuses the 33-bit differences that DuckDB writes for 32-bit integers.
type decoder interface {
	// decode sets the n values of v, whose Data or Texts have room for them.
	decode(v *scalar.Values, n int) error
}

func (l *parquetColumn) newDecoder(header *page, data []byte) (decoder, error) {
	switch integer := l.physical == parquet.Types.Int32 || l.physical == parquet.Types.Int64; {
	case header.encoding == parquet.Encodings.ByteStreamSplit && l.width > 0:
		return &splitBytes{data: data, count: len(data) / l.width}, nil
	case header.encoding == parquet.Encodings.DeltaBinaryPacked && integer:
		return newDeltas(data, header.slots)
	case header.encoding == parquet.Encodings.DeltaLengthByteArray && l.width == 0:
		return newDeltaTexts(nil, data, header.slots)
	case header.encoding == parquet.Encodings.DeltaByteArray:
		prefixes, err := newDeltas(data, header.slots)
		if err != nil {
			return nil, err
		}
		return newDeltaTexts(prefixes, prefixes.rest(), header.slots)
	}
	return nil, fmt.Errorf("the encoding %s is not supported for %s", header.encoding, l.physical)
}

// splitBytes has the first byte of every value, then the second, and so on.
type splitBytes struct {
	data      []byte
	count, at int
}

func (s *splitBytes) decode(v *scalar.Values, n int) error {
	if n > s.count-s.at {
		return errRuns
	}
	to, width := v.Data, v.Width
	for k := range width {
		for i, b := range s.data[k*s.count+s.at:][:n] {
			to[i*width+k] = b
		}
	}
	s.at += n
	return nil
}

// deltas is a sequence of integers, stored as blocks of differences that are packed in miniblocks.
type deltas struct {
	data             []byte // what follows the current miniblock
	miniblocks, each int
	left             int // values in all
	bad              bool

	value, least int64  // the next value, and the least difference in the block
	widths       []byte // of the block's miniblocks to come
	packed       []byte
	width, bit   uint
	inMiniblock  int
}

func newDeltas(data []byte, most int) (*deltas, error) {
	t := thrift{data: data}
	block, miniblocks, count, first := t.uvarint(), t.uvarint(), t.uvarint(), t.zigzag()
	if t.bad || block > 1<<24 || miniblocks == 0 || miniblocks > block || block%(8*miniblocks) != 0 || count > uint64(most) {
		return nil, damaged("a delta-encoded page is malformed")
	}
	return &deltas{data: data[t.at:], miniblocks: int(miniblocks), each: int(block / miniblocks), left: int(count), value: first}, nil
}

func (d *deltas) startMiniblock() {
	if len(d.widths) == 0 {
		least, n := binary.Varint(d.data)
		if n <= 0 || n+d.miniblocks > len(d.data) {
			d.bad = true
			return
		}
		d.least, d.widths, d.data = least, d.data[n:n+d.miniblocks], d.data[n+d.miniblocks:]
	}
	d.width, d.widths, d.bit, d.inMiniblock = uint(d.widths[0]), d.widths[1:], 0, d.each
	size := min(d.each*int(d.width)/8, len(d.data)) // writers may cut the padding of the last
	d.bad = d.width > 64 || 8*size < min(d.each, d.left)*int(d.width)
	d.packed, d.data = d.data[:size+slack], d.data[size:]
}

// next sets d.bad if there is no next value.
func (d *deltas) next() int64 {
	value := d.value
	d.left--
	if d.left > 0 && d.inMiniblock == 0 && !d.bad {
		d.startMiniblock()
	}
	if d.bad = d.bad || d.left < 0; d.bad || d.left == 0 {
		return value
	}
	from, shift := d.packed[d.bit/8:], d.bit%8
	word := binary.LittleEndian.Uint64(from)>>shift | uint64(from[8])<<(64-shift)
	d.value += d.least + int64(word&(1<<d.width-1))
	d.bit, d.inMiniblock = d.bit+d.width, d.inMiniblock-1
	return value
}

// rest returns what follows a sequence that has not been read yet.
func (d deltas) rest() []byte {
	for d.left--; d.left > 0 && !d.bad; d.left -= d.each {
		d.startMiniblock()
	}
	return d.data
}

func (d *deltas) decode(v *scalar.Values, n int) error {
	for i := range n {
		if v.Width == 4 {
			binary.LittleEndian.PutUint32(v.Data[4*i:], uint32(d.next()))
		} else {
			binary.LittleEndian.PutUint64(v.Data[8*i:], uint64(d.next()))
		}
	}
	if d.bad {
		return errRuns
	}
	return nil
}

// deltaTexts is byte arrays after their lengths. With prefixes, each starts with that much of the one before.
type deltaTexts struct {
	prefixes, lengths *deltas
	data              []byte
	last, joined      []byte
}

func newDeltaTexts(prefixes *deltas, data []byte, most int) (decoder, error) {
	lengths, err := newDeltas(data, most)
	if err != nil {
		return nil, err
	}
	return &deltaTexts{prefixes: prefixes, lengths: lengths, data: lengths.rest()}, nil
}

func (d *deltaTexts) decode(v *scalar.Values, n int) error {
	d.joined = append(d.joined[:0], d.last...)
	d.last = d.joined
	for i := range n {
		length := int(uint32(d.lengths.next()))
		if d.lengths.bad || length > len(d.data) {
			return errRuns
		}
		text := d.data[:length]
		d.data = d.data[length:]
		if d.prefixes != nil {
			shared, start := int(uint32(d.prefixes.next())), len(d.joined)
			if d.prefixes.bad || shared > len(d.last) || start > MaxPageBytes {
				return errRuns
			}
			d.joined = append(append(d.joined, d.last[:shared]...), text...)
			text, d.last = d.joined[start:], d.joined[start:]
		}
		switch v.Width {
		case 0:
			v.Texts[i] = text
		case len(text):
			copy(v.At(i), text)
		default:
			return errRuns
		}
	}
	return nil
}
