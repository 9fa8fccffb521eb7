package kernel

import (
	"math"
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
)

// Ruler measures the rows of a matrix. Its code depends on the CPU alone and not on the kernel
// chosen, so that every kernel publishes the same margin bound.
type Ruler[T exact.Float] struct {
	state
	cells   []T
	width   int
	longest func(*state) // nil without AVX2
}

// NewRuler returns a ruler for one goroutine.
func NewRuler[T exact.Float](x *dataset.Matrix) *Ruler[T] {
	r := &Ruler[T]{cells: dataset.Cells[T](x), width: x.Width, longest: longestFor(sizeOf[T]())}
	aim(&r.state, r.cells, r.width, 32)
	return r
}

// Reach returns a little more than the greatest ‖z‖ among the given rows, which must be finite.
func (r *Ruler[T]) Reach(rows []int32) float64 {
	var greatest T
	if r.longest != nil && len(rows) >= 4 {
		// The last window overlaps the one before, to end on the last row.
		r.scores = [4]uint64{}
		for _, part := range [][]int32{rows[:(len(rows)-1)&^3], rows[len(rows)-4:]} {
			r.visits, r.end = (*dataset.Example)(unsafe.Pointer(unsafe.SliceData(part))), len(part)
			r.longest(&r.state)
		}
		found := (*[4]T)(unsafe.Pointer(&r.scores))
		greatest, rows = max(found[0], found[1], found[2], found[3]), nil
	}
	for _, row := range rows {
		x := r.cells[int(row)*r.width:][:r.width]
		greatest = max(greatest, dot(x, x))
	}
	return exact.Above(math.Sqrt(squaredAbove[T](float64(greatest), r.width)+1), 2)
}
