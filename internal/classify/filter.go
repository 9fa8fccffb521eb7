package classify

import (
	"math"

	"github.com/viterin/vek"
	"github.com/viterin/vek/vek32"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
)

// interval holds a true score. If an end is NaN it says nothing, and no comparison with it holds.
type interval struct{ low, high float64 }

var anyScore = interval{math.NaN(), math.NaN()}

// filter encloses a plane's scores quickly, with vek. Its sums differ between CPUs, so it only
// rules outcomes out: what it leaves open is settled exactly, and no value of its own is published.
type filter struct {
	dataset.Plane
	narrow []float32
	norm   float64 // at least ‖W‖
}

func newFilter(from dataset.Allocator, p dataset.Plane) (filter, error) {
	narrow, err := dataset.Make[float32](from, len(p.W))
	if err != nil {
		return filter{}, err
	}
	return filter{p, vek32.FromFloat64_Into(narrow, p.W), exact.Above(exact.Norm(p.W, 0), len(p.W)+4)}, nil
}

// enclose sets into[k] to an interval around the score of filters[k] at a row of x.
//
// By Cauchy and Schwarz, Σ|w·x| ≤ ‖w‖‖x‖. A term is rounded at most Width times in the sum, and once
// each by narrowing its weight or dropping Rest, by adding the bias, and by forming the interval.
func enclose(into []interval, filters []filter, x *dataset.Matrix, row int) {
	depth := x.Width + 3
	if x.IsFloat32() {
		cells := x.F32[row*x.Width:][:x.Width]
		size := normAbove(vek32.Dot(cells, cells))
		for k := range filters {
			f := &filters[k]
			// The 2⁻¹⁰⁰ covers weights that underflow when narrowed.
			slack := exact.Slack[float32](depth, (f.norm+0x1p-100)*size+math.Abs(f.Bias))
			if into[k] = anyScore; f.norm < math.MaxFloat32 {
				into[k] = around(float64(vek32.Dot(f.narrow, cells))+f.Bias, slack)
			}
		}
		return
	}
	cells := x.F64[row*x.Width:][:x.Width]
	size := normAbove(vek.Dot(cells, cells))
	for k := range filters {
		f := &filters[k]
		into[k] = around(vek.Dot(f.W, cells)+f.Bias, exact.Slack[float64](depth, f.norm*size+math.Abs(f.Bias)))
	}
}

func around(value, slack float64) interval { return interval{value - slack, value + slack} }

// normAbove bounds ‖x‖ from a rounded sum of at most MaxTerms squares, which errs by under 1/128.
func normAbove[T exact.Float](squares T) float64 {
	return math.Sqrt(float64(squares)*(1+1.0/64) + exact.LimitsOf[T]().Tiny)
}
