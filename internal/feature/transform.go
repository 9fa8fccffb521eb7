package feature

import (
	"context"
	"errors"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/sched/work"
)

// Expansion is a run's basis, laid out for its features. All the run's classifiers share it.
type Expansion struct {
	Products []Product
	Units    *Units
	// Starts has, under --basis spline, the first term of each dense feature and then the number of dense terms.
	Starts []int
}

// Transform takes a classifier's features to the terms that its models have weights for. It imputes missing values,
// expands the basis and renumbers sparse features. The zero Transform changes nothing.
type Transform struct {
	Expansion
	// Fill has the value imputed for each dense feature, or is nil without imputation.
	Fill []float64
	// Knots has Ramps+1 ascending values for each feature that has ramps.
	Knots []float64
	// Standard scales the features that Units read.
	Standard *Standard
	// Sparse lists, ascending, the sparse features that are kept. If it is nil they all are.
	Sparse []uint32
}

// Rows is the input of a Transform.
type Rows struct {
	X          dataset.Matrix
	Incomplete []int32 // the rows that have a missing value
	// Writable allows imputing in place, which saves a copy.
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
	if t.Starts != nil {
		return t.applyRamps(ctx, pool, from, &x)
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

func (t *Transform) expands() bool { return len(t.Products) > 0 || t.Units != nil || len(t.Knots) > 0 }

func (t *Transform) renumbers(x *dataset.Matrix) bool {
	return t.Sparse != nil && x.Width+len(t.Sparse) != x.Features()
}

// Equal reports whether two transforms of one run give the same terms.
func (t *Transform) Equal(other *Transform) bool {
	return slices.Equal(t.Fill, other.Fill) && slices.Equal(t.Knots, other.Knots) && t.Standard.Equal(other.Standard) && slices.Equal(t.Sparse, other.Sparse)
}

// Kept counts the run's features before a given one that the transform keeps. So many of the run's are dense.
func (t *Transform) Kept(feature, dense int) int {
	if feature <= dense {
		return feature
	}
	kept, _ := slices.BinarySearch(t.Sparse, uint32(feature-dense))
	return dense + kept
}

// Scaling returns a scaling of the run's features or terms as one of those that the transform keeps, of which so many are dense.
func (t *Transform) Scaling(scaling dataset.Scaling, dense int) dataset.Scaling {
	scaling.Texts = moved(scaling.Texts, func(feature int) int { return t.Kept(feature, dense) })
	return scaling
}

func moved(ranges [][2]int, move func(int) int) (to [][2]int) {
	for _, r := range ranges {
		to = append(to, [2]int{move(r[0]), move(r[1])})
	}
	return to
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
	if worthLookupTable(x) {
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

// worthLookupTable reports whether x has enough entries to justify an array as long as the vocabulary.
func worthLookupTable(x *dataset.Sparse) bool { return x.Entries() >= x.Width/8 }

// FitOptions says which Transform to fit.
type FitOptions struct {
	Expansion
	Impute bool
	// Scaling says how the features are measured. Unless it is Robust, the result is that of format version 2.
	Scaling dataset.Scaling
	// BeforeImputing, if set, is called with the rows before imputation, and the sparse features that they keep.
	BeforeImputing func(rows Rows, sparse []uint32) error
}

// Fitted is a Transform with the rows that it was fitted to.
type Fitted struct {
	Transform Transform
	X         dataset.Matrix // the terms of all the rows
	// FeatureScaler measures the training rows before imputation and the basis.
	FeatureScaler *dataset.Scaler
	// TermScaler measures their terms, if the basis is additive.
	TermScaler *dataset.Scaler
}

// FitTransform learns a Transform from some training rows, of which there must be at least one.
func FitTransform(ctx context.Context, pool *work.Pool, from dataset.Allocator, rows Rows, training []int32, o FitOptions) (f Fitted, err error) {
	t := &f.Transform
	*t = Transform{Expansion: o.Expansion, Sparse: presentFeatures(rows.X.Sparse)}
	if t.renumbers(&rows.X) {
		rows.X.Sparse, err = renumber(from, rows.X.Sparse, t.Sparse)
	}
	if err == nil && o.BeforeImputing != nil {
		err = o.BeforeImputing(rows, t.Sparse)
	}
	if err == nil {
		f.FeatureScaler, err = dataset.FitScaler(ctx, pool, &rows.X, training, t.Scaling(o.Scaling, rows.X.Width))
	}
	if err != nil {
		return f, err
	}
	if o.Impute && o.Scaling.Robust {
		t.Fill = make([]float64, rows.X.Width)
		for j := range t.Fill {
			t.Fill[j] = rows.X.Round(f.FeatureScaler.Centre[j])
		}
	} else if o.Impute {
		t.Fill = means(&rows.X, training)
	}
	if o.Starts != nil {
		err = t.fitKnots(ctx, pool, &rows.X, training)
	} else if o.Units != nil { // their scaling is measured on imputed values
		if rows.X, err = t.impute(ctx, pool, from, rows); err == nil {
			t.Standard, err = fitStandard(ctx, pool, &rows.X, training, o.Scaling)
		}
		rows.Incomplete = nil
	}
	if err == nil {
		f.X, err = t.Apply(ctx, pool, from, rows)
	}
	if err == nil && o.Starts != nil {
		f.TermScaler, err = dataset.FitScaler(ctx, pool, &f.X, training, t.Scaling(o.TermScaling(o.Scaling), f.X.Width))
	} else if !t.expands() {
		f.TermScaler = f.FeatureScaler
	}
	return f, err
}

// presentFeatures lists the sparse features that occur in x, so that a group's weights grow with its own values and not
// with the whole vocabulary. It is nil only if x is.
func presentFeatures(x *dataset.Sparse) []uint32 {
	if x == nil {
		return nil
	}
	columns, present := x.Columns[x.Starts[0]:][:x.Entries()], []uint32{}
	if !worthLookupTable(x) {
		return slices.Clip(slices.Compact(append(present, slices.Sorted(slices.Values(columns))...)))
	}
	seen := make([]bool, x.Width)
	for _, column := range columns {
		seen[column] = true
	}
	for column, isSeen := range seen {
		if isSeen {
			present = append(present, uint32(column))
		}
	}
	return present
}

// means returns each dense feature's mean over some rows, or 0 if it has no value there. The audit needs these bits
// for files of format versions 1 and 2.
func means(x *dataset.Matrix, rows []int32) []float64 {
	sums, counts, buffer := make([]float64, x.Width), make([]float64, x.Width), make([]float64, x.Width)
	// Sums of large values are kept apart, scaled down, so that they cannot overflow.
	const shrink = 0x1p-32
	large := make([]float64, x.Width)
	for _, row := range rows {
		for j, value := range x.Row(int(row), buffer) {
			switch {
			case math.Abs(value) < 0x1p990:
				sums[j] += value
			case dataset.NotFinite(value):
				continue
			default:
				large[j] += float64(value * shrink)
			}
			counts[j]++
		}
	}
	for j, count := range counts {
		sums[j] = x.Round(sums[j]/max(count, 1) + float64(large[j]/max(count, 1)/shrink))
	}
	return sums
}
