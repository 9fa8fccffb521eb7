package dataset

import (
	"context"
	"slices"
)

// Projection is a copy of some examples' rows, without the sparse columns that none of them has.
// Its rows are in the examples' order, and are separable if and only if the original ones are.
// The zero Projection maps examples and planes to themselves.
type Projection struct {
	X        *Matrix
	Examples []Example // of X

	sources  []Example
	columns  []uint32 // the original of each sparse column
	features int      // of the original
}

// TouchedColumns returns the sparse columns that the examples have entries in, ascending. It
// returns false as soon as there are more than limit.
func (s *Sparse) TouchedColumns(examples []Example, limit int) ([]uint32, bool) {
	if s == nil {
		return nil, true
	}
	seen, touched := make([]uint64, s.Width/64+1), []uint32{}
	for _, e := range examples {
		columns, _ := s.Row(e.Row())
		for _, column := range columns {
			if word, bit := &seen[column/64], uint64(1)<<(column%64); *word&bit == 0 {
				*word, touched = *word|bit, append(touched, column)
			}
		}
		if len(touched) > limit {
			return nil, false
		}
	}
	slices.Sort(touched)
	return touched, true
}

// Project returns the examples' rows on their TouchedColumns. That is the identity if x is dense.
func Project(x *Matrix, examples []Example, columns []uint32) Projection {
	if x.Sparse == nil || len(examples) == 0 {
		return Projection{X: x, Examples: examples}
	}
	p := Projection{sources: examples, columns: columns, features: x.Features(), Examples: make([]Example, len(examples))}
	rows, _ := Gather(context.Background(), nil, Heap{}, x, RowsOf(examples)) // these arguments cannot fail
	renumbered := make([]uint32, x.Sparse.Width)
	for j, column := range columns {
		renumbered[column] = uint32(j)
	}
	for k, column := range rows.Sparse.Columns {
		rows.Sparse.Columns[k] = renumbered[column]
	}
	p.X, rows.Sparse.Width = &rows, len(columns)
	for i, e := range examples {
		p.Examples[i] = Example(i) | e&Negative
	}
	return p
}

// Sources returns the original of each of some examples of X, or nil if examples is.
func (p *Projection) Sources(examples []Example) (sources []Example) {
	if p.sources == nil {
		return examples
	}
	for _, e := range examples {
		sources = append(sources, p.sources[e.Row()])
	}
	return sources
}

// Restrict picks X's features from a value for each original one.
func (p *Projection) Restrict(values []float64) []float64 {
	kept := append(make([]float64, 0, p.X.Features()), values[:p.X.Width]...)
	for _, column := range p.columns {
		kept = append(kept, values[p.X.Width+int(column)])
	}
	return kept
}

// Expand returns a plane over the original features, with no weight on those that X lacks, or nil if plane is.
func (p *Projection) Expand(plane *Plane) *Plane {
	if plane == nil || p.sources == nil {
		return plane
	}
	weights := make([]float64, p.features)
	copy(weights, plane.W[:p.X.Width])
	for j, column := range p.columns {
		weights[p.X.Width+int(column)] = plane.W[p.X.Width+j]
	}
	return &Plane{W: weights, Bias: plane.Bias}
}
