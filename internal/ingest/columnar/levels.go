package columnar

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/ingest/scalar"
)

var errLevels = damaged("the parts of a nested column disagree")

// leafRows is some whole rows of a Parquet leaf column, with their repetition and definition levels.
type leafRows struct {
	column                   *node
	repetitions, definitions []uint8
	values                   scalar.Values
}

// leafReader splits a leaf column at row boundaries.
type leafReader struct {
	cursor  *chunkCursor
	ahead   leafRows // read, and not yet returned
	scratch scalar.Values
}

// more reads a block, and reports whether there was one.
func (r *leafReader) more() (bool, error) {
	b, err := r.cursor.Next(BlockSlots)
	switch {
	case err != nil || b.Slots == 0:
		return false, err
	case len(r.ahead.definitions) > maxSlots:
		return false, errSlots
	}
	values, err := b.values(&r.scratch)
	if err != nil {
		return false, err
	}
	a := &r.ahead
	a.repetitions = append(a.repetitions, r.cursor.levels[0]...)
	a.definitions = append(a.definitions, r.cursor.levels[1]...)
	if a.values.Width > 0 {
		a.values.Data = append(a.values.Data, values.Data...)
		return true, nil
	}
	joined := slices.Concat(values.Texts...)
	for _, text := range values.Texts {
		a.values.Texts, joined = append(a.values.Texts, joined[:len(text)]), joined[len(text):]
	}
	return true, nil
}

// next returns n rows, and the index of each one's first level.
func (r *leafReader) next(n int) (rows *leafRows, starts []int, err error) {
	a, end, present := &r.ahead, 0, 0
	for ; ; end++ {
		if end == len(a.repetitions) {
			if ok, err := r.more(); err != nil {
				return nil, nil, err
			} else if !ok {
				break
			}
		}
		if a.repetitions[end] == 0 {
			if len(starts) == n {
				break
			}
			starts = append(starts, end)
		}
		if uint32(a.definitions[end]) == a.column.definitionLevel {
			present++
		}
	}
	if len(starts) < n {
		return nil, nil, ErrShort
	}
	whole := *a
	a.repetitions, a.definitions = a.repetitions[end:], a.definitions[end:]
	whole.repetitions, whole.definitions = whole.repetitions[:end], whole.definitions[:end]
	if a.values.Width > 0 {
		a.values.Data = a.values.Data[present*a.values.Width:]
	} else {
		a.values.Texts = a.values.Texts[present:]
	}
	return &whole, starts, nil
}

func (n *node) leafColumns() (leaves []*node) {
	if len(n.children) == 0 && n.kind != arrow.STRUCT {
		return []*node{n}
	}
	for _, child := range n.children {
		leaves = append(leaves, child.leafColumns()...)
	}
	return leaves
}

func (r *Reader) parquetArrays(part int, n *node) (*Arrays, error) {
	var readers []*leafReader
	for _, leaf := range n.leafColumns() {
		cursor := r.chunkCursor(part, leaf)
		cursor.keepLevels = true
		readers = append(readers, &leafReader{cursor: cursor, ahead: leafRows{column: leaf, values: scalar.Values{Width: leaf.width, BigEndian: leaf.bigEndian}}})
	}
	next := func(rows int) (*selection, error) {
		leaves := make([]leafSlots, len(readers))
		for i, reader := range readers {
			var err error
			if leaves[i].leafRows, leaves[i].indices, err = reader.next(rows); err != nil {
				return nil, err
			}
		}
		return selectLevels(n, leaves)
	}
	return &Arrays{next, func() {
		for _, reader := range readers {
			reader.cursor.Close()
		}
	}}, nil
}

// leafSlots has the index of the first level of each selected value, or -1 for a null.
type leafSlots struct {
	*leafRows
	indices []int
}

// selectLevels selects values of a node, given their slots in each leaf column under it.
func selectLevels(n *node, leaves []leafSlots) (s *selection, err error) {
	for _, leaf := range leaves {
		values := 0
		for i, index := range leaf.indices {
			if index < 0 || uint32(leaf.definitions[index]) < n.definitionLevel {
				leaf.indices[i] = -1
			} else if n == leaf.column {
				leaf.indices[i], values = values, values+1 // from here on an index of a value, not of a slot
			}
		}
	}
	s = &selection{node: n, indices: leaves[0].indices, values: &leaves[0].values, members: make([]*selection, len(n.children))}
	for i, child := range n.children {
		below := slices.Clone(leaves[child.column-n.column:][:child.columns])
		if n.kind == arrow.STRUCT {
			for k := range below {
				below[k].indices = slices.Clone(below[k].indices)
			}
		} else if s.ends, err = selectElements(n, below); err != nil {
			return nil, err
		}
		if s.members[i], err = selectLevels(child, below); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// selectElements replaces the slots of lists by those of their elements, and returns where each list ends.
func selectElements(list *node, leaves []leafSlots) (first []int64, err error) {
	depth := uint8(list.children[0].repetitionLevel)
	for k, leaf := range leaves {
		var indices []int
		ends := make([]int64, len(leaf.indices))
		for i, index := range leaf.indices {
			before := len(indices)
			switch {
			case before+list.length > maxSlots:
				return nil, errSlots
			case index < 0:
				indices = appendNulls(indices, list.length)
			case uint32(leaf.definitions[index]) > list.definitionLevel:
				indices = append(indices, index)
				for index++; index < len(leaf.repetitions) && leaf.repetitions[index] >= depth; index++ {
					if leaf.repetitions[index] == depth {
						indices = append(indices, index)
					}
				}
			}
			ends[i] = int64(len(indices))
			if list.length > 0 && len(indices)-before != list.length {
				return nil, damaged("a list of fixed size has another length")
			}
		}
		if k > 0 && !slices.Equal(ends, first) {
			return nil, errLevels
		}
		first, leaves[k].indices = ends, indices
	}
	return first, nil
}
