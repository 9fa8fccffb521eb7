package tablefile

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"plabatch/internal/dataset"
)

// Column accumulates values in nearly Arrow's layout. Unlike Arrow's builders, it reuses its memory between
// batches and has little overhead for each value.
type Column struct {
	dataType arrow.DataType
	width    int // of a number or a boolean in data
	length   int
	nulls    []byte // 1 or 0, up to the last null
	data     []byte
	offsets  []int32 // of a string's bytes or a list's elements
	children []*Column
	// names, if set, makes it a dictionary-encoded string column, whose data are 32-bit indices.
	names *Names
	// sparse makes it a column of float64 whose data hold only the values at the indices in nonzero.
	sparse  bool
	nonzero []int32
}

// Names is the dictionary of a string column.
type Names struct {
	Count int
	At    func(index uint32) string // its result is valid until the next call
}

// NewColumn returns an empty column.
func NewColumn(kind arrow.DataType) *Column {
	c := &Column{dataType: kind}
	switch kind := kind.(type) {
	case arrow.NestedType:
		for _, field := range kind.Fields() {
			c.children = append(c.children, NewColumn(field.Type))
		}
	case arrow.FixedWidthDataType:
		c.width = (kind.BitWidth() + 7) / 8
	}
	if kind.ID() == arrow.STRING || kind.ID() == arrow.LIST {
		c.offsets = []int32{0}
	}
	return c
}

// Reset empties the column.
func (c *Column) Reset() {
	c.nonzero = c.nonzero[:0]
	c.length = 0
	c.nulls = c.nulls[:0]
	c.data = c.data[:0]
	c.offsets = c.offsets[:min(len(c.offsets), 1)]
	for _, child := range c.children {
		child.Reset()
	}
}

func (c *Column) isNull(i int) bool { return i < len(c.nulls) && c.nulls[i] == 1 }

// runEnd returns the end of the run of null, or of non-null, entries that starts at from. It is at most to.
func (c *Column) runEnd(from, to int) int {
	if from >= len(c.nulls) {
		return to
	}
	marks := c.nulls[from:min(to, len(c.nulls))]
	if other := bytes.IndexByte(marks, 1-marks[0]); other >= 0 {
		return from + other
	}
	return from + len(marks)
}

// AddNull adds a null.
func (c *Column) AddNull() {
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
		child.AddNull()
	}
}

// AddText adds a string.
func (c *Column) AddText(text string) {
	c.data = append(c.data, text...)
	c.offsets = append(c.offsets, int32(len(c.data)))
	c.length++
}

func (c *Column) addNullableText(text string, null bool) {
	if null {
		c.AddNull()
	} else {
		c.AddText(text)
	}
}

func (c *Column) addWord(bits uint64) {
	c.data = binary.LittleEndian.AppendUint64(c.data, bits)
	c.length++
}

func addNumbers[T dataset.Plain](c *Column, values ...T) {
	c.data = append(c.data, dataset.Bytes(values)...)
	c.length += len(values)
}

// endList adds a list of the elements that have been added since the last.
func (c *Column) endList() {
	c.offsets = append(c.offsets, int32(c.children[0].length))
	c.length++
}

// AddNames adds a list of count names to a column of lists, and returns their indices for the caller to set.
func (c *Column) AddNames(names *Names, count int) []uint32 {
	leaf := c.children[0]
	first := len(leaf.data)
	leaf.names, leaf.length, leaf.data = names, leaf.length+count, slices.Grow(leaf.data, 4*count)[:first+4*count]
	c.endList()
	return arrow.GetData[uint32](leaf.data[first:])
}

// AddSparseMatrix adds a square matrix as a list of lists of float64, in time proportional to its rows and
// non-zero cells. Cells are indexed row·size + column, ascending. Only a ParquetWriter accepts such a column.
func (c *Column) AddSparseMatrix(size int, cells iter.Seq2[int, float64]) {
	rows, leaf := c.children[0], c.children[0].children[0]
	leaf.sparse = true
	for index, value := range cells {
		leaf.nonzero = append(leaf.nonzero, int32(leaf.length+index))
		leaf.data = binary.LittleEndian.AppendUint64(leaf.data, math.Float64bits(value))
	}
	for range size {
		leaf.length += size
		rows.endList()
	}
	c.endList()
}

// AddRecords adds records to a column of structs. Filling each field in turn is much quicker than taking a record at a time.
func AddRecords[R any](to *Column, fields []Field[R], records []R) {
	const cachedRecords = 64
	for some := range slices.Chunk(records, cachedRecords) {
		for k, f := range fields {
			for i := range some {
				f.Put(to.children[k], &some[i])
			}
		}
	}
	to.length += len(records)
}

// values counts the entries of the column and its descendants.
func (c *Column) values() int {
	count := c.length
	for _, child := range c.children {
		count += child.values()
	}
	return count
}

func (c *Column) text(i int) []byte { return c.data[c.offsets[i]:c.offsets[i+1]] }

// appendBits appends a bitmap of count bits, least significant first.
func appendBits(to []byte, count int, bit func(i int) bool) []byte {
	first := len(to)
	to = append(to, make([]byte, (count+7)/8)...)
	for i := range count {
		bitutil.SetBitTo(to[first:], i, bit(i))
	}
	return to
}

// arrow returns a view of the column, which is valid until the column changes.
func (c *Column) arrow() arrow.ArrayData {
	if c.names != nil {
		formatted := NewColumn(c.dataType)
		for _, code := range arrow.GetData[uint32](c.data) {
			formatted.AddText(c.names.At(code))
		}
		return formatted.arrow()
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
	if c.dataType.ID() == arrow.BOOL {
		buffers = append(buffers, memory.NewBufferBytes(appendBits(nil, c.length, func(i int) bool { return c.data[i] == 1 })))
	} else if c.children == nil {
		buffers = append(buffers, memory.NewBufferBytes(c.data))
	}
	var children []arrow.ArrayData
	for _, child := range c.children {
		children = append(children, child.arrow())
	}
	return array.NewData(c.dataType, c.length, buffers, children, nulls, 0)
}

// Batch returns a view of a struct column as a record batch.
func (c *Column) Batch(schema *arrow.Schema) arrow.RecordBatch {
	return array.RecordFromStructArray(array.NewStructData(c.arrow()), schema)
}
