package kernel

import (
	"iter"
	"math"
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
)

// RowNorms measures the rows of a matrix. Its code depends on the CPU only and not on the kernel
// chosen, so that every kernel skips the same rows and publishes the same margin bound.
type RowNorms[T exact.Float] struct {
	state
	cells    []T
	width    int
	assembly *normRoutines // nil without AVX2
}

type normRoutines struct {
	maxSquaredNorm func(s *state)
	measure        func(s *state, squares, margins unsafe.Pointer)
}

// NewRowNorms returns a RowNorms for one goroutine.
func NewRowNorms[T exact.Float](x *dataset.Matrix) *RowNorms[T] {
	r := &RowNorms[T]{cells: dataset.Cells[T](x), width: x.Width, assembly: normsFor(sizeOf[T]())}
	setRows(&r.state, r.cells, r.width, 32)
	return r
}

// Radius returns a little more than the greatest ‖z‖ among the given rows, which must be finite.
func (r *RowNorms[T]) Radius(rows []int32) float64 {
	var greatest T
	if r.assembly != nil && len(rows) >= 4 {
		// The last window overlaps the one before, to end on the last row.
		r.scores = [4]uint64{}
		for _, part := range [][]int32{rows[:(len(rows)-1)&^3], rows[len(rows)-4:]} {
			r.examples, r.end = (*dataset.Example)(unsafe.Pointer(unsafe.SliceData(part))), len(part)
			r.assembly.maxSquaredNorm(&r.state)
		}
		found := fourOf[T](&r.scores)
		greatest, rows = max(found[0], found[1], found[2], found[3]), nil
	}
	for _, row := range rows {
		x := r.cells[int(row)*r.width:][:r.width]
		greatest = max(greatest, dot(x, x))
	}
	return exact.Above(math.Sqrt(squaresAbove[T](float64(greatest), r.width)+1), 2)
}

// measuredRows is how many examples Near measures at a time.
const measuredRows = 256

// Near finds the examples for which the learner may have y·score ≤ threshold + allowance·‖z‖, give or take
// a few float64 roundings. It yields their indices in batches, each with how many examples it has read.
// No ‖z‖ may exceed radius, and Lookahead examples must follow the last.
func (r *RowNorms[T]) Near(l *Learner[T], examples []dataset.Example, threshold, allowance, radius float64) iter.Seq2[int, []int32] {
	threshold += exact.Slack[T](r.width+2, math.Sqrt(l.squaredNormAbove())*radius)
	// The test compares squares, in units of the allowance, and so needs no square root.
	perAllowance, widening := 1/allowance, squaresAbove[T](1, r.width)
	return func(yield func(int, []int32) bool) {
		var squares, margins [measuredRows]T
		var places [measuredRows]int32
		for from := 0; from < len(examples); from += measuredRows {
			piece, near := examples[from:min(from+measuredRows, len(examples))], 0
			r.measure(l, piece, &squares, &margins)
			for i := range piece {
				places[near] = int32(from + i)
				excess := (float64(margins[i]) - threshold) * perAllowance
				if far := excess*math.Abs(excess) > (float64(squares[i])+1)*widening; !far {
					near++
				}
			}
			if !yield(from+len(piece), places[:near]) {
				return
			}
		}
	}
}

// measure computes each example's ‖x‖² and y·score.
func (r *RowNorms[T]) measure(l *Learner[T], examples []dataset.Example, squares, margins *[measuredRows]T) {
	if r.assembly != nil {
		r.w, r.bias, r.examples, r.end = unsafe.Pointer(&l.W[-r.first/sizeOf[T]()]), l.bias, &examples[0], len(examples)
		r.assembly.measure(&r.state, unsafe.Pointer(squares), unsafe.Pointer(margins))
		return
	}
	for i, e := range examples {
		x := l.row(e)
		squares[i], margins[i] = dot(x, x), T(e.Y())*(dot(l.W, x)+*l.Bias())
	}
}
