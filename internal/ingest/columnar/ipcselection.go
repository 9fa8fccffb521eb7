package columnar

import (
	"slices"

	"plabatch/internal/ingest/scalar"
)

// arrowSelection is some values of a loaded array, or of a dictionary of scalars.
type arrowSelection struct {
	array  *ipcArray
	places []int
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
		places := make([]int, n)
		for i := range places {
			places[i] = row
			if anyNull(parents, row) {
				places[i] = -1
			}
			row++
		}
		return selectFrom(whole, places)
	}
	return &Arrays{next, func() {}}, err
}

// selectFrom marks the nulls among places, which it keeps, and looks through dictionaries.
func selectFrom(a *ipcArray, places []int) (_ selection, err error) {
	for i, place := range places {
		switch {
		case place < 0:
		case place >= a.count:
			return nil, ErrShort
		case a.dictionary != nil:
			if places[i], err = a.entry(place); err != nil {
				return nil, err
			}
		case a.isNull(place):
			places[i] = -1
		}
	}
	if a.dictionary != nil && a.dictionary.nested != nil {
		a = a.dictionary.nested
	}
	return &arrowSelection{a, places}, nil
}

func (s *arrowSelection) stored() *node { return s.array.node }
func (s *arrowSelection) slots() []int  { return s.places }

func (s *arrowSelection) member(i int) (selection, error) {
	return selectFrom(s.array.members[i], slices.Clone(s.places))
}

func (s *arrowSelection) elements() (selection, []int64, error) {
	var places []int
	child, ends := s.array.members[0], make([]int64, len(s.places))
	for i, place := range s.places {
		from, to, ok := 0, s.array.length, true
		if place >= 0 {
			from, to, ok = s.array.span(place, child.count)
		}
		switch {
		case !ok:
			return nil, nil, errOffsets
		case len(places)+to-from > maxSlots:
			return nil, nil, errSlots
		case place < 0:
			places = appendNulls(places, to)
		default:
			for ; from < to; from++ {
				places = append(places, from)
			}
		}
		ends[i] = int64(len(places))
	}
	selected, err := selectFrom(child, places)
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
