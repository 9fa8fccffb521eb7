// Package solver looks for a separator or a witness when training found neither. Whatever it
// returns has passed the audit.
package solver

import (
	"context"
	"math"

	"plabatch/internal/audit"
	"plabatch/internal/dataset"
	"plabatch/internal/sched/work"
)

// Problem is one model's rows, and the result of training on them.
type Problem struct {
	X        *dataset.Matrix
	Examples []dataset.Example // ascending by row, and of both classes
	Scaler   *dataset.Scaler   // the space that was trained in; nil for the input's own
	Start    dataset.Plane     // the rule's weights in X's units: finite, and perhaps zero
	Budget   int64             // of work, as AutoBudget counts it; 0 is no limit
	// Duplicates, unless nil, is for X. The models of one matrix should share it.
	Duplicates *Duplicates
	// Progress, unless nil, is called with each round and the number of rows that it works on.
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
	// Skipped says that there was no search, since it would not have ended within the budget. TooWide says that it
	// would not have fitted in memory either.
	Skipped, TooWide bool
}

func (o Outcome) decided() bool { return o.Separator != nil || o.Witness != nil }

// negligible is a fraction of the largest weight. On degenerate data, a weight below it is
// probably a zero that rounding has disturbed.
const negligible = 0x1p-36

// retryCutoffs has the outlier cutoff of each retry after the audit rejects a witness. Outliers are
// admitted only in the last, because two of them with opposite labels look like a witness.
var retryCutoffs = [...]float64{outlierCutoff, outlierCutoff, math.MaxFloat64}

// Decide tries to prove the examples separable or not. The outcome depends on neither the CPU, the
// pool nor the clock. The only errors are cancellation and a failure to allocate.
func Decide(ctx context.Context, pool *work.Pool, p Problem) (outcome Outcome, err error) {
	outcome.MarginBound = math.Inf(1)
	projected, projection, feasible := project(p)
	// On narrow data the search costs less than looking for equal rows, and finds a witness anyway.
	lookFirst := !feasible || projected.X.Features() > narrowWidth
	if lookFirst {
		if outcome.Witness, err = equalRows(ctx, &p); outcome.decided() || err != nil || !feasible {
			if outcome.Skipped = !feasible; outcome.Skipped {
				p.Budget = 0
				_, _, fits := usedColumns(&p)
				outcome.TooWide = !fits
			}
			return outcome, err
		}
	}
	outcome, err = solve(ctx, pool, projected)
	outcome.Separator, outcome.Witness = projection.Expand(outcome.Separator), projection.Sources(outcome.Witness)
	if !lookFirst && !outcome.decided() && err == nil {
		outcome.Witness, err = equalRows(ctx, &p)
	}
	return outcome, err
}

// equalRows returns a witness of two equal rows with different labels, if there is one.
func equalRows(ctx context.Context, p *Problem) ([]dataset.Example, error) {
	duplicates := p.Duplicates
	if duplicates == nil {
		duplicates = NewDuplicates(p.X, dataset.Heap{})
	}
	pair, err := duplicates.conflict(ctx, p.Examples)
	if pair == nil {
		return nil, err
	}
	return audit.Reduce(ctx, p.X, pair)
}

// solve searches in floating point, then in better coordinates, and last in integers.
func solve(ctx context.Context, pool *work.Pool, p Problem) (Outcome, error) {
	if p.X.Features() == 0 {
		return Outcome{MarginBound: math.Inf(1)}, nil
	}
	s := newSearch(pool, p, false)
	defer s.release()
	in, err := standardSpace(ctx, pool, &p)
	if err != nil {
		return Outcome{}, err
	}
	outcome, end, err := s.attempt(ctx, in)
	if outcome.decided() || err != nil {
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
		if outcome, end, err = s.attempt(ctx, in); outcome.decided() || err != nil {
			return outcome, err
		}
	}
	if outcome, err = s.decideExactly(ctx); !outcome.decided() {
		outcome.MarginBound = bound
	}
	return outcome, err
}

// attempt searches one space and hands what it finds to the audit.
func (s *search) attempt(ctx context.Context, in space) (outcome Outcome, end status, err error) {
	if err = s.begin(ctx, in); err != nil {
		return Outcome{}, exhausted, err
	}
	// A wider margin may survive the rounding that breaks a narrow one.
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
		s.work += int64(tried) * int64(tried) * int64(s.space.size())
		if witness, err := audit.Reduce(ctx, s.X, examples); witness != nil || err != nil {
			return witness, err
		}
	}
	return nil, nil
}

// Widest returns the plane with the widest margin in the trained space, its bias being free: the
// hard-margin support vector machine. Start must be a separator, and the result has its norm.
// Widest ignores the budget, and returns nil if the margin is too thin for float64 to find, or if
// sparse rows touch too many columns.
func Widest(ctx context.Context, pool *work.Pool, p Problem) (*dataset.Plane, error) {
	p.Budget = 0
	p, projection, feasible := project(p)
	if !feasible {
		return nil, nil
	}
	s := newSearch(pool, p, true)
	defer s.release()
	in, err := trainedSpace(ctx, &p)
	if err != nil {
		return nil, err
	}
	// The second try is precise from the start. If float64 cannot find nine digits of the widest
	// margin even so, four will do.
	for try, tolerance := range [...]float64{tightTolerance, tightTolerance, 1e-4} {
		if try < 2 {
			if err := s.begin(ctx, in); err != nil {
				return nil, err
			}
		}
		end, err := s.run(ctx, tolerance)
		if err != nil {
			return nil, err
		}
		if end == separated {
			plane, err := s.auditedSeparator(ctx, s.space.plane(s.direction), s.active.support(0))
			return projection.Expand(plane), err
		}
	}
	return nil, nil
}
