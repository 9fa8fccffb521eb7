package feature

import (
	"context"
	"math"
	"slices"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/numeric/linalg"
	"plabatch/internal/sched/work"
)

// Expand returns φ of every row of x: its features, then the units. It is float32 if that holds the features.
func (u *Units) Expand(ctx context.Context, pool *work.Pool, from dataset.Allocator, x dataset.Matrix, s *Standard) (dataset.Matrix, error) {
	isFloat32 := x.Residual == nil && !slices.ContainsFunc(x.F64, func(value float64) bool {
		return float64(float32(value)) != value && !math.IsNaN(value)
	})
	phi, err := dataset.NewMatrix(from, x.Rows, x.Width+len(u.Offsets), isFloat32)
	if err == nil && x.Residual != nil {
		phi.Residual, err = dataset.Make[int16](from, len(phi.F64))
		clear(phi.Residual)
	}
	if err != nil {
		return dataset.Matrix{}, err
	}
	return phi, pool.Spans(ctx, x.Rows, blockRows*max(1, dataset.SpanRows(phi.Width)/blockRows), func(_, from, to int) error {
		buffer := make([]float64, x.Width)
		for i := from; i < to; i++ {
			if isFloat32 {
				convert(phi.F32[i*phi.Width:], x.Row(i, buffer))
			} else {
				copy(phi.F64[i*phi.Width:], x.Row(i, buffer))
				copy(phi.RowResidual(i), x.RowResidual(i))
			}
		}
		u.Complete(new(phi.Slice(from, to)), func(int) *Standard { return s })
		return nil
	})
}

func convert(to []float32, from []float64) {
	for j, value := range from {
		to[j] = float32(value)
	}
}

// blockRows is how many rows share a pass over the weights.
const blockRows = 8 * linalg.TileRows

// block is the memory that Complete works in.
type block struct{ z, sums []float32 }

var blocks = sync.Pool{New: func() any { return new(block) }}

// Complete computes the units of each row of phi from the features that the row begins with. Rows may
// be of different classifiers. One whose Standard is nil gets finite values that mean nothing.
func (u *Units) Complete(phi *dataset.Matrix, standardOf func(row int) *Standard) {
	if phi.IsFloat32() {
		complete(u, phi.F32, phi.Rows, standardOf)
	} else {
		complete(u, phi.F64, phi.Rows, standardOf)
	}
}

func complete[T exact.Float](u *Units, cells []T, rows int, standardOf func(row int) *Standard) {
	b := blocks.Get().(*block)
	defer blocks.Put(b)
	features, count, panels := u.Features(), len(u.Offsets), u.packed()
	width, depth := features+count, features+1
	for first := 0; first < rows; first += blockRows {
		n := min(blockRows, rows-first)
		b.z = linalg.Zeroed(b.z, n*depth)
		for i := range n {
			if s := standardOf(first + i); s != nil {
				standardise(s, b.z[i*depth:], cells[(first+i)*width:][:features])
			}
			b.z[i*depth+features] = 1
		}
		for unit := 0; unit < count; unit += panelColumns {
			b.sums = linalg.Zeroed(b.sums, n*panelColumns)
			linalg.MulAdd(b.sums, panelColumns, linalg.RowMajor(b.z, n, depth, depth), panels[unit*depth:], panelColumns, panelColumns)
			for i := range n {
				rectify(cells[(first+i)*width+features+unit:][:min(panelColumns, count-unit)], b.sums[i*panelColumns:])
			}
		}
	}
}

// standardise writes a row's whole numbers to z, and leaves those of NaNs alone.
func standardise[T exact.Float](s *Standard, z []float32, row []T) {
	for j, x := range row {
		switch value := math.RoundToEven((float64(x) - s.Mean[j]) * s.Scale[j]); {
		case math.Abs(value) <= s.Limit:
			z[j] = float32(value)
		case !math.IsNaN(value):
			z[j] = float32(math.Copysign(s.Limit, value))
		}
	}
}

// rectify sets each unit to max(0, sum). The signs are random, so it must not branch on them.
func rectify[T exact.Float](units []T, sums []float32) {
	for k, sum := range sums[:len(units)] {
		bits := int32(math.Float32bits(sum))
		units[k] = T(math.Float32frombits(uint32(bits &^ (bits >> 31))))
	}
}
