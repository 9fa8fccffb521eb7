package perceptron

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
	"plabatch/internal/kernel"
)

// learner is a model in training: the kernel's Learner, and everything that outlasts a segment.
//
// A driver calls nextPass. It then has the kernel advance the learner and calls nextSegment, in turn,
// until that reports the end of the pass; and so on until nextPass reports the end of training. Every
// rule, order and option goes through this one loop.
type learner[T exact.Float] struct {
	*kernel.Learner[T]
	kernel  *kernel.Kernel[T]
	options Options
	problem *Problem
	data    *Data
	result  *Result
	rule    kernel.Rule[T]

	base   blockList
	blocks []int32 // their order in this epoch
	random *random
	// shuffled is this epoch's order, unless that is the base order.
	inBaseOrder, shuffled visitOrder
	current               *visitOrder
	segment               int
	counting              bool // the pass counts errors for the pocket, and does not learn
	mistakes              int64
	oneAtATime            bool // a segment stops at each update, for Replay

	start   dataset.Plane
	history history
	progress
	average
	pocket
	screen screen
}

// progress is what stopping and the margin bound need to know.
type progress struct {
	fewestMistakes, fewestAt int64
	stepTotal                float64 // Σα
	drift                    float64 // bounds ‖w - start - Σαz‖, which only rounding makes
}

// pocket is the best weights seen.
type pocket struct {
	best       dataset.Plane
	bestErrors int64
}

func newLearner[T exact.Float](k *kernel.Kernel[T], from dataset.Allocator, o Options, p *Problem) (*learner[T], error) {
	d := p.Data
	l := &learner[T]{Learner: k.NewLearner(&d.trained), kernel: k, options: o, problem: p, data: d, result: &p.Result}
	l.fewestMistakes, l.bestErrors = math.MaxInt64, math.MaxInt64
	var err error
	if l.base, err = newBlockList(from, d, p.Task); err != nil {
		return nil, err
	}
	if l.blocks, err = dataset.Sequence(from, len(d.blockRadius)); err != nil {
		return nil, err
	}
	l.inBaseOrder = visitOrder{l.base.examples, l.base.cut(d, l.blocks, nil)}
	if o.Order != Cyclic {
		l.random = newRandom(d.Key, p.Seed, forEpochs)
		if l.shuffled.examples, err = makeExamples(from, l.rows()); err != nil {
			return nil, err
		}
	}
	if o.Order == Random {
		for _, s := range l.inBaseOrder.segments {
			l.shuffled.segments = append(l.shuffled.segments, segment{s.end, d.radius})
		}
	}
	if o.Rule == Averaged {
		l.lag = make([]float64, kernel.Padded(d.X.Width))
	}
	l.history.counts = make([]int64, 0, min(o.Epochs, 8))
	l.setStart()
	l.setRule()
	return l, nil
}

// rows returns the length of an epoch.
func (l *learner[T]) rows() int { return len(l.base.examples) }

func (l *learner[T]) setStart() {
	switch {
	case l.problem.Start != nil:
		start := l.data.Scaler.Scale(*l.problem.Start)
		for j, w := range start.W {
			l.W[j] = T(w) + 0 // turns -0 into 0, so that a loop that adds a zero step changes no bit
		}
		*l.Bias() = T(start.Bias) + 0
	case l.problem.RandomStart:
		source := newRandom(l.data.Key, l.problem.Seed, forStart)
		for j := range l.W {
			l.W[j] = T(source.signed())
		}
		*l.Bias() = T(source.signed())
	}
	l.start = l.weights(nil)
}

func (l *learner[T]) setRule() {
	d := l.data
	l.rule = kernel.Rule[T]{
		ClassSteps: [2]T{T(l.problem.Eta * l.problem.ClassWeights[0]), T(l.problem.Eta * l.problem.ClassWeights[1])},
		RowWeights: dataset.Cells[T](&d.rowWeights), MaxRowWeight: d.maxRowWeight,
	}
	l.rule.Integral = d.integral && allWhole(l.rule.ClassSteps[:]) && allWhole(l.W) && allWhole([]T{*l.Bias()})
	if l.problem.Margin > 0 {
		l.rule.Threshold = l.problem.Margin * l.problem.Eta * meanSquaredNorm[T](d, l.base.examples)
	}
}

