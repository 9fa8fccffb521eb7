package columnar

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/apache/arrow-go/v18/parquet"

	"plabatch/internal/ingest/scalar"
)

var errTooFewValues = damaged("a page has too few values")

// rleDecoder decodes Parquet's RLE/bit-packing hybrid. Its data must have slack after it.
type rleDecoder struct {
	data  []byte // the remaining runs
	width uint

	left   int    // values in the current run
	value  uint32 // of an RLE run
	packed []byte // of a bit-packed run, with slack
	bit    uint
}

// packedRun returns a decoder of PLAIN booleans, which are bit-packed without a run header.
func packedRun(data []byte) rleDecoder {
	return rleDecoder{width: 1, left: 8 * len(data), packed: data[:len(data)+slack]}
}

// advance starts the next run that has values.
func (r *rleDecoder) advance() bool {
	for r.left == 0 {
		if len(r.data) == 0 {
			return false
		}
		header, n := uint64(r.data[0]), 1
		if header >= 0x80 {
			if header, n = binary.Uvarint(r.data); n <= 0 || header > 1<<32 {
				return false
			}
		}
		data, count, size := r.data[n:], int(header>>1), int(r.width+7)/8
		if header&1 == 0 || r.width == 0 {
			if size > len(data) {
				return false
			}
			r.left, r.packed = count<<(3*(header&1)), nil
			r.value = binary.LittleEndian.Uint32(data[:4]) & uint32(1<<(8*size)-1)
		} else {
			r.left, size = 8*count, count*int(r.width)
			if size > len(data) { // writers may omit the last group's padding
				r.left, size = 8*len(data)/int(r.width), len(data)
			}
			r.packed, r.bit = data[:size+slack], 0
		}
		r.data = data[size:]
	}
	return true
}

// skipRepeated skips n values if they lie in one RLE run of the given value, and reports whether they do.
func (r *rleDecoder) skipRepeated(value uint32, n int) bool {
	if !r.advance() || r.packed != nil || r.value != value || r.left < n {
		return false
	}
	r.left -= n
	return true
}

// decode fills to.
func (r *rleDecoder) decode(to []uint32) error {
	for len(to) > 0 {
		if !r.advance() {
			return errTooFewValues
		}
		n := min(r.left, len(to))
		if r.packed == nil {
			fill(to, n, r.value)
		} else {
			r.unpack(to[:n])
		}
		r.left, to = r.left-n, to[n:]
	}
	return nil
}

// fill sets at least the first n of to. It writes groups of eight, so short runs need no remainder loop.
func fill(to []uint32, n int, value uint32) {
	group := [8]uint32{value, value, value, value, value, value, value, value}
	for ; n > 0 && len(to) >= 8; n, to = n-8, to[8:] {
		*(*[8]uint32)(to) = group
	}
	for i := range n {
		to[i] = value
	}
}

func (r *rleDecoder) unpack(to []uint32) {
	for ; len(to) > 0 && r.bit%8 != 0; to = to[1:] {
		to[0] = r.one()
	}
	groups := 0
	if r.width < uint(len(unpackers)) {
		groups = len(to) &^ 7
		unpackers[r.width](to[:groups], r.packed[r.bit/8:])
		r.bit += uint(groups) * r.width
	}
	for i := groups; i < len(to); i++ {
		to[i] = r.one()
	}
}

func (r *rleDecoder) one() uint32 {
	word := binary.LittleEndian.Uint64(r.packed[r.bit/8:]) >> (r.bit % 8)
	r.bit += r.width
	return uint32(word & (1<<r.width - 1))
}

// unpackers holds unpackGroups for each bit width up to 19, which covers the dictionaries of most writers.
var unpackers = [...]func(to []uint32, from []byte){
	1: unpackGroups[[1]byte], unpackGroups[[2]byte], unpackGroups[[3]byte], unpackGroups[[4]byte], unpackGroups[[5]byte],
	unpackGroups[[6]byte], unpackGroups[[7]byte], unpackGroups[[8]byte], unpackGroups[[9]byte], unpackGroups[[10]byte],
	unpackGroups[[11]byte], unpackGroups[[12]byte], unpackGroups[[13]byte], unpackGroups[[14]byte], unpackGroups[[15]byte],
	unpackGroups[[16]byte], unpackGroups[[17]byte], unpackGroups[[18]byte], unpackGroups[[19]byte],
}

