package solver

import (
	"context"
	"math"
	"slices"

	"github.com/viterin/partial"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/linalg"
	"plabatch/internal/sched/work"
)

const (
	// blockRows is how many neighbouring examples are read together.
	blockRows = 256
	// maxWave is the most blocks that are scored before the scan decides whether to go on.
	maxWave = 512
	// sampleFactor is how many rows are sampled for each that joins the first working set.
	sampleFactor = 32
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
	errors               []candidate // of the first sample
	keys                 []float64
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

// seed makes the first working set from a sample. Its rows that are nearest the plane in s.direction
// are the likely support if the data is separable, and its worst errors soon give a witness if not.
func (s *search) seed(ctx context.Context) error {
	c := &s.scanner
	c.found, c.errors = c.found[:0], c.errors[:0]
	blocks := min(c.blocks, work.SpanCount(sampleFactor*workingSetGrowth(s.active.size), blockRows))
	err := s.scoreNext(ctx, blocks, func(examples []dataset.Example, margins []float64) {
		for i, margin := range margins {
			c.found = append(c.found, candidate{-math.Abs(margin), examples[i]})
			if margin < 0 {
				c.errors = append(c.errors, candidate{-margin, examples[i]})
			}
		}
	})
	first := s.Examples[0]
	other := slices.IndexFunc(s.Examples, func(e dataset.Example) bool { return e.Y() != first.Y() })
	working := c.appendMostViolated(s.working.examples[:0], c.found, workingSetGrowth(s.active.size))
	working = c.appendMostViolated(working, c.errors, s.active.size)
	s.working.examples = sortedUnique(append(working, first, s.Examples[other]))
	return err
}

// findViolators reports whether no row's violation is more than allowed. It stops once it has
// enough that are, and keeps as candidates those that it saw with a violation above near.
func (s *search) findViolators(ctx context.Context, allowed, near float64) (clean bool, err error) {
	c, violators := &s.scanner, 0
	c.found = c.found[:0]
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
	wave := work.SpanCount(2*workingSetGrowth(s.active.size), blockRows)
	for left := c.blocks; left > 0 && violators < s.active.size*3/4; wave *= 2 {
		wave = min(wave, left, maxWave)
		if err := s.scoreNext(ctx, wave, visit); err != nil {
			return false, err
		}
		left -= wave
	}
	return violators == 0, nil
}

// renewWorkingSet makes the working set of some examples, the active set's members and the most
// violated candidates.
func (s *search) renewWorkingSet(kept []dataset.Example) {
	for _, m := range s.active.members {
		kept = m.appendTo(kept)
	}
	s.working.examples = sortedUnique(s.scanner.appendMostViolated(kept, s.scanner.found, workingSetGrowth(s.active.size)))
}

// appendMostViolated appends the examples of at most count candidates, in the order given.
func (c *scanner) appendMostViolated(examples []dataset.Example, candidates []candidate, count int) []dataset.Example {
	cutoff, ties := math.Inf(-1), count
	if len(candidates) > count {
		c.keys = linalg.Resized(c.keys, len(candidates))
		for i, candidate := range candidates {
			c.keys[i] = -candidate.violation
			if math.IsNaN(candidate.violation) {
				c.keys[i] = math.Inf(1)
			}
		}
		partial.TopK(c.keys, count)
		cutoff, ties = -c.keys[count-1], 0
		for _, key := range c.keys[:count] {
			if key == -cutoff {
				ties++
			}
		}
	}
	for _, candidate := range candidates {
		if candidate.violation > cutoff {
			examples = append(examples, candidate.example)
		} else if ties > 0 && !(candidate.violation < cutoff) {
			examples, ties = append(examples, candidate.example), ties-1
		}
	}
	return examples
}
