package perceptron

import (
	"math"

	"plabatch/internal/dataset"
	"plabatch/internal/kernel"
	"plabatch/internal/numeric/exact"
)

// screen lets late epochs skip the rows that provably cannot cause an update, so it changes no
// result. With θ the rule's threshold, it lists the rows for which y·w₀·z < θ + allowance·‖z‖ at a
// snapshot w₀. Write w = a·w₀ + d. Any other row has y·w·z ≥ a·θ + (a·allowance - ‖d‖)·‖z‖, and
// since ‖z‖ ≥ 1 it is safe to skip while a·allowance - ‖d‖ > θ·max(0, 1 - a).
type screen struct {
	active     bool
	snapshot   dataset.Plane
	allowance  float64
	caution    float64 // widens the allowance, and grows each time that the weights leave it
	madeAt     int64   // the epoch
	growth     float64 // a, when last measured
	maxUpdates int     // the updates that can be made before the screen must be checked again

	listed  blockList
	indices []int32 // of each listed example in the base order
	order   visitOrder
	visits  []int32 // of each example of order in the epoch's full order

	previous dataset.Plane // the weights an epoch ago
	retryAt  int64         // the epoch before which no screen is tried
}

const (
	// A screen is tried on enough rows, with enough epochs to go, once mistakes are rare enough.
	screenMinRows, screenMinEpochs, screenRowsPerMistake = 1024, 8, 64
	// It is given up if it lists over one row in screenShare.
	screenShare = 4
)

// considerScreen makes or renews the screen at the start of an epoch, if that is likely to save time.
func (l *learner[T]) considerScreen() {
	s, epoch, rows := &l.screen, l.history.epochs, int64(l.rows())
	// Checking a screen reads every weight, which on sparse rows costs more than skipping them saves.
	if l.options.Order == Random || l.data.trained.Sparse != nil || rows < screenMinRows || epoch == 0 || l.history.last*screenRowsPerMistake > 4*rows {
		s.previous.W = s.previous.W[:0]
		return
	}
	// As the weights grow, a new screen would list fewer rows. Making one costs a pass, so it waits until
	// the extra rows of the old one have cost as much.
	stale := float64(epoch-s.madeAt)*float64(len(s.indices))*(s.growth-1) > float64(rows)
	wanted := (!s.active || stale) && epoch >= s.retryAt && len(s.previous.W) > 0 &&
		l.history.last*screenRowsPerMistake <= rows && l.epochs-epoch >= screenMinEpochs
	if wanted {
		_, drift, _ := l.offsetFrom(s.previous)
		// The allowance covers most of the last epoch's drift, and a step or two of noise.
		if !l.makeScreen((1 + s.caution) * (0.7*drift + 1.6*l.rule.MaxStep()*l.data.radius)) {
			s.retryAt = epoch + epoch/4 + 1
		}
	}
	s.previous = l.Weights(s.previous.W)
}

// makeScreen lists the rows that a drift of the given size could turn into mistakes.
func (l *learner[T]) makeScreen(allowance float64) bool {
	s := &l.screen
	s.active, s.indices = false, s.indices[:0]
	s.snapshot, s.allowance, s.madeAt = l.Weights(s.snapshot.W), allowance, l.history.epochs
	for passed, indices := range l.Near(l.base.examples, l.data.squaredNorms, l.data.radius, l.rule.Threshold, allowance) {
		s.indices = append(s.indices, indices...)
		if len(s.indices) > (passed+32)/screenShare {
			return false
		}
	}

	s.listed = blockList{s.listed.examples[:0], append(s.listed.starts[:0], 0)}
	for _, end := range l.base.starts[1:] {
		for at := len(s.listed.examples); at < len(s.indices) && s.indices[at] < end; at++ {
			s.listed.examples = append(s.listed.examples, l.base.examples[s.indices[at]])
		}
		s.listed.starts = append(s.listed.starts, int32(len(s.listed.examples)))
	}
	s.listed.examples = padded(s.listed.examples)
	s.order.segments = append(s.order.segments[:0], segment{len(s.indices), l.data.radius})
	s.order.examples = s.order.examples[:0]
	return l.screenHolds()
}

// screenHolds checks the screen against the weights as they are now, and sets active and maxUpdates.
func (l *learner[T]) screenHolds() bool {
	s, radius := &l.screen, l.data.radius
	growth, drift, norm := l.offsetFrom(s.snapshot)
	// The factors that are nearly 1 cover the rounding of this arithmetic and of the updates.
	headroom := growth*s.allowance*0.999 - l.rule.Threshold*(max(0, 1-growth)+0x1p-48) - drift*1.001 - norm*0x1p-48
	maxMove := l.rule.MaxStep() * radius
	maxMove += 2 * exact.LimitsOf[T]().Roundoff * (norm + kernel.MaxUpdates*maxMove)
	s.growth, s.active = growth, headroom > 0x1p-100
	if s.active {
		s.maxUpdates = 1 + int(min(headroom/maxMove, kernel.MaxUpdates-1))
	} else {
		s.caution += (1 + s.caution) / 16
	}
	return s.active
}

// offsetFrom writes the weights as growth·base + d, and returns growth, ‖d‖ and the weights' norm.
func (l *learner[T]) offsetFrom(base dataset.Plane) (growth, drift, norm float64) {
	bias := float64(*l.Bias())
	along, baseSquared, squared := bias*base.Bias, base.Bias*base.Bias, bias*bias
	for j, b := range base.W {
		w := float64(l.W[j])
		along, baseSquared, squared = along+w*b, baseSquared+b*b, squared+w*w
	}
	growth = along / baseSquared
	d := bias - growth*base.Bias
	drift = d * d
	for j, b := range base.W {
		d = float64(l.W[j]) - growth*b
		drift += d * d
	}
	return growth, math.Sqrt(drift), math.Sqrt(squared)
}

// plan returns the listed examples in the epoch's order of blocks.
func (s *screen) plan(base *blockList, blocks []int32, order Order) *visitOrder {
	if order == Cyclic && len(s.order.examples) > 0 {
		return &s.order
	}
	if len(s.order.examples) == 0 {
		s.order.examples = padded(append(s.order.examples, s.listed.examples...))
	}
	s.listed.gather(blocks, s.order.examples)
	s.visits = s.visits[:0]
	visit := int32(0)
	for _, block := range blocks {
		shift := visit - base.starts[block]
		for _, index := range s.indices[s.listed.starts[block]:s.listed.starts[block+1]] {
			s.visits = append(s.visits, index+shift)
		}
		visit += int32(len(base.block(block)))
	}
	return &s.order
}
