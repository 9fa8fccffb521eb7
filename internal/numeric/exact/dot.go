package exact

import "math"

// Dot returns Σ w[j]·(x[j]+residual[j]) + bias - threshold, with the sign of the true value: it is
// zero only if that is zero. Its magnitude is accurate to at least three digits, it may overflow to ±Inf, and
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
	even, odd, evenSize, oddSize := roundedSums(w, x)
	if len(columns) > 0 {
		sums, sizes := [2]float64{even, odd}, [2]float64{evenSize, oddSize}
		for k, column := range columns {
			j := len(x) + int(column)
			term := float64(w[j])
			if values != nil {
				term = float64(term * float64(values[k]))
			}
			sums[j&1] += term
			sizes[j&1] += math.Abs(term)
		}
		even, odd, evenSize, oddSize = sums[0], sums[1], sizes[0], sizes[1]
	}
	value := even + odd + (bias - threshold)
	if math.Abs(value) > threeDigitsAbove(len(w), evenSize+oddSize+(math.Abs(bias)+math.Abs(threshold))) {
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

// AddAlternating adds Σ w·x over the even and over the odd indices to two sums, in the order that Dot uses.
func AddAlternating[X Float](even, odd float64, w []float64, x []X) (float64, float64) {
	j := 0
	for x = x[:len(w)]; j < len(w)-1; j += 2 {
		even, odd = even+float64(w[j]*float64(x[j])), odd+float64(w[j+1]*float64(x[j+1]))
	}
	if j < len(w) {
		even += float64(w[j] * float64(x[j]))
	}
	return even, odd
}

// RoundedFloor returns a size above which Dot surely returns its rounded sum: the two sums of
// AddAlternating, plus the bias. Σ|w·x| must be at most magnitude.
func RoundedFloor(terms int, magnitude, bias float64) float64 {
	// Twice the magnitude exceeds the rounded one that Dot would use.
	return threeDigitsAbove(terms, 2*(magnitude+math.Abs(bias))+0x1p-1022)
}

// threeDigitsAbove returns the size above which a rounded sum of that many terms is accurate to three digits.
func threeDigitsAbove(terms int, magnitude float64) float64 {
	return 1024 * Slack[float64](terms/2+6, magnitude)
}

// roundedSums returns Σ w·x and Σ|w·x| over the even and over the odd cells of x.
func roundedSums[W, X Float](w []W, x []X) (even, odd, evenSize, oddSize float64) {
	w = w[:len(x)]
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
	return even, odd, evenSize, oddSize
}
