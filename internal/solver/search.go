package solver

import (
	"context"
	"math"
	"sync"

	"github.com/viterin/vek"

	"plabatch/internal/dataset"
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
	work   int64 // done outside the active set
	round  int

	active     activeSet
	direction  []float64 // the residual at unit length; its product with a point is that point's violation
	working    []dataset.Example
	points     []float64 // of the working set
	violations []float64
	point      []float64
	scanner    scanner
}

// searches keeps buffers from one small problem for the next.
var searches = sync.Pool{New: func() any { return new(search) }}

func newSearch(pool *work.Pool, p Problem, paired bool) *search {
	s := searches.Get().(*search)
	s.Problem, s.pool, s.paired, s.work, s.round, s.active.basis.work = p, pool, paired, 0, 0, 0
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
	return s.Budget - s.work - s.active.basis.work
}

// batch returns how many rows join the working set at once. Random labels stop being separable at
// two rows a dimension, and a set near that size is slow to solve.
func (s *search) batch() int { return 3*s.space.size() + 8 }

// begin starts afresh in a space, from the working set if there is one, and otherwise from rows
// near the starting plane.
func (s *search) begin(ctx context.Context, in space) error {
	s.work += s.active.basis.work
	s.space = in
	s.active.reset(in.size())
	s.direction, s.point = resized(s.direction, in.size()), resized(s.point, in.size())
	s.scanner.reset(len(s.Examples))
	if s.round > 0 {
		return nil
	}
	start := in.scaler.Scale(s.Start)
	copy(s.direction, start.W)
	s.direction[len(start.W)], s.direction[len(start.W)+1] = start.Bias, 0
	return s.seed(ctx)
}

// run continues until every row meets the margin within the tolerance.
func (s *search) run(ctx context.Context, tolerance float64) (status, error) {
	for scanned := false; ; scanned = true {
		if s.round++; s.Progress != nil {
			s.Progress(s.round, len(s.working))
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
	return tolerance*s.active.distance + minDistance/16
}

// optimise solves the working set, or gets as far as it can.
func (s *search) optimise(ctx context.Context, tolerance float64) {
	size := s.space.size()
	s.points, s.violations = resized(s.points, len(s.working)*size), resized(s.violations, len(s.working))
	for i, e := range s.working {
		if ctx.Err() != nil {
			return
		}
		s.space.load(s.points[i*size:][:size], e)
	}
	s.work += int64(len(s.working)) * s.space.cost()

	// In exact arithmetic every step gets nearer, so a run of steps that do not is rounding.
	nearest, idle, moving := s.active.distance, 0, true
	for s.active.distance > minDistance {
		a, b, violation := s.mostViolated()
		// The working set is held to a stricter tolerance than a scan, whose violations round differently.
		if !moving || idle > size || !(violation > s.allowedViolation(tolerance*0.9)) || s.left() <= 0 || ctx.Err() != nil {
			return
		}
		copy(s.point, s.points[a*size:])
		if a != b {
			vek.Add_Inplace(s.point, s.points[b*size:][:size])
			vek.MulNumber_Inplace(s.point, 0.5)
		}
		moving = s.active.enter(s.point, member{s.working[a], s.working[b]})
		if idle++; s.active.distance < nearest {
			nearest, idle = s.active.distance, 0
		}
	}
}

// mostViolated sets the direction, and returns the most violated point as two indices into
// the working set, which differ only in a paired search.
func (s *search) mostViolated() (a, b int, violation float64) {
	vek.MulNumber_Into(s.direction, s.active.residual, 1/s.active.distance)
	multiply(s.violations, s.points, s.direction)
	s.work += int64(len(s.points)) + stepWork
	if !s.paired {
		a = max(0, vek.ArgMax(s.violations))
		return a, a, s.violations[a]
	}
	positive, negative := math.Inf(-1), math.Inf(-1)
	for i, violation := range s.violations {
		if y := s.working[i].Y(); y > 0 && violation > positive {
			a, positive = i, violation
		} else if y < 0 && violation > negative {
			b, negative = i, violation
		}
	}
	s.direction[s.X.Width] += (negative - positive) / 2 // the bias that treats both classes alike
	return a, b, (positive + negative) / 2
}
