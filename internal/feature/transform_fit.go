package feature

import (
	"context"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/sched/work"
)

// FitOptions says which Transform to fit.
type FitOptions struct {
	Expansion
	Impute bool
	// KeepZeros lists the dense features whose zeros must stay zero when they are scaled.
	KeepZeros []int
	// BeforeImputing, if set, is shown the rows while they still have their missing values. They have only the
	// sparse features that it is given.
	BeforeImputing func(rows Rows, sparse []uint32) error
}

// FitTransform learns a Transform from some training rows, of which there must be at least one. It returns that,
// and the terms of all the rows.
func FitTransform(ctx context.Context, pool *work.Pool, from dataset.Allocator, rows Rows, training []int32, o FitOptions) (t Transform, x dataset.Matrix, err error) {
	t = Transform{Expansion: o.Expansion, Sparse: presentFeatures(rows.X.Sparse)}
	if t.renumbers(&rows.X) {
		rows.X.Sparse, err = renumber(from, rows.X.Sparse, t.Sparse)
	}
	if err == nil && o.BeforeImputing != nil {
		err = o.BeforeImputing(rows, t.Sparse)
	}
	if err != nil {
		return t, x, err
	}
	if o.Impute {
		t.Fill = means(&rows.X, training)
	}
	if o.Units != nil { // their scaling is measured on imputed values
		if rows.X, err = t.impute(ctx, pool, from, rows); err == nil {
			t.Standard, err = fitStandard(ctx, pool, &rows.X, training, o.KeepZeros)
		}
		rows.Incomplete = nil
	}
	if err == nil {
		x, err = t.Apply(ctx, pool, from, rows)
	}
	return t, x, err
}

// presentFeatures lists the sparse features that some rows have, so that a group's weights follow its own values and
// not the whole vocabulary. It is nil only if x is.
func presentFeatures(x *dataset.Sparse) []uint32 {
	if x == nil {
		return nil
	}
	columns, present := x.Columns[x.Starts[0]:][:x.Entries()], []uint32{}
	if !repaysTable(x) {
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

// means returns each dense feature's mean over some rows, or 0 if it has no value there.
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
