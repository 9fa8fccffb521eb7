package solver

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/viterin/partial"

	"plabatch/internal/dataset"
	"plabatch/internal/linalg"
	"plabatch/internal/work"
)

const (
	// blockRows is how many neighbouring examples are read together.
	blockRows = 256
	// maxWave is the most blocks that are scored before the scan decides whether to go on.
	maxWave = 512
	// seedIntakes is how many rows are sampled for each that joins the first working set.
	seedIntakes = 32
	// taskCells is about how many cells one worker scores at once.
	taskCells = 1 << 17
)

// scanner goes round the examples in blocks, with a long stride so that any part of a round is a
// fair sample even of sorted rows.
type scanner struct {
	blocks, stride, next int
	wave                 []int // the first example of each block being scored
	violations           []float64
	buffer               []float64
	found                []candidate
}

type candidate struct {
	violation float64
	example   dataset.Example
}

func (c *scanner) reset(examples int) {
	c.blocks, c.next = work.SpanCount(examples, blockRows), 0
	c.stride = int(float64(c.blocks) / math.Phi)
	for !coprime(c.stride, c.blocks) {
		c.stride++
	}
}

func coprime(a, b int) bool {
	for b != 0 {
		a, b = b, a%b
	}
	return a == 1
}

// scoreNext scores the next blocks and passes each to visit, in order.
func (s *search) scoreNext(ctx context.Context, blocks int, visit func([]dataset.Example, []float64)) error {
	c := &s.scanner
	c.wave, c.violations = linalg.Resized(c.wave, blocks), linalg.Resized(c.violations, blocks*blockRows)
	for i := range c.wave {
		c.wave[i], c.next = c.next*blockRows, (c.next+c.stride)%c.blocks
	}
	size, each := len(s.direction), max(1, taskCells/blockRows/int(s.space.scoreWork()))
	c.buffer = linalg.Resized(c.buffer, size*work.SpanCount(blocks, each))
	err := s.pool.Spans(ctx, blocks, each, func(span, from, to int) error {
		for i := from; i < to; i++ {
			if err := s.space.violations(ctx, c.violations[i*blockRows:], s.block(i), s.direction, c.buffer[span*size:][:size]); err != nil {
				return err
			}
		}
		return nil
	})
	for i := range c.wave {
		examples := s.block(i)
		visit(examples, c.violations[i*blockRows:][:len(examples)])
		s.work += int64(len(examples)) * s.space.scoreWork()
	}
	return err
}

func (s *search) block(i int) []dataset.Example {
	from := s.scanner.wave[i]
	return s.Examples[from:min(from+blockRows, len(s.Examples))]
}

// seed makes the first working set from the rows of a sample that are nearest the plane in
// s.direction. They are the likely support if the data is separable, and in conflict if not.
func (s *search) seed(ctx context.Context) error {
	c := &s.scanner
	c.found = c.found[:0]
	err := s.scoreNext(ctx, min(c.blocks, work.SpanCount(seedIntakes*s.intake(), blockRows)), func(examples []dataset.Example, violations []float64) {
		for i, violation := range violations {
			c.found = append(c.found, candidate{-math.Abs(violation), examples[i]})
		}
	})
	first := s.Examples[0]
	other := slices.IndexFunc(s.Examples, func(e dataset.Example) bool { return e.Y() != first.Y() })
	s.working.examples = ascending(appendMostViolated(append(s.working.examples[:0], first, s.Examples[other]), c.found, s.intake()))
	return err
}

// scan reports whether every row meets the margin within the tolerance. If not, it stops once it
// has enough violators, and the worst of them join the active set's members in a new working set.
func (s *search) scan(ctx context.Context, tolerance float64) (clean bool, err error) {
	c := &s.scanner
	c.found = c.found[:0]
	allowed, near, violators := s.allowedViolation(tolerance), -s.active.distance, 0
	visit := func(examples []dataset.Example, violations []float64) {
		for i, violation := range violations {
			if violation > near {
				c.found = append(c.found, candidate{violation, examples[i]})
				if violation > allowed {
					violators++
				}
			}
		}
	}
	wave := work.SpanCount(2*s.intake(), blockRows)
	for left := c.blocks; left > 0 && violators < s.intake()/4; wave *= 2 {
		wave = min(wave, left, maxWave)
		if err := s.scoreNext(ctx, wave, visit); err != nil {
			return false, err
		}
		left -= wave
	}
	if violators == 0 {
		return true, nil
	}
	s.working.examples = s.working.examples[:0]
	for _, m := range s.active.members {
		s.working.examples = m.appendTo(s.working.examples)
	}
	s.working.examples = ascending(appendMostViolated(s.working.examples, c.found, s.intake()))
	return false, nil
}

// appendMostViolated appends the examples of at most count candidates, which it reorders.
func appendMostViolated(examples []dataset.Example, candidates []candidate, count int) []dataset.Example {
	if len(candidates) > count {
		partial.TopKFunc(candidates, count, func(a, b candidate) int { return cmp.Compare(b.violation, a.violation) })
		candidates = candidates[:count]
	}
	for _, c := range candidates {
		examples = append(examples, c.example)
	}
	return examples
}
