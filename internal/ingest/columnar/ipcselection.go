package columnar

import (
	"slices"

	"plabatch/internal/ingest/scalar"
)

// arrowSelection is some values of a loaded array, or of a dictionary of scalars.
type arrowSelection struct {
	array *ipcArray
	rowOf []int
}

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
	next := func(n int) (selection, error) {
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

// selectFrom marks the nulls among places, which it keeps, and looks through dictionaries.
func selectFrom(a *ipcArray, rowOf []int) (_ selection, err error) {
	for i, index := range rowOf {
		switch {
		case index < 0:
		case index >= a.count:
			return nil, ErrShort
		case a.dictionary != nil:
			if rowOf[i], err = a.entry(index); err != nil {
				return nil, err
			}
		case a.isNull(index):
			rowOf[i] = -1
		}
	}
	if a.dictionary != nil && a.dictionary.nested != nil {
		a = a.dictionary.nested
	}
	return &arrowSelection{a, rowOf}, nil
}

func (s *arrowSelection) stored() *node { return s.array.node }
func (s *arrowSelection) slots() []int  { return s.rowOf }

func (s *arrowSelection) member(i int) (selection, error) {
	return selectFrom(s.array.members[i], slices.Clone(s.rowOf))
}

func (s *arrowSelection) elements() (selection, []int64, error) {
	var rowOf []int
	child, ends := s.array.members[0], make([]int64, len(s.rowOf))
	for i, index := range s.rowOf {
		from, to, ok := 0, s.array.length, true
		if index >= 0 {
			from, to, ok = s.array.span(index, child.count)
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
	selected, err := selectFrom(child, rowOf)
	return selected, ends, err
}

func (s *arrowSelection) values() (scalar.Type, *scalar.Values, error) {
	a := s.array
	if a.dictionary != nil {
		return a.scalar, &a.dictionary.values, nil
	}
	if a.all == nil {
		all, err := a.values(0, a.count, new(scalar.Values))
		if err != nil {
			return a.scalar, nil, err
		}
		a.all = &all
	}
	return a.scalar, a.all, nil
}
