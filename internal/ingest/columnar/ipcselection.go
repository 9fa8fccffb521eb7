package columnar

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/ingest/scalar"
)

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
		rowOf := make([]int, n)
		for i := range rowOf {
			rowOf[i] = row
			if anyNull(parents, row) {
				rowOf[i] = -1
			}
			row++
		}
		return selectFrom(whole, rowOf)
	}
	return &Arrays{next, func() {}}, err
}

// selectFrom selects values of an array, and looks up dictionary indices. It takes over rowOf, in
// which a negative index is a null.
func selectFrom(a *ipcArray, rowOf []int) (s *selection, err error) {
	for i, index := range rowOf {
		switch {
		case index < 0:
		case index >= a.count:
			return nil, ErrShort
		default:
			if rowOf[i], err = a.valueIndex(index); err != nil {
				return nil, err
			}
		}
	}
	if a.dictionary != nil && a.dictionary.nested != nil {
		a = a.dictionary.nested
	}
	s = &selection{node: a.node, indices: rowOf}
	if a.dictionary != nil || a.scalar.Kind != scalar.Other {
		s.values, err = a.allValues()
		return s, err
	}
	if a.kind != arrow.STRUCT {
		if rowOf, s.ends, err = a.elements(rowOf); err != nil {
			return nil, err
		}
	}
	s.members = make([]*selection, len(a.members))
	for i, member := range a.members {
		if a.kind == arrow.STRUCT {
			rowOf = slices.Clone(s.indices)
		}
		if s.members[i], err = selectFrom(member, rowOf); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// elements returns the indices of the elements of some lists, and where each list ends among them.
func (a *ipcArray) elements(lists []int) (rowOf []int, ends []int64, err error) {
	ends = make([]int64, len(lists))
	for i, index := range lists {
		from, to, ok := 0, a.length, true
		if index >= 0 {
			from, to, ok = a.span(index, a.members[0].count)
		}
		switch {
		case !ok:
			return nil, nil, errOffsets
		case len(rowOf)+to-from > maxSlots:
			return nil, nil, errSlots
		case index < 0:
			rowOf = appendNulls(rowOf, to)
		default:
			for ; from < to; from++ {
				rowOf = append(rowOf, from)
			}
		}
		ends[i] = int64(len(rowOf))
	}
	return rowOf, ends, nil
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
