package modelfile

import (
	"bytes"
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"plabatch/internal/dataset"
)

// column gathers values in nearly Arrow's layout. Unlike Arrow's builders it keeps its memory from one
// batch to the next, and costs little for each value.
type column struct {
	kind     arrow.DataType
	width    int // of a number or a boolean in data
	length   int
	nulls    []byte // 1 or 0, up to the last null
	data     []byte
	offsets  []int32 // of a string's bytes or a list's elements
	children []*column
	// names, if set, makes it a column of strings whose data are their 32-bit codes.
	names *featureNames
}

func newColumn(kind arrow.DataType) *column {
	c := &column{kind: kind}
	switch kind := kind.(type) {
	case arrow.NestedType:
		for _, field := range kind.Fields() {
			c.children = append(c.children, newColumn(field.Type))
		}
	case arrow.FixedWidthDataType:
		c.width = (kind.BitWidth() + 7) / 8
	}
	if kind.ID() == arrow.STRING || kind.ID() == arrow.LIST {
		c.offsets = []int32{0}
	}
	return c
}

func (c *column) reset() {
	c.length = 0
	c.nulls = c.nulls[:0]
	c.data = c.data[:0]
	c.offsets = c.offsets[:min(len(c.offsets), 1)]
	for _, child := range c.children {
		child.reset()
	}
}

func (c *column) isNull(i int) bool { return i < len(c.nulls) && c.nulls[i] == 1 }

// runEnd returns the end of the entries within from..to that are null, or not, as the first is.
func (c *column) runEnd(from, to int) int {
	if from >= len(c.nulls) {
		return to
	}
	marks := c.nulls[from:min(to, len(c.nulls))]
	if other := bytes.IndexByte(marks, 1-marks[0]); other >= 0 {
		return from + other
	}
	return from + len(marks)
}

func (c *column) addNull() {
	for len(c.nulls) < c.length {
		c.nulls = append(c.nulls, 0)
	}
	c.nulls = append(c.nulls, 1)
	c.length++
	if c.offsets != nil {
		c.offsets = append(c.offsets, c.offsets[len(c.offsets)-1])
		return
	}
	if c.children == nil {
		c.data = binary.LittleEndian.AppendUint64(c.data, 0)[:len(c.data)+c.width]
	}
	for _, child := range c.children {
		child.addNull()
	}
}

func (c *column) addText(text string) {
	c.data = append(c.data, text...)
	c.endText()
}

// endText adds a string of the data that has been appended since the last.
func (c *column) endText() {
	c.offsets = append(c.offsets, int32(len(c.data)))
	c.length++
}

func (c *column) addWord(bits uint64) {
	c.data = binary.LittleEndian.AppendUint64(c.data, bits)
	c.length++
}

func addNumbers[T dataset.Plain](c *column, values ...T) {
	c.data = append(c.data, dataset.Bytes(values)...)
	c.length += len(values)
}

// endList adds a list of the elements that have been added since the last.
func (c *column) endList() {
	c.offsets = append(c.offsets, int32(c.children[0].length))
	c.length++
}

func (c *column) text(i int) []byte { return c.data[c.offsets[i]:c.offsets[i+1]] }

// appendBits appends count bits, the first in the lowest place.
func appendBits(to []byte, count int, bit func(i int) bool) []byte {
	first := len(to)
	to = append(to, make([]byte, (count+7)/8)...)
	for i := range count {
		bitutil.SetBitTo(to[first:], i, bit(i))
	}
	return to
}

// arrow returns a view of the column, which lasts until it is changed.
func (c *column) arrow() arrow.ArrayData {
	if c.names != nil {
		spelt := newColumn(c.kind)
		for _, code := range arrow.GetData[uint32](c.data) {
			spelt.addText(c.names.of(code))
		}
		return spelt.arrow()
	}
	buffers, nulls := []*memory.Buffer{nil}, 0
	if len(c.nulls) > 0 {
		valid := appendBits(nil, c.length, func(i int) bool { return !c.isNull(i) })
		buffers[0] = memory.NewBufferBytes(valid)
		nulls = c.length - bitutil.CountSetBits(valid, 0, c.length)
	}
	if c.offsets != nil {
		buffers = append(buffers, memory.NewBufferBytes(dataset.Bytes(c.offsets)))
	}
	if c.kind.ID() == arrow.BOOL {
		buffers = append(buffers, memory.NewBufferBytes(appendBits(nil, c.length, func(i int) bool { return c.data[i] == 1 })))
	} else if c.children == nil {
		buffers = append(buffers, memory.NewBufferBytes(c.data))
	}
	var children []arrow.ArrayData
	for _, child := range c.children {
		children = append(children, child.arrow())
	}
	return array.NewData(c.kind, c.length, buffers, children, nulls, 0)
}

// batch returns a view of a struct column as a record batch.
func (c *column) batch(schema *arrow.Schema) arrow.RecordBatch {
	return array.RecordFromStructArray(array.NewStructData(c.arrow()), schema)
}
