package solver

import (
	"context"
	"math"
	"sync"

	"plabatch/internal/linalg"
	"plabatch/internal/work"
)

// Tolerances: the fraction of the margin that a row may fall short by.
const (
	looseTolerance = 0.5  // enough to separate
	tightTolerance = 1e-9 // the widest margin
)

// minDistance is the distance from the target below which the residual may be only rounding error.
const minDistance = 0x1p-46

// status is why a search stopped.
type status int

const (
	separated status = iota // every row meets the margin, within the tolerance
	stalled                 // at the target, or too near it for floating point to go on
	exhausted               // the budget ran out
)

// search finds the point of the examples' hull that is nearest the origin. It solves a small
// working set, scans for the rows that violate its solution most, and repeats.
type search struct {
	Problem
	pool  *work.Pool
	space space
	// paired makes each point the mean of a positive and a negative example. The bias then drops
	// out, and the nearest point is half the gap between the two classes' hulls.
	paired bool
	// precise takes one point at a time, with all float64's digits. It is set once batches stop
	// making progress.
	precise bool
	work    int64 // done outside the active set
	round   int

	active    activeSet
	direction []float64 // the residual at unit length; its product with a point is that point's violation
	working   workingSet
	batch     batch
	scanner   scanner
}

// searches keeps buffers from one small problem for the next.
var searches = sync.Pool{New: func() any { return new(search) }}

func newSearch(pool *work.Pool, p Problem, paired bool) *search {
	s := searches.Get().(*search)
	s.Problem, s.pool, s.paired, s.work, s.round, s.active.factors.work = p, pool, paired, 0, 0, 0
	return s
}

func (s *search) release() {
	s.Problem, s.space = Problem{}, space{}
	searches.Put(s)
}

// left returns the work that remains.
func (s *search) left() int64 {
	if s.Budget == 0 {
		return math.MaxInt64
	}
	return s.Budget - s.work - s.active.factors.work
}

// rowsPerDimension sizes the working set. Random labels stop being separable at two rows a
// dimension, and a set near that size is slow to solve.
const rowsPerDimension = 3

// intake returns how many rows join the working set at once.
func (s *search) intake() int { return rowsPerDimension*s.space.size() + 8 }

// begin starts afresh in a space, from the working set if there is one, and otherwise from rows
// near the starting plane.
func (s *search) begin(ctx context.Context, in space) error {
	s.space, s.precise = in, s.round > 0
	s.active.reset(in.size())
	s.direction = linalg.Zeroed(s.direction, padded(in.size()))
	s.scanner.reset(len(s.Examples))
	if s.round > 0 {
		return nil
	}
	start := in.scaler.Scale(s.Start)
	copy(s.direction, start.W)
	s.direction[len(start.W)] = start.Bias
	return s.seed(ctx)
}

// run continues until every row meets the margin within the tolerance.
func (s *search) run(ctx context.Context, tolerance float64) (status, error) {
	for scanned := false; ; scanned = true {
		if s.round++; s.Progress != nil {
			s.Progress(s.round, len(s.working.examples))
		}
		before := s.active.distance
		s.optimise(ctx, tolerance)
		switch {
		case ctx.Err() != nil:
			return exhausted, context.Cause(ctx)
		case !(s.active.distance > minDistance):
			return stalled, nil
		case s.left() <= 0:
			return exhausted, nil
		}
		if clean, err := s.scan(ctx, tolerance); clean || err != nil {
			return separated, err
		}
		if scanned && s.active.distance >= before {
			return stalled, nil
		}
	}
}

// allowedViolation converts a tolerance to a violation. A point on the margin has a violation of
// zero, and one on the plane has the length of the residual.
func (s *search) allowedViolation(tolerance float64) float64 {
	return float64(tolerance*s.active.distance) + minDistance/16
}
