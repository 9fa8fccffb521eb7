package solver

import (
	"context"
	"math"
	"sync"

	"plabatch/internal/numeric/linalg"
	"plabatch/internal/sched/work"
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
	// out, and the nearest point is half the distance between the two classes' hulls.
	paired bool
	// precise projects with all float64's digits, at three times the cost. It is set once the search
	// stops making progress.
	precise bool
	work    int64 // done outside the active set
	round   int

	active      activeSet
	direction   []float64 // the residual at unit length; its product with a point is that point's violation
	working     workingSet
	batch       batch
	newton      newton
	triedNewton bool
	scanner     scanner
}

// searches keeps buffers from one small problem for the next.
var searches = sync.Pool{New: func() any { return new(search) }}

func newSearch(pool *work.Pool, p Problem, paired bool) *search {
	s := searches.Get().(*search)
	s.Problem = p
	s.pool = pool
	s.paired = paired
	s.work = 0
	s.round = 0
	s.active.factors.work = 0
	return s
}

func (s *search) release() {
	s.Problem, s.space = Problem{}, space{}
	searches.Put(s)
}

// remainingWork returns what is left of the budget.
func (s *search) remainingWork() int64 {
	if s.Budget == 0 {
		return math.MaxInt64
	}
	return s.Budget - s.work - s.active.factors.work
}

// workingSetGrowth returns how many rows join the working set at once, for points of the given size. Random
// labels stop being separable at two rows a dimension, and a set near that size is slow to solve.
// Large batches can afford to score more, as far as memory allows.
func workingSetGrowth(size int) int {
	if size > narrowWidth && size < 1200 {
		return 6 * size
	}
	return 2*size + size/2 + 8
}

// begin starts afresh in a space, from the working set if there is one, and otherwise from rows
// near the starting plane.
func (s *search) begin(ctx context.Context, in space) error {
	retry := s.round > 0
	s.space = in
	s.precise = retry
	s.triedNewton = retry || s.paired || in.size() <= narrowWidth
	s.active.reset(in.size())
	s.direction = linalg.Zeroed(s.direction, padded(in.size()))
	s.scanner.reset(len(s.Examples))
	if retry {
		return nil
	}
	start := in.scaler.Scale(s.Start)
	copy(s.direction, start.W)
	s.direction[len(start.W)] = start.Bias
	return s.seed(ctx)
}

// run continues until every row meets the margin within the tolerance.
func (s *search) run(ctx context.Context, tolerance float64) (status, error) {
	for scanned := false; ; {
		s.round++
		if s.Progress != nil {
			s.Progress(s.round, len(s.working.examples))
		}
		before := s.active.distance
		s.optimise(ctx, tolerance)
		switch {
		case ctx.Err() != nil:
			return exhausted, context.Cause(ctx)
		case !(s.active.distance > minDistance):
			return stalled, nil
		case s.remainingWork() <= 0:
			return exhausted, nil
		case s.wantsNewton():
			if found, err := s.tryNewton(ctx); found || err != nil {
				return separated, err
			}
			scanned = false
			continue
		}
		if clean, err := s.findViolators(ctx, s.allowedViolation(tolerance), -s.active.distance); clean || err != nil {
			return separated, err
		}
		s.renewWorkingSet(s.working.examples[:0])
		if scanned && s.active.distance >= before {
			return stalled, nil
		}
		scanned = true
	}
}

// wantsNewton reports that the active set has just grown large enough for Newton's method to be faster.
func (s *search) wantsNewton() bool {
	return !s.triedNewton && 5*len(s.active.members) > 3*s.active.size
}

// allowedViolation converts a tolerance to a violation. A point on the margin has a violation of
// zero, and one on the plane has the length of the residual.
func (s *search) allowedViolation(tolerance float64) float64 {
	return float64(tolerance*s.active.distance) + minDistance/16
}
