package kernel

import (
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

// minVekWidth is the width from which a call of vek is quicker than a plain loop.
const minVekWidth = 24

// advanceOnSparse goes on until the learner is Done or a score is within the error bound.
func (l *Learner[T]) advanceOnSparse() {
	upper, lower := fourOf[T](&l.upperBound)[0], fourOf[T](&l.lowerBound)[0]
	for !l.Done() {
		e := l.list[l.next]
		margin := T(e.Y()) * (sparseScore(l.W, l.spacing, l.row(e), l.sparse, e.Row()) + *l.Bias())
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

// sparseScore returns w·x, in no fixed order, for a row with the given dense part. The weight of feature j
// is w[j·spacing].
func sparseScore[T exact.Float](w []T, spacing int, dense []T, sparse *dataset.Sparse, row int) T {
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

// entries returns a sparse row's values, dense part included, and the weight of each. They are valid until
// the next call.
func (l *Learner[T]) entries(e dataset.Example) (w, x []T) {
	w, x = l.gathered[0][:0], l.gathered[1][:0]
	for j, value := range l.row(e) {
		w, x = append(w, l.W[j*l.spacing]), append(x, value)
	}
	columns, values := l.sparse.Row(e.Row())
	for i, column := range columns {
		value := T(1)
		if values != nil {
			value = T(values[i])
		}
		w, x = append(w, l.W[(l.width+int(column))*l.spacing]), append(x, value)
	}
	l.gathered = [2][]T{w, x}
	return w, x
}

// rowLengths returns the greatest and the mean number of values that a row of x stores.
func rowLengths(x *dataset.Matrix) (greatest, mean int) {
	if x.Sparse == nil {
		return x.Width, x.Width
	}
	starts := x.Sparse.Starts[:x.Rows+1]
	for i, end := range starts[1:] {
		greatest = max(greatest, int(end-starts[i]))
	}
	return x.Width + greatest, x.Width + int(starts[x.Rows]-starts[0])/x.Rows + 1
}
