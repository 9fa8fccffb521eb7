package plan

import (
	"errors"
	"slices"

	"plabatch/internal/dataset"
)

// renumberSparse leaves the set's matrix only the sparse features that its rows have, so that a
// group's weights follow its own values and not the whole vocabulary.
func (s *TrainingSet) renumberSparse(from dataset.Allocator) error {
	stored := s.X.Sparse
	if stored == nil {
		return nil
	}
	first, end := stored.Starts[0], stored.Starts[s.X.Rows]
	columns := stored.Columns[first:end]
	var index func(column uint32) uint32
	if len(columns) < stored.Width/8 { // a table of the vocabulary would cost more than the sort
		s.Sparse = slices.Clip(slices.Compact(append([]uint32{}, slices.Sorted(slices.Values(columns))...)))
		index = func(column uint32) uint32 {
			at, _ := slices.BinarySearch(s.Sparse, column)
			return uint32(at)
		}
	} else {
		indices := make([]uint32, stored.Width)
		for _, column := range columns {
			indices[column] = 1
		}
		s.Sparse = []uint32{}
		for column, present := range indices {
			indices[column] = uint32(len(s.Sparse))
			if present == 1 {
				s.Sparse = append(s.Sparse, uint32(column))
			}
		}
		index = func(column uint32) uint32 { return indices[column] }
	}
	if len(s.Sparse) == stored.Width {
		return nil
	}

	own := &dataset.Sparse{Width: len(s.Sparse)}
	var errs [2]error
	own.Starts, errs[0] = dataset.Make[int64](from, len(stored.Starts))
	own.Columns, errs[1] = dataset.Make[uint32](from, len(columns))
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	for i, start := range stored.Starts {
		own.Starts[i] = start - first
	}
	for i, column := range columns {
		own.Columns[i] = index(column)
	}
	if stored.Values != nil {
		own.Values = stored.Values[first:end]
	}
	s.X.Sparse = own
	return nil
}

// Term returns the place in the set's matrix of one of the run's terms, or -1 for a sparse feature
// that its rows lack.
func (s *TrainingSet) Term(term int) int {
	if term < s.X.Width {
		return term
	}
	if at, found := slices.BinarySearch(s.Sparse, uint32(term-s.X.Width)); found {
		return s.X.Width + at
	}
	return -1
}

// AbsentTerms returns the dense terms that the set's matrix would lack if they were sparse, since they are 0 in every row.
func (p *Plan) AbsentTerms(s *TrainingSet) []int {
	absent := slices.Clone(p.scaling.KeepZeros)
	for row := 0; row < s.X.Rows && len(absent) > 0; row++ {
		absent = slices.DeleteFunc(absent, func(term int) bool { return s.X.At(row, term) != 0 })
	}
	return absent
}

// sparseBytes returns what a fingerprint covers of a matrix's sparse part.
func sparseBytes(x *dataset.Matrix) [][]byte {
	first, end := x.Sparse.Starts[0], x.Sparse.Starts[x.Rows]
	lengths := make([]uint32, x.Rows)
	for i := range lengths {
		lengths[i] = uint32(x.Sparse.Starts[i+1] - x.Sparse.Starts[i])
	}
	parts := [][]byte{dataset.Bytes(lengths), dataset.Bytes(x.Sparse.Columns[first:end])}
	// Another group's values give this one some too, all of them 1.
	if values := x.Sparse.Values; values != nil && slices.ContainsFunc(values[first:end], func(value float64) bool { return value != 1 }) {
		parts = append(parts, dataset.Bytes(values[first:end]))
	}
	return parts
}
