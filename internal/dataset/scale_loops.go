package dataset

//go:generate go run -C ../asmgen ./dataset/amd64 -out ../dataset/scale_amd64.s

import "plabatch/internal/numeric/exact"

// These loops define the rounding that their assembly follows. Conversions forbid fused multiply-adds.

// momentsPadding is the multiple to which the assembly rounds a row's width up, when it adds moments.
const momentsPadding = 8

// addMomentsGo adds each row's differences from origin to sums, and their squares to squares.
func addMomentsGo[T exact.Float](sums, squares, origin []float64, cells []T, rows []int32) {
	sums, squares = sums[:len(origin)], squares[:len(origin)]
	for _, row := range rows {
		for j, x := range cells[int(row)*len(origin):][:len(origin)] {
			difference := float64(x) - origin[j]
			sums[j] += difference
			squares[j] += float64(difference * difference)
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