// unpackGroups unpacks values eight at a time. The size of Group is the bit width: each width then compiles to
// its own code, with constant shifts, which is twice as fast.
func unpackGroups[Group any](to []uint32, from []byte) {
	width := uint(unsafe.Sizeof(*new(Group)))
	for i, at := 0, uint(0); i+8 <= len(to); i, at = i+8, at+width {
		out, group := (*[8]uint32)(to[i:i+8]), from[at:at+width+4:at+width+4]
		out[0], out[1], out[2], out[3] = bitsAt(group, 0, width), bitsAt(group, 1, width), bitsAt(group, 2, width), bitsAt(group, 3, width)
		out[4], out[5], out[6], out[7] = bitsAt(group, 4, width), bitsAt(group, 5, width), bitsAt(group, 6, width), bitsAt(group, 7, width)
	}
}

func bitsAt(group []byte, i, width uint) uint32 {
	return binary.LittleEndian.Uint32(group[i*width/8:]) >> (i * width % 8) & (1<<width - 1)
}

// appendZeroIndices appends the indices of the zeros among the next n values, whose bit width is 1.
func (r *rleDecoder) appendZeroIndices(indices []int32, n int) ([]int32, error) {
	for at := 0; at < n; {
		if !r.advance() {
			return nil, errTooFewValues
		}
		count := min(r.left, n-at)
		if r.packed != nil {
			count = min(count, 56)
			word := ^binary.LittleEndian.Uint64(r.packed[r.bit/8:]) >> (r.bit % 8) & (1<<count - 1)
			for ; word != 0; word &= word - 1 {
				indices = append(indices, int32(at+bits.TrailingZeros64(word)))
			}
			r.bit += uint(count)
		} else if r.value == 0 {
			for i := range count {
				indices = append(indices, int32(at+i))
			}
		}
		r.left, at = r.left-count, at+count
	}
	return indices, nil
}

// decoder reads a page's values in an encoding other than PLAIN and dictionary. Arrow does not export its
// decoders, and rejects the 33-bit deltas that DuckDB writes for INT32.
type decoder interface {
	// decode sets the n values of v, whose Data or Texts are already that long.
	decode(v *scalar.Values, n int) error
}

func (l *parquetColumn) newDecoder(header *pageHeader, data []byte) (decoder, error) {
	switch integer := l.physical == parquet.Types.Int32 || l.physical == parquet.Types.Int64; {
	case header.encoding == parquet.Encodings.ByteStreamSplit && l.width > 0:
		return &byteStreamSplit{data: data, count: len(data) / l.width}, nil
	case header.encoding == parquet.Encodings.DeltaBinaryPacked && integer:
		return newDeltaDecoder(data, header.numValues)
	case header.encoding == parquet.Encodings.DeltaLengthByteArray && l.width == 0:
		return newDeltaByteArrays(nil, data, header.numValues)
	case header.encoding == parquet.Encodings.DeltaByteArray:
		prefixes, err := newDeltaDecoder(data, header.numValues)
		if err != nil {
			return nil, err
		}
		return newDeltaByteArrays(prefixes, prefixes.rest(), header.numValues)
	}
	return nil, fmt.Errorf("the encoding %s is not supported for %s", header.encoding, l.physical)
}

// byteStreamSplit decodes BYTE_STREAM_SPLIT: the first byte of every value, then the second, and so on.
type byteStreamSplit struct {
	data      []byte
	count, at int
}

