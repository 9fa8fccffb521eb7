package audit

import (
	"plabatch/internal/dataset"
	"plabatch/internal/numeric/score"
)

// tally holds one task's counts for one claim.
type tally struct {
	next                 int // the index of the claim's next example
	errors, mispredicted int64
	minMargin            float64 // the minimum y·score so far
	losses               []loss
}

// loss is -y·score for one error. They are kept so that their sum does not depend on the tasks.
type loss struct {
	example int
	value   float64
}

// count tallies the next examples, under the block's plane k. It skips those that are surely correct
// and surely not the nearest to the plane, so every value that it records comes from Matrix.Score.
func (t *tally) count(block *score.Block, k int, examples []dataset.Example) {
	margins, slack := block.Margins(k, examples)
	floor := max(t.minMargin, 0)
	for i, estimate := range margins {
		if estimate-slack > floor {
			continue
		}
		e := examples[i]
		if estimate+slack > floor && block.Exceeds(e, k, floor) {
			continue
		}
		t.record(i, e, block.Score(e.Row(), k))
		floor = max(t.minMargin, 0)
	}
	t.next += len(examples)
}

// record takes the score of the ith of the next examples.
func (t *tally) record(i int, e dataset.Example, value float64) {
	margin := e.Y() * value
	t.minMargin = min(t.minMargin, margin)
	if margin > 0 {
		return
	}
	t.errors, t.losses = t.errors+1, append(t.losses, loss{t.next + i, -margin})
	// Only a score of zero, or NaN, can be an error and still give the correct prediction.
	if margin < 0 || (value >= 0) != (e.Y() > 0) {
		t.mispredicted++
	}
}

// total adds up one claim's tallies, in the order of their rows.
type total struct {
	errors, mispredicted int64
	minMargin            float64
	// The loss is summed over spans of the claim's own examples, and then over the spans.
	loss, spanLoss float64
	spanEnd        int
}

func (s *total) add(t *tally, spanSize int) {
	s.errors += t.errors
	s.mispredicted += t.mispredicted
	s.minMargin = min(s.minMargin, t.minMargin)
	for _, l := range t.losses {
		if l.example >= s.spanEnd {
			s.loss, s.spanLoss, s.spanEnd = s.loss+s.spanLoss, 0, (l.example/spanSize+1)*spanSize
		}
		s.spanLoss += l.value
	}
}
