package kernel

import (
	"slices"

	"plabatch/internal/dataset"
)

// rowSum is a weighted sum of the rows that caused a learner's updates, for averaging its weights. Each
// product and each addition is rounded to float64, in the order of the updates.
type rowSum struct {
	total []float64 // laid out as the learner's weights are; empty until it is needed
	// These rows are not in total yet, since the assembly adds a whole window at a time.
	waiting []dataset.Example
	factors []float64
}

// Accumulate adds factors[i]·x to the learner's sum, for the row x of each of its Updates.
func (k *Kernel[T]) Accumulate(l *Learner[T], factors []float64) {
	updates, s := l.Updates(), &l.sum
	if l.allocateSum(); l.team != nil && l.team.postpone(l, factors) {
		return
	}
	if l.sparse != nil || k.backend.accumulate == nil {
		for i, at := range updates {
			l.accumulateRow(l.list[at], factors[i])
		}
		return
	}

	first, count := len(s.waiting), len(s.waiting)+len(updates)
	s.waiting, s.factors = slices.Grow(s.waiting, len(updates)+windowRows)[:count], slices.Grow(s.factors, len(updates)+windowRows)[:count]
	for i, at := range updates {
		s.waiting[first+i], s.factors[first+i] = l.list[at], factors[i]
	}
	if whole := count &^ (windowRows - 1); whole > 0 {
		k.backend.accumulate(&l.state, &s.total[0], &s.waiting[0], s.factors[:whole])
		// The rest move to the front. A copy of fixed size needs no call, which matters in short epochs.
		*(*[windowRows]dataset.Example)(s.waiting[:windowRows]) = [windowRows]dataset.Example(s.waiting[whole : whole+windowRows])
		*(*[windowRows]float64)(s.factors[:windowRows]) = [windowRows]float64(s.factors[whole : whole+windowRows])
		s.waiting, s.factors = s.waiting[:count-whole], s.factors[:count-whole]
	}
}

// Sum returns a copy of what Accumulate has added up, in buffer if that has room.
func (l *Learner[T]) Sum(buffer []float64) []float64 {
	s := &l.sum
	if l.allocateSum(); l.team != nil {
		l.team.flush()
	}
	for i, e := range s.waiting {
		l.accumulateRow(e, s.factors[i])
	}
	s.waiting, s.factors = s.waiting[:0], s.factors[:0]
	return everyNth(s.total, l.spacing, l.features, buffer)
}

func (l *Learner[T]) allocateSum() {
	if len(l.sum.total) == 0 && l.team == nil {
		l.sum.total = zeros(l.sum.total, l.features)
	}
}

func (l *Learner[T]) accumulateRow(e dataset.Example, factor float64) {
	addScaled(l, l.sum.total, factor, e)
}
