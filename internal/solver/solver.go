// Package solver looks for a separator or a witness when training found neither. It only proposes:
// whatever it returns has passed the audit.
package solver

import (
	"context"
	"math"

	"plabatch/internal/audit"
	"plabatch/internal/dataset"
	"plabatch/internal/work"
)

// Problem is one model's rows, and what training made of them.
type Problem struct {
	X        *dataset.Matrix
	Examples []dataset.Example // ascending by row, and of both classes
	Scaler   *dataset.Scaler   // the space that was trained in; nil for the input's own
	Start    dataset.Plane     // the rule's weights in X's units: finite, and perhaps zero
	Budget   int64             // in multiply-adds; 0 is no limit
	// Progress, unless nil, hears of each round and the number of rows that it works on.
	Progress func(round, working int)
}

// Outcome holds a separator, a witness, or neither.
type Outcome struct {
	// Separator is in X's units. In the trained space its weights have the norm of Start's, or 1
	// if those are zero, unless float64 can hold no separator of that size.
	Separator *dataset.Plane
	// Witness is minimal and ascends by row.
	Witness []dataset.Example
	// MarginBound, if there is neither, is at least ‖Σαz‖/Σα for some α ≥ 0, where
	// z = y·(scaled x, 1). It is +Inf if the solver knows no such α.
	MarginBound float64
}

func (o Outcome) settled() bool { return o.Separator != nil || o.Witness != nil }

// Costs, in multiply-adds of vector code.
const (
	stepWork  = 2000 // the overhead of a step of the search
	exactWork = 64   // a term of an exact dot product
)

// negligible is the share of the greatest weight below which, on degenerate data, a weight is
// probably zero but for rounding.
const negligible = 0x1p-36

// reaches has an entry for each closer look, in floating point, that a false witness gets. Vast
// rows come in last, as two of opposite labels seem to be a witness by themselves.
var reaches = [...]float64{vast, vast, math.MaxFloat64}

// AutoBudget returns the work that a model deserves by default: the sum of a fixed allowance that
// settles small problems, some passes over narrow ones, and about the time that training took.
func AutoBudget(rows, width, epochs int) int64 {
	const (
		allowance = 5e8
		passes    = 48
		narrow    = 64.0 // beyond this width the passes fade away
		slowness  = 8    // of the solver's multiply-adds, against those of training
	)
	fade := min(1, narrow/float64(width))
	perCell := passes*fade*fade + float64(epochs)/slowness
	return int64(min(allowance+float64(rows)*float64(width)*perCell, math.MaxInt64/2))
}

// hopeless reports whether the budget is far short of what a problem of this shape takes. Having
// defeated the perceptron, it will need about as many rows as it has dimensions.
func hopeless(p *Problem) bool {
	size := float64(p.X.Width + 2)
	support := min(size, float64(len(p.Examples)))
	return p.Budget > 0 && 20*support*support*size > float64(p.Budget)
}

// Settle tries to prove the examples separable or not. The outcome depends on neither the pool nor
// the clock, and the only error is cancellation.
func Settle(ctx context.Context, pool *work.Pool, p Problem) (Outcome, error) {
	if hopeless(&p) {
		return Outcome{MarginBound: math.Inf(1)}, nil
	}
	s := newSearch(pool, p, false)
	defer s.release()
	in, err := standardSpace(ctx, pool, &p)
	if err != nil {
		return Outcome{}, err
	}
	outcome, end, err := s.attempt(ctx, in)
	if outcome.settled() || err != nil {
		return outcome, err
	}
	bound := s.marginBound()

	for _, reach := range reaches {
		if end == stuck && len(s.corral.members) > 1 {
			if in, err = s.zoom(ctx); err != nil {
				return Outcome{}, err
			}
		} else if end == spent || in.reach == 0 {
			break
		}
		in.reach = reach
		if outcome, end, err = s.attempt(ctx, in); outcome.settled() || err != nil {
			return outcome, err
		}
	}
	if outcome, err = s.settleExactly(ctx); !outcome.settled() {
		outcome.MarginBound = bound
	}
	return outcome, err
}

// attempt searches one space and hands what it finds to the audit.
func (s *search) attempt(ctx context.Context, in space) (outcome Outcome, end ending, err error) {
	if err = s.begin(ctx, in); err != nil {
		return Outcome{}, spent, err
	}
	// A wider margin may survive the rounding that spoils a narrow one.
	for _, share := range [...]float64{roughly, closely} {
		if end, err = s.run(ctx, share); err != nil || end == spent {
			break
		}
		if end == stuck {
			outcome.Witness, err = s.witness(ctx)
			break
		}
		outcome.Separator, err = s.publish(ctx, in.plane(s.direction), s.corral.support(0))
		if outcome.Separator != nil || err != nil {
			break
		}
	}
	return outcome, end, err
}

// witness returns the corral's members, less any that can be spared, if they are proved to conflict.
func (s *search) witness(ctx context.Context) ([]dataset.Example, error) {
	tried := 0
	for _, share := range [...]float64{negligible, 0} {
		examples := s.corral.support(share)
		if len(examples) == tried {
			break
		}
		tried = len(examples)
		s.work += 4 * int64(tried) * int64(tried) * int64(s.space.size())
		if witness, err := audit.Reduce(ctx, s.X, examples); witness != nil || err != nil {
			return witness, err
		}
	}
	return nil, nil
}

// Widest returns the plane with the widest margin in the trained space, its bias being free: the
// hard-margin support vector machine. Start must be a separator, and the result has its norm.
// Widest ignores the budget, and returns nil if the margin is too thin for float64 to find.
func Widest(ctx context.Context, pool *work.Pool, p Problem) (*dataset.Plane, error) {
	p.Budget = 0
	s := newSearch(pool, p, true)
	defer s.release()
	if err := s.begin(ctx, trainedSpace(&p)); err != nil {
		return nil, err
	}
	// The last digits may be out of reach, when a margin within 0.01% of the widest is not.
	for _, share := range [...]float64{closely, 1e-4} {
		end, err := s.run(ctx, share)
		if err != nil {
			return nil, err
		}
		if end == separated {
			return s.publish(ctx, s.space.plane(s.direction), s.corral.support(0))
		}
	}
	return nil, nil
}
