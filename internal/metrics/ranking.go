package metrics

import (
	"errors"
	"slices"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
)

// ranking holds the rows of a two-class label whose AUC is wanted.
type ranking struct {
	scores   []float64
	positive []uint8   // 1 or 0
	weights  []float64 // nil while every row weighs 1
}

// newRanking returns an empty ranking with capacity for some rows.
func newRanking(from dataset.Allocator, rows int, weighted bool) (r ranking, err error) {
	var errs [3]error
	r.scores, errs[0] = dataset.Make[float64](from, rows)
	r.positive, errs[1] = dataset.Make[uint8](from, rows)
	if weighted {
		r.weights, errs[2] = dataset.Make[float64](from, rows)
	}
	return r.first(0), errors.Join(errs[:]...)
}

// grown returns the ranking with more rows, which are not set.
func (r ranking) grown(rows int, weighted bool) ranking {
	if weighted && r.weights == nil {
		r.weights = slices.Repeat([]float64{1}, len(r.scores))
	}
	if r.weights != nil {
		r.weights = slices.Grow(r.weights, rows)
	}
	r.scores, r.positive = slices.Grow(r.scores, rows), slices.Grow(r.positive, rows)
	return r.first(len(r.scores) + rows)
}

func (r ranking) first(rows int) ranking {
	if r.weights != nil {
		r.weights = r.weights[:rows]
	}
	return ranking{r.scores[:rows], r.positive[:rows], r.weights}
}

func oneIf(condition bool) uint8 {
	if condition {
		return 1
	}
	return 0
}

// calibrate ranks the rows from the given one on by their logits, which unlike scores mean the same
// for every classifier.
func (r *ranking) calibrate(c *classify.Rule, from int) {
	if c.Calibrations == nil {
		return
	}
	for i := from; i < len(r.scores); i++ {
		r.scores[i] = c.Calibrations[0].Logit(r.scores[i])
	}
}

func (r *ranking) weight(row int) float64 {
	if r.weights == nil {
		return 1
	}
	return r.weights[row]
}
