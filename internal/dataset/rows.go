package dataset

import "plabatch/internal/numeric/exact"

// SumSquares returns the sum of squares of each of four rows, which are as long as the first. It adds them in
// float64 and in the order of the columns, so the bits are the same on every CPU.
func SumSquares[T exact.Float](a, b, c, d []T) (sumA, sumB, sumC, sumD float64) {
	b, c, d = b[:len(a)], c[:len(a)], d[:len(a)]
	var sums [4]float64
	j := sumLeadingSquares(&sums, a, b, c, d)
	for sumA, sumB, sumC, sumD = sums[0], sums[1], sums[2], sums[3]; uint(j) < uint(len(a)); j++ {
		p, q, r, s := float64(a[j]), float64(b[j]), float64(c[j]), float64(d[j])
		sumA, sumB, sumC, sumD = sumA+float64(p*p), sumB+float64(q*q), sumC+float64(r*r), sumD+float64(s*s)
	}
	return sumA, sumB, sumC, sumD
}
