package dataset

import (
	"context"
	"math"
	"slices"
	"unsafe"

	"github.com/viterin/vek"

	"plabatch/internal/sched/work"
)

// measure returns the moments of some rows about the first. They lose few digits, however far that is from zero.
func (m *Matrix) measure(ctx context.Context, pool *work.Pool, rows []int32) (origin []float64, total moments, err error) {
	padded := work.SpanCount(m.Width, momentsPadding) * momentsPadding
	spans := make([]moments, work.SpanCount(len(rows), momentRows))
	vectors := make([]float64, padded*(1+4*len(spans)))
	origin = vectors[:m.Width]
	copy(origin, m.Row(int(rows[0]), origin))
	err = pool.Spans(ctx, len(rows), momentRows, func(span, from, to int) error {
		if spans[span] = newMoments(vectors[(1+4*span)*padded:][:4*padded], m.Width); m.IsFloat32() {
			addMoments(spans[span], origin, m.F32, rows[from:to])
		} else {
			addMoments(spans[span], origin, m.F64, rows[from:to])
		}
		return nil
	})
	total = spans[0]
	for i := 1; i < len(spans) && err == nil; i++ {
		vek.Add_Inplace(total.sums, spans[i].sums)
		vek.Add_Inplace(total.squares, spans[i].squares)
		vek.Minimum_Inplace(total.lows, spans[i].lows)
		vek.Maximum_Inplace(total.highs, spans[i].highs)
	}
	return origin, total, err
}

// CountOutside adds to each dense feature's count its values in some rows that are below low or above high.
func (m *Matrix) CountOutside(counts []int64, low, high []float64, rows []int32) {
	_, seen, _ := m.measure(context.Background(), nil, rows) // these arguments cannot fail
	for j := range counts {
		if seen.lows[j] >= low[j] && seen.highs[j] <= high[j] {
			continue
		}
		for value := range m.Column(j, rows) {
			if value < low[j] || value > high[j] {
				counts[j]++
			}
		}
	}
}

// Spreads returns, for each dense feature, about the median distance between two of some rows. Unlike a standard
// deviation, it cannot come from a few rows. A missing value is at no distance from any other.
func (m *Matrix) Spreads(rows []int32) []float64 {
	const maxDepth = 5
	depth, pairs := 0, 1
	for depth < maxDepth && len(rows) >= 6*pairs<<(3*max(depth-2, 0)) {
		depth, pairs = depth+1, 3*pairs
	}
	// This takes medians of three, then medians of those, and so on. A stack holds the unfinished ones.
	width := m.Width
	stack := make([]float64, (2*depth+3)*width)
	bits, top, count := unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(stack))), len(stack)), 0, 0
	for i := range Sample(len(rows)/2, pairs) {
		one, other := m.Row(int(rows[i]), stack[top+width:]), m.Row(int(rows[len(rows)/2+i]), stack[top+2*width:])
		for j, value := range one {
			if stack[top+j] = math.Abs(value - other[j]); NotFinite(stack[top+j]) {
				stack[top+j] = 0
			}
		}
		top, count = top+width, count+1
		for full := count; full%3 == 0; full, top = full/3, top-2*width {
			a, b, c := bits[top-3*width:][:width], bits[top-2*width:][:width], bits[top-width:][:width]
			for j := range a {
				a[j] = max(min(a[j], b[j]), min(max(a[j], b[j]), c[j]))
			}
		}
	}
	return slices.Clone(stack[:width])
}
