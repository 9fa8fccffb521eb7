package kernel

import (
	"unsafe"

	"github.com/viterin/vek"
	"github.com/viterin/vek/vek32"

	"plabatch/internal/numeric/exact"
)

// viewAs views the memory of values as a slice of the same length, whose elements must be no larger.
func viewAs[S, T exact.Float](values []T) []S {
	return unsafe.Slice((*S)(unsafe.Pointer(unsafe.SliceData(values))), len(values))
}

// dot is vek's dot product, whose order of summation is its own.
func dot[T exact.Float](a, b []T) T {
	if sizeOf[T]() == 4 {
		return T(vek32.Dot(viewAs[float32](a), viewAs[float32](b)))
	}
	return T(vek.Dot(viewAs[float64](a), viewAs[float64](b)))
}

// addScaledOnVek adds factor·x to sum, whose type is at least as wide. Separate calls keep the product
// and the addition from being fused.
func addScaledOnVek[S, T exact.Float](sum []S, factor S, x []T, buffer []float64) {
	switch {
	case sizeOf[S]() == 4:
		vek32.Add_Inplace(viewAs[float32](sum), vek32.MulNumber_Into(viewAs[float32](buffer), viewAs[float32](x), float32(factor)))
		return
	case sizeOf[T]() == 4:
		vek.MulNumber_Inplace(vek.FromFloat32_Into(buffer, viewAs[float32](x)), float64(factor))
	default:
		vek.MulNumber_Into(buffer, viewAs[float64](x), float64(factor))
	}
	vek.Add_Inplace(viewAs[float64](sum), buffer)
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
