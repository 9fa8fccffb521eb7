package solver

import (
	"context"
	"math"

	"plabatch/internal/audit"
	"plabatch/internal/dataset"
)

const (
	// exactLimit limits the work in exact arithmetic to some seconds. It applies
	// even without a budget, as a wide problem would never finish.
	exactLimit = 2e10
	// exactRounds limits how often the working set grows because a separator failed the audit.
	exactRounds = 32
)

// decideExactly is the last resort. It decides the working set in integers, and while that can be
// separated adds the rows with the smallest margin under its separator.
func (s *search) decideExactly(ctx context.Context) (Outcome, error) {
	left := int64(exactLimit)
	for range exactRounds {
		decision, err := audit.Decide(ctx, s.X, s.working.examples, min(left, s.remainingWork()))
		s.work, left = s.work+decision.Work, left-decision.Work
		if decision.Plane.W == nil {
			return Outcome{Witness: decision.Witness}, err
		}
		separator, err := s.auditedSeparator(ctx, decision.Plane, s.working.examples)
		if separator != nil || err != nil || len(s.working.examples) == len(s.Examples) {
			return Outcome{Separator: separator}, err
		}
		if err := s.enlarge(ctx, decision.Plane); err != nil {
			return Outcome{}, err
		}
	}
	return Outcome{}, nil
}

// enlarge adds to the working set a batch of the other examples with the smallest margins.
func (s *search) enlarge(ctx context.Context, plane dataset.Plane) error {
	found, working := s.scanner.found[:0], s.working.examples
	for _, e := range s.Examples {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if len(working) > 0 && working[0] == e {
			working = working[1:]
			continue
		}
		found = append(found, candidate{max(-e.Y()*s.X.Score(plane, e.Row()), -math.MaxFloat64), e})
	}
	s.work += int64(4 * len(found) * s.X.Features())
	s.working.examples = sortedUnique(s.scanner.appendMostViolated(s.working.examples, found, workingSetGrowth(s.active.size)))
	return nil
}
