package leak

import (
	"cmp"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/numeric/linalg"
)

// A sample has about sampleRows rows, shared evenly among the classes, and at least minSampled of each.
const sampleRows, minSampled = 4096, 16

// sample holds a label's classes, and evenly spaced rows of each.
type sample struct {
	classOf  []uint16 // by row, or dataset.NoClass for one that is left out
	rows     int64    // that are not
	counts   []int64  // by class
	classes  []class  // those that have rows, the most frequent first
	positive int      // unless it is -1, class 1 stands for this one and class 0 for the rest

	relabelled []uint16
	sampled    []int32
	cursors    []cursor
}

type class struct {
	id      uint16
	rows    int64
	sampled []int32
}

// weight returns how many rows each sampled one stands for.
func (c *class) weight() float64 { return float64(c.rows) / float64(len(c.sampled)) }

// cursor takes one of a class's rows each time that its credit reaches their number.
type cursor struct{ next, step, credit, rows int64 }

func (s *sample) draw(label Label, weights []float64) {
	s.relabel(label, weights)
	s.counts, s.classes, s.rows = linalg.Zeroed(s.counts, label.Classes), s.classes[:0], 0
	counts := s.counts
	for _, id := range s.classOf {
		if int(id) < len(counts) {
			counts[id]++
		}
	}
	for id, rows := range counts {
		if rows > 0 {
			s.classes, s.rows = append(s.classes, class{id: uint16(id), rows: rows}), s.rows+rows
		}
	}
	if len(s.classes) < 2 {
		return
	}
	slices.SortStableFunc(s.classes, func(a, b class) int { return cmp.Compare(b.rows, a.rows) })

	limit := max(sampleRows/int64(len(s.classes)), minSampled)
	s.sampled, s.cursors = slices.Grow(s.sampled[:0], int(min(s.rows, limit*int64(len(s.classes))))), linalg.Zeroed(s.cursors, len(counts))
	for i := range s.classes {
		c, first := &s.classes[i], int64(len(s.sampled))
		s.sampled = s.sampled[:first+min(c.rows, limit)]
		c.sampled = s.sampled[first:]
		s.cursors[c.id] = cursor{next: first, step: int64(len(c.sampled)), rows: c.rows}
	}
	cursors, sampled := s.cursors, s.sampled
	for row, id := range s.classOf {
		if int(id) >= len(cursors) {
			continue
		}
		c := &cursors[id]
		c.credit += c.step
		if c.credit >= c.rows {
			sampled[c.next] = int32(row)
			c.credit, c.next = c.credit-c.rows, c.next+1
		}
	}
}

func (s *sample) relabel(label Label, weights []float64) {
	s.classOf, s.positive = label.Rows, -1
	if label.Classes > 2 {
		s.positive = label.Positive
	}
	if s.positive < 0 && weights == nil {
		return
	}
	s.relabelled = append(s.relabelled[:0], label.Rows...)
	s.classOf = s.relabelled
	for row, id := range s.classOf {
		switch {
		case id == dataset.NoClass || weights != nil && weights[row] == 0:
			s.classOf[row] = dataset.NoClass
		case int(id) == s.positive:
			s.classOf[row] = 1
		case s.positive >= 0:
			s.classOf[row] = 0
		}
	}
}

// index returns a class as a model.Leak names it.
func (s *sample) index(id uint16) int64 {
	switch {
	case id == dataset.NoClass:
		return model.OtherClass
	case s.positive < 0:
		return int64(id)
	case id == 1:
		return int64(s.positive)
	}
	return model.OtherClass
}

// scattered returns element i of a permutation of 0 to n-1 whose prefixes are spread evenly.
func scattered(i, n int) int {
	const prime = 2_654_435_761
	return int(uint64(i) * prime % uint64(n))
}
