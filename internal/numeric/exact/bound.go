// Package exact gives the true sign of a dot product, and bounds on what rounding can do to one.
package exact

import (
	"math"
	"unsafe"
)

// Float is a type that features and weights are held in.
type Float interface{ float32 | float64 }

// Limits describes the rounding of a floating-point type.
type Limits struct {
	Roundoff float64 // u, the maximum relative error of one operation
	Tiny     float64 // the smallest normal number, which exceeds the error of any underflow
	Huge     float64 // sums whose terms total less than this in size cannot overflow
}

// LimitsOf returns the limits of T.
func LimitsOf[T Float]() Limits {
	if unsafe.Sizeof(T(0)) == 4 {
		return Limits{Roundoff: 0x1p-24, Tiny: 0x1p-126, Huge: 0x1p126}
	}
	return Limits{Roundoff: 0x1p-53, Tiny: 0x1p-1022, Huge: 0x1p1022}
}

// Slack bounds the error of a sum of products computed in T, in any order, fused or not. No term
// may pass through more than depth roundings, and magnitude must be at least Σ|term|.
//
// A rounding multiplies a term by some 1+δ with |δ| ≤ u, so while k·u ≤ 1/16 the error after k of
// them is at most k·u/(1-k·u)·Σ|term| ≤ (16/15)·k·u·Σ|term| (Higham's γ). Using 9/8 leaves 5% for
// the rounding of this formula and of magnitude. A product that underflows errs instead by at
// most u·Tiny, and an addition that underflows is exact, so Tiny covers 2²³ of them.
//
// If the sum might overflow, or magnitude is NaN, the bound is +Inf. No score clears that, and a
// NaN score clears no bound at all, so callers must test for "outside the bound", never "inside".
func Slack[T Float](depth int, magnitude float64) float64 {
	limits := LimitsOf[T]()
	growth := float64(depth) * limits.Roundoff
	if magnitude < limits.Huge && growth <= 1.0/16 {
		return float64(9.0/8*growth*magnitude) + limits.Tiny
	}
	return math.Inf(1)
}

// Above returns a number no less than the true value of the non-negative x, which took at most
// the given number of float64 roundings and no cancellation to compute.
func Above(x float64, roundings int) float64 {
	return float64(x*(1+float64(roundings+2)*0x1p-52)) + 0x1p-1022
}

// Norm returns the Euclidean norm of v and last together, without overflow or underflow on the
// way. It takes at most len(v)+4 roundings, and is the same on every CPU.
func Norm[T Float](v []T, last float64) float64 {
	// Without their signs, floats order as their bits do, with NaN on top. Integers compare much faster.
	maxBits := math.Float64bits(last) << 1
	for _, x := range v {
		maxBits = max(maxBits, math.Float64bits(float64(x))<<1)
	}
	largest := math.Float64frombits(maxBits >> 1)
	if largest == 0 || math.IsInf(largest, 0) || math.IsNaN(largest) {
		return largest
	}
	_, exponent := math.Frexp(largest)
	shrink := math.Ldexp(1, -max(exponent, -1000))
	sum := float64((last * shrink) * (last * shrink))
	for _, x := range v {
		scaled := float64(x) * shrink
		sum += float64(scaled * scaled)
	}
	return math.Sqrt(sum) / shrink
}