func (s *byteStreamSplit) decode(v *scalar.Values, n int) error {
	if n > s.count-s.at {
		return errTooFewValues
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

// deltaDecoder decodes DELTA_BINARY_PACKED: blocks of deltas, bit-packed in miniblocks.
type deltaDecoder struct {
	data                      []byte // what follows the current miniblock
	miniblocks, miniblockSize int
	left                      int // values in the page
	bad                       bool

	value, minDelta int64  // the next value, and the block's minimum delta
	widths          []byte // the bit widths of the block's remaining miniblocks
	packed          []byte
	width, bit      uint
	inMiniblock     int
}

func newDeltaDecoder(data []byte, limit int) (*deltaDecoder, error) {
	t := thrift{data: data}
	block, miniblocks, count, first := t.uvarint(), t.uvarint(), t.uvarint(), t.zigzag()
	if t.bad || block > 1<<24 || miniblocks == 0 || miniblocks > block || block%(8*miniblocks) != 0 || count > uint64(limit) {
		return nil, damaged("a delta-encoded page is malformed")
	}
	return &deltaDecoder{data: data[t.at:], miniblocks: int(miniblocks), miniblockSize: int(block / miniblocks), left: int(count), value: first}, nil
}

func (d *deltaDecoder) startMiniblock() {
	if len(d.widths) == 0 {
		minDelta, n := binary.Varint(d.data)
		if n <= 0 || n+d.miniblocks > len(d.data) {
			d.bad = true
			return
		}
		d.minDelta, d.widths, d.data = minDelta, d.data[n:n+d.miniblocks], d.data[n+d.miniblocks:]
	}
	d.width, d.widths, d.bit, d.inMiniblock = uint(d.widths[0]), d.widths[1:], 0, d.miniblockSize
	size := min(d.miniblockSize*int(d.width)/8, len(d.data)) // writers may omit the last one's padding
	d.bad = d.width > 64 || 8*size < min(d.miniblockSize, d.left)*int(d.width)
	d.packed, d.data = d.data[:size+slack], d.data[size:]
}

// next sets d.bad if there is no next value.
func (d *deltaDecoder) next() int64 {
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
	d.value += d.minDelta + int64(word&(1<<d.width-1))
	d.bit, d.inMiniblock = d.bit+d.width, d.inMiniblock-1
	return value
}

// rest returns the bytes after the deltas, none of which may have been read.
func (d deltaDecoder) rest() []byte {
	for d.left--; d.left > 0 && !d.bad; d.left -= d.miniblockSize {
		d.startMiniblock()
	}
	return d.data
}

func (d *deltaDecoder) decode(v *scalar.Values, n int) error {
	for i := range n {
		if v.Width == 4 {
			binary.LittleEndian.PutUint32(v.Data[4*i:], uint32(d.next()))
		} else {
			binary.LittleEndian.PutUint64(v.Data[8*i:], uint64(d.next()))
		}
	}
	if d.bad {
		return errTooFewValues
	}
	return nil
}

// deltaByteArrays decodes DELTA_LENGTH_BYTE_ARRAY, or with prefix lengths, DELTA_BYTE_ARRAY.
type deltaByteArrays struct {
	prefixes, lengths *deltaDecoder
	data              []byte
	last, joined      []byte
}

func newDeltaByteArrays(prefixes *deltaDecoder, data []byte, limit int) (decoder, error) {
	lengths, err := newDeltaDecoder(data, limit)
	if err != nil {
		return nil, err
	}
	return &deltaByteArrays{prefixes: prefixes, lengths: lengths, data: lengths.rest()}, nil
}

func (d *deltaByteArrays) decode(v *scalar.Values, n int) error {
	d.joined = append(d.joined[:0], d.last...)
	d.last = d.joined
	for i := range n {
		length := int(uint32(d.lengths.next()))
		if d.lengths.bad || length > len(d.data) {
			return errTooFewValues
		}
		text := d.data[:length]
		d.data = d.data[length:]
		if d.prefixes != nil {
			shared, start := int(uint32(d.prefixes.next())), len(d.joined)
			if d.prefixes.bad || shared > len(d.last) || start > MaxPageBytes {
				return errTooFewValues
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
			return errTooFewValues
		}
	}
	return nil
}