// meanSquaredNorm returns the mean of ‖z‖², the same on every CPU.
func meanSquaredNorm[T exact.Float](d *Data, examples []dataset.Example) float64 {
	mean := func() float64 {
		cells, width, total := dataset.Cells[T](&d.trained), d.X.Width, 0.0
		for _, e := range examples {
			x := cells[e.Row()*width:][:width]
			total += exact.Dot(x, x, nil, 1, 0)
		}
		return total / float64(len(examples))
	}
	if len(examples) < len(d.places) {
		return mean()
	}
	d.measureNorms.Do(func() { d.meanSquaredNorm = mean() })
	return d.meanSquaredNorm
}

// weights returns a copy of the weights, in buffer if that has room.
func (l *learner[T]) weights(buffer []float64) dataset.Plane {
	buffer = slices.Grow(buffer[:0], len(l.W))
	for _, w := range l.W {
		buffer = append(buffer, float64(w))
	}
	return dataset.Plane{W: buffer, Bias: float64(*l.Bias())}
}

// nextPass ends the pass that has been made, if any, and begins the next. It returns false, with
// the Result filled in, when there is none.
func (l *learner[T]) nextPass() bool {
	switch {
	case l.current == nil:
	case l.counting:
		if l.mistakes < l.bestErrors {
			l.best, l.bestErrors = l.weights(l.best.W), l.mistakes
		}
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
		l.random.shuffle(l.blocks)
	}
	if l.considerScreen(); l.screen.active {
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
		l.shuffled.examples = l.base.gather(l.blocks, l.shuffled.examples)
		if len(l.shuffled.segments) != 1 { // a lone segment is the same in any order
			l.shuffled.segments = l.base.cut(l.data, l.blocks, l.shuffled.segments)
		}
	case Random:
		l.shuffled.examples = l.base.draw(l.random, l.shuffled.examples)
	}
}

func (l *learner[T]) beginPass(counting bool) {
	l.counting, l.mistakes, l.segment = counting, 0, 0
	if counting {
		l.SetRule(&kernel.Rule[T]{Integral: l.rule.Integral})
	} else {
		l.SetRule(&l.rule)
	}
	l.resume(0)
}

// resume begins a segment at the given place in the current pass.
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
	if len(updates) > 0 && !l.counting {
		l.takeUpdates(updates)
		if l.screen.active && !l.screenHolds() {
			at = int(l.screen.times[updates[len(updates)-1]]) + 1
			l.planEpoch()
			l.resume(at)
			return true
		}
	}
	if at == l.current.segments[l.segment].end {
		if l.segment++; l.segment == len(l.current.segments) {
			return false
		}
	}
	l.resume(at)
	return true
}

func (l *learner[T]) takeUpdates(updates []int32) {
	count, examples := float64(len(updates)), l.current.examples
	if steps := l.rule.ClassSteps; l.rule.RowWeights == nil && steps[0] == steps[1] {
		l.stepTotal += count * float64(steps[0])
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

// endEpoch counts the epoch, and sets Stop if it was the last.
func (l *learner[T]) endEpoch() {
	l.history.add(l.mistakes)
	l.result.Updates += l.mistakes
	epoch := l.history.epochs
	if l.mistakes < l.fewestMistakes {
		l.fewestMistakes, l.fewestAt = l.mistakes, epoch
	}
	// The drift grows with the weights' norm, so they cannot have overflowed while it is small.
	if limits := exact.LimitsOf[T](); !(l.drift < limits.Huge*limits.Roundoff) || epoch == 1 {
		l.result.Overflowed = !l.weights(nil).Finite() || math.IsInf(l.rule.Threshold, 0)
	}

	switch {
	case l.result.Overflowed:
		l.result.Stop = Capped
	case l.mistakes == 0 && (l.options.Order != Random || l.everyRowPasses()):
		l.result.Stop = Converged
	case epoch >= int64(l.options.Epochs):
		l.result.Stop = Capped
	case l.options.Patience > 0 && epoch-l.fewestAt >= int64(l.options.Patience):
		l.result.Stop = Stalled
	}
}

// everyRowPasses goes through the examples without learning, up to the first row that would cause an update.
func (l *learner[T]) everyRowPasses() bool {
	l.SetRule(&kernel.Rule[T]{Threshold: l.rule.Threshold, Integral: l.rule.Integral})
	at := 0
	for _, s := range l.inBaseOrder.segments {
		l.Begin(l.inBaseOrder.examples, at, s.end, 1, s.radius)
		if l.kernel.Sequential(l.Learner); len(l.Updates()) > 0 {
			return false
		}
		at = s.end
	}
	return true
}
