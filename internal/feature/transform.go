package feature

import (
	"context"
	"errors"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/sched/work"
)

// Expansion is a run's basis, laid out for its features. All the run's classifiers share it.
type Expansion struct {
	Products []Product
	Units    *Units
}

// Transform takes a classifier's features to the terms that its models have weights for. It imputes missing values,
// expands the basis and renumbers sparse features. The zero Transform changes nothing.
type Transform struct {
	Expansion
	// Fill has what stands for each missing dense feature, or is nil if missing values stay.
	Fill []float64
	// Standard scales the features that Units read.
	Standard *Standard
	// Sparse lists, ascending, the sparse features that are kept. If it is nil they all are.
	Sparse []uint32
}

// Rows is the input of a Transform.
type Rows struct {
	X          dataset.Matrix
	Incomplete []int32 // the rows that have a missing value
	// Writable lets missing values be imputed in place, which spares a copy.
	Writable bool
}

// Apply returns the terms of each row. They may share memory with the rows. A product can overflow to infinity.
func (t *Transform) Apply(ctx context.Context, pool *work.Pool, from dataset.Allocator, rows Rows) (x dataset.Matrix, err error) {
	if x, err = t.impute(ctx, pool, from, rows); err != nil {
		return x, err
	}
	if t.renumbers(&x) {
		x.Sparse, err = renumber(from, x.Sparse, t.Sparse)
	}
	if err != nil || !t.expands() {
		return x, err
	}
	width := x.Width + len(t.Products)
	if t.Units != nil {
		width += len(t.Units.Offsets)
	}
	phi, err := x.Widened(ctx, pool, from, width, t.Units != nil && x.FitsFloat32())
	if err != nil {
		return phi, err
	}
	return phi, pool.Spans(ctx, x.Rows, blockRows*max(1, dataset.SpanRows(width)/blockRows), func(_, from, to int) error {
		if t.Units != nil {
			t.Units.complete(new(phi.Slice(from, to)), t.Standard)
		}
		for i := from; i < to && len(t.Products) > 0; i++ {
			multiply(phi.Row(i, nil), t.Products)
		}
		return nil
	})
}

// Changes reports whether Apply changes rows of x that have no missing value.
func (t *Transform) Changes(x *dataset.Matrix) bool { return t.expands() || t.renumbers(x) }

func (t *Transform) expands() bool { return len(t.Products) > 0 || t.Units != nil }

func (t *Transform) renumbers(x *dataset.Matrix) bool {
	return t.Sparse != nil && x.Width+len(t.Sparse) != x.Features()
}

// Equal reports whether two transforms of one run give the same terms.
func (t *Transform) Equal(other *Transform) bool {
	return slices.Equal(t.Fill, other.Fill) && t.Standard.Equal(other.Standard) && slices.Equal(t.Sparse, other.Sparse)
}

// Term returns the index among the transform's terms of one of the run's, or -1 for a sparse feature that it drops.
func (t *Transform) Term(term, denseTerms int) int {
	if term < denseTerms {
		return term
	}
	if at, found := slices.BinarySearch(t.Sparse, uint32(term-denseTerms)); found {
		return denseTerms + at
	}
	return -1
}

func (t *Transform) impute(ctx context.Context, pool *work.Pool, from dataset.Allocator, rows Rows) (x dataset.Matrix, err error) {
	if x = rows.X; t.Fill == nil || len(rows.Incomplete) == 0 {
		return x, nil
	}
	if !rows.Writable || !x.Holds(t.Fill) {
		if x, err = x.Clone(ctx, pool, from, t.Fill...); err != nil {
			return x, err
		}
	}
	for _, row := range rows.Incomplete {
		for j, fill := range t.Fill {
			if dataset.NotFinite(x.At(int(row), j)) {
				x.Set(int(row), j, fill)
			}
		}
	}
	return x, nil
}

// renumber returns the entries of the kept features, by their indices among those.
func renumber(from dataset.Allocator, x *dataset.Sparse, kept []uint32) (*dataset.Sparse, error) {
	indexOf := func(column uint32) (int, bool) { return slices.BinarySearch(kept, column) }
	if repaysTable(x) {
		table := make([]int32, x.Width)
		for i, column := range kept {
			table[column] = int32(i + 1)
		}
		indexOf = func(column uint32) (int, bool) { return int(table[column] - 1), table[column] > 0 }
	}
	out := &dataset.Sparse{Width: len(kept)}
	var errs [3]error
	out.Starts, errs[0] = dataset.Make[int64](from, len(x.Starts))
	out.Columns, errs[1] = dataset.Make[uint32](from, x.Entries())
	if x.Values != nil {
		out.Values, errs[2] = dataset.Make[float64](from, x.Entries())
	}
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	var count int64
	for row := range len(x.Starts) - 1 {
		out.Starts[row] = count
		columns, values := x.Row(row)
		for k, column := range columns {
			if index, found := indexOf(column); found {
				if values != nil {
					out.Values[count] = values[k]
				}
				out.Columns[count], count = uint32(index), count+1
			}
		}
	}
	out.Starts[len(x.Starts)-1] = count
	return out, nil
}

// repaysTable reports whether rows have enough entries to repay an array as long as the vocabulary.
func repaysTable(x *dataset.Sparse) bool { return x.Entries() >= x.Width/8 }
