package exact

import "math"

// Dot returns Σ w[j]·(x[j]+residual[j]) + bias - threshold, with the sign of the true value: it is
// zero only if that is zero. Its size is right to three digits at worst, it may overflow to ±Inf, and
// it is the same on every CPU. residual may be nil; otherwise |residual[j]| ≤ 2⁻⁵³·|x[j]|. If an
// argument is not finite the result is NaN.
func Dot[W, X Float](w []W, x []X, residual []int16, bias, threshold float64) float64 {
	return SparseDot[W, X, X](w, x[:len(w)], residual, nil, nil, bias, threshold)
}

// SparseDot is Dot for a row whose dense part x is followed by sparse entries: entry k has the
// weight w[len(x)+columns[k]] and the value values[k], or 1 if values is nil. With finite weights
// and ascending columns, the result has the same bits as Dot's for the row written out in full.
func SparseDot[W, X, V Float](w []W, x []X, residual []int16, columns []uint32, values []V, bias, threshold float64) float64 {
	// Even and odd features have separate sums. The conversions forbid fused multiply-adds.
	sums, sizes := roundedSums(w, x)
	for k, column := range columns {
		j := len(x) + int(column)
		term := float64(w[j])
		if values != nil {
			term = float64(term * float64(values[k]))
		}
		sums[j&1] += term
		sizes[j&1] += math.Abs(term)
	}
	value := sums[0] + sums[1] + (bias - threshold)
	magnitude := sizes[0] + sizes[1] + (math.Abs(bias) + math.Abs(threshold))
	if math.Abs(value) > 1024*Slack[float64](len(w)/2+6, magnitude) {
		return value
	}

	var sum accumulator
	for j, cell := range x {
		sum.add(float64(w[j]), float64(cell))
	}
	for j, part := range residual {
		sum.add(float64(w[j]), float64(part))
	}
	for k, column := range columns {
		cell := 1.0
		if values != nil {
			cell = float64(values[k])
		}
		sum.add(float64(w[len(x)+int(column)]), cell)
	}
	sum.add(bias, 1)
	sum.add(threshold, -1)
	return sum.value()
}

// roundedSums returns Σ w·x and Σ|w·x| over the even and over the odd cells of x.
func roundedSums[W, X Float](w []W, x []X) (sums, sizes [2]float64) {
	w = w[:len(x)]
	var even, odd, evenSize, oddSize float64
	j := 0
	for ; j < len(w)-1; j += 2 {
		a, b := float64(float64(w[j])*float64(x[j])), float64(float64(w[j+1])*float64(x[j+1]))
		even, odd = even+a, odd+b
		evenSize, oddSize = evenSize+math.Abs(a), oddSize+math.Abs(b)
	}
	if j < len(w) {
		a := float64(float64(w[j]) * float64(x[j]))
		even, evenSize = even+a, evenSize+math.Abs(a)
	}
	return [2]float64{even, odd}, [2]float64{evenSize, oddSize}
}
