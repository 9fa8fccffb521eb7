package columnar

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/scalar"
)

// maxSlots is the most values of one nested column that are held at once.
const maxSlots = MaxPageBytes / 8

var errSlots = fmt.Errorf("some rows hold more than the limit of %d nested values", maxSlots)

// Arrays reads a field of any shape from one part, as Arrow arrays.
type Arrays struct {
	next  func(n int) (selection, error)
	Close func()
}

// Arrays opens a field of a part.
func (r *Reader) Arrays(part, field int) (*Arrays, error) {
	f := &r.file.Fields[field]
	if f.Unreadable != "" {
		return nil, errors.New(f.Unreadable)
	}
	if r.file.arrow != nil {
		return r.arrowArrays(part, f.node)
	}
	return r.parquetArrays(part, f.node)
}

// Next returns the next n rows on the Go heap. The field's type must widen to their type t.
func (a *Arrays) Next(n int, t arrow.DataType) (arrow.Array, error) {
	rows, err := a.next(n)
	if err != nil {
		return nil, err
	}
	data, err := assemble(rows, arrow.Field{Type: t, Nullable: true})
	if err != nil {
		return nil, err
	}
	return array.MakeFromData(data), nil
}

// selection is some values of one node, in a format's own representation.
type selection interface {
	stored() *node
	// slots returns a place for each value, which is negative for a null.
	slots() []int
	// member selects the same values of a struct's child.
	member(i int) (selection, error)
	// elements selects the elements of lists, and says where each list ends. A null list of fixed
	// size has that many null elements.
	elements() (_ selection, ends []int64, err error)
	// values returns the scalars that slots refers to.
	values() (scalar.Type, *scalar.Values, error)
}

// assemble copies a selection into Arrow's layout.
func assemble(s selection, field arrow.Field) (arrow.ArrayData, error) {
	slots, storage := s.slots(), field.Type
	if s.stored().kind == arrow.NULL {
		return array.MakeArrayOfNull(memory.DefaultAllocator, field.Type, len(slots)).Data(), nil
	}
	if extension, ok := storage.(arrow.ExtensionType); ok {
		storage = extension.StorageType()
	}
	buffers, nulls := []*memory.Buffer{nil}, 0
	if field.Nullable { // otherwise a null is only the filling of a null parent
		valid := slices.Repeat([]byte{0xff}, len(slots)/8+1)
		for i, slot := range slots {
			if slot < 0 {
				bitutil.ClearBit(valid, i)
				nulls++
			}
		}
		buffers[0] = memory.NewBufferBytes(valid)
	}

	var children []arrow.ArrayData
	switch t := storage.(type) {
	case *arrow.StructType:
		for i, member := range t.Fields() {
			if i = s.stored().memberIndex(i, member.Name); i < 0 {
				children = append(children, array.MakeArrayOfNull(memory.DefaultAllocator, member.Type, len(slots)).Data())
				continue
			}
			selected, err := s.member(i)
			if err != nil {
				return nil, err
			}
			child, err := assemble(selected, member)
			if err != nil {
				return nil, err
			}
			children = append(children, child)
		}
	case arrow.ListLikeType:
		selected, ends, err := s.elements()
		if err != nil {
			return nil, err
		}
		child, err := assemble(selected, t.ElemField())
		if err != nil {
			return nil, err
		}
		children = append(children, child)
		if t.ID() != arrow.FIXED_SIZE_LIST {
			buffers = append(buffers, offsetsOf(ends, t.ID() == arrow.LARGE_LIST))
		}
	default:
		values, err := copyScalars(s, scalar.Of(field.Type))
		if err != nil {
			return nil, err
		}
		buffers = append(buffers, values.Data().Buffers()[1:]...)
	}
	return array.NewData(field.Type, len(slots), buffers, children, nulls, 0), nil
}

// memberIndex returns the index of the child that is member i of a wider struct, or -1. The names of a
// map's key and value vary, and other names may repeat.
func (n *node) memberIndex(i int, name string) int {
	if n.parent != nil && n.parent.kind == arrow.MAP || i < len(n.children) && n.children[i].name == name {
		return i
	}
	return slices.IndexFunc(n.children, func(child *node) bool { return child.name == name })
}

func offsetsOf(ends []int64, large bool) *memory.Buffer {
	if large {
		return memory.NewBufferBytes(dataset.Bytes(append([]int64{0}, ends...)))
	}
	offsets := make([]int32, 1+len(ends))
	for i, end := range ends {
		offsets[1+i] = int32(end)
	}
	return memory.NewBufferBytes(dataset.Bytes(offsets))
}

func copyScalars(s selection, as scalar.Type) (arrow.Array, error) {
	stored, values, err := s.values()
	slots := s.slots()
	builder := as.NewBuilder(len(slots))
	for i, run := 0, 1; i < len(slots) && err == nil; i, run = i+run, 1 {
		if slots[i] < 0 {
			builder.AppendNull()
			continue
		}
		for i+run < len(slots) && slots[i+run] == slots[i]+run {
			run++
		}
		err = builder.AppendValues(stored, values, slots[i], slots[i]+run)
	}
	if err != nil {
		return nil, err
	}
	return builder.Array()
}

// appendNulls appends the slots of n nulls.
func appendNulls(slots []int, n int) []int {
	for range n {
		slots = append(slots, -1)
	}
	return slots
}
