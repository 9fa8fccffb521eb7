package perceptron

import (
	"math"

	"plabatch/internal/dataset"
	"plabatch/internal/kernel"
	"plabatch/internal/numeric/exact"
)

// learner is a model in training: the kernel's Learner, and everything that outlasts a segment.
//
// A driver calls nextPass. It then has the kernel advance the learner and calls nextSegment, in turn,
// until that reports the end of the pass; and so on until nextPass reports the end of training. Every
// rule, order and option goes through this one loop.
type learner[T exact.Float] struct {
	*kernel.Learner[T]
	kernel     *kernel.Kernel[T]
	options    Options
	problem    *Problem
	data       *Data
	result     *Result
	lastBuffer *[]float64 // memory for the last weights, under DropLast
	// testRule has no steps. It serves the passes that only look for errors.
	rule, testRule kernel.Rule[T]

	base   blockList
	rowSet int     // equal for the learners of a team that take the same rows
	blocks []int32 // their order in this epoch
	random random
	// shuffled is this epoch's order, unless that is the base order.
	inBaseOrder, shuffled visitOrder
	current               *visitOrder
	segment               int
	counting              bool // the pass counts errors for the pocket, and does not learn
	mistakes              int64
	oneAtATime            bool // a segment stops at each update, for Replay

	epochs                     int64 // the most that it makes
	history                    history
	minMistakes, minMistakesAt int64
	pocket                     pocket
	screen                     screen
	average                    average

	// These are for the margin bound.
	start     dataset.Plane // with no weights if they were zero
	stepTotal float64       // Σα
	drift     float64       // bounds ‖w - start - Σαz‖, which only rounding makes
}

// rows returns the length of an epoch.
func (l *learner[T]) rows() int { return len(l.base.examples) }

func (l *learner[T]) takesEveryRow() bool { return l.rows() == len(l.data.indices) }

// nextPass ends the pass that has been made, if any, and begins the next. It returns false, with
// the Result filled in, when there is none.
func (l *learner[T]) nextPass() bool {
	switch {
	case l.current == nil:
	case l.counting:
		l.endCount()
	default:
		l.endEpoch()
		if l.options.Rule == Pocket && l.result.Stop != Converged && !l.result.Overflowed {
			if l.options.Order == Random {
				l.current = &l.inBaseOrder
			}
			l.beginPass(true)
			return true
		}
	}
	if l.result.Stop != "" {
		l.finish()
		return false
	}

	if l.options.Order == Shuffle {
		shuffle(&l.random, l.blocks)
	}
	l.considerScreen()
	if l.screen.active {
		l.current = l.screen.plan(&l.base, l.blocks, l.options.Order)
	} else {
		l.planEpoch()
	}
	l.beginPass(false)
	return true
}

// planEpoch makes the current pass the epoch's full order.
func (l *learner[T]) planEpoch() {
	l.current = &l.shuffled
	switch l.options.Order {
	case Cyclic:
		l.current = &l.inBaseOrder
	case Shuffle:
		l.base.gather(l.blocks, l.shuffled.examples)
		if len(l.shuffled.segments) != 1 { // a lone segment is the same in any order
			l.shuffled.segments = l.base.cut(l.data, l.blocks, l.shuffled.segments)
		}
	case Random:
		l.base.draw(&l.random, l.shuffled.examples)
	}
}

func (l *learner[T]) beginPass(counting bool) {
	l.counting, l.mistakes, l.segment = counting, 0, 0
	if counting {
		l.testRule = kernel.Rule[T]{Integral: l.rule.Integral}
		l.SetRule(&l.testRule)
	} else {
		l.SetRule(&l.rule)
	}
	l.resume(0)
}

// resume begins a segment at the given index of the current pass.
func (l *learner[T]) resume(at int) {
	for l.segment < len(l.current.segments)-1 && l.current.segments[l.segment].end < at {
		l.segment++
	}
	s, maxUpdates := l.current.segments[l.segment], kernel.MaxUpdates
	if l.screen.active && !l.counting {
		maxUpdates = l.screen.maxUpdates
	}
	if l.oneAtATime {
		maxUpdates = 1
	}
	l.Begin(l.current.examples, at, s.end, maxUpdates, s.radius)
}

// nextSegment takes in the updates of a learner that is Done, and begins the next segment. It returns
// false at the end of the pass.
func (l *learner[T]) nextSegment() bool {
	updates, at := l.Updates(), l.Next()
	l.mistakes += int64(len(updates))
	if l.counting {
		l.countErrors(updates)
	} else if len(updates) > 0 {
		l.takeUpdates(updates)
		if l.screen.active && !l.screenHolds() {
			at = int(l.screen.visits[updates[len(updates)-1]]) + 1
			l.planEpoch()
			l.resume(at)
			return true
		}
	}
	if at == l.current.segments[l.segment].end {
		l.segment++
		if l.segment == len(l.current.segments) {
			return false
		}
	}
	l.resume(at)
	return true
}

// segmentRows returns the rows of the data in the segment that has just begun, with those that the learner
// skips. It may use buffer.
func (l *learner[T]) segmentRows(buffer *[]dataset.Example) []dataset.Example {
	d := l.data
	if l.takesEveryRow() {
		return l.current.examples[l.Next():][:l.Remaining()]
	}
	*buffer = (*buffer)[:0]
	for _, block := range l.blocks[l.segment*d.segmentBlocks : min((l.segment+1)*d.segmentBlocks, len(l.blocks))] {
		for _, row := range d.block(d.indices, int(block)) {
			*buffer = append(*buffer, dataset.Example(row))
		}
	}
	return *buffer
}

func (l *learner[T]) takeUpdates(updates []int32) {
	count, examples := float64(len(updates)), l.current.examples
	if steps := l.rule.ClassSteps; l.rule.RowWeights == nil && steps[0] == steps[1] {
		l.stepTotal += float64(count * float64(steps[0]))
	} else {
		for _, at := range updates {
			l.stepTotal += math.Abs(float64(l.Step(examples[at])))
		}
	}
	// An update rounds each sum, and each product, by a roundoff at most.
	limits := exact.LimitsOf[T]()
	l.drift += count * (limits.Roundoff*l.NormAfter(len(updates)) + limits.Tiny)
	if l.options.Rule == Averaged {
		l.addToAverage(updates)
	}
}
