package solver

import (
	"context"
	"math"
	"slices"

	"github.com/viterin/vek"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/linalg"
)

// These were tuned on planted planes of 384 features and on Fashion-MNIST.
const (
	// newtonSteps limits the steps, most of which are tiny on ill-conditioned rows.
	newtonSteps = 60
	// converged is the fraction of the objective below which the Newton decrement counts as convergence.
	converged = 0.1
	// penaltyDecay is how the penalty falls once its steps have converged.
	penaltyDecay = 0.25
	// The rows are probably non-separable if the loss starts at more than conflictLoss for each dimension, or
	// converges to more than conflictRatio times the penalty's term.
	conflictLoss, conflictRatio = 100, 6
	// gramRows is how many points are added to the Hessian at once.
	gramRows = 128
)

// newton minimises the squared hinge loss of the working set, Σ max(0, 1 - z·w)² + penalty·‖w‖², for
// falling penalties. With nearly as many support vectors as dimensions, the active set exchanges
// thousands of them one by one, where this takes some twenty steps of blocked products. It finds no
// witness, though, and no thin margin.
type newton struct {
	w, step []float64 // padded like points
	penalty float64

	margins, slopes []float64       // z·w and z·step, for each point of the working set
	inside          []bool          // whether the point is counted in gram
	gram            linalg.Triangle // the upper part of -Σ zzᵀ over those points
	factor          linalg.Triangle
	changed, signed []float64 // points that gram has yet to gain or lose, and those times -1 or 1
}

// tryNewton reports whether it found a separator with about half the widest margin or more, which it
// leaves in s.direction. It may change the working set.
func (s *search) tryNewton(ctx context.Context) (found bool, err error) {
	n := &s.newton
	s.triedNewton = true
	if !s.startNewton() {
		return false, nil
	}
	for range newtonSteps {
		decrement := s.newtonStep(ctx)
		loss, ridge, minMargin := n.measure()
		switch {
		case !(decrement >= 0) || s.remainingWork() <= 0:
			return false, context.Cause(ctx)
		case decrement > converged*(loss+ridge):
			continue
		case !(loss < conflictRatio*ridge):
			return false, nil
		}
		// At the optimum no plane as long as w has a minimum margin above ridge/(loss + ridge).
		wanted := looseTolerance * ridge / (loss + ridge)
		if minMargin < wanted {
			n.penalty *= penaltyDecay
			continue
		}
		vek.Neg_Into(s.direction, n.w)
		s.direction[s.active.size-1] = 1
		if clean, err := s.findViolators(ctx, 1-float64(0.9*wanted), -1); clean || err != nil {
			return clean, err
		}
		s.renewNewton(ctx)
	}
	return false, nil
}

// startNewton starts from the trained plane, scaled so that the margin holds two points a dimension.
// It reports whether the rows may be separable.
func (s *search) startNewton() bool {
	n, size := &s.newton, s.active.size
	n.w, n.step = linalg.Zeroed(n.w, len(s.direction)), linalg.Zeroed(n.step, len(s.direction))
	start := s.space.scaler.Scale(s.Start)
	n.w[copy(n.w, start.W)] = start.Bias
	if norm(start.W) == 0 {
		vek.Neg_Into(n.w[:size-1], s.direction[:size-1])
	}
	s.resetGram()
	n.slopes = vek.Abs_Into(n.slopes, n.margins)
	slices.Sort(n.slopes)
	scale := 1 / n.slopes[min(len(n.slopes)-1, 2*size)]
	vek.MulNumber_Inplace(n.w, scale)
	vek.MulNumber_Inplace(n.margins, scale)
	// The ridge starts at a tenth of the loss.
	n.penalty = 1
	loss, squares, _ := n.measure()
	n.penalty = 0.1 * min(loss, float64(size)) / squares
	return loss < conflictLoss*float64(size)
}

// resetGram empties the Hessian, and scores the working set.
func (s *search) resetGram() {
	n, count := &s.newton, len(s.working.examples)
	n.gram.Stride = 0
	n.gram.Grow(s.active.size)
	clear(n.gram.Cells)
	n.inside = linalg.Zeroed(n.inside, count)
	n.margins, n.slopes = linalg.Resized(n.margins, count), linalg.Resized(n.slopes, count)
	s.scoreWorkingSet(n.margins, n.w)
}

