package columnar

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
)

// arrowColumn locates a node in a record batch.
type arrowColumn struct {
	first   batchIndex
	buffers int // without variadic buffers
	size    int // the bytes of a value, an offset or a dictionary index; 0 for booleans
	// A dictionary's values are in dictionary batches, under its ID.
	entries    *node
	dictionary int
}

// batchIndex indexes a batch's field nodes, buffers and variadic buffer counts.
type batchIndex struct{ array, buffer, view int }

// The members of the union Type in Schema.fbs.
const (
	fbNull = 1 + iota
	fbInt
	fbFloat
	fbBinary
	fbUTF8
	fbBool
	fbDecimal
	fbDate
	fbTime
	fbTimestamp
	fbInterval
	fbList
	fbStruct
	fbUnion
	fbFixedBinary
	fbFixedList
	fbMap
	fbDuration
	fbLargeBinary
	fbLargeUTF8
	fbLargeList
	fbRunEnd
	fbBinaryView
	fbUTF8View
	fbListView
	fbLargeListView
)

// simpleTypes are those without parameters. The scalars among them have an Arrow type.
var simpleTypes = map[int]struct {
	kind          arrow.Type
	scalar        arrow.DataType
	buffers, size int
}{
	fbNull:          {scalar: arrow.Null},
	fbBool:          {scalar: arrow.FixedWidthTypes.Boolean, buffers: 2},
	fbBinary:        {scalar: arrow.BinaryTypes.Binary, buffers: 3, size: 4},
	fbUTF8:          {scalar: arrow.BinaryTypes.String, buffers: 3, size: 4},
	fbLargeBinary:   {scalar: arrow.BinaryTypes.LargeBinary, buffers: 3, size: 8},
	fbLargeUTF8:     {scalar: arrow.BinaryTypes.LargeString, buffers: 3, size: 8},
	fbBinaryView:    {scalar: arrow.BinaryTypes.BinaryView, buffers: 2, size: 16},
	fbUTF8View:      {scalar: arrow.BinaryTypes.StringView, buffers: 2, size: 16},
	fbStruct:        {kind: arrow.STRUCT, buffers: 1},
	fbFixedList:     {kind: arrow.FIXED_SIZE_LIST, buffers: 1},
	fbList:          {kind: arrow.LIST, buffers: 2, size: 4},
	fbMap:           {kind: arrow.MAP, buffers: 2, size: 4},
	fbLargeList:     {kind: arrow.LARGE_LIST, buffers: 2, size: 8},
	fbListView:      {kind: arrow.LIST_VIEW, buffers: 3, size: 4},
	fbLargeListView: {kind: arrow.LARGE_LIST_VIEW, buffers: 3, size: 8},
}

// fixedType returns a type of fixed width, or nil if Arrow for Go has none that fits.
func fixedType(id int, t fbTable) arrow.FixedWidthDataType {
	p, f := arrow.PrimitiveTypes, arrow.FixedWidthTypes
	pick := func(index int, types ...arrow.DataType) arrow.FixedWidthDataType {
		if index < 0 || index >= len(types) {
			return nil
		}
		return types[index].(arrow.FixedWidthDataType)
	}
	withBits := func(bits int, types ...arrow.DataType) arrow.FixedWidthDataType {
		for i := range types {
			if fixed := pick(i, types...); fixed.BitWidth() == bits {
				return fixed
			}
		}
		return nil
	}
	switch id {
	case fbInt:
		if t.boolean(1) {
			return withBits(t.integer(0, 4, 0), p.Int8, p.Int16, p.Int32, p.Int64)
		}
		return withBits(t.integer(0, 4, 0), p.Uint8, p.Uint16, p.Uint32, p.Uint64)
	case fbFloat:
		return pick(t.integer(0, 2, 0), f.Float16, p.Float32, p.Float64)
	case fbDecimal:
		precision, scale := int32(t.integer(0, 4, 0)), int32(t.integer(1, 4, 0))
		return withBits(t.integer(2, 4, 128),
			&arrow.Decimal32Type{Precision: precision, Scale: scale}, &arrow.Decimal64Type{Precision: precision, Scale: scale},
			&arrow.Decimal128Type{Precision: precision, Scale: scale}, &arrow.Decimal256Type{Precision: precision, Scale: scale})
	case fbDate:
		return pick(t.integer(0, 2, 1), f.Date32, f.Date64)
	case fbTime:
		return pick(t.integer(0, 2, 1), f.Time32s, f.Time32ms, f.Time64us, f.Time64ns)
	case fbDuration:
		return pick(t.integer(0, 2, 1), f.Duration_s, f.Duration_ms, f.Duration_us, f.Duration_ns)
	case fbInterval:
		return pick(t.integer(0, 2, 0), f.MonthInterval, f.DayTimeInterval, f.MonthDayNanoInterval)
	case fbFixedBinary:
		if width := t.integer(0, 4, 0); width <= maxValueBytes {
			return &arrow.FixedSizeBinaryType{ByteWidth: width}
		}
	case fbTimestamp:
		if unit := arrow.TimeUnit(t.integer(0, 2, 0)); arrow.Second <= unit && unit <= arrow.Nanosecond {
			return &arrow.TimestampType{Unit: unit, TimeZone: string(t.vector(1, 1))}
		}
	}
	return nil
}

