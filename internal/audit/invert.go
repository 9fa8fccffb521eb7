package audit

import (
	"context"
	"math"
	"slices"

	"github.com/viterin/vek"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/linalg"
)

// panelRows is how many rows of a system go through one matrix product.
const panelRows = 4 * linalg.TileRows

// invert is Gauss-Jordan elimination with column pivots, which keeps RM near I. It drops the
// equations that it proves redundant, and reports whether that leaves M square.
//
// It eliminates within a panel of rows, and then from all the other rows at once.
func (s *system) invert(ctx context.Context, x *dataset.Matrix, examples []dataset.Example) (square bool, err error) {
	n := s.size
	s.inverse, s.pivots = append(s.inverse[:0], s.matrix...), linalg.Resized(s.pivots, n)
	for first, end := 0, 0; first < n; first = end {
		end = min(first+panelRows, n)
		for k := first; k < end; {
			if ctx.Err() != nil {
				return false, context.Cause(ctx)
			}
			row := s.inverseRow(k)[:n]
			pivot, size := k, math.Abs(row[k])
			for j := k + 1; j < n; j++ {
				if other := math.Abs(row[j]); other > size {
					pivot, size = j, other
				}
			}
			if s.equations() > n && k <= len(s.sources) && size < 0x1p-32 {
				if !s.redundant(ctx, k, x, examples) {
					return false, context.Cause(ctx)
				}
				s.drop(k)
				end--
				continue
			}
			s.pivots[k] = pivot
			s.eliminateInPanel(k, first, end)
			k++
		}
		s.eliminatePanel(ctx, first, end, 0, first)
		s.eliminatePanel(ctx, first, end, end, s.equations())
	}
	for k, pivot := range slices.Backward(s.pivots) {
		s.product = append(s.product[:0], s.inverseRow(k)...)
		copy(s.inverseRow(k), s.inverseRow(pivot))
		copy(s.inverseRow(pivot), s.product)
	}
	return s.equations() == n && ctx.Err() == nil, context.Cause(ctx)
}

func (s *system) drop(k int) {
	s.matrix, s.inverse = slices.Delete(s.matrix, k*s.stride, (k+1)*s.stride), slices.Delete(s.inverse, k*s.stride, (k+1)*s.stride)
	s.sources = slices.Delete(s.sources, k-1, k)
}

// eliminateInPanel clears row k's pivot from the other rows first..end.
func (s *system) eliminateInPanel(k, first, end int) {
	panel, pivot := s.inverse[first*s.stride:end*s.stride], s.pivots[k]
	s.factors = linalg.Resized(s.factors, end-first)
	for i := range s.factors {
		row := panel[i*s.stride:]
		s.factors[i] = -row[pivot]
		row[pivot], row[k] = row[k], 0
	}
	row, scale := s.inverseRow(k), -1/s.factors[k-first]
	row[k], s.factors[k-first] = 1, 0
	vek.MulNumber_Inplace(row, scale)
	s.product = append(s.product[:0], row...)
	linalg.MulAdd(panel, s.stride, linalg.RowMajor(s.factors, end-first, 1, 1), s.product, s.stride, s.stride)
}

// eliminatePanel clears the pivots of the rows first..end from the rows from..to. It stops early if
// cancelled.
func (s *system) eliminatePanel(ctx context.Context, first, end, from, to int) {
	for ; from < to && ctx.Err() == nil; from += linalg.TileRows {
		rows := min(linalg.TileRows, to-from)
		s.factors = s.factors[:0]
		for i := range rows {
			row := s.inverseRow(from + i)
			for k := first; k < end; k++ {
				s.factors = append(s.factors, -row[s.pivots[k]])
				row[s.pivots[k]], row[k] = row[k], 0
			}
		}
		factors := linalg.RowMajor(s.factors, rows, end-first, end-first)
		linalg.MulAdd(s.inverse[from*s.stride:], s.stride, factors, s.inverse[first*s.stride:], s.stride, s.stride)
	}
}

// redundant proves that equation k follows from those before it. Elimination has left in its row
// the multiples of them that cancel it. For copies, totals and one-hot columns these are round
// numbers, and give a plane that holds every example exactly. It reports false if cancelled.
func (s *system) redundant(ctx context.Context, k int, x *dataset.Matrix, examples []dataset.Example) bool {
	plane := dataset.Plane{W: s.buffer[:x.Features()]}
	clear(plane.W)
	for i, earlier := range s.sources[:k-1] {
		plane.W[earlier.feature] = math.Round(s.inverseRow(k)[i+1]*0x1p24) * 0x1p-24 * earlier.scale
	}
	plane.W[s.sources[k-1].feature] = s.sources[k-1].scale
	plane.Bias = -x.Score(plane, examples[0].Row())
	return !slices.ContainsFunc(examples, func(e dataset.Example) bool { return ctx.Err() != nil || x.Score(plane, e.Row()) != 0 })
}
