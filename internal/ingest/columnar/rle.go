package columnar

import (
	"encoding/binary"
	"math/bits"
)

var errRuns = damaged("a page has too few values")

// runs decodes Parquet's hybrid of repeated and bit-packed runs. Its data must have slack after it.
type runs struct {
	data  []byte // the runs to come
	width uint

	left   int    // values in the current run
	value  uint32 // that it repeats
	packed []byte // or else its bits, and slack
	bit    uint
}

// packedRun returns the decoder of bits that have no run header.
func packedRun(data []byte) runs {
	return runs{width: 1, left: 8 * len(data), packed: data[:len(data)+slack]}
}

// advance starts the next run that has values.
func (r *runs) advance() bool {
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
			if size > len(data) { // writers may cut the padding of the last group
				r.left, size = 8*len(data)/int(r.width), len(data)
			}
			r.packed, r.bit = data[:size+slack], 0
		}
		r.data = data[size:]
	}
	return true
}

// repeats passes over n values if it can tell at a glance that they all equal value.
func (r *runs) repeats(value uint32, n int) bool {
	if !r.advance() || r.packed != nil || r.value != value || r.left < n {
		return false
	}
	r.left -= n
	return true
}

// decode fills to.
func (r *runs) decode(to []uint32) error {
	for len(to) > 0 {
		if !r.advance() {
			return errRuns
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

// fill sets the first n of to, and perhaps some more: whole groups spare short runs a ragged end.
func fill(to []uint32, n int, value uint32) {
	group := [8]uint32{value, value, value, value, value, value, value, value}
	for ; n > 0 && len(to) >= 8; n, to = n-8, to[8:] {
		*(*[8]uint32)(to) = group
	}
	for i := range n {
		to[i] = value
	}
}

func (r *runs) unpack(to []uint32) {
	for ; len(to) > 0 && r.bit%8 != 0; to = to[1:] {
		to[0] = r.one()
	}
	groups := len(to) &^ 7
	switch from := r.packed[r.bit/8:]; {
	case r.width == 8:
		unpackBytes(to[:groups], from)
	case r.width <= 14:
		unpackFours(to[:groups], from, r.width)
	case r.width <= 28:
		unpackPairs(to[:groups], from, r.width)
	default:
		groups = 0
	}
	r.bit += uint(groups) * r.width
	for i := groups; i < len(to); i++ {
		to[i] = r.one()
	}
}

func (r *runs) one() uint32 {
	word := binary.LittleEndian.Uint64(r.packed[r.bit/8:]) >> (r.bit % 8)
	r.bit += r.width
	return uint32(word & (1<<r.width - 1))
}

func unpackBytes(to []uint32, from []byte) {
	for ; len(to) >= 8 && len(from) >= 8; to, from = to[8:], from[8:] {
		to[0], to[1], to[2], to[3] = uint32(from[0]), uint32(from[1]), uint32(from[2]), uint32(from[3])
		to[4], to[5], to[6], to[7] = uint32(from[4]), uint32(from[5]), uint32(from[6]), uint32(from[7])
	}
}

// unpackFours takes four values from each load.
func unpackFours(to []uint32, from []byte, width uint) {
	width &= 15
	mask := uint32(1)<<width - 1
	for bit := uint(0); len(to) >= 4; to, bit = to[4:], bit+4*width {
		word := binary.LittleEndian.Uint64(from[bit/8:bit/8+8]) >> (bit % 8)
		to[0], to[1] = uint32(word)&mask, uint32(word>>width)&mask
		word = word >> width >> width
		to[2], to[3] = uint32(word)&mask, uint32(word>>width)&mask
	}
}

// unpackPairs takes two values from each load.
func unpackPairs(to []uint32, from []byte, width uint) {
	width &= 31
	mask := uint32(1)<<width - 1
	for bit := uint(0); len(to) >= 4; to, bit = to[4:], bit+4*width {
		later := bit + 2*width
		a := binary.LittleEndian.Uint64(from[bit/8:bit/8+8]) >> (bit % 8)
		b := binary.LittleEndian.Uint64(from[later/8:later/8+8]) >> (later % 8)
		to[0], to[1], to[2], to[3] = uint32(a)&mask, uint32(a>>width)&mask, uint32(b)&mask, uint32(b>>width)&mask
	}
}

// zeros appends the places of the zeros among the next n values, which are one bit wide.
func (r *runs) zeros(places []int32, n int) ([]int32, error) {
	for at := 0; at < n; {
		if !r.advance() {
			return nil, errRuns
		}
		count := min(r.left, n-at)
		if r.packed != nil {
			count = min(count, 56)
			word := ^binary.LittleEndian.Uint64(r.packed[r.bit/8:]) >> (r.bit % 8) & (1<<count - 1)
			for ; word != 0; word &= word - 1 {
				places = append(places, int32(at+bits.TrailingZeros64(word)))
			}
			r.bit += uint(count)
		} else if r.value == 0 {
			for i := range count {
				places = append(places, int32(at+i))
			}
		}
		r.left, at = r.left-count, at+count
	}
	return places, nil
}
