package audit

import (
	"math"

	"github.com/viterin/vek"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
)

// filter settles most of a block's examples for one plane without Matrix.Score, which is slow.
type filter[T exact.Float] struct {
	x           *dataset.Matrix
	plane       *dataset.Plane
	norm        float64 // of the weights
	first       int     // the block's first row
	approximate []T     // its rows' scores without the bias
	squares     float64 // the sum of its cells' squares
	row         []float64
}

// tally counts examples. It skips those that are surely correct and surely not the nearest to the
// plane so far, so every value that it records comes from Matrix.Score.
func (f *filter[T]) tally(t *tally, examples []dataset.Example) {
	approximate, first, bias, slack := f.approximate, f.first, f.plane.Bias, f.slack()
	safe := max(t.least, 0)
	for _, e := range examples {
		signed := e.Y() * (float64(approximate[e.Row()-first]) + bias)
		if signed-slack > safe || signed+slack > safe && f.clearsInFloat64(e, safe) {
			continue
		}
		t.count(e, f.x.Score(*f.plane, e.Row()))
		safe = max(t.least, 0)
	}
}

// countErrors is tally for ErrorsOnly. It needs Matrix.Score only near the plane.
func (f *filter[T]) countErrors(t *tally, examples []dataset.Example) {
	approximate, first, bias, slack := f.approximate, f.first, f.plane.Bias, f.slack()
	for _, e := range examples {
		if signed := e.Y() * (float64(approximate[e.Row()-first]) + bias); math.Abs(signed) > slack {
			t.errors += int64(math.Float64bits(signed) >> 63)
		} else if !f.clearsInFloat64(e, 0) {
			t.count(e, f.x.Score(*f.plane, e.Row()))
		}
	}
}

func (f *filter[T]) slack() float64 {
	return filterSlack[T](f.x.Width, f.norm, f.plane.Bias, f.squares)
}

// clearsInFloat64 reports a float32 row that surely has y·score > floor. Weights of very different
// sizes leave many such rows within the slack of float32.
func (f *filter[T]) clearsInFloat64(e dataset.Example, floor float64) bool {
	if !f.x.IsFloat32() {
		return false
	}
	row := f.x.Row(e.Row(), f.row)
	slack := filterSlack[float64](len(row), f.norm, f.plane.Bias, vek.Dot(row, row))
	return e.Y()*(vek.Dot(f.plane.W, row)+f.plane.Bias)-slack > floor
}

// filterSlack bounds the distance from an approximate score to both the true one and Matrix.Score, for
// any row of a block whose cells' squares summed, in T, to squares.
//
// By Cauchy and Schwarz Σ|w·x| ≤ ‖w‖·‖block‖, and 9/8 covers the rounding of squares whenever the
// slack is finite. A weight that underflows T errs by u·Tiny, as if it were Tiny. An approximate score's
// terms are rounded width times by the dot product and once each for the weight, the remainder,
// the bias and the slack; Matrix.Score's are rounded width/2 + 6 times.
func filterSlack[T exact.Float](width int, norm, bias, squares float64) float64 {
	limits := exact.LimitsOf[T]()
	if norm >= limits.Huge { // a weight may have become infinite in T
		return math.Inf(1)
	}
	radius := math.Sqrt(9.0 / 8 * (squares + limits.Tiny))
	return exact.Slack[T](width+width/2+10, (norm+float64(width)*limits.Tiny)*radius+math.Abs(bias))
}
