package kernel

import "plabatch/internal/dataset"

// rowSum is a weighted sum of the rows that caused a learner's updates, for averaging its weights. Each
// product and each addition is rounded to float64, in the order given.
type rowSum struct {
	total []float64 // laid out as the learner's weights are; empty until it is needed
	// These rows are not in total yet, since the assembly adds a whole window at a time.
	pending []dataset.Example
	factors []float64
}

// AccumulateUpdates adds factors[i]·x to the learner's sum, for the row x of each of its Updates.
func (k *Kernel[T]) AccumulateUpdates(l *Learner[T], factors []float64) {
	if l.team != nil && l.team.postpone(l, factors) {
		return
	}
	pending := l.sum.pending
	for _, at := range l.Updates() {
		pending = append(pending, l.list[at])
	}
	l.sum.pending, l.sum.factors = pending, append(l.sum.factors, factors...)
	k.addPending(l)
}

// Accumulate adds factor·x to the learner's sum, for the row x of an example.
func (l *Learner[T]) Accumulate(e dataset.Example, factor float64) {
	l.sum.pending, l.sum.factors = append(l.sum.pending, e), append(l.sum.factors, factor)
}

// Sum returns a copy of what has been accumulated, reusing buffer.
func (k *Kernel[T]) Sum(l *Learner[T], buffer []float64) []float64 {
	if l.team != nil {
		l.team.flush()
	}
	k.addPending(l)
	l.addOneByOne()
	return everyNth(l.sum.total, l.spacing, l.features, buffer)
}

// addPending adds the pending rows to the total, but for any that do not fill a window of the assembly.
func (k *Kernel[T]) addPending(l *Learner[T]) {
	s := &l.sum
	if len(s.total) == 0 && l.team == nil {
		s.total = zeros(s.total, l.features)
	}
	if l.sparse != nil || k.backend.accumulate == nil {
		l.addOneByOne()
	} else if whole := len(s.pending) &^ (windowRows - 1); whole > 0 {
		k.backend.accumulate(&l.state, &s.total[0], &s.pending[0], s.factors[:whole])
		s.pending = append(s.pending[:0], s.pending[whole:]...)
		s.factors = append(s.factors[:0], s.factors[whole:]...)
	}
}

func (l *Learner[T]) addOneByOne() {
	s := &l.sum
	for i, e := range s.pending {
		addScaled(l, s.total, s.factors[i], e)
	}
	s.pending, s.factors = s.pending[:0], s.factors[:0]
}
