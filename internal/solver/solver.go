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

// negligible is a fraction of the greatest weight. On degenerate data, a weight below it is
// probably a zero that rounding has disturbed.
const negligible = 0x1p-36

// retryCutoffs has the outlier cutoff of each retry after the audit rejects a witness. Outliers are
// admitted only in the last, because two of them with opposite labels look like a witness.
var retryCutoffs = [...]float64{outlierCutoff, outlierCutoff, math.MaxFloat64}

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

// unaffordable reports whether the budget is far short of what a problem of this shape takes. A problem
// that the perceptron did not solve usually has about as many support vectors as dimensions.
func unaffordable(p *Problem) bool {
	size := float64(p.X.Width + 2)
	support := min(size, float64(len(p.Examples)))
	return p.Budget > 0 && 20*support*support*size > float64(p.Budget)
}

// Settle tries to prove the examples separable or not. The outcome depends on neither the pool nor
// the clock, and the only error is cancellation.
func Settle(ctx context.Context, pool *work.Pool, p Problem) (Outcome, error) {
	if unaffordable(&p) {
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

	for _, cutoff := range retryCutoffs {
		if end == stalled && len(s.active.members) > 1 {
			if in, err = s.precondition(ctx); err != nil {
				return Outcome{}, err
			}
		} else if end == exhausted || in.cutoff == 0 {
			break
		}
		in.cutoff = cutoff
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
func (s *search) attempt(ctx context.Context, in space) (outcome Outcome, end status, err error) {
	if err = s.begin(ctx, in); err != nil {
		return Outcome{}, exhausted, err
	}
	// A wider margin may survive the rounding that spoils a narrow one.
	for _, tolerance := range [...]float64{looseTolerance, tightTolerance} {
		if end, err = s.run(ctx, tolerance); err != nil || end == exhausted {
			break
		}
		if end == stalled {
			outcome.Witness, err = s.witness(ctx)
			break
		}
		outcome.Separator, err = s.auditedSeparator(ctx, in.plane(s.direction), s.active.support(0))
		if outcome.Separator != nil || err != nil {
			break
		}
	}
	return outcome, end, err
}

// witness returns a minimal witness among the active set's members, or nil if the audit proves none.
func (s *search) witness(ctx context.Context) ([]dataset.Example, error) {
	tried := 0
	for _, fraction := range [...]float64{negligible, 0} {
		examples := s.active.support(fraction)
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
	in, err := trainedSpace(ctx, &p)
	if err != nil {
		return nil, err
	}
	if err := s.begin(ctx, in); err != nil {
		return nil, err
	}
	// If float64 cannot find nine digits of the widest margin, four will do.
	for _, tolerance := range [...]float64{tightTolerance, 1e-4} {
		end, err := s.run(ctx, tolerance)
		if err != nil {
			return nil, err
		}
		if end == separated {
			return s.auditedSeparator(ctx, s.space.plane(s.direction), s.active.support(0))
		}
	}
	return nil, nil
}
