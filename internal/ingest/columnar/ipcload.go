package columnar

import (
	"encoding/binary"
	"errors"
	"io"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/pierrec/lz4/v4"

	"plabatch/internal/ingest/scalar"
)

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
	s := newStream(r.from, b.body+offset, size, r.least())
	if b.codec == uncompressed || size == 0 {
		return s, nil
	}
	var prefix [8]byte
	if err := readAt(r.from, prefix[:], s.start); err != nil {
		return nil, err
	}
	s.start, s.size = s.start+8, size-8
	switch inflated := int64(binary.LittleEndian.Uint64(prefix[:])); {
	case size < 8 || inflated < -1:
		return nil, errBuffer
	case inflated == -1: // it is stored as it is
		return s, nil
	case b.codec == zstdFrame && max(inflated, s.size) < largePage:
		return s, s.inflateWhole(int(inflated), compress.Codecs.Zstd)
	case b.codec == lz4Frame:
		return s, s.inflate(inflated, func(from io.Reader) (io.ReadCloser, error) { return lz4Reader{lz4.NewReader(from)}, nil })
	case b.codec == zstdFrame:
		return s, s.inflate(inflated, openZstd)
	}
	return nil, damaged("a batch has an unknown codec")
}

type lz4Reader struct{ *lz4.Reader }

// Close gives the reader's buffers back to its package.
func (r lz4Reader) Close() error {
	r.Reset(nil)
	return nil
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
	length, nulls := l.batch.arrays[2*n.first.array], l.batch.arrays[2*n.first.array+1]
	if nulls < 0 || nulls > length || length > maxArrayLength {
		return nil, damaged("the length of an array is out of range")
	}
	a := &ipcArray{node: n, count: int(length), hasNulls: nulls > 0 || n.kind == arrow.NULL, content: make([][]byte, end-first)}
	if n.entries != nil {
		if a.dictionary, err = l.dictionary(n); err != nil {
			return nil, err
		}
	}
	for i := range a.content {
		if i == 0 && nulls == 0 {
			continue
		}
		s, err := l.stream(l.batch, first+i)
		if err != nil {
			return nil, err
		}
		if i == 1 && lazy && n.isFixedWidth() {
			a.stream = s
		} else if a.content[i], err = s.readAll(); err != nil {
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

// dictionary holds the entries of a dictionary, as they stand at some batch.
type dictionary struct {
	updates int // how many of the file's it has had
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
