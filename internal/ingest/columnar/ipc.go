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

// The kinds of message.
const (
	schemaMessage     = 1
	dictionaryMessage = 2
	batchMessage      = 3
)

var (
	errMessage = damaged("a message header is malformed")
	errBatch   = damaged("a batch does not match the schema")
)

// arrowFile locates the messages of an Arrow file or stream. Arrow's own reader would load a whole
// batch with every column, and a batch may be the whole file.
type arrowFile struct {
	batches      []int64
	dictionaries map[int][]dictionaryUpdate // by ID
	records      []arrow.RecordBatch        // in place of messages, if the batches are in memory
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
	kind      int
	header    fbTable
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
		return m, errMessage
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
	length := int64(root.integer(3, 8, 0))
	m.kind, m.header, m.end = root.integer(1, 1, 0), root.child(2), m.body+length
	switch {
	case root.bad:
		return m, errMessage
	case length < 0 || length > from.Size()-m.body:
		return m, errCut
	}
	return m, nil
}

// readSchemaMessage reads the message that starts a stream.
func readSchemaMessage(from Storage) (message, error) {
	m, err := readMessage(from, 0)
	if err == nil && (m.kind != schemaMessage || m.end != m.body) {
		err = damaged("it does not start with a schema")
	}
	return m, err
}

func (c *Catalogue) newArrowFile(schema fbTable) (f *File, err error) {
	f = &File{arrow: &arrowFile{dictionaries: map[int][]dictionaryUpdate{}}}
	f.Schema, err = c.schema(schema.data, func() (*Schema, error) {
		parsed, err := parseArrowSchema(schema)
		if err != nil {
			return nil, err
		}
		s := newSchema(parsed.columns, parsed.metadata)
		s.end = parsed.end
		return s, nil
	})
	return f, err
}

func (c *Catalogue) arrowStreamLayout(from Storage) (*File, error) {
	m, err := readSchemaMessage(from)
	if err != nil {
		return nil, err
	}
	f, err := c.newArrowFile(m.header)
	for err == nil && len(m.data) > 0 {
		m, err = f.addMessage(from, m.end)
	}
	if err != nil {
		return nil, err
	}
	if m.end != from.Size() {
		return nil, damaged("more bytes follow the end of the Arrow stream")
	}
	return f, nil
}

func (c *Catalogue) arrowFileLayout(from Storage) (*File, error) {
	data, err := readFooter(from, arrowMagic)
	if err != nil {
		return nil, err
	}
	footer := rootTable(data)
	f, err := c.newArrowFile(footer.child(1))
	if err != nil {
		return nil, err
	}
	// The footer's fields for dictionaries and batches have the numbers of those kinds of message.
	for _, kind := range []int{dictionaryMessage, batchMessage} {
		blocks := scalar.View[int64](footer.vector(kind, 24))
		for i := 0; i < len(blocks); i += 3 {
			m, err := f.addMessage(from, blocks[i])
			if err != nil {
				return nil, err
			}
			if m.kind != kind {
				return nil, damaged("its footer does not match its messages")
			}
		}
	}
	if footer.bad {
		return nil, damaged("its footer is malformed")
	}
	return f, nil
}

func (f *File) addMessage(from Storage, offset int64) (message, error) {
	m, err := readMessage(from, offset)
	switch a := f.arrow; {
	case err != nil || len(m.data) == 0:
	case m.kind == dictionaryMessage:
		id := m.header.integer(0, 8, 0)
		a.dictionaries[id] = append(a.dictionaries[id], dictionaryUpdate{offset, len(a.batches), m.header.boolean(2)})
	case m.kind == batchMessage:
		b := newBatch(m, m.header)
		if err = b.check(f.Schema); err == nil {
			err = f.add(Part{ordinal: len(a.batches)}, b.rows)
		}
		a.batches = append(a.batches, offset)
	default:
		err = damaged(fmt.Sprintf("it has a message of kind %d among its batches", m.kind))
	}
	return m, err
}

// batch is the header of a RecordBatch message.
type batch struct {
	body, end  int64
	rows       int64
	codec      int
	fieldNodes []int64 // a length and a null count for each array, depth first
	buffers    []int64 // an offset and a length for each
	variadic   []int   // the running total of variadicBufferCounts, from 0
	bad        bool
}

func newBatch(m message, t fbTable) *batch {
	b := &batch{
		body: m.body, end: m.end, rows: int64(t.integer(0, 8, 0)), codec: uncompressed,
		fieldNodes: scalar.View[int64](t.vector(1, 16)), buffers: scalar.View[int64](t.vector(2, 16)), variadic: []int{0},
	}
	for i, count := range scalar.View[uint64](t.vector(4, 8)) {
		b.variadic = append(b.variadic, b.variadic[i]+int(min(count, uint64(len(b.buffers)))))
	}
	if compression := t.child(3); compression.at != 0 {
		b.codec = compression.integer(0, 1, lz4Frame)
	}
	b.bad = t.bad
	return b
}

func (b *batch) check(s *Schema) error {
	if b.bad || len(b.fieldNodes) != 2*s.end.array || len(b.variadic) <= s.end.view || len(b.buffers) != 2*(s.end.buffer+b.variadic[s.end.view]) {
		return errBatch
	}
	for i := range s.Fields {
		if f := &s.Fields[i]; !f.Member && b.fieldNodes[2*f.node.first.array] != b.rows {
			return damaged("its row counts disagree")
		}
	}
	return nil
}

// buffersOf returns the range of the batch's buffers that belong to n itself.
func (b *batch) buffersOf(n *node) (from, to int, err error) {
	views := n.first.view
	if n.isView() {
		views++
	}
	if b.bad || 2*n.first.array >= len(b.fieldNodes) || views >= len(b.variadic) {
		return 0, 0, errBatch
	}
	from = n.first.buffer + b.variadic[n.first.view]
	to = n.first.buffer + n.buffers + b.variadic[views]
	if 2*to > len(b.buffers) {
		return 0, 0, errBatch
	}
	return from, to, nil
}
