package kernel

import (
	"math"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

// errorBound bounds how far any loop's score can be from the true one during a segment.
//
// Write z for (x, 1). By Cauchy-Schwarz, the terms of a score total at most ‖(w, b)‖·‖z‖ in size. The
// segment's radius bounds ‖z‖, and NormAfter bounds ‖(w, b)‖ until its last update. Tiled corrects a
// score for up to three earlier updates in its window, and each correction adds terms that total at
// most step·‖z‖². exact.Slack turns that total, and the roundings that a term can pass through, into
// a bound for any order of summation, underflow included.
type errorBound struct {
	depth       int     // the roundings that a term of a score can pass through
	squaredNorm float64 // bounds ‖(w, b)‖² at the start of the segment
	measured    float64 // squaredNorm, when it was last computed from the weights
	growth      float64 // bounds what an update adds to it
	scoreError  float64 // the bound itself
	// The norm is computed from the weights at most once in measureRows.
	measureRows, rowsSince int
}

// corrections is how many updates can come before a row in its window.
const corrections = windowRows - 1

// measureShare limits the time spent on the norm of a sparse learner's weights, which may be far more than a
// segment's values: it reads at most one weight for every measureShare values that it scores.
const measureShare = 64

// newErrorBound returns the bound for zero weights on the rows of x.
func (k *Kernel[T]) newErrorBound(x *dataset.Matrix) errorBound {
	longest := x.Width + x.Sparse.LongestRow()
	switch {
	case x.Sparse != nil:
		mean := x.Width + x.Sparse.Entries()/x.Rows + 1
		return errorBound{depth: longest + 3, measureRows: measureShare * x.Features() / mean}
	case k.backend.sequential == nil:
		return errorBound{depth: longest + 2} // the terms may be added one by one
	}
	// One rounding for each vector, and five to sum across a vector and add the bias. A correction has
	// two of its own, and stands for an update that rounded each weight twice.
	return errorBound{depth: (longest*sizeOf[T]()-1)/k.backend.vectorBytes + 1 + 5 + 4*corrections}
}

// setBounds sets the margins between which a row of the new segment is left to the reference. If a sum
// might overflow or a weight is not finite they are infinite, and a NaN margin passes neither, so the
// reference then takes every row.
func (l *Learner[T]) setBounds(radius float64) {
	limits, step, threshold := exact.LimitsOf[T](), l.rule.MaxStep(), l.rule.Threshold
	// An update has y·score ≤ threshold, so it adds at most step²·‖z‖² + 2·step·threshold to ‖(w, b)‖².
	l.bound.growth = step * (step*radius*radius + 2*threshold)
	magnitude := (l.NormAfter(l.maxUpdates) + corrections*step*radius) * radius
	if radius*radius >= limits.Huge {
		magnitude = math.Inf(1) // the product of two rows might overflow
	}
	l.bound.scoreError = exact.Slack[T](l.bound.depth, magnitude)

	// The extra 4u and Tiny cover rounding the two margins to T.
	slack := l.bound.scoreError + 4*limits.Roundoff*(l.bound.scoreError+threshold) + limits.Tiny
	upper, lower := T(threshold+slack), T(min(threshold-slack, limits.Huge))
	if l.rule.Integral && threshold == 0 && magnitude*limits.Roundoff < 0.5 {
		upper, lower = 0.5, 0.5 // no sum is rounded, so ties need no exact check
	}
	*fourOf[T](&l.upperBound) = [4]T{upper, upper, upper, upper}
	*fourOf[T](&l.lowerBound) = [4]T{lower, lower, lower, lower}
}

// NormAfter bounds ‖(w, b)‖ during the segment's first updates. The last factor covers the rounding
// of MaxUpdates of them.
func (l *Learner[T]) NormAfter(updates int) float64 {
	return math.Sqrt(l.bound.squaredNorm+float64(updates)*l.bound.growth) * 1.002
}

// carryNorm carries the bound on the weights past the last segment, to one of the given rows. It computes
// the bound from the weights again once it may have become loose.
func (l *Learner[T]) carryNorm(rows int) {
	b, updates := &l.bound, float64(l.logged)
	if l.logged > 0 {
		// The second factor covers rounding, which adds under 8u to the square in each update.
		b.squaredNorm = (b.squaredNorm + float64(updates*b.growth)) * (1 + updates*0x1p-20)
	}
	if tight := b.squaredNorm <= 1.25*b.measured; !tight && b.rowsSince >= b.measureRows {
		b.measure(l.squaredNormAbove())
	}
	b.rowsSince += rows
}

func (b *errorBound) measure(squaredNorm float64) {
	b.squaredNorm, b.measured, b.rowsSince = squaredNorm, squaredNorm, 0
}

// squaredNormAbove returns a little more than ‖(w, b)‖², or +Inf.
func (l *Learner[T]) squaredNormAbove() float64 {
	bias := float64(*l.Bias())
	if l.sparse == nil {
		return squaresAbove[T](float64(dot(l.W, l.W)), l.features) + bias*bias
	}
	sum := 0.0
	for j := range l.features {
		w := float64(l.W[j*l.spacing])
		sum += float64(w * w)
	}
	return squaresAbove[float64](sum, l.features) + bias*bias
}

// squaresAbove returns a little more than the true value of a sum of squares that was computed in T.
func squaresAbove[T exact.Float](computed float64, terms int) float64 {
	return computed + exact.Slack[T](terms+2, computed)
}
