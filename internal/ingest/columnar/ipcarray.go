package columnar

import (
	"encoding/binary"
	"errors"
	"io"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/pierrec/lz4/v4"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/scalar"
)

// maxArrayLength keeps products of lengths and widths from overflowing.
const maxArrayLength = 1 << 38

var errOffsets = damaged("a list or a text lies outside its values")

// ipcArray is one array of a record batch.
type ipcArray struct {
	*node
	count      int
	hasNulls   bool
	data       [][]byte // the first is the validity bitmap
	stream     *stream  // in place of the second buffer, if that has not been read
	dictionary *dictionary
	members    []*ipcArray    // its children, if they were loaded
	all        *scalar.Values // cached by allValues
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
	case a.hasNulls && len(a.data[0]) < bitmap:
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
		return min(len(a.data[1]), len(a.data[2])) >= values
	case arrow.LIST, arrow.LARGE_LIST, arrow.MAP, arrow.STRING, arrow.LARGE_STRING, arrow.BINARY, arrow.LARGE_BINARY:
		values += a.size
	}
	return len(a.data[1]) >= values
}

func (a *ipcArray) isNull(i int) bool {
	return a.hasNulls && (a.kind == arrow.NULL || bitutil.BitIsNotSet(a.data[0], i))
}

// integer reads an offset or a dictionary index as unsigned, so a negative one fails range checks.
func (a *ipcArray) integer(buffer, i int) int {
	switch raw := a.data[buffer]; a.size {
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

// span returns the range of a list's elements or a string's bytes, which must not go past limit.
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
		from, to, ok := a.span(i, len(a.data[2]))
		if !ok {
			return nil, false
		}
		return a.data[2][from:to], true
	}
	// A view has a length, and then either the inline bytes or a prefix, a buffer index and an offset.
	const maxInline = 12
	view := a.data[1][16*i:][:16]
	word := func(k int) int { return int(binary.LittleEndian.Uint32(view[4*k:])) }
	switch length, buffer := word(0), 2+word(2); {
	case length <= maxInline:
		return view[4 : 4+length], true
	case buffer < len(a.data) && word(3)+length <= len(a.data[buffer]):
		return a.data[buffer][word(3):][:length], true
	}
	return nil, false
}

