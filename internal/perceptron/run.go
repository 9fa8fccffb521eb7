package perceptron

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
	"plabatch/internal/kernel"
)

// run is one model in training. A driver calls nextPass, then has a kernel advance the lane and
// calls nextStretch, in turn, until that reports the end of the pass; and so on until nextPass
// reports the end of the run. Every rule, order and option goes through this one loop.
type run[T exact.Float] struct {
	*Problem
	Options
	kernel *kernel.Kernel[T]
	lane   *kernel.Lane[T]
	rule   kernel.Rule[T]

	route  route
	blocks []int32 // their order in this epoch
	random *random
	// whole takes the route in the base order, and varied is this epoch's order if that is another.
	whole, varied pass
	current       *pass
	stretch       int
	counting      bool // the pass counts errors for the pocket, and does not learn
	mistakes      int64
	oneAtATime    bool // a stretch stops at each update, for Replay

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

func newRun[T exact.Float](k *kernel.Kernel[T], from dataset.Allocator, o Options, p *Problem) (*run[T], error) {
	d := p.Data
	r := &run[T]{Problem: p, Options: o, kernel: k, lane: k.NewLane(&d.trained)}
	r.fewestMistakes, r.bestErrors = math.MaxInt64, math.MaxInt64
	var err error
	if r.route, err = newRoute(from, d, p.Task); err != nil {
		return nil, err
	}
	if r.blocks, err = dataset.Sequence(from, len(d.blockReach)); err != nil {
		return nil, err
	}
	r.whole = pass{r.route.examples, r.route.cut(d, r.blocks, nil)}
	if o.Order != Cyclic {
		r.random = newRandom(d.Key, p.Seed, forEpochs)
		if r.varied.examples, err = makeExamples(from, r.rows()); err != nil {
			return nil, err
		}
	}
	if o.Order == Random {
		for _, s := range r.whole.stretches {
			r.varied.stretches = append(r.varied.stretches, stretch{s.end, d.reach})
		}
	}
	if o.Rule == Averaged {
		r.lag = make([]float64, kernel.Padded(d.X.Width))
	}
	r.history.counts = make([]int64, 0, min(o.Epochs, 8))
	r.setStart()
	r.setRule()
	return r, nil
}

// rows returns the length of an epoch.
func (r *run[T]) rows() int { return len(r.route.examples) }

func (r *run[T]) setStart() {
	switch {
	case r.Start != nil:
		start := r.Data.Scaler.Scale(*r.Start)
		for j, w := range start.W {
			r.lane.W[j] = T(w) + 0 // the kernels add zeros, which must change nothing: so no -0
		}
		*r.lane.Bias() = T(start.Bias) + 0
	case r.RandomStart:
		source := newRandom(r.Data.Key, r.Seed, forStart)
		for j := range r.lane.W {
			r.lane.W[j] = T(source.signed())
		}
		*r.lane.Bias() = T(source.signed())
	}
	r.start = r.weights(nil)
}

func (r *run[T]) setRule() {
	d := r.Data
	r.rule = kernel.Rule[T]{
		ClassSteps: [2]T{T(r.Eta * r.ClassWeights[0]), T(r.Eta * r.ClassWeights[1])},
		RowWeights: dataset.Cells[T](&d.rowWeights), MaxRowWeight: d.maxRowWeight,
	}
	r.rule.Integral = d.integral && allWhole(r.rule.ClassSteps[:]) && allWhole(r.lane.W) && allWhole([]T{*r.lane.Bias()})
	if r.Margin > 0 {
		r.rule.Threshold = r.Margin * r.Eta * meanSquaredNorm[T](d, r.route.examples)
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

// weights returns a copy of the lane's weights, in buffer if that has room.
func (r *run[T]) weights(buffer []float64) dataset.Plane {
	buffer = slices.Grow(buffer[:0], len(r.lane.W))
	for _, w := range r.lane.W {
		buffer = append(buffer, float64(w))
	}
	return dataset.Plane{W: buffer, Bias: float64(*r.lane.Bias())}
}

// nextPass ends the pass that has been made, if any, and begins the next. It returns false, with
// the Result filled in, when there is none.
func (r *run[T]) nextPass() bool {
	switch {
	case r.current == nil:
	case r.counting:
		if r.mistakes < r.bestErrors {
			r.best, r.bestErrors = r.weights(r.best.W), r.mistakes
		}
	default:
		r.endEpoch()
		if r.Rule == Pocket && r.Stop != Converged && !r.Overflowed {
			if r.Order == Random {
				r.current = &r.whole
			}
			r.beginPass(true)
			return true
		}
	}
	if r.Stop != "" {
		r.finish()
		return false
	}

	if r.Order == Shuffle {
		r.random.shuffle(r.blocks)
	}
	if r.considerScreen(); r.screen.active {
		r.current = r.screen.plan(&r.route, r.blocks, r.Order)
	} else {
		r.planEpoch()
	}
	r.beginPass(false)
	return true
}

// planEpoch makes the current pass the epoch's full order.
func (r *run[T]) planEpoch() {
	r.current = &r.varied
	switch r.Order {
	case Cyclic:
		r.current = &r.whole
	case Shuffle:
		r.varied.examples = r.route.gather(r.blocks, r.varied.examples)
		if len(r.varied.stretches) != 1 { // a lone stretch is the same in any order
			r.varied.stretches = r.route.cut(r.Data, r.blocks, r.varied.stretches)
		}
	case Random:
		r.varied.examples = r.route.draw(r.random, r.varied.examples)
	}
}

func (r *run[T]) beginPass(counting bool) {
	r.counting, r.mistakes, r.stretch = counting, 0, 0
	if counting {
		r.lane.SetRule(&kernel.Rule[T]{Integral: r.rule.Integral})
	} else {
		r.lane.SetRule(&r.rule)
	}
	r.resume(0)
}

// resume begins a stretch at the given place in the current pass.
func (r *run[T]) resume(at int) {
	for r.stretch < len(r.current.stretches)-1 && r.current.stretches[r.stretch].end < at {
		r.stretch++
	}
	s, room := r.current.stretches[r.stretch], kernel.MaxRoom
	if r.screen.active && !r.counting {
		room = r.screen.room
	}
	if r.oneAtATime {
		room = 1
	}
	r.lane.Begin(r.current.examples, at, s.end, room, s.reach)
}

// nextStretch takes in the updates of a lane that is Done, and begins the next stretch. It returns
// false at the end of the pass.
func (r *run[T]) nextStretch() bool {
	updates, at := r.lane.Updates(), r.lane.Next()
	r.mistakes += int64(len(updates))
	if len(updates) > 0 && !r.counting {
		r.takeUpdates(updates)
		if r.screen.active && !r.screenHolds() {
			at = int(r.screen.times[updates[len(updates)-1]]) + 1
			r.planEpoch()
			r.resume(at)
			return true
		}
	}
	if at == r.current.stretches[r.stretch].end {
		if r.stretch++; r.stretch == len(r.current.stretches) {
			return false
		}
	}
	r.resume(at)
	return true
}

func (r *run[T]) takeUpdates(updates []int32) {
	count, examples := float64(len(updates)), r.current.examples
	if steps := r.rule.ClassSteps; r.rule.RowWeights == nil && steps[0] == steps[1] {
		r.stepTotal += count * float64(steps[0])
	} else {
		for _, at := range updates {
			r.stepTotal += math.Abs(float64(r.lane.Step(examples[at])))
		}
	}
	// An update rounds each sum, and each product, by a roundoff at most.
	limits := exact.LimitsOf[T]()
	r.drift += count * (limits.Roundoff*r.lane.NormAfter(len(updates)) + limits.Tiny)
	if r.Rule == Averaged {
		r.addToAverage(updates)
	}
}

// endEpoch counts the epoch, and sets Stop if it was the last.
func (r *run[T]) endEpoch() {
	r.history.add(r.mistakes)
	r.Updates += r.mistakes
	epoch := r.history.epochs
	if r.mistakes < r.fewestMistakes {
		r.fewestMistakes, r.fewestAt = r.mistakes, epoch
	}
	// The drift bounds every norm so far, so the weights need a look only once it is huge.
	if limits := exact.LimitsOf[T](); !(r.drift < limits.Huge*limits.Roundoff) || epoch == 1 {
		r.Overflowed = !r.weights(nil).Finite() || math.IsInf(r.rule.Threshold, 0)
	}

	switch {
	case r.Overflowed:
		r.Stop = Capped
	case r.mistakes == 0 && (r.Order != Random || r.everyRowPasses()):
		r.Stop = Converged
	case epoch >= int64(r.Epochs):
		r.Stop = Capped
	case r.Patience > 0 && epoch-r.fewestAt >= int64(r.Patience):
		r.Stop = Stalled
	}
}

// everyRowPasses goes through the route without learning, up to the first row that would cause an update.
func (r *run[T]) everyRowPasses() bool {
	r.lane.SetRule(&kernel.Rule[T]{Threshold: r.rule.Threshold, Integral: r.rule.Integral})
	at := 0
	for _, s := range r.whole.stretches {
		r.lane.Begin(r.whole.examples, at, s.end, 1, s.reach)
		if r.kernel.Alone(r.lane); len(r.lane.Updates()) > 0 {
			return false
		}
		at = s.end
	}
	return true
}
