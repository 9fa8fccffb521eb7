package kernel

import (
	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

// RowNorms sets squaredNorms[row] to ‖z‖² for each of the given rows, which must be finite. It adds the squares in the
// order of the columns, so the bits are the same on every CPU, and whether or not zeros are stored.
func RowNorms(x *dataset.Matrix, rows []int32, squaredNorms []float64) {
	if x.IsFloat32() {
		rowNorms[float32](x, rows, squaredNorms)
	} else {
		rowNorms[float64](x, rows, squaredNorms)
	}
}

func rowNorms[T exact.Float](x *dataset.Matrix, rows []int32, squaredNorms []float64) {
	cells, width, last := dataset.Cells[T](x), x.Width, len(rows)-1
	// Four rows at a time hide the latency of the additions, and four streams come quicker from memory than one.
	quarter := (len(rows) + 3) / 4
	for i := range quarter {
		a, b, c, d := int(rows[i]), int(rows[min(i+quarter, last)]), int(rows[min(i+2*quarter, last)]), int(rows[min(i+3*quarter, last)])
		squaredNorms[a], squaredNorms[b], squaredNorms[c], squaredNorms[d] = dataset.SumSquares(
			cells[a*width:][:width], cells[b*width:], cells[c*width:], cells[d*width:])
	}
	for _, row := range rows {
		sum := squaredNorms[row]
		columns, values := x.Sparse.Row(int(row))
		for _, value := range values {
			rounded := float64(T(value))
			sum += float64(rounded * rounded)
		}
		for range len(columns) - len(values) {
			sum++
		}
		squaredNorms[row] = sum + 1
	}
}
