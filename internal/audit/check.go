// Package audit checks planes and witnesses against the stored values. It shares no vector code
// with training, so that one bug cannot affect both.
package audit

import (
	"context"

	"plabatch/internal/dataset"
	"plabatch/internal/sched/work"
)

// Claim is a plane and the examples that it should classify, ascending by row.
type Claim struct {
	Plane    dataset.Plane
	Examples []dataset.Example
	// Scores, unless nil, takes the score of each example. Every score is then computed, and none only estimated.
	Scores []float64
}

// Result holds the audit's metrics for a claim. It is the same on every CPU, and depends neither on
// the workers, nor on the other claims, nor on where the rows lie in the matrix.
type Result struct {
	Errors       int64   // examples without y·score > 0, exactly
	Mispredicted int64   // examples predicted wrongly with sgn(0) = +1
	Loss         float64 // the perceptron criterion Σ max(0, -y·score)
	MinMargin    float64 // the minimum y·score/‖W‖; NaN if W is zero or there are no examples
}

// Check audits claims about x, which must be finite in the rows that they name. Neighbouring
// claims about the same rows share a pass.
func Check(ctx context.Context, pool *work.Pool, x *dataset.Matrix, claims []Claim) ([]Result, error) {
	return CheckIn(ctx, pool, nil, x, claims)
}

// CheckIn is Check with its copies of the weights in the given memory, unless that is nil.
func CheckIn(ctx context.Context, pool *work.Pool, memory dataset.Allocator, x *dataset.Matrix, claims []Claim) ([]Result, error) {
	results := make([]Result, len(claims))
	for from := 0; from < len(claims); {
		to := from + overlapping(claims[from:])
		if err := runPass(ctx, pool, memory, x, claims[from:to], results[from:to]); err != nil {
			return nil, err
		}
		from = to
	}
	return results, nil
}

// Separates reports whether the plane has no errors. It stops soon after the first.
func Separates(ctx context.Context, pool *work.Pool, x *dataset.Matrix, plane dataset.Plane, examples []dataset.Example) (bool, error) {
	// So few rows cost less to score exactly than a pass costs to set up.
	const first = 64
	for _, e := range examples[:min(first, len(examples))] {
		if !(e.Y()*x.Score(plane, e.Row()) > 0) {
			return false, nil
		}
	}
	for from, to := first, 0; from < len(examples); from = to {
		to = min(8*from, len(examples))
		results, err := Check(ctx, pool, x, []Claim{{Plane: plane, Examples: examples[from:to]}})
		if err != nil || results[0].Errors > 0 {
			return false, err
		}
	}
	return true, nil
}

// overlapping counts the leading claims whose range of rows meets that of the first, and that are as it is about scores.
func overlapping(claims []Claim) int {
	first := claims[0].Examples
	for i := 1; i < len(claims); i++ {
		other := claims[i].Examples
		if len(first) == 0 || len(other) == 0 || (claims[i].Scores == nil) != (claims[0].Scores == nil) ||
			other[0].Row() > first[len(first)-1].Row() || first[0].Row() > other[len(other)-1].Row() {
			return i
		}
	}
	return len(claims)
}
