package kernel

import (
	"unsafe"

	"github.com/viterin/vek"
	"github.com/viterin/vek/vek32"

	"plabatch/internal/exact"
)

// dot is vek's dot product, whose order of summation is its own.
func dot[T exact.Float](a, b []T) T {
	if sizeOf[T]() == 4 {
		return T(vek32.Dot(*(*[]float32)(unsafe.Pointer(&a)), *(*[]float32)(unsafe.Pointer(&b))))
	}
	return T(vek.Dot(*(*[]float64)(unsafe.Pointer(&a)), *(*[]float64)(unsafe.Pointer(&b))))
}

// squaredNormAbove returns a little more than ‖v‖², or +Inf.
func squaredNormAbove[T exact.Float](v []T) float64 {
	return squaredAbove[T](float64(dot(v, v)), len(v))
}

func squaredAbove[T exact.Float](computed float64, width int) float64 {
	return computed + exact.Slack[T](width+2, computed)
}

// advanceOnVek goes on until the lane is Done or a score is within the error bound.
func (l *Lane[T]) advanceOnVek() {
	right, wrong := *slot[T](&l.right[0]), *slot[T](&l.wrong[0])
	for !l.Done() {
		e := l.examples[l.next]
		margin := T(e.Y()) * (dot(l.W, l.row(e)) + *l.Bias())
		if sure := margin > right || margin < wrong; !sure {
			return
		}
		l.pass(e, margin > right)
	}
}