// schemaParser reads a Schema table. Arrow's own parser refuses a whole schema for one type that it
// lacks, and allocates by counts that it has not checked.
type schemaParser struct {
	budget int // tables can be shared, so a few bytes could expand to a huge tree
	err    error
}

// maxSkippedDepth bounds the nesting of an unreadable field that is walked to find the fields after it.
const maxSkippedDepth = 10_000

func (p *schemaParser) text(t fbTable, field int) string {
	text := t.vector(field, 1)
	p.budget -= 4 + len(text)
	if p.budget < 0 {
		t.bad = true
		return ""
	}
	return string(text)
}

func (p *schemaParser) metadata(t fbTable, field int) keyValues {
	metadata := keyValues{}
	t.children(field, func(pair fbTable) { metadata.add(p.text(pair, 0), p.text(pair, 1)) })
	return metadata
}

// field reads a Field table whose array is at the given index of a batch, and advances the index past it.
func (p *schemaParser) field(t fbTable, at *batchIndex, depth int) *node {
	n := &node{name: p.text(t, 0), nullable: t.boolean(1)}
	if depth > maxSkippedDepth {
		t.bad = true
		return n
	}
	values := n
	if encoding := t.child(4); encoding.at != 0 {
		values = new(node)
		n.kind, n.entries, n.dictionary = arrow.DICTIONARY, values, encoding.integer(0, 8, 0)
		n.first, n.buffers, n.size = *at, 2, 4
		if index := encoding.child(1); index.at != 0 {
			n.size = index.integer(0, 4, 0) / 8
			t.bad = t.bad || fixedType(fbInt, index) == nil
		}
		at.array, at.buffer = at.array+1, at.buffer+n.buffers
		at = new(batchIndex)
	}
	p.setType(values, t.integer(2, 1, 0), t.child(3))
	values.first = *at
	at.array, at.buffer = at.array+1, at.buffer+values.buffers
	if values.isView() {
		at.view++
	}
	t.children(5, func(child fbTable) { values.addChild(p.field(child, at, depth+1)) })
	values.checkChildren()
	values.setExtension(p.metadata(t, 6)["ARROW:extension:name"])
	n.scalar, n.temporal = values.scalar, values.temporal
	if depth == maxDepth {
		n.refuse(tooDeep)
	}
	return n
}

func (n *node) isView() bool { return n.kind == arrow.STRING_VIEW || n.kind == arrow.BINARY_VIEW }

func (p *schemaParser) setType(n *node, id int, details fbTable) {
	if simple, ok := simpleTypes[id]; ok {
		n.kind, n.buffers, n.size = simple.kind, simple.buffers, simple.size
		if simple.scalar != nil {
			n.setScalar(simple.scalar)
		} else if id == fbFixedList {
			n.length = details.integer(0, 4, 0)
		}
		return
	}
	switch fixed := fixedType(id, details); {
	case fixed != nil:
		n.buffers, n.size = 2, fixed.BitWidth()/8
		n.setScalar(fixed)
		p.budget -= len(n.scalar.Zone)
	case id == fbUnion:
		details.vector(1, 4) // Arrow allocates by this length
		n.buffers, n.unreadable = 1+details.integer(0, 2, 0)&1, "unions are not supported"
	case id == fbRunEnd:
		n.unreadable = "run-end encoding is not supported"
	case id == fbInt:
		n.buffers = 2
		n.unreadable = fmt.Sprintf("integers of %d bits are not supported", details.integer(0, 4, 0))
	case 0 < id && id < fbLargeListView:
		n.buffers, n.unreadable = 2, "its type is not supported"
	default: // without its count of buffers, the columns after it cannot be found
		p.err = fmt.Errorf("it has a column of the unknown Arrow type %d", id)
	}
}

// ipcSchema is a parsed Schema table.
type ipcSchema struct {
	columns  []*node
	metadata keyValues
	end      batchIndex // the lengths of a batch's lists
}

func parseArrowSchema(t fbTable) (s ipcSchema, err error) {
	p := schemaParser{budget: 4 * len(t.data)}
	s.metadata = p.metadata(t, 2)
	t.children(1, func(field fbTable) { s.columns = append(s.columns, p.field(field, &s.end, 0)) })
	switch {
	case t.bad || t.at == 0:
		p.err = damaged("its schema is malformed")
	case t.integer(0, 2, 0) != 0:
		p.err = errors.New("big-endian Arrow data is not supported")
	}
	return s, p.err
}
