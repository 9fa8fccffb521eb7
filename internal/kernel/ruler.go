package kernel

import (
	"iter"
	"math"
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
)

// Ruler measures the rows of a matrix. Its code depends on the CPU alone and not on the kernel
// chosen, so that every kernel skips the same rows and publishes the same margin bound.
type Ruler[T exact.Float] struct {
	state
	cells    []T
	width    int
	assembly *rulerRoutines // nil without AVX2
}

type rulerRoutines struct {
	longest func(s *state)
	survey  func(s *state, squares, margins unsafe.Pointer)
}

// NewRuler returns a ruler for one goroutine.
func NewRuler[T exact.Float](x *dataset.Matrix) *Ruler[T] {
	r := &Ruler[T]{cells: dataset.Cells[T](x), width: x.Width, assembly: rulerFor(sizeOf[T]())}
	aim(&r.state, r.cells, r.width, 32)
	return r
}

// Reach returns a little more than the greatest ‖z‖ among the given rows, which must be finite.
func (r *Ruler[T]) Reach(rows []int32) float64 {
	var greatest T
	if r.assembly != nil && len(rows) >= 4 {
		// The last window overlaps the one before, to end on the last row.
		r.scores = [4]uint64{}
		for _, part := range [][]int32{rows[:(len(rows)-1)&^3], rows[len(rows)-4:]} {
			r.visits, r.end = (*dataset.Example)(unsafe.Pointer(unsafe.SliceData(part))), len(part)
			r.assembly.longest(&r.state)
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

// surveyRows is how many examples Near measures at a time.
const surveyRows = 256

// Near yields, a piece at a time, how many of the examples it has passed, and the places of those for which
// the lane may have y·score ≤ threshold + allowance·‖z‖, give or take a few float64 roundings of each term.
// No ‖z‖ may exceed reach, and Lookahead examples must follow the last.
func (r *Ruler[T]) Near(l *Lane[T], examples []dataset.Example, threshold, allowance, reach float64) iter.Seq2[int, []int32] {
	threshold += exact.Slack[T](r.width+2, math.Sqrt(l.measure())*reach)
	// The test is on squares, and in allowances.
	perAllowance, widening := 1/allowance, squaredAbove[T](1, r.width)
	return func(yield func(int, []int32) bool) {
		var squares, margins [surveyRows]T
		var places [surveyRows]int32
		for from := 0; from < len(examples); from += surveyRows {
			piece, near := examples[from:min(from+surveyRows, len(examples))], 0
			r.survey(l, piece, &squares, &margins)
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

// survey computes each example's ‖x‖² and y·score.
func (r *Ruler[T]) survey(l *Lane[T], examples []dataset.Example, squares, margins *[surveyRows]T) {
	if r.assembly != nil {
		r.w, r.bias, r.visits, r.end = unsafe.Pointer(&l.W[-r.first/sizeOf[T]()]), l.bias, &examples[0], len(examples)
		r.assembly.survey(&r.state, unsafe.Pointer(squares), unsafe.Pointer(margins))
		return
	}
	for i, e := range examples {
		x := l.row(e)
		squares[i], margins[i] = dot(x, x), T(e.Y())*(dot(l.W, x)+*l.Bias())
	}
}
