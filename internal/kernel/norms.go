package kernel

import (
	"math"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

// RowNorms sets squaredNorms[row] to ‖z‖² for each of the given rows, which must be finite, and returns a
// little more than the largest ‖z‖. It adds the squares in the order of the columns, so the bits are the
// same on every CPU, and whether or not zeros are stored.
func RowNorms[T exact.Float](x *dataset.Matrix, rows []int32, squaredNorms []float64) (radius float64) {
	cells, width, last := dataset.Cells[T](x), x.Width, len(rows)-1
	// Four rows at a time hide the latency of the additions, and four streams come quicker from memory than one.
	quarter := (len(rows) + 3) / 4
	for i := range quarter {
		a, b, c, d := int(rows[i]), int(rows[min(i+quarter, last)]), int(rows[min(i+2*quarter, last)]), int(rows[min(i+3*quarter, last)])
		squaredNorms[a], squaredNorms[b], squaredNorms[c], squaredNorms[d] = dataset.SumSquares(
			cells[a*width:][:width], cells[b*width:], cells[c*width:], cells[d*width:])
	}
	largest := 0.0
	for _, row := range rows {
		sum := squaredNorms[row]
		for _, value := range x.Sparse.All(int(row)) {
			rounded := float64(T(value))
			sum += float64(rounded * rounded)
		}
		squaredNorms[row] = sum + 1
		if sum > largest {
			largest = sum
		}
	}
	return exact.Above(math.Sqrt(largest+1), x.Features()+2)
}
