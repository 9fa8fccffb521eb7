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
	next  func(n int) (*selection, error)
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

// selection is some values of a node and of its descendants, in one form for Parquet and IPC.
type selection struct {
	*node
	// indices is negative for each null. For scalars, the others are indices into values.
	indices []int
	values  *scalar.Values
	// A struct has a member for each child. A list or a map has one, for its elements, and the end of
	// each list in it. A null list of fixed size has that many null elements.
	members []*selection
	ends    []int64
}

// assemble copies a selection into Arrow's layout.
func assemble(s *selection, field arrow.Field) (arrow.ArrayData, error) {
	slots, storage := s.indices, field.Type
	if s.kind == arrow.NULL {
		return array.MakeArrayOfNull(memory.DefaultAllocator, field.Type, len(slots)).Data(), nil
	}
	if extension, ok := storage.(arrow.ExtensionType); ok {
		storage = extension.StorageType()
	}
	buffers, nulls := []*memory.Buffer{nil}, 0
	if field.Nullable { // otherwise nulls are only placeholders under a null parent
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
			child, err := assemble(s.member(i, member.Name), member)
			if err != nil {
				return nil, err
			}
			children = append(children, child)
		}
	case arrow.ListLikeType:
		child, err := assemble(s.members[0], t.ElemField())
		if err != nil {
			return nil, err
		}
		children = append(children, child)
		if t.ID() == arrow.LARGE_LIST {
			buffers = append(buffers, offsetsOf[int64](s.ends))
		} else if t.ID() != arrow.FIXED_SIZE_LIST {
			buffers = append(buffers, offsetsOf[int32](s.ends))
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

// member returns member i of a wider struct, which is all null if s lacks it. The names of a map's key
// and value vary, and other names may repeat.
func (s *selection) member(i int, name string) *selection {
	if s.parent != nil && s.parent.kind == arrow.MAP || i < len(s.children) && s.children[i].name == name {
		return s.members[i]
	}
	if i = slices.IndexFunc(s.children, func(child *node) bool { return child.name == name }); i >= 0 {
		return s.members[i]
	}
	return &selection{node: &node{kind: arrow.NULL}, indices: s.indices}
}

func offsetsOf[T int32 | int64](ends []int64) *memory.Buffer {
	offsets := make([]T, 1+len(ends))
	for i, end := range ends {
		offsets[1+i] = T(end)
	}
	return memory.NewBufferBytes(dataset.Bytes(offsets))
}

func copyScalars(s *selection, as scalar.Type) (arrow.Array, error) {
	builder := as.NewBuilder(len(s.indices))
	for rest := s.indices; len(rest) > 0; {
		first, run := rest[0], 1
		if first < 0 {
			builder.AppendNull()
		} else {
			for run < len(rest) && rest[run] == first+run {
				run++
			}
			if err := builder.AppendValues(s.scalar, s.values, first, first+run); err != nil {
				return nil, err
			}
		}
		rest = rest[run:]
	}
	return builder.Array()
}

func appendNulls(indices []int, n int) []int { return append(indices, slices.Repeat([]int{-1}, n)...) }

func (r *Reader) arrowArrays(part int, n *node) (*Arrays, error) {
	l, err := r.loader(part)
	if err != nil {
		return nil, err
	}
	whole, err := l.loadTree(n)
	// A member is null where any struct around it is.
	var parents []*ipcArray
	for ; n.parent != nil && err == nil; n = n.parent {
		var parent *ipcArray
		if parent, err = l.load(n.parent, false); err == nil && parent.count < r.file.Parts[part].Rows {
			err = ErrShort
		}
		parents = append(parents, parent)
	}
	row := 0
	next := func(n int) (*selection, error) {
		indices := make([]int, n)
		for i := range indices {
			indices[i] = row
			if anyNull(parents, row) {
				indices[i] = -1
			}
			row++
		}
		return selectFrom(whole, indices)
	}
	return &Arrays{next, func() {}}, err
}

// selectFrom selects values of an array, and resolves dictionary indices. It overwrites indices, in which a
// negative one is a null.
func selectFrom(a *ipcArray, indices []int) (s *selection, err error) {
	for i, index := range indices {
		switch {
		case index < 0:
		case index >= a.count:
			return nil, ErrShort
		default:
			if indices[i], err = a.valueIndex(index); err != nil {
				return nil, err
			}
		}
	}
	if a.dictionary != nil && a.dictionary.nested != nil {
		a = a.dictionary.nested
	}
	s = &selection{node: a.node, indices: indices}
	if a.dictionary != nil || a.scalar.Kind != scalar.Other {
		s.values, err = a.allValues()
		return s, err
	}
	if a.kind != arrow.STRUCT {
		if indices, s.ends, err = a.elements(indices); err != nil {
			return nil, err
		}
	}
	s.members = make([]*selection, len(a.members))
	for i, member := range a.members {
		if a.kind == arrow.STRUCT {
			indices = slices.Clone(s.indices)
		}
		if s.members[i], err = selectFrom(member, indices); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// elements returns the indices of the elements of some lists, and where each list ends among them.
func (a *ipcArray) elements(lists []int) (indices []int, ends []int64, err error) {
	ends = make([]int64, len(lists))
	for i, index := range lists {
		from, to, ok := 0, a.length, true
		if index >= 0 {
			from, to, ok = a.span(index, a.members[0].count)
		}
		switch {
		case !ok:
			return nil, nil, errOffsets
		case len(indices)+to-from > maxSlots:
			return nil, nil, errSlots
		case index < 0:
			indices = appendNulls(indices, to)
		default:
			for ; from < to; from++ {
				indices = append(indices, from)
			}
		}
		ends[i] = int64(len(indices))
	}
	return indices, ends, nil
}

// allValues returns the scalars that valueIndex refers to.
func (a *ipcArray) allValues() (*scalar.Values, error) {
	if a.dictionary != nil {
		return &a.dictionary.values, nil
	}
	if a.all == nil {
		all, err := a.values(0, a.count, new(scalar.Values))
		if err != nil {
			return nil, err
		}
		a.all = &all
	}
	return a.all, nil
}
