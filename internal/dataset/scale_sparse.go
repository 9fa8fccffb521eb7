package dataset

import (
	"context"
	"math"
	"slices"

	"plabatch/internal/sched/work"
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
	s.Mean = append(slices.Clip(s.Mean), make([]float64, x.Sparse.Width)...)
	s.Gain = append(slices.Clip(s.Gain), make([]float64, x.Sparse.Width)...)
	largest := s.Gain[x.Width:]
	if x.Sparse.Values != nil {
		for _, row := range rows {
			columns, values := x.Sparse.Row(int(row))
			for k, column := range columns {
				largest[column] = max(largest[column], math.Abs(values[k]))
			}
		}
	}
	for j := range largest {
		largest[j] = gainOf(largest[j])
	}
}

// gatherSparse returns a copy of the given rows of a sparse part. With gains, it scales the values and rounds
// them to float32.
func gatherSparse(ctx context.Context, pool *work.Pool, from Allocator, x *Sparse, rows []int32, gains []float64) (out *Sparse, err error) {
	out = &Sparse{Width: x.Width}
	if out.Starts, err = Make[int64](from, len(rows)+1); err != nil {
		return nil, err
	}
	total := int64(0)
	for i, row := range rows {
		out.Starts[i] = total
		total += x.Starts[row+1] - x.Starts[row]
	}
	out.Starts[len(rows)] = total
	if out.Columns, err = Make[uint32](from, int(total)); err == nil && x.Values != nil {
		out.Values, err = Make[float64](from, int(total))
	}
	if err != nil {
		return nil, err
	}
	return out, pool.Spans(ctx, len(rows), SpanRows(1+int(total)/len(rows)), func(_, first, end int) error {
		const batch = 64
		for ; first < end; first += batch {
			// Short loops that only touch each row let the cache misses overlap.
			var sources [batch]int64
			some := rows[first:min(first+batch, end)]
			for i, row := range some {
				sources[i] = x.Starts[row]
			}
			starts := out.Starts[first:][:len(some)+1]
			for i := range some {
				if count := starts[i+1] - starts[i]; count > 0 {
					out.Columns[starts[i]] = x.Columns[sources[i]]
					out.Columns[starts[i+1]-1] = x.Columns[sources[i]+count-1]
				}
			}
			for i := range some {
				copy(out.Columns[starts[i]:starts[i+1]], x.Columns[sources[i]:])
			}
			if x.Values == nil {
				continue
			}
			for i := range some {
				copy(out.Values[starts[i]:starts[i+1]], x.Values[sources[i]:])
			}
			for k := starts[0]; k < starts[len(some)] && gains != nil; k++ {
				out.Values[k] = float64(float32(out.Values[k] * gains[out.Columns[k]]))
			}
		}
		return nil
	})
}
