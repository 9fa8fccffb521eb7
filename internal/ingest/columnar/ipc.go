package columnar

import (
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/ingest/scalar"
)

const (
	arrowMagic   = "ARROW1"
	continuation = "\xff\xff\xff\xff"
)

// The codecs of Arrow IPC.
const (
	uncompressed = iota - 1
	lz4Frame
	zstdFrame
)

// arrowFile locates the messages of an Arrow file or stream. Arrow's own reader loads a whole batch
// with every column, and trusts the sizes in it.
type arrowFile struct {
	batches      []int64
	dictionaries map[int64][]dictionaryUpdate // by ID
}

// dictionaryUpdate is a message that replaces or extends a dictionary.
type dictionaryUpdate struct {
	offset int64
	from   int // the first batch that it applies to
	delta  bool
}

// message is the header of an IPC message.
type message struct {
	data      []byte // empty at the end of a stream
	kind      byte
	header    table
	body, end int64
}

func readMessage(from Storage, offset int64) (message, error) {
	errCut := damaged("the Arrow data was cut short")
	var prefix [8]byte
	if offset > from.Size()-8 {
		return message{}, errCut
	}
	if err := readAt(from, prefix[:], offset); err != nil {
		return message{}, err
	}
	size := int64(binary.LittleEndian.Uint32(prefix[4:]))
	m := message{body: offset + 8 + size, end: offset + 8}
	switch {
	case string(prefix[:4]) != continuation, size > MaxFooterBytes:
		return m, damaged("a message header is malformed")
	case m.body > from.Size():
		return m, errCut
	case size == 0:
		return m, nil
	}
	m.data = make([]byte, size)
	if err := readAt(from, m.data, offset+8); err != nil {
		return m, err
	}
	root := rootTable(m.data)
	length := root.GetInt64Slot(slot(3), 0)
	if length < 0 || length > from.Size()-m.body {
		return m, errCut
	}
	m.kind, m.end = root.GetByteSlot(slot(1), 0), m.body+length
	m.header, _ = root.child(2)
	return m, nil
}

func newArrowFile(from Storage) *File {
	return &File{size: from.Size(), arrow: &arrowFile{dictionaries: map[int64][]dictionaryUpdate{}}}
}

func (c *Catalogue) arrowStreamLayout(from Storage) (*File, error) {
	m, err := readMessage(from, 0)
	if err != nil {
		return nil, err
	}
	f := newArrowFile(from)
	if f.Schema, err = c.schema(frame(m.data), arrowSchema); err != nil {
		return nil, err
	}
	for len(m.data) > 0 {
		if m, err = f.addMessage(from, m.end); err != nil {
			return nil, err
		}
	}
	if m.end != f.size {
		return nil, damaged("more bytes follow the end of the Arrow stream")
	}
	return f, nil
}

func (c *Catalogue) arrowFileLayout(from Storage) (*File, error) {
	var end [4 + len(arrowMagic)]byte
	at := from.Size() - int64(len(end))
	if err := readAt(from, end[:], at); err != nil {
		return nil, err
	}
	size := int64(binary.LittleEndian.Uint32(end[:]))
	if size > min(at, MaxFooterBytes) {
		return nil, damaged("its footer is longer than the file")
	}
	footer := make([]byte, size)
	err := readAt(from, footer, at-size)
	if err != nil {
		return nil, err
	}
	f := newArrowFile(from)
	if f.Schema, err = c.schema(schemaOfFooter(footer), arrowSchema); err != nil {
		return nil, err
	}
	for _, field := range []int{2, 3} { // the dictionaries, then the batches
		blocks := scalar.View[int64](rootTable(footer).vector(field, 24))
		for i := 0; i < len(blocks); i += 3 {
			m, err := f.addMessage(from, blocks[i])
			if err != nil {
				return nil, err
			}
			if int(m.kind) != field {
				return nil, damaged("its footer does not match its messages")
			}
		}
	}
	return f, nil
}

