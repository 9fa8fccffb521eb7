package kernel

import (
	"slices"
	"unsafe"

	"github.com/viterin/vek"
	"github.com/viterin/vek/vek32"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

// minVekWidth is the width from which a call of vek is quicker than a plain loop.
const minVekWidth = 24

// advanceInGo takes one row at a time, until the learner is Done or a score is within the error bound.
func (l *Learner[T]) advanceInGo() {
	upper, lower := fourOf[T](&l.upperBound)[0], fourOf[T](&l.lowerBound)[0]
	for !l.Done() {
		e := l.list[l.next]
		margin := T(e.Y()) * (rowScore(l.W, l.spacing, l.row(e), l.sparse, e.Row()) + *l.Bias())
		switch {
		case margin > upper:
			l.next++
		case margin < lower:
			l.advance(e, false)
		default:
			return
		}
	}
}

// rowScore returns w·x, in no fixed order, for a row with the given dense part. The weight of feature j
// is w[j·spacing].
func rowScore[T exact.Float](w []T, spacing int, dense []T, sparse *dataset.Sparse, row int) T {
	var ofDense, ofSparse T
	if spacing == 1 && len(dense) >= minVekWidth {
		ofDense = dot(w[:len(dense)], dense)
	} else {
		for j, x := range dense {
			ofDense += w[j*spacing] * x
		}
	}
	columns, values := sparse.Row(row)
	if values == nil {
		for _, column := range columns {
			ofSparse += w[(len(dense)+int(column))*spacing]
		}
	}
	for i, value := range values {
		ofSparse += w[(len(dense)+int(columns[i]))*spacing] * T(value)
	}
	return ofDense + ofSparse
}

// addScaled adds factor·x, for the row x of an example, to a sum that is laid out as l's weights are. The
// conversions forbid fused multiply-adds.
//
//nolint:unconvert
func addScaled[S, T exact.Float](l *Learner[T], sum []S, factor S, e dataset.Example) {
	dense, spacing := l.row(e), l.spacing
	if spacing == 1 && len(dense) >= minVekWidth {
		l.scaled = slices.Grow(l.scaled[:0], len(dense))
		addScaledOnVek(sum[:len(dense)], factor, dense, l.scaled[:len(dense)])
	} else {
		for j, x := range dense {
			sum[j*spacing] += S(factor * S(x))
		}
	}
	columns, values := l.sparse.Row(e.Row())
	if values == nil {
		for _, column := range columns {
			sum[(len(dense)+int(column))*spacing] += factor
		}
	}
	for i, value := range values {
		sum[(len(dense)+int(columns[i]))*spacing] += S(factor * S(T(value)))
	}
}

// entries returns the values that an example's row stores, and the weight of each. They are valid until the next call.
func (l *Learner[T]) entries(e dataset.Example) (w, x []T) {
	if l.sparse == nil {
		return l.W, l.row(e)
	}
	w, x = l.gathered[0][:0], l.gathered[1][:0]
	for j, value := range l.row(e) {
		w, x = append(w, l.W[j*l.spacing]), append(x, value)
	}
	for column, value := range l.sparse.All(e.Row()) {
		w, x = append(w, l.W[(l.width+column)*l.spacing]), append(x, T(value))
	}
	l.gathered = [2][]T{w, x}
	return w, x
}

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
