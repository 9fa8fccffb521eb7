package columnar

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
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

func (r *runs) one() uint32 {
	word := binary.LittleEndian.Uint64(r.packed[r.bit/8:]) >> (r.bit % 8)
	r.bit += r.width
	return uint32(word & (1<<r.width - 1))
}

// unpackers holds unpackGroups for each width up to 19 bits, which the dictionaries of most writers stay within.
var unpackers = [...]func(to []uint32, from []byte){
	1: unpackGroups[[1]byte], unpackGroups[[2]byte], unpackGroups[[3]byte], unpackGroups[[4]byte], unpackGroups[[5]byte],
	unpackGroups[[6]byte], unpackGroups[[7]byte], unpackGroups[[8]byte], unpackGroups[[9]byte], unpackGroups[[10]byte],
	unpackGroups[[11]byte], unpackGroups[[12]byte], unpackGroups[[13]byte], unpackGroups[[14]byte], unpackGroups[[15]byte],
	unpackGroups[[16]byte], unpackGroups[[17]byte], unpackGroups[[18]byte], unpackGroups[[19]byte],
}

// unpackGroups unpacks values eight at a time. Group is an array as long as a value has bits: that
// gives each width its own code, with constant shifts, which is twice as fast.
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

// zeros appends the places of the zeros among the next n values, which are one bit wide.
func (r *runs) zeros(rowOf []int32, n int) ([]int32, error) {
	for at := 0; at < n; {
		if !r.advance() {
			return nil, errRuns
		}
		count := min(r.left, n-at)
		if r.packed != nil {
			count = min(count, 56)
			word := ^binary.LittleEndian.Uint64(r.packed[r.bit/8:]) >> (r.bit % 8) & (1<<count - 1)
			for ; word != 0; word &= word - 1 {
				rowOf = append(rowOf, int32(at+bits.TrailingZeros64(word)))
			}
			r.bit += uint(count)
		} else if r.value == 0 {
			for i := range count {
				rowOf = append(rowOf, int32(at+i))
			}
		}
		r.left, at = r.left-count, at+count
	}
	return rowOf, nil
}
