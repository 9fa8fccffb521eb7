package dataset

//go:generate go run -C ../asmgen ./dataset/amd64 -out ../dataset/loops_amd64.s

import (
	"math"

	"plabatch/internal/numeric/exact"
)

// These loops define the rounding that their assembly follows. Conversions forbid fused multiply-adds.

// momentsPadding is the multiple to which the assembly rounds a row's width up, when it adds moments.
const momentsPadding = 8

// moments has a value for each column, and capacity up to a multiple of momentsPadding.
type moments struct{ sums, squares, lows, highs []float64 }

// newMoments returns the moments of no rows, in zeros that has room for four vectors.
func newMoments(zeros []float64, width int) moments {
	padded := len(zeros) / 4
	m := moments{zeros[:width], zeros[padded:][:width], zeros[2*padded:][:width], zeros[3*padded:][:width]}
	for j := range width {
		m.lows[j], m.highs[j] = math.Inf(1), math.Inf(-1)
	}
	return m
}

// addMomentsGo adds each row's differences from origin to the sums, and their squares to the squares. It also widens the
// ranges, which NaN leaves as they are.
func addMomentsGo[T exact.Float](m moments, origin []float64, cells []T, rows []int32) {
	sums, squares, lows, highs := m.sums[:len(origin)], m.squares[:len(origin)], m.lows[:len(origin)], m.highs[:len(origin)]
	for _, row := range rows {
		for j, x := range cells[int(row)*len(origin):][:len(origin)] {
			difference := float64(x) - origin[j]
			sums[j] += difference
			squares[j] += float64(difference * difference)
			if float64(x) < lows[j] {
				lows[j] = float64(x)
			}
			if float64(x) > highs[j] {
				highs[j] = float64(x)
			}
		}
	}
}

// scaleRowsGo writes (x - mean)·gain for each of the rows.
func scaleRowsGo[T exact.Float](into []float32, mean, gain []float64, cells []T, rows []int32) {
	width := len(mean)
	gain = gain[:width]
	for i, row := range rows {
		scaled := into[i*width:][:width]
		for j, x := range cells[int(row)*width:][:width] {
			scaled[j] = float32((float64(x) - mean[j]) * gain[j])
		}
	}
}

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
