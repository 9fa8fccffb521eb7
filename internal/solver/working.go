package solver

import (
	"context"
	"slices"

	"github.com/viterin/vek"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/linalg"
)

// workingSet is the examples that one round of the search solves.
type workingSet struct {
	examples   []dataset.Example // ascending
	points     []float64         // one after another, padded
	indices    []dataset.Example // 0, 1, 2, ...
	violations []float64
	ranked     [2][]int // the indices of the most violated, by class if the search is paired
}

// optimise solves the working set, or gets as far as it can.
func (s *search) optimise(ctx context.Context, tolerance float64) {
	s.loadWorkingSet(ctx)
	a, b := &s.active, &s.batch
	// In exact arithmetic every step gets nearer, so a run of steps that do not is rounding.
	nearest, idle, moving := a.distance, 0, true
	for ctx.Err() == nil && a.distance > minDistance {
		// The working set is held to a stricter tolerance than a scan, whose violations round differently.
		s.chooseBatch(s.allowedViolation(tolerance * 0.9))
		if !moving || idle > a.size || len(b.ids) == 0 || s.remainingWork() <= 0 || s.wantsNewton() {
			return
		}
		moved := b.enter(ctx, a, tolerance*0.9, s.precise)
		a.updateResidual(s.precise || tolerance < looseTolerance)
		idle += len(b.ids)
		if a.distance < nearest && moved {
			nearest, idle = a.distance, 0
		}
		if s.precise {
			moving = moved
		} else if idle > 0 {
			s.precise = true
			a.updateResidual(true)
		}
	}
}

// loadWorkingSet computes the points. It stops early if cancelled.
func (s *search) loadWorkingSet(ctx context.Context) {
	w, length := &s.working, s.active.factors.length
	w.points, w.violations = linalg.Resized(w.points, len(w.examples)*length), linalg.Resized(w.violations, len(w.examples))
	for i := len(w.indices); i < len(w.examples); i++ {
		w.indices = append(w.indices, dataset.Example(i))
	}
	for i := 0; i < len(w.examples) && ctx.Err() == nil; i++ {
		s.space.load(w.points[i*length:][:length], w.examples[i])
	}
	s.work += int64(len(w.examples)) * s.space.loadWork()
}

// scoreWorkingSet writes each point's product with v.
func (s *search) scoreWorkingSet(products, v []float64) {
	w := &s.working
	linalg.Dots(products, w.points, v, w.indices[:len(w.examples)])
	s.work += int64(len(w.examples)*(len(v)+callWork) + stepWork)
}

// batchSize returns how many candidates a batch has. More spread the cost of scoring the working
// set, but fewer of them are still violated when their turn comes.
func (s *search) batchSize() int {
	return min(padded(s.active.size/8+1), 48)
}

// chooseBatch sets the direction, and puts the most violated points in the batch, the worst first.
// It takes none whose violation is allowed.
func (s *search) chooseBatch(allowed float64) {
	w, b, length := &s.working, &s.batch, s.active.factors.length
	vek.MulNumber_Into(s.direction, s.active.residual, 1/s.active.distance)
	s.scoreWorkingSet(w.violations, s.direction)

	w.ranked[0], w.ranked[1], b.ids, b.points = w.ranked[0][:0], w.ranked[1][:0], b.ids[:0], b.points[:0]
	count := s.batchSize()
	if !s.paired {
		for i, violation := range w.violations {
			if violation > allowed {
				w.rank(0, i, count)
			}
		}
		for _, i := range w.ranked[0] {
			b.ids = append(b.ids, member{w.examples[i], w.examples[i]})
			b.points = append(b.points, w.points[i*length:][:length]...)
		}
		return
	}

	for i, e := range w.examples {
		w.rank(int(e>>31), i, count)
	}
	positives, negatives := w.ranked[0], w.ranked[1]
	if len(positives) == 0 || len(negatives) == 0 {
		return
	}
	// This is the bias that treats both classes alike.
	s.direction[s.active.size-2] += float64((w.violations[negatives[0]] - w.violations[positives[0]]) / 2)
	for k := range min(len(positives), len(negatives)) {
		if i, j := positives[k], negatives[k]; (w.violations[i]+w.violations[j])/2 > allowed {
			b.ids = append(b.ids, member{w.examples[i], w.examples[j]})
			b.points = append(b.points, w.points[i*length:][:length]...)
			mean := b.points[len(b.points)-length:]
			vek.Add_Inplace(mean, w.points[j*length:][:length])
			vek.MulNumber_Inplace(mean, 0.5)
		}
	}
}

// rank inserts point i into one of the rankings, which keeps at most count.
func (w *workingSet) rank(ranking, i, count int) {
	ranked, violation := w.ranked[ranking], w.violations[i]
	if len(ranked) < count {
		ranked = slices.Grow(ranked, 1)[:len(ranked)+1]
		w.ranked[ranking] = ranked
	} else if !(violation > w.violations[ranked[count-1]]) {
		return
	}
	at := len(ranked) - 1
	for ; at > 0 && violation > w.violations[ranked[at-1]]; at-- {
		ranked[at] = ranked[at-1]
	}
	ranked[at] = i
}
