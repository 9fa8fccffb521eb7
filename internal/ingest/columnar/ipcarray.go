package columnar

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"plabatch/internal/ingest/scalar"
)

// maxArrayLength keeps the products of lengths and widths within an int.
const maxArrayLength = 1 << 38

var errOffsets = damaged("a list or a text lies outside its values")

// ipcArray is one array of a record batch.
type ipcArray struct {
	*node
	count      int
	hasNulls   bool
	content    [][]byte // its buffers, the first of which is the bitmap of nulls
	stream     *stream  // in place of the second buffer, if that has not been read
	dictionary *dictionary
	members    []*ipcArray    // its children, if they were loaded
	all        *scalar.Values // made on demand
}

func (n *node) isFixedWidth() bool {
	return n.scalar.Kind != scalar.Other && n.buffers == 2 && n.size > 0 && n.entries == nil && !n.isView()
}

// fits reports whether the buffers are long enough for the array. Offsets are checked as they are used.
func (a *ipcArray) fits() bool {
	bitmap, values := (a.count+7)/8, a.count*a.size
	switch {
	case a.count == 0 || a.kind == arrow.NULL:
		return true
	case a.hasNulls && len(a.content[0]) < bitmap:
		return false
	case a.stream != nil:
		return a.stream.size >= int64(values)
	}
	switch a.kind {
	case arrow.STRUCT, arrow.FIXED_SIZE_LIST:
		return true
	case arrow.BOOL:
		values = bitmap
	case arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		return min(len(a.content[1]), len(a.content[2])) >= values
	case arrow.LIST, arrow.LARGE_LIST, arrow.MAP, arrow.STRING, arrow.LARGE_STRING, arrow.BINARY, arrow.LARGE_BINARY:
		values += a.size
	}
	return len(a.content[1]) >= values
}

func (a *ipcArray) isNull(i int) bool {
	return a.hasNulls && (a.kind == arrow.NULL || bitutil.BitIsNotSet(a.content[0], i))
}

// integer reads an offset or a dictionary index. One that is negative comes out too large.
func (a *ipcArray) integer(buffer, i int) int {
	switch raw := a.content[buffer]; a.size {
	case 1:
		return int(raw[i])
	case 2:
		return int(binary.LittleEndian.Uint16(raw[2*i:]))
	case 4:
		return int(binary.LittleEndian.Uint32(raw[4*i:]))
	default:
		return int(min(binary.LittleEndian.Uint64(raw[8*i:]), 2*maxArrayLength))
	}
}

// span returns the range of a list's elements or a text's bytes, which must not go past limit.
func (a *ipcArray) span(i, limit int) (from, to int, ok bool) {
	switch a.kind {
	case arrow.FIXED_SIZE_LIST:
		return i * a.length, (i + 1) * a.length, i < limit/a.length
	case arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		from = a.integer(1, i)
		to = from + a.integer(2, i)
	default:
		from, to = a.integer(1, i), a.integer(1, i+1)
	}
	return from, to, from <= to && to <= limit
}

func (a *ipcArray) text(i int) ([]byte, bool) {
	if !a.isView() {
		from, to, ok := a.span(i, len(a.content[2]))
		if !ok {
			return nil, false
		}
		return a.content[2][from:to], true
	}
	// A view has a length, and then either the text or its prefix, buffer and offset.
	const longestInline = 12
	view := a.content[1][16*i:][:16]
	word := func(k int) int { return int(binary.LittleEndian.Uint32(view[4*k:])) }
	switch length, buffer := word(0), 2+word(2); {
	case length <= longestInline:
		return view[4 : 4+length], true
	case buffer < len(a.content) && word(3)+length <= len(a.content[buffer]):
		return a.content[buffer][word(3):][:length], true
	}
	return nil, false
}

// values returns a range of scalars, with arbitrary ones for the nulls. It may use the memory of room.
func (a *ipcArray) values(from, to int, scratch *scalar.Values) (v scalar.Values, err error) {
	switch {
	case a.stream != nil:
		v.Width = a.size
		v.Data, err = a.stream.slice(from*a.size, to*a.size)
	case a.isFixedWidth():
		v.Width, v.Data = a.size, a.content[1][from*a.size:to*a.size]
	case a.kind == arrow.BOOL || a.kind == arrow.NULL:
		scratch.Data = scalar.Resize(scratch.Data, to-from)
		for i := range scratch.Data {
			scratch.Data[i] = 0
			if a.kind == arrow.BOOL && bitutil.BitIsSet(a.content[1], from+i) {
				scratch.Data[i] = 1
			}
		}
		v.Width, v.Data = 1, scratch.Data
	default:
		scratch.Texts = scalar.Resize(scratch.Texts, to-from)
		for i := range scratch.Texts {
			var ok bool
			if scratch.Texts[i], ok = a.text(from + i); !ok && !a.isNull(from+i) {
				return v, errOffsets
			}
		}
		v.Texts = scratch.Texts
	}
	return v, err
}

// valueIndex returns -1 if value i is null. Otherwise it returns the value's index in the dictionary,
// or i if there is no dictionary.
func (a *ipcArray) valueIndex(i int) (int, error) {
	if a.isNull(i) {
		return -1, nil
	}
	if a.dictionary == nil {
		return i, nil
	}
	switch index := a.integer(1, i); {
	case index >= len(a.dictionary.nulls):
		return 0, ErrIndex
	case a.dictionary.nulls[index]:
		return -1, nil
	default:
		return index, nil
	}
}
