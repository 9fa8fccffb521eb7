package dataset

import (
	"context"

	"plabatch/internal/sched/work"
)

// Gather returns a copy of the given rows of x, in that order.
func Gather(ctx context.Context, pool *work.Pool, from Allocator, x *Matrix, rows []int32) (Matrix, error) {
	gathered, err := NewMatrix(from, len(rows), x.Width, x.IsFloat32())
	if err == nil && x.Residual != nil {
		gathered.Residual, err = Make[int16](from, len(rows)*x.Width)
	}
	if err == nil {
		gathered.Sparse, err = gatherSparse(ctx, pool, from, x.Sparse, rows, nil)
	}
	if err != nil {
		return gathered, err
	}
	source, target := x.Bytes(), gathered.Bytes()
	rowBytes := len(source) / x.Rows
	return gathered, pool.Spans(ctx, len(rows), SpanRows(x.Width), func(_, from, to int) error {
		for i := from; i < to; i++ {
			copy(target[i*rowBytes:][:rowBytes], source[int(rows[i])*rowBytes:])
			copy(gathered.RowResidual(i), x.RowResidual(int(rows[i])))
		}
		return nil
	})
}

// gatherSparse returns a copy of the given rows of a sparse part. With gains, it scales the values and rounds
// them to float32.
func gatherSparse(ctx context.Context, pool *work.Pool, from Allocator, x *Sparse, rows []int32, gains []float64) (out *Sparse, err error) {
	if x == nil {
		return nil, nil
	}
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
				out.Values[k] = float64(float32(min(max(out.Values[k]*gains[out.Columns[k]], -MaxScaled), MaxScaled)))
			}
		}
		return nil
	})
}