// values returns a range of scalars, with arbitrary ones for the nulls. It may use the memory of scratch.
func (a *ipcArray) values(from, to int, scratch *scalar.Values) (v scalar.Values, err error) {
	switch {
	case a.stream != nil:
		v.Width = a.size
		v.Data, err = a.stream.slice(from*a.size, to*a.size)
	case a.isFixedWidth():
		v.Width, v.Data = a.size, a.data[1][from*a.size:to*a.size]
	case a.kind == arrow.BOOL || a.kind == arrow.NULL:
		scratch.Data = scalar.Resize(scratch.Data, to-from)
		for i := range scratch.Data {
			scratch.Data[i] = byte(dataset.OneIf(a.kind == arrow.BOOL && bitutil.BitIsSet(a.data[1], from+i)))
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

// loader reads the arrays of one record batch, which is in a file or in memory.
type loader struct {
	*Reader
	ordinal int
	batch   *batch            // nil in memory
	columns []arrow.ArrayData // nil in a file
}

// loader keeps its result, since a part's columns are opened one after another.
func (r *Reader) loader(part int) (_ *loader, err error) {
	ordinal := r.file.Parts[part].ordinal
	if r.lastLoader != nil && r.lastLoader.ordinal == ordinal {
		return r.lastLoader, nil
	}
	l := &loader{Reader: r, ordinal: ordinal}
	if records := r.file.arrow.records; records != nil {
		for _, column := range records[ordinal].Columns() {
			l.columns = append(l.columns, column.Data())
		}
	} else if l.batch, err = r.readBatch(r.file.arrow.batches[ordinal], batchMessage); err != nil {
		return nil, err
	}
	r.lastLoader = l
	return l, nil
}

// readBatch reads the header of a record batch, or of the batch in a dictionary message.
func (r *Reader) readBatch(offset int64, kind int) (*batch, error) {
	switch m, err := readMessage(r.from, offset); {
	case err != nil:
		return nil, err
	case m.kind != kind:
		return nil, errMessage
	case kind == dictionaryMessage:
		return newBatch(m, m.header.child(1)), nil
	default:
		return newBatch(m, m.header), nil
	}
}

// stream opens one buffer of a batch.
func (r *Reader) stream(b *batch, buffer int) (*stream, error) {
	offset, size := b.buffers[2*buffer], b.buffers[2*buffer+1]
	if offset < 0 || size < 0 || size > b.end-b.body-offset {
		return nil, damaged("a buffer lies outside its batch")
	}
	s := newStream(r.from, b.body+offset, size, r.minRead)
	if b.codec == uncompressed || size == 0 {
		return s, nil
	}
	var prefix [8]byte
	if err := readAt(r.from, prefix[:], s.start); err != nil {
		return nil, err
	}
	s.start, s.size = s.start+8, size-8
	switch uncompressedSize := int64(binary.LittleEndian.Uint64(prefix[:])); {
	case size < 8 || uncompressedSize < -1:
		return nil, errBuffer
	case uncompressedSize == -1: // the buffer is not compressed
		return s, nil
	case b.codec == zstdFrame && max(uncompressedSize, s.size) < largePage:
		return s, s.decompressWhole(int(uncompressedSize), compress.Codecs.Zstd)
	case b.codec == lz4Frame:
		return s, s.decompress(uncompressedSize, func(from io.Reader) (io.ReadCloser, error) { return lz4Reader{lz4.NewReader(from)}, nil })
	case b.codec == zstdFrame:
		return s, s.decompress(uncompressedSize, openZstd)
	}
	return nil, damaged("a batch has an unknown codec")
}

// load reads the array of a node, without its children. With lazy, values of fixed width are left
// in a stream, which the caller must close.
func (l *loader) load(n *node, lazy bool) (*ipcArray, error) {
	if l.batch == nil {
		return l.view(n)
	}
	first, end, err := l.batch.buffersOf(n)
	if err != nil {
		return nil, err
	}
	length, nulls := l.batch.fieldNodes[2*n.first.array], l.batch.fieldNodes[2*n.first.array+1]
	if nulls < 0 || nulls > length || length > maxArrayLength {
		return nil, damaged("the length of an array is out of range")
	}
	a := &ipcArray{node: n, count: int(length), hasNulls: nulls > 0 || n.kind == arrow.NULL, data: make([][]byte, end-first)}
	if n.entries != nil {
		if a.dictionary, err = l.dictionary(n); err != nil {
			return nil, err
		}
	}
	for i := range a.data {
		if i == 0 && nulls == 0 {
			continue
		}
		s, err := l.stream(l.batch, first+i)
		if err != nil {
			return nil, err
		}
		if i == 1 && lazy && n.isFixedWidth() {
			a.stream = s
		} else if a.data[i], err = s.readAll(); err != nil {
			return nil, err
		}
	}
	if !a.fits() {
		a.stream.close()
		return nil, errBuffer
	}
	return a, nil
}

// loadTree reads the array of a node with its children.
func (l *loader) loadTree(n *node) (*ipcArray, error) {
	a, err := l.load(n, false)
	for i := 0; i < len(n.children) && err == nil; i++ {
		var child *ipcArray
		child, err = l.loadTree(n.children[i])
		a.members = append(a.members, child)
	}
	return a, err
}

// dictionary holds a dictionary's values as of some batch.
type dictionary struct {
	updates int // how many dictionary batches have been applied
	nulls   []bool
	values  scalar.Values // of scalars
	nested  *ipcArray     // of other types
	anyNull bool
}

func (l *loader) dictionary(n *node) (*dictionary, error) {
	updates := l.file.arrow.dictionaries[n.dictionary]
	updates = updates[:sort.Search(len(updates), func(i int) bool { return updates[i].from > l.ordinal })]
	if len(updates) == 0 {
		return nil, damaged("a column lacks its dictionary")
	}
	known := l.dictionaries[n]
	if known != nil && known.updates == len(updates) {
		return known, nil
	}
	first := len(updates) - 1
	for first > 0 && updates[first].delta {
		first--
	}
	d := new(dictionary)
	if known != nil && first < known.updates && known.updates < len(updates) {
		*d, first = *known, known.updates
	}
	for _, update := range updates[first:] {
		b, err := l.readBatch(update.offset, dictionaryMessage)
		if err != nil {
			return nil, err
		}
		entries, err := (&loader{Reader: l.Reader, ordinal: l.ordinal, batch: b}).loadTree(n.entries)
		if err == nil {
			err = d.extend(entries)
		}
		if err != nil {
			return nil, err
		}
	}
	d.updates = len(updates)
	l.dictionaries[n] = d
	return d, nil
}

func (d *dictionary) extend(entries *ipcArray) error {
	switch {
	case entries.count > maxSlots:
		return errSlots
	case entries.scalar.Kind != scalar.Other:
		more, err := entries.values(0, entries.count, new(scalar.Values))
		if err != nil {
			return err
		}
		d.values = scalar.Values{Width: more.Width, Data: append(d.values.Data, more.Data...), Texts: append(d.values.Texts, more.Texts...)}
	case d.nested != nil:
		return errors.New("a dictionary of nested values that grows is not supported")
	default:
		d.nested = entries
	}
	for i := range entries.count {
		d.nulls = append(d.nulls, entries.isNull(i))
	}
	d.anyNull = d.anyNull || entries.hasNulls
	return nil
}
