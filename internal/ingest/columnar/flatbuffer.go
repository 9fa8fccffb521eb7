package columnar

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
)

// table is a flatbuffer table. Fields are numbered as in Arrow's Message.fbs, Schema.fbs and File.fbs.
// Reading out of bounds panics.
type table struct{ flatbuffers.Table }

func rootTable(data []byte) table {
	return table{flatbuffers.Table{Bytes: data[:len(data):len(data)], Pos: flatbuffers.GetUOffsetT(data)}}
}

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

func (t table) offset(field int) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(t.Offset(slot(field)))
}

func (t table) at(position flatbuffers.UOffsetT) table {
	return table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(position)}}
}

func (t table) child(field int) (table, bool) {
	if t.offset(field) == 0 {
		return table{}, false
	}
	return t.at(t.Pos + t.offset(field)), true
}

// vector returns the bytes of a vector whose elements have the given size.
func (t table) vector(field, size int) []byte {
	if t.offset(field) == 0 {
		return nil
	}
	return t.Bytes[t.Vector(t.offset(field)):][:t.VectorLen(t.offset(field))*size]
}

// children calls visit for each table of a vector.
func (t table) children(field int, visit func(table)) {
	for i := range len(t.vector(field, 4)) / 4 {
		visit(t.at(t.Vector(t.offset(field)) + flatbuffers.UOffsetT(4*i)))
	}
}

// The kinds of message.
const (
	schemaMessage     = 1
	dictionaryMessage = 2
	batchMessage      = 3
)

// checkSchemaMessage visits all that Arrow's parser allocates by, which it does unchecked, and
// returns the IDs of the dictionaries, depth first.
func checkSchemaMessage(framed []byte) (dictionaries []int64, err error) {
	defer Recover(&err)
	data, _, err := cutPrefixed(bytes.TrimPrefix(framed, []byte(continuation)))
	if err != nil {
		return nil, err
	}
	message := rootTable(data)
	schema, ok := message.child(2)
	if !ok || message.GetByteSlot(slot(1), 0) != schemaMessage || message.GetInt64Slot(slot(3), 0) != 0 {
		return nil, damaged("it does not start with a schema")
	}
	if schema.GetInt16Slot(slot(0), 0) != 0 {
		return nil, errors.New("big-endian Arrow data is not supported")
	}
	// Tables can be shared, so a few bytes could stand for a huge tree.
	budget := 16 * len(data)
	spend := func(t table, texts ...int) {
		for _, field := range texts {
			budget -= 4 + len(t.vector(field, 1))
		}
		if budget < 0 {
			panic("its schema repeats itself")
		}
	}
	pair := func(t table) { spend(t, 0, 1) }
	var walk func(parent table, field, depth int)
	walk = func(parent table, field, depth int) {
		parent.children(field, func(t table) {
			if spend(t, 0); depth > maxDepth {
				panic("its schema is nested too deeply")
			}
			const union = 14
			if details, ok := t.child(3); ok && t.GetByteSlot(slot(2), 0) == union {
				details.vector(1, 4)
			}
			if encoding, ok := t.child(4); ok {
				dictionaries = append(dictionaries, encoding.GetInt64Slot(slot(0), 0))
			}
			t.children(6, pair)
			walk(t, 5, depth+1)
		})
	}
	schema.children(2, pair)
	walk(schema, 1, 0)
	return dictionaries, nil
}

// frame puts a message's marker and length before it.
func frame(parts ...[]byte) []byte {
	message := bytes.Join(parts, nil)
	return append(binary.LittleEndian.AppendUint32([]byte(continuation), uint32(len(message))), message...)
}

// schemaOfFooter returns a schema message made of a file's footer, behind a Message table that points
// at the schema in it.
func schemaOfFooter(footer []byte) []byte {
	schema, _ := rootTable(footer).child(1)
	head := []byte{
		16, 0, 0, 0, // the table's place
		10, 0, 12, 0, 8, 0, 10, 0, 4, 0, 0, 0, // its vtable: two sizes, then version, kind and header
		12, 0, 0, 0, 0, 0, 0, 0, byte(ipc.MetadataV5), 0, schemaMessage, 0, 0, 0, 0, 0,
	}
	binary.LittleEndian.PutUint32(head[20:], uint32(len(head)-20)+uint32(schema.Pos))
	return frame(head, footer)
}

func arrowSchema(framed []byte) (*Schema, error) {
	dictionaries, err := checkSchemaMessage(framed)
	if err != nil {
		return nil, err
	}
	reader, err := ipc.NewReader(bytes.NewReader(framed))
	if err != nil {
		return nil, damaged(err.Error())
	}
	defer reader.Release()
	metadata := reader.Schema().Metadata()
	s := &Schema{Keys: metadata.Keys(), dictionaries: dictionaries}
	for _, field := range reader.Schema().Fields() {
		s.Fields = append(s.Fields, newField(field.Name, field.Type))
	}
	pandas, _ := metadata.GetValue("pandas")
	s.markIndex(pandas)
	return s, nil
}
