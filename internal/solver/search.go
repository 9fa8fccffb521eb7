package solver

import (
	"context"
	"math"
	"sync"

	"github.com/viterin/vek"

	"plabatch/internal/dataset"
	"plabatch/internal/work"
)

// How much of the margin a row may lack before it is worth a step.
const (
	roughly = 0.5  // enough to separate
	closely = 1e-9 // the widest margin
)

// touching is the distance at which rounding may be all that keeps a corral from its goal.
const touching = 0x1p-46

// ending is why a search stopped.
type ending int

const (
	separated ending = iota // no row lacks much of the margin
	stuck                   // at the goal, or too near it for floating point
	spent                   // the budget ran out
)

// search finds the point of the examples' hull that is nearest the origin. It solves a small
// working set, scans for the rows that the result serves worst, and repeats.
type search struct {
	Problem
	pool  *work.Pool
	space space
	// paired makes each point the mean of a positive and a negative example. The bias then drops
	// out, and the nearest point is half the gap between the two classes' hulls.
	paired bool
	work   int64 // spent outside the corral
	round  int

	corral    corral
	direction []float64 // the residual at unit length; a point's price is their product
	working   []dataset.Example
	points    []float64 // of the working set
	prices    []float64
	point     []float64
	scanner   scanner
}

// searches keeps buffers from one small problem for the next.
var searches = sync.Pool{New: func() any { return new(search) }}

func newSearch(pool *work.Pool, p Problem, paired bool) *search {
	s := searches.Get().(*search)
	s.Problem, s.pool, s.paired, s.work, s.round, s.corral.basis.work = p, pool, paired, 0, 0, 0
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
	return s.Budget - s.work - s.corral.basis.work
}

// batch returns how many rows join the working set at once. Random labels stop being separable at
// two rows a dimension, and a set near that size is slow to solve.
func (s *search) batch() int { return 3*s.space.size() + 8 }

// begin starts afresh in a space, from the working set if there is one, and otherwise from rows
// near the starting plane.
func (s *search) begin(ctx context.Context, in space) error {
	s.work += s.corral.basis.work
	s.space = in
	s.corral.reset(in.size())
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

// run continues until no row lacks more than the given share of the margin.
func (s *search) run(ctx context.Context, share float64) (ending, error) {
	for scanned := false; ; scanned = true {
		if s.round++; s.Progress != nil {
			s.Progress(s.round, len(s.working))
		}
		before := s.corral.distance
		s.optimise(ctx, share)
		switch {
		case ctx.Err() != nil:
			return spent, context.Cause(ctx)
		case !(s.corral.distance > touching):
			return stuck, nil
		case s.left() <= 0:
			return spent, nil
		}
		if clean, err := s.scan(ctx, share); clean || err != nil {
			return separated, err
		}
		if scanned && s.corral.distance >= before {
			return stuck, nil
		}
	}
}

// tolerance returns the price of a point that lacks the given share of the margin. A point on the
// margin costs nothing, and one on the plane costs the corral's distance.
func (s *search) tolerance(share float64) float64 { return share*s.corral.distance + touching/16 }

// optimise solves the working set, or gets as far as it can.
func (s *search) optimise(ctx context.Context, share float64) {
	size := s.space.size()
	s.points, s.prices = resized(s.points, len(s.working)*size), resized(s.prices, len(s.working))
	for i, e := range s.working {
		s.space.load(s.points[i*size:][:size], e)
	}
	s.work += int64(len(s.working)) * s.space.cost()

	// In exact arithmetic every step gets nearer, so a run of steps that do not is rounding.
	nearest, idle, moving := s.corral.distance, 0, true
	for s.corral.distance > touching {
		a, b, price := s.dearest()
		// The working set is held to a stricter tolerance than a scan, whose prices round differently.
		if !moving || idle > size || !(price > s.tolerance(share*0.9)) || s.left() <= 0 || ctx.Err() != nil {
			return
		}
		copy(s.point, s.points[a*size:])
		if a != b {
			vek.Add_Inplace(s.point, s.points[b*size:][:size])
			vek.MulNumber_Inplace(s.point, 0.5)
		}
		moving = s.corral.enter(s.point, member{s.working[a], s.working[b]})
		if idle++; s.corral.distance < nearest {
			nearest, idle = s.corral.distance, 0
		}
	}
}

// dearest sets the direction, and returns the working point that costs most as a pair of places.
func (s *search) dearest() (a, b int, price float64) {
	vek.MulNumber_Into(s.direction, s.corral.residual, 1/s.corral.distance)
	multiply(s.prices, s.points, s.direction)
	s.work += int64(len(s.points)) + stepWork
	if !s.paired {
		a = max(0, vek.ArgMax(s.prices))
		return a, a, s.prices[a]
	}
	positive, negative := math.Inf(-1), math.Inf(-1)
	for i, price := range s.prices {
		if y := s.working[i].Y(); y > 0 && price > positive {
			a, positive = i, price
		} else if y < 0 && price > negative {
			b, negative = i, price
		}
	}
	s.direction[s.X.Width] += (negative - positive) / 2 // the bias that treats both classes alike
	return a, b, (positive + negative) / 2
}
