package columnar

import (
	"encoding/binary"
	"io"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/pierrec/lz4/v4"

	"plabatch/internal/ingest/scalar"
)

// arrowReader remembers the last batch header and dictionaries that a Reader used.
type arrowReader struct {
	part         int
	batch        *batch
	dictionaries map[int64]*dictionary
}

type dictionary struct {
	updates int // how many of the file's it has had
	array   arrow.Array
	values  *scalar.Values // made on demand
}

func (r *Reader) batch(part int) (*batch, error) {
	if r.arrow.batch == nil || r.arrow.part != part {
		m, err := readMessage(r.from, r.file.arrow.batches[r.file.Parts[part].ordinal])
		if err != nil {
			return nil, err
		}
		b := newBatch(m, m.header)
		if err := b.locate(r.file.Fields); err != nil {
			return nil, err
		}
		r.arrow.part, r.arrow.batch = part, b
	}
	return r.arrow.batch, nil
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
	inflated := int64(binary.LittleEndian.Uint64(prefix[:]))
	if size < 8 {
		return nil, errBuffer
	}
	if inflated == -1 {
		return s, nil
	}
	switch {
	case b.codec == zstdFrame && inflated >= 0 && max(inflated, s.size) < largePage:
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

// loader reads arrays from a batch.
type loader struct {
	*Reader
	batch   *batch
	ordinal int
	at      place
	// With lazy, the values of an array of fixed width are not read, but left in values.
	lazy       bool
	values     *stream
	dictionary *dictionary // the last one met
}

func (r *Reader) loader(part, field int) (*loader, error) {
	b, err := r.batch(part)
	if err != nil {
		return nil, err
	}
	return &loader{Reader: r, batch: b, ordinal: r.file.Parts[part].ordinal, at: b.fields[field]}, nil
}

// widthOf returns the size of a value, or 0 if that varies or is under a byte.
func widthOf(t arrow.DataType) int {
	if fixed, ok := storageOf(t).(arrow.FixedWidthDataType); ok && fixed.ID() != arrow.DICTIONARY {
		return fixed.BitWidth() / 8
	}
	return 0
}

// load reads the next array and its children. They are not yet validated.
func (l *loader) load(t arrow.DataType) (arrow.ArrayData, error) {
	first, storage := l.at, storageOf(t)
	length, nulls := l.batch.nodes[2*first.node], l.batch.nodes[2*first.node+1]
	if nulls < 0 || nulls > length {
		return nil, damaged("a count of nulls is out of range")
	}
	var buffers []*memory.Buffer
	switch storage.ID() {
	case arrow.NULL, arrow.RUN_END_ENCODED, arrow.SPARSE_UNION, arrow.DENSE_UNION:
		buffers = append(buffers, nil) // in memory, these too have a place for a bitmap of nulls
	}
	for i := range l.batch.step(&l.at, storage) {
		if len(buffers) == 0 && nulls == 0 {
			buffers = append(buffers, nil)
			continue
		}
		s, err := l.stream(l.batch, first.buffer+i)
		if err != nil {
			return nil, err
		}
		var content []byte
		if i == 1 && l.lazy && widthOf(t) > 0 {
			l.values = s
		} else if content, err = s.readAll(); err != nil {
			return nil, err
		}
		buffers = append(buffers, memory.NewBufferBytes(content))
	}
	var children []arrow.ArrayData
	for _, field := range childrenOf(t) {
		child, err := l.load(field.Type)
		if err != nil {
			return nil, err
		}
		children = append(children, child)
	}
	data := array.NewData(t, int(length), buffers, children, int(nulls), 0)
	if encoded, ok := storage.(*arrow.DictionaryType); ok {
		if err := l.findDictionary(first.dictionary, encoded.ValueType); err != nil {
			return nil, err
		}
		data.SetDictionary(l.dictionary.array.Data())
	}
	return data, nil
}

// array reads and validates the next array.
func (l *loader) array(t arrow.DataType) (arrow.Array, error) {
	data, err := l.load(t)
	if err != nil {
		return nil, err
	}
	loaded := array.MakeFromData(data)
	if err := array.ValidateFull(loaded); err != nil {
		return nil, damaged(err.Error())
	}
	return loaded, nil
}

// findDictionary sets l.dictionary to the schema's nth, as it stands at l's batch.
func (l *loader) findDictionary(nth int, t arrow.DataType) error {
	id := l.file.dictionaries[nth]
	updates := l.file.arrow.dictionaries[id]
	updates = updates[:sort.Search(len(updates), func(i int) bool { return updates[i].from > l.ordinal })]
	if len(updates) == 0 {
		return damaged("a column lacks its dictionary")
	}
	known := l.arrow.dictionaries[id]
	if l.dictionary = known; known != nil && known.updates == len(updates) {
		return nil
	}
	first := len(updates) - 1
	for first > 0 && updates[first].delta {
		first--
	}
	var pieces []arrow.Array
	if known != nil && first < known.updates && known.updates < len(updates) {
		pieces, first = append(pieces, known.array), known.updates
	}
	for _, update := range updates[first:] {
		m, err := readMessage(l.from, update.offset)
		if err != nil {
			return err
		}
		header, _ := m.header.child(1)
		inner := loader{Reader: l.Reader, batch: newBatch(m, header), ordinal: l.ordinal, at: place{dictionary: nth + 1}}
		piece, err := inner.array(t)
		if err != nil {
			return err
		}
		pieces = append(pieces, piece)
	}
	l.dictionary = &dictionary{updates: len(updates), array: pieces[0]}
	if len(pieces) > 1 {
		var err error
		if l.dictionary.array, err = array.Concatenate(pieces, memory.DefaultAllocator); err != nil {
			return damaged(err.Error())
		}
	}
	if l.arrow.dictionaries == nil {
		l.arrow.dictionaries = map[int64]*dictionary{}
	}
	l.arrow.dictionaries[id] = l.dictionary
	return nil
}
