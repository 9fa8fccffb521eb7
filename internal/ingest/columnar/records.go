package columnar

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Records returns the layout of record batches in memory. Their buffers are read in place, so the
// caller must keep them retained while the layout is in use. Its readers need no Storage.
func (c *Catalogue) Records(schema *arrow.Schema, batches []arrow.RecordBatch) (*File, error) {
	// Only the schema is serialised, so that types mean just what they do in an IPC file.
	payload := ipc.GetSchemaPayload(schema, memory.DefaultAllocator)
	f, err := c.newArrowFile(rootTable(payload.Meta().Bytes()).child(2))
	if err != nil {
		return nil, err
	}
	f.arrow.records = batches
	for i, batch := range batches {
		if !batch.Schema().Equal(schema) {
			return nil, errors.New("its record batches differ in schema")
		}
		if err := f.add(Part{ordinal: i}, batch.NumRows()); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// locate returns the data of a node in memory, and the range of it that the batch covers.
func (l *loader) locate(n *node) (data arrow.ArrayData, offset, length int) {
	if n.parent == nil {
		data = l.columns[n.position]
		return data, data.Offset(), data.Len()
	}
	parent, offset, length := l.locate(n.parent)
	data = parent.Children()[n.position]
	if n.parent.kind != arrow.STRUCT && n.parent.kind != arrow.FIXED_SIZE_LIST {
		return data, data.Offset(), data.Len()
	}
	// These parents have no offsets buffer, so a slice of one is a slice of its children too.
	stride := max(1, n.parent.length)
	return data, data.Offset() + offset*stride, length * stride
}

// view is load for a batch in memory. It copies only dictionaries, and the bitmaps of slices.
func (l *loader) view(n *node) (*ipcArray, error) {
	data, offset, length := l.locate(n)
	a := &ipcArray{node: n, count: length, data: make([][]byte, len(data.Buffers()))}
	for i, buffer := range data.Buffers() {
		switch {
		case buffer == nil || buffer.Len() == 0:
		case offset > 0 && (i == 0 || n.kind == arrow.BOOL):
			a.data[i] = make([]byte, (length+7)/8)
			bitutil.CopyBitmap(buffer.Bytes(), offset, length, a.data[i], 0)
		case i == 1 || n.isListView():
			a.data[i] = buffer.Bytes()[offset*n.size:]
		default:
			a.data[i] = buffer.Bytes()
		}
	}
	a.hasNulls = n.kind == arrow.NULL || data.NullN() != 0 && len(a.data[0]) > 0
	if !a.fits() {
		return nil, errBuffer
	}
	if n.entries == nil {
		return a, nil
	}
	entries, err := (&loader{columns: []arrow.ArrayData{data.Dictionary()}}).loadTree(n.entries)
	if err != nil {
		return nil, err
	}
	a.dictionary = new(dictionary)
	return a, a.dictionary.extend(entries)
}