func (f *File) addMessage(from Storage, offset int64) (message, error) {
	m, err := readMessage(from, offset)
	switch a := f.arrow; {
	case err != nil || len(m.data) == 0:
	case m.kind == dictionaryMessage:
		id := m.header.GetInt64Slot(slot(0), 0)
		a.dictionaries[id] = append(a.dictionaries[id], dictionaryUpdate{offset, len(a.batches), m.header.GetBoolSlot(slot(2), false)})
	case m.kind == batchMessage:
		b := newBatch(m, m.header)
		if err = b.locate(f.Fields); err == nil {
			err = f.add(Part{ordinal: len(a.batches)}, b.rows)
		}
		a.batches = append(a.batches, offset)
	default:
		err = damaged(fmt.Sprintf("it has a message of kind %d among its batches", m.kind))
	}
	return m, err
}

// batch is the header of a record batch.
type batch struct {
	body, end int64
	rows      int64
	codec     int8
	nodes     []int64 // a length and a count of nulls for each array, depth first
	buffers   []int64 // an offset and a length for each
	variadic  []int64 // for each array of views, its number of data buffers
	fields    []place
}

// place is a position in each of a batch's lists, and in the schema's dictionaries.
type place struct{ node, buffer, variadic, dictionary int }

func newBatch(m message, t table) *batch {
	b := &batch{
		body: m.body, end: m.end, rows: t.GetInt64Slot(slot(0), 0), codec: uncompressed,
		nodes: scalar.View[int64](t.vector(1, 16)), buffers: scalar.View[int64](t.vector(2, 16)), variadic: scalar.View[int64](t.vector(4, 8)),
	}
	if compression, ok := t.child(3); ok {
		b.codec = compression.GetInt8Slot(slot(0), lz4Frame)
	}
	return b
}

// locate finds where each field starts.
func (b *batch) locate(fields []Field) error {
	var at place
	b.fields = make([]place, len(fields))
	for i := range fields {
		if 2*at.node >= len(b.nodes) || b.nodes[2*at.node] != b.rows {
			return damaged("its row counts disagree")
		}
		b.fields[i] = at
		b.pass(&at, fields[i].Arrow)
	}
	if 2*at.node != len(b.nodes) || 2*at.buffer != len(b.buffers) {
		return damaged("a batch does not match the schema")
	}
	return nil
}

// step moves past one array, but not its children, and returns its number of buffers.
func (b *batch) step(at *place, t arrow.DataType) (buffers int) {
	switch t.ID() {
	case arrow.NULL, arrow.RUN_END_ENCODED:
	case arrow.STRUCT, arrow.FIXED_SIZE_LIST, arrow.SPARSE_UNION:
		buffers = 1
	case arrow.STRING, arrow.LARGE_STRING, arrow.BINARY, arrow.LARGE_BINARY, arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		buffers = 3
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		buffers = 2 + int(min(uint64(b.variadic[at.variadic]), uint64(len(b.buffers))))
		at.variadic++
	case arrow.DICTIONARY:
		buffers = 2
		at.dictionary += countDictionaries(t)
	default:
		buffers = 2
	}
	at.node, at.buffer = at.node+1, at.buffer+buffers
	return buffers
}

// pass moves past an array and its children.
func (b *batch) pass(at *place, t arrow.DataType) {
	t = storageOf(t)
	b.step(at, t)
	for _, child := range childrenOf(t) {
		b.pass(at, child.Type)
	}
}

func childrenOf(t arrow.DataType) []arrow.Field {
	if nested, ok := storageOf(t).(arrow.NestedType); ok {
		return nested.Fields()
	}
	return nil
}

func countDictionaries(t arrow.DataType) (count int) {
	if dictionary, ok := storageOf(t).(*arrow.DictionaryType); ok {
		return 1 + countDictionaries(dictionary.ValueType)
	}
	for _, child := range childrenOf(t) {
		count += countDictionaries(child.Type)
	}
	return count
}
