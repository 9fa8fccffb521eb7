package linalg

import "plabatch/internal/numeric/exact"

// alternatingRows is how many rows the assembly takes at once, and how many cells of each.
const alternatingRows = 4

// AlternatingDots sets each of sums to Σ w·x over the even and over the odd cells of the next row of
// cells. Terms are added in order in float64, as exact.Dot adds them.
func AlternatingDots[T exact.Float](sums [][2]float64, cells []T, w []float64) {
	width, rows, done := len(w), 0, 0
	cells = cells[:len(sums)*width]
	for ; rows+alternatingRows <= len(sums) && width >= alternatingRows; rows += alternatingRows {
		done = alternate(&sums[rows], cells[rows*width:], w)
	}
	if done == 0 {
		rows = 0
	}
	for i := 0; i < rows && done < width; i++ {
		sums[i] = addAlternately(sums[i], cells[i*width+done:], w[done:])
	}
	for i := rows; i < len(sums); i++ {
		sums[i] = addAlternately([2]float64{}, cells[i*width:], w)
	}
}

func addAlternately[T exact.Float](sums [2]float64, row []T, w []float64) [2]float64 {
	even, odd, j := sums[0], sums[1], 0
	for row = row[:len(w)]; j < len(w)-1; j += 2 {
		even, odd = even+float64(w[j]*float64(row[j])), odd+float64(w[j+1]*float64(row[j+1]))
	}
	if j < len(w) {
		even += float64(w[j] * float64(row[j]))
	}
	return [2]float64{even, odd}
}