// renewNewton makes a working set of the violators that a scan found, and the points near the margin.
func (s *search) renewNewton(ctx context.Context) {
	var kept []dataset.Example
	for i, e := range s.working.examples {
		if s.newton.margins[i] < 2 {
			kept = append(kept, e)
		}
	}
	s.renewWorkingSet(kept)
	s.loadWorkingSet(ctx)
	s.resetGram()
}

// measure returns the objective's two terms, loss and ridge = penalty·‖w‖², and the minimum margin.
func (n *newton) measure() (loss, ridge, minMargin float64) {
	minMargin = math.Inf(1)
	for _, margin := range n.margins {
		minMargin = min(minMargin, margin)
		if margin < 1 {
			loss += float64((1 - margin) * (1 - margin))
		}
	}
	return loss, float64(n.penalty * linalg.Dot(n.w, n.w)), minMargin
}

// newtonStep takes one step, and returns the Newton decrement: the decrease in the objective that the
// quadratic model predicts. That is NaN if the Hessian was singular, or if cancelled.
func (s *search) newtonStep(ctx context.Context) (decrement float64) {
	n, length, unknowns := &s.newton, len(s.direction), s.active.size-1
	vek.MulNumber_Into(n.step, n.w, -n.penalty)
	for i, margin := range n.margins {
		point, inside := s.working.points[i*length:][:length], margin < 1
		if inside {
			linalg.AddScaled(n.step, 1-margin, point)
			s.work += int64(length + callWork)
		}
		if inside != n.inside[i] {
			n.inside[i] = inside
			n.changed = append(n.changed, point...)
			n.signed = append(n.signed, point...)
			if inside {
				vek.Neg_Inplace(n.signed[len(n.signed)-length:])
			}
		}
		if len(n.changed) == gramRows*length || i == len(n.margins)-1 {
			s.updateGram(ctx)
		}
	}
	n.factor.Cells = append(n.factor.Cells[:0], n.gram.Cells...)
	n.factor.Stride = n.gram.Stride
	for i := range unknowns {
		n.factor.Row(i)[i] -= n.penalty
	}
	s.work += int64(length*length*(length/6/tileSpeedup+linalg.PanelRows/4)) + 2*solveWork(length)
	if !n.factor.Cholesky(ctx, unknowns) {
		return math.NaN()
	}
	step := n.step[:unknowns]
	n.factor.SolveTransposed(step)
	decrement = linalg.Dot(step, step)
	n.factor.Solve(step)
	clear(n.step[unknowns:])

	s.scoreWorkingSet(n.slopes, n.step)
	distance := n.lineSearch(decrement)
	linalg.AddScaled(n.w, distance, n.step)
	for i, slope := range n.slopes {
		n.margins[i] += float64(distance * slope)
	}
	return decrement
}

// updateGram applies the pending changes. It stops early if cancelled.
func (s *search) updateGram(ctx context.Context) {
	n, length := &s.newton, len(s.direction)
	count := len(n.changed) / length
	for first := 0; first < length && count > 0 && ctx.Err() == nil; first += linalg.PanelRows {
		left := linalg.RowMajor(n.signed[first:], count, min(linalg.PanelRows, length-first), length).Transposed()
		linalg.MulAdd(n.gram.Cells[first*n.gram.Stride+first:], n.gram.Stride, left, n.changed[first:], length, length-first)
	}
	n.changed, n.signed = n.changed[:0], n.signed[:0]
	s.work += int64(count * length * (length + linalg.PanelRows) / 2 / tileSpeedup)
}

// lineSearch returns how far along the step the objective is minimal. Its derivative is piecewise
// linear and starts at -2·decrement, so this is Newton's method again, kept within a bracket.
func (n *newton) lineSearch(decrement float64) (distance float64) {
	along := float64(n.penalty * linalg.Dot(n.w, n.step))
	squares := float64(n.penalty * linalg.Dot(n.step, n.step))
	low, high, distance := 0.0, 4.0, 1.0
	for range 20 {
		derivative, curvature := along+float64(distance*squares), squares
		for i, slope := range n.slopes {
			if shortfall := 1 - n.margins[i] - float64(distance*slope); shortfall > 0 {
				derivative -= float64(shortfall * slope)
				curvature += float64(slope * slope)
			}
		}
		if math.Abs(derivative) < decrement/64 {
			break
		}
		if derivative > 0 {
			high = distance
		} else {
			low = distance
		}
		distance -= derivative / curvature
		if !(low < distance && distance < high) {
			distance = float64((low + high) / 2)
		}
	}
	return distance
}
