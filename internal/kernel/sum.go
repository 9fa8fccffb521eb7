package kernel

import "plabatch/internal/dataset"

// rowSum is a weighted sum of the rows that caused a learner's updates, for averaging its weights. Each
// product and each addition is rounded to float64, in the order given.
type rowSum struct {
	total []float64 // laid out as the learner's weights are; empty until it is needed
	// These rows are not in total yet, since the assembly adds a whole window at a time.
	waiting []dataset.Example
	factors []float64
}

// AccumulateUpdates adds factors[i]·x to the learner's sum, for the row x of each of its Updates.
func (k *Kernel[T]) AccumulateUpdates(l *Learner[T], factors []float64) {
	if l.team != nil && l.team.postpone(l, factors) {
		return
	}
	waiting := l.sum.waiting
	for _, at := range l.Updates() {
		waiting = append(waiting, l.list[at])
	}
	l.sum.waiting, l.sum.factors = waiting, append(l.sum.factors, factors...)
	k.addWaiting(l)
}

// Accumulate adds factor·x to the learner's sum, for the row x of an example.
func (l *Learner[T]) Accumulate(e dataset.Example, factor float64) {
	l.sum.waiting, l.sum.factors = append(l.sum.waiting, e), append(l.sum.factors, factor)
}

// Sum returns a copy of what has been accumulated, in buffer if that has room.
func (k *Kernel[T]) Sum(l *Learner[T], buffer []float64) []float64 {
	if l.team != nil {
		l.team.flush()
	}
	k.addWaiting(l)
	l.addOneByOne()
	return everyNth(l.sum.total, l.spacing, l.features, buffer)
}

// addWaiting adds the waiting rows to the total, but for any that do not fill a window of the assembly.
func (k *Kernel[T]) addWaiting(l *Learner[T]) {
	s := &l.sum
	if len(s.total) == 0 && l.team == nil {
		s.total = zeros(s.total, l.features)
	}
	if l.sparse != nil || k.backend.accumulate == nil {
		l.addOneByOne()
	} else if whole := len(s.waiting) &^ (windowRows - 1); whole > 0 {
		k.backend.accumulate(&l.state, &s.total[0], &s.waiting[0], s.factors[:whole])
		s.waiting = append(s.waiting[:0], s.waiting[whole:]...)
		s.factors = append(s.factors[:0], s.factors[whole:]...)
	}
}

func (l *Learner[T]) addOneByOne() {
	s := &l.sum
	for i, e := range s.waiting {
		addScaled(l, s.total, s.factors[i], e)
	}
	s.waiting, s.factors = s.waiting[:0], s.factors[:0]
}
