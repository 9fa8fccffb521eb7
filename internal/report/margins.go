package report

import (
	"math"

	"plabatch/internal/dataset"
)

const marginBins = 32

// histogram counts rows of each class by margin. Bin i ends at (First+i+1)·Width and includes that
// end, so the bins that end at or below zero hold exactly the errors.
type histogram struct {
	First    int    `json:"first"`
	Width    number `json:"width"`
	Positive []int  `json:"positive"`
	Negative []int  `json:"negative"`
}

// newHistogram takes each example's score and the norm of the weights. It returns nil if the
// margins overflow, or are all zero.
func newHistogram(examples []dataset.Example, scores []float64, norm float64) *histogram {
	least, most := 0.0, 0.0
	for i, example := range examples {
		least, most = min(least, example.Y()*scores[i]), max(most, example.Y()*scores[i])
	}
	step := most/marginBins - least/marginBins
	width := step / norm
	if !finite(width*marginBins) || width == 0 {
		return nil
	}
	bin := func(score float64) int {
		if score > 0 { // the quotient can underflow
			return max(int(math.Ceil(score/step))-1, 0)
		}
		return int(math.Ceil(score/step)) - 1
	}
	h := &histogram{First: bin(least), Width: number(width)}
	bins := bin(most) - h.First + 1
	h.Positive, h.Negative = make([]int, bins), make([]int, bins)
	for i, example := range examples {
		counts := h.Positive
		if example.Y() < 0 {
			counts = h.Negative
		}
		counts[bin(example.Y()*scores[i])-h.First]++
	}
	return h
}
