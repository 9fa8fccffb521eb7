package perceptron

import (
	"context"

	"plabatch/internal/dataset"
	"plabatch/internal/work"
)

// gatheredRows is how many rows one worker copies at a time.
const gatheredRows = 1 << 14

// gatherSparse returns a copy of the given rows of a matrix with a sparse part, in that order. Each array is
// copied in a loop of its own, so that the cache misses overlap.
func gatherSparse(ctx context.Context, pool *work.Pool, from dataset.Allocator, x *dataset.Matrix, rows []int32) (dataset.Matrix, error) {
	out, err := dataset.NewMatrix(from, len(rows), x.Width, x.IsFloat32())
	if err != nil {
		return out, err
	}
	in, sparse := x.Sparse, &dataset.Sparse{Width: x.Sparse.Width}
	if sparse.Starts, err = dataset.Make[int64](from, len(rows)+1); err != nil {
		return out, err
	}
	out.Sparse, sparse.Starts[0] = sparse, 0
	total := int64(0)
	for i, row := range rows {
		total += in.Starts[row+1] - in.Starts[row]
		sparse.Starts[i+1] = total
	}
	if sparse.Columns, err = dataset.Make[uint32](from, int(total)); err == nil && in.Values != nil {
		sparse.Values, err = dataset.Make[float64](from, int(total))
	}
	if err != nil {
		return out, err
	}
	source, target := x.Bytes(), out.Bytes()
	rowBytes := len(source) / x.Rows
	return out, pool.Spans(ctx, len(rows), gatheredRows, func(_, first, end int) error {
		var sources [gatheredRows]int64
		for i, row := range rows[first:end] {
			sources[i] = in.Starts[row]
		}
		for i := first; i < end; i++ {
			copy(target[i*rowBytes:][:rowBytes], source[int(rows[i])*rowBytes:])
		}
		for i := first; i < end; i++ {
			copy(sparse.Columns[sparse.Starts[i]:sparse.Starts[i+1]], in.Columns[sources[i-first]:])
		}
		for i := first; i < end && in.Values != nil; i++ {
			copy(sparse.Values[sparse.Starts[i]:sparse.Starts[i+1]], in.Values[sources[i-first]:])
		}
		return nil
	})
}
