package columnar

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/ingest/scalar"
)

var errLevels = damaged("the parts of a nested column disagree")

// levelled is some whole rows of a Parquet leaf column, with their repetition and definition levels.
type levelled struct {
	column                   *node
	repetitions, definitions []uint8
	values                   scalar.Values
}

// levelledReader cuts a leaf column at the ends of rows.
type levelledReader struct {
	cursor   *chunkCursor
	ahead    levelled // read, and not yet given
	capacity scalar.Values
}

// more reads a block, and reports whether there was one.
func (r *levelledReader) more() (bool, error) {
	b, err := r.cursor.Next(BlockSlots)
	switch {
	case err != nil || b.Slots == 0:
		return false, err
	case len(r.ahead.definitions) > maxSlots:
		return false, errSlots
	}
	a, values := &r.ahead, &b.Values
	a.repetitions = append(a.repetitions, r.cursor.levels[0]...)
	a.definitions = append(a.definitions, r.cursor.levels[1]...)
	if b.Dictionary != nil {
		if values = &r.capacity; !b.Dictionary.Gather(b.Indices, values) {
			return false, ErrIndex
		}
	}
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
func (r *levelledReader) next(n int) (rows *levelled, starts []int, err error) {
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
		if uint32(a.definitions[end]) == a.column.present {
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
	var readers []*levelledReader
	for _, leaf := range n.leafColumns() {
		cursor := newChunkCursor(r.pages(part, leaf.column), &leaf.parquetColumn)
		cursor.keepLevels = true
		readers = append(readers, &levelledReader{cursor: cursor, ahead: levelled{column: leaf, values: scalar.Values{Width: leaf.width, BigEndian: leaf.bigEndian}}})
	}
	next := func(rows int) (selection, error) {
		leaves := make([]leafSlots, len(readers))
		for i, reader := range readers {
			var err error
			if leaves[i].levelled, leaves[i].rowOf, err = reader.next(rows); err != nil {
				return nil, err
			}
		}
		return selectLevels(n, leaves), nil
	}
	return &Arrays{next, func() {
		for _, reader := range readers {
			reader.cursor.Close()
		}
	}}, nil
}

// parquetSelection is some values of a node, as they appear in each leaf column under it.
type parquetSelection struct {
	*node
	leaves []leafSlots
}

// leafSlots has the index of the first level of each selected value, or -1 for a null.
type leafSlots struct {
	*levelled
	rowOf []int
}

// selectLevels marks the nulls in leaves, which it keeps. The places of scalars then count values.
func selectLevels(n *node, leaves []leafSlots) selection {
	for _, leaf := range leaves {
		values := 0
		for i, index := range leaf.rowOf {
			if index < 0 || uint32(leaf.definitions[index]) < n.present {
				leaf.rowOf[i] = -1
			} else if n == leaf.column {
				leaf.rowOf[i], values = values, values+1
			}
		}
	}
	return &parquetSelection{n, leaves}
}

func (s *parquetSelection) stored() *node { return s.node }
func (s *parquetSelection) slots() []int  { return s.leaves[0].rowOf }

func (s *parquetSelection) member(i int) (selection, error) {
	child := s.children[i]
	first := child.column - s.column
	leaves := slices.Clone(s.leaves[first : first+child.columns])
	for k := range leaves {
		leaves[k].rowOf = slices.Clone(leaves[k].rowOf)
	}
	return selectLevels(child, leaves), nil
}

func (s *parquetSelection) elements() (selection, []int64, error) {
	var first []int64
	leaves, depth := make([]leafSlots, len(s.leaves)), uint8(s.children[0].repeats)
	for k, leaf := range s.leaves {
		var rowOf []int
		ends := make([]int64, len(leaf.rowOf))
		for i, index := range leaf.rowOf {
			before := len(rowOf)
			switch {
			case before+s.length > maxSlots:
				return nil, nil, errSlots
			case index < 0:
				rowOf = appendNulls(rowOf, s.length)
			case uint32(leaf.definitions[index]) > s.present:
				rowOf = append(rowOf, index)
				for index++; index < len(leaf.repetitions) && leaf.repetitions[index] >= depth; index++ {
					if leaf.repetitions[index] == depth {
						rowOf = append(rowOf, index)
					}
				}
			}
			ends[i] = int64(len(rowOf))
			if s.length > 0 && len(rowOf)-before != s.length {
				return nil, nil, damaged("a list of fixed size has another length")
			}
		}
		if k > 0 && !slices.Equal(ends, first) {
			return nil, nil, errLevels
		}
		first, leaves[k] = ends, leafSlots{leaf.levelled, rowOf}
	}
	return selectLevels(s.children[0], leaves), first, nil
}

func (s *parquetSelection) values() (scalar.Type, *scalar.Values, error) {
	return s.scalar, &s.leaves[0].values, nil
}
