package report

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
)

const (
	marginBins = 32
	// One row in outlierOdds at each end may lie beyond the bins, so that a few cannot squash the rest.
	outlierOdds = 200
)

// histogram counts rows of each class by margin. Bin i ends at (First+i+1)·Width and includes that
// end, so the bins that end at or below zero hold exactly the errors.
type histogram struct {
	First    int    `json:"first"`
	Width    number `json:"width"`
	Positive []int  `json:"positive"`
	Negative []int  `json:"negative"`
	Beyond   int    `json:"beyond"` // rows past an end, which are counted in the bin at that end
}

// newHistogram takes each example's score and the norm of the weights. It returns nil if the
// margins overflow, or are nearly all zero.
func newHistogram(examples []dataset.Example, scores []float64, norm float64) *histogram {
	var some []float64
	for i := 0; i < len(examples); i += len(examples)/(20*outlierOdds) + 1 {
		some = append(some, examples[i].Y()*scores[i])
	}
	slices.Sort(some)
	outliers := len(some) / outlierOdds
	least, most := min(some[outliers], 0), max(some[len(some)-1-outliers], 0)
	step := most/marginBins - least/marginBins
	width := step / norm
	if !finite(width*marginBins) || width == 0 {
		return nil
	}

	first, last := math.Ceil(least/step)-1, max(math.Ceil(most/step)-1, 0)
	bins := int(last-first) + 1
	h := &histogram{First: int(first), Width: number(width), Positive: make([]int, bins), Negative: make([]int, bins)}
	for i, example := range examples {
		bin := math.Ceil(example.Y()*scores[i]/step) - 1
		if !isError(example, scores[i]) {
			bin = max(bin, 0) // the quotient can underflow
		}
		if bin > last {
			bin, h.Beyond = last, h.Beyond+1
		} else if bin < first || math.IsNaN(bin) {
			bin, h.Beyond = first, h.Beyond+1
		}
		if example.Y() > 0 {
			h.Positive[int(bin-first)]++
		} else {
			h.Negative[int(bin-first)]++
		}
	}
	return h
}
