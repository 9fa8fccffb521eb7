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

// advanceOnVek goes on until the learner is Done or a score is within the error bound.
func (l *Learner[T]) advanceOnVek() {
	upper, lower := fourOf[T](&l.upperBound)[0], fourOf[T](&l.lowerBound)[0]
	for !l.Done() {
		e := l.list[l.next]
		margin := T(e.Y()) * (dot(l.W, l.row(e)) + *l.Bias())
		if sure := margin > upper || margin < lower; !sure {
			return
		}
		l.advance(e, margin > upper)
	}
}
