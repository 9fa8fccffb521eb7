package dataset

import (
	"context"
	"math"
	"slices"

	"plabatch/internal/work"
)

// keepZeros scales some dense columns, and all the sparse ones, to at most 1 in size. That keeps their
// zeros zero, and leaves 0/1 columns as they are.
func (s *Scaler) keepZeros(x *Matrix, rows []int32, dense []int) {
	gainOf := func(largest float64) float64 {
		if largest == 0 {
			return 1
		}
		return min(1/largest, maxGain)
	}
	if len(dense) > 0 {
		largest, buffer := make([]float64, len(dense)), make([]float64, x.Width)
		for _, row := range rows {
			values := x.Row(int(row), buffer)
			for i, j := range dense {
				largest[i] = max(largest[i], math.Abs(values[j]))
			}
		}
		for i, j := range dense {
			s.Mean[j], s.Gain[j] = 0, gainOf(largest[i])
		}
	}
	if x.Sparse == nil {
		return
	}
	s.Mean, s.Gain = append(slices.Clip(s.Mean), make([]float64, x.Sparse.Width)...), append(slices.Clip(s.Gain), make([]float64, x.Sparse.Width)...)
	largest := s.Gain[x.Width:]
	for i := 0; i < len(rows) && x.Sparse.Values != nil; i++ {
		columns, values := x.Sparse.Row(int(rows[i]))
		for k, column := range columns {
			largest[column] = max(largest[column], math.Abs(values[k]))
		}
	}
	for j := range largest {
		largest[j] = gainOf(largest[j])
	}
}

// applySparse returns the given rows of a sparse part, scaled by its gains and rounded to float32.
func applySparse(ctx context.Context, pool *work.Pool, from Allocator, x *Sparse, rows []int32, gains []float64) (scaled *Sparse, err error) {
	scaled = &Sparse{Width: x.Width}
	if scaled.Starts, err = Make[int64](from, len(rows)+1); err != nil {
		return nil, err
	}
	scaled.Starts[0] = 0
	for i, row := range rows {
		scaled.Starts[i+1] = scaled.Starts[i] + x.Starts[row+1] - x.Starts[row]
	}
	if scaled.Columns, err = Make[uint32](from, scaled.Entries()); err == nil && x.Values != nil {
		scaled.Values, err = Make[float64](from, scaled.Entries())
	}
	if err != nil {
		return nil, err
	}
	return scaled, pool.Spans(ctx, len(rows), SpanRows(1+scaled.Entries()/len(rows)), func(_, first, end int) error {
		for i := first; i < end; i++ {
			columns, values := x.Row(int(rows[i]))
			copy(scaled.Columns[scaled.Starts[i]:], columns)
			for k, value := range values {
				scaled.Values[scaled.Starts[i]+int64(k)] = float64(float32(value * gains[columns[k]]))
			}
		}
		return nil
	})
}
