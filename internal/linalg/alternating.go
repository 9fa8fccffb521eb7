package linalg

import "plabatch/internal/exact"

// alternatingRows is how many rows the assembly takes at once, and how many cells of each.
const alternatingRows = 4

// AlternatingDots sets each of sums to Σ w·x over the even and over the odd cells of the next row of
// cells. Terms are added in order in float64, as exact.Dot adds them.
func AlternatingDots[T exact.Float](sums [][2]float64, cells []T, w []float64) {
	width, done := len(w), 0
	cells = cells[:len(sums)*width]
	for i := range sums {
		if i%alternatingRows == 0 {
			if done = 0; i+alternatingRows <= len(sums) && width >= alternatingRows {
				done = alternate(&sums[i], cells[i*width:], w)
			}
		}
		var even, odd float64
		if done > 0 {
			even, odd = sums[i][0], sums[i][1]
		}
		row, j := cells[i*width:][:width], done
		for ; j < width-1; j += 2 {
			even, odd = even+float64(w[j]*float64(row[j])), odd+float64(w[j+1]*float64(row[j+1]))
		}
		if j < width {
			even += float64(w[j] * float64(row[j]))
		}
		sums[i] = [2]float64{even, odd}
	}
}
