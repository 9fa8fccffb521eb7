package dataset

import (
	"iter"
)

// Sparse holds the features that follow a matrix's dense ones, as compressed sparse rows. A nil Sparse has
// no entries.
type Sparse struct {
	Width int
	// Row i has the entries Starts[i] to Starts[i+1]. Starts[0] need not be 0.
	Starts  []int64
	Columns []uint32  // from 0 to Width-1, ascending within a row
	Values  []float64 // nil if every entry is 1
}

// Row returns the entries of row i. The values are nil if every entry is 1.
func (s *Sparse) Row(i int) (columns []uint32, values []float64) {
	if s == nil {
		return nil, nil
	}
	from, to := int(s.Starts[i]), int(s.Starts[i+1])
	return s.Columns[from:to], span(s.Values, from, to)
}

// All yields the column and the value of each entry of row i.
func (s *Sparse) All(i int) iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		columns, values := s.Row(i)
		for k, column := range columns {
			value := 1.0
			if values != nil {
				value = values[k]
			}
			if !yield(int(column), value) {
				return
			}
		}
	}
}

// Entries returns the number of entries in all the rows.
func (s *Sparse) Entries() int {
	if s == nil {
		return 0
	}
	return int(s.Starts[len(s.Starts)-1] - s.Starts[0])
}

// LongestRow returns the maximum number of entries in a row.
func (s *Sparse) LongestRow() (entries int) {
	for i := 1; s != nil && i < len(s.Starts); i++ {
		entries = max(entries, int(s.Starts[i]-s.Starts[i-1]))
	}
	return entries
}

// slice returns a view of the rows from..to, or nil if s is.
func (s *Sparse) slice(from, to int) *Sparse {
	if s == nil {
		return nil
	}
	return &Sparse{Width: s.Width, Starts: s.Starts[from : to+1], Columns: s.Columns, Values: s.Values}
}
