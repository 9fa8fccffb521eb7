package perceptron

import (
	"math"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
	"plabatch/internal/kernel"
)

// screen lets late epochs skip the rows that provably cannot cause an update, so it changes no
// result. With θ the rule's threshold, it lists the rows for which y·w₀·z < θ + allowance·‖z‖ at a
// snapshot w₀. Write w = a·w₀ + d. Any other row has y·w·z ≥ a·θ + (a·allowance - ‖d‖)·‖z‖, and
// since ‖z‖ ≥ 1 it is safe to skip while a·allowance - ‖d‖ > θ·max(0, 1 - a).
type screen struct {
	active    bool
	snapshot  dataset.Plane
	allowance float64
	caution   float64 // grows with each screen that the weights outrun
	madeAt    int64   // the epoch
	growth    float64 // a, when last measured
	room      int     // the updates that can be made before the screen must be checked again

	listed route
	places []int32 // of each listed example in the whole route
	pass   pass
	times  []int32 // of each example of pass in the epoch's full order

	previous dataset.Plane // the weights an epoch ago
	retryAt  int64         // the epoch before which no screen is tried
}

const (
	// A screen is tried on enough rows, with enough epochs to go, once mistakes are rare enough.
	screenLeastRows, screenLeastEpochs, screenRowsPerMistake = 1024, 8, 64
	// It is given up if it lists over one row in screenShare.
	screenShare = 4
)

// considerScreen makes or renews the screen at the start of an epoch, if that is likely to pay.
func (r *run[T]) considerScreen() {
	s, epoch, rows := &r.screen, r.history.epochs, int64(r.rows())
	if r.Order == Random || rows < screenLeastRows || epoch == 0 || r.history.last*screenRowsPerMistake > 4*rows {
		s.previous.W = s.previous.W[:0]
		return
	}
	// Grown weights would list fewer rows. A new screen costs a pass, so it waits until that much was wasted.
	stale := float64(epoch-s.madeAt)*float64(len(s.places))*(s.growth-1) > float64(rows)
	wanted := (!s.active || stale) && epoch >= s.retryAt && len(s.previous.W) > 0 &&
		r.history.last*screenRowsPerMistake <= rows && int64(r.Epochs)-epoch >= screenLeastEpochs
	if wanted {
		_, drift, _ := r.offsetFrom(s.previous)
		// The weights wander by a few steps about a slowly turning mean.
		if !r.makeScreen((1 + s.caution) * (0.7*drift + 1.6*r.maxStep()*r.Data.reach)) {
			s.retryAt = epoch + epoch/4 + 1
		}
	}
	s.previous = r.weights(s.previous.W)
}

func (r *run[T]) maxStep() float64 {
	r.lane.SetRule(&r.rule)
	return r.lane.MaxStep()
}

// makeScreen lists the rows that a drift of the given size could turn into mistakes.
func (r *run[T]) makeScreen(allowance float64) bool {
	s := &r.screen
	s.active, s.places = false, s.places[:0]
	s.snapshot, s.allowance, s.madeAt = r.weights(s.snapshot.W), allowance, r.history.epochs
	ruler := kernel.NewRuler[T](&r.Data.trained)
	for passed, places := range ruler.Near(r.lane, r.route.examples, r.rule.Threshold, allowance, r.Data.reach) {
		if s.places = append(s.places, places...); len(s.places) > (passed+32)/screenShare {
			return false
		}
	}

	s.listed = route{s.listed.examples[:0], append(s.listed.starts[:0], 0)}
	for _, end := range r.route.starts[1:] {
		for at := len(s.listed.examples); at < len(s.places) && s.places[at] < end; at++ {
			s.listed.examples = append(s.listed.examples, r.route.examples[s.places[at]])
		}
		s.listed.starts = append(s.listed.starts, int32(len(s.listed.examples)))
	}
	s.listed.examples = padded(s.listed.examples)
	s.pass.stretches = append(s.pass.stretches[:0], stretch{len(s.places), r.Data.reach})
	s.pass.examples = s.pass.examples[:0]
	return r.screenHolds()
}

// screenHolds checks the screen against the weights as they are now, and sets active and room.
func (r *run[T]) screenHolds() bool {
	s, reach := &r.screen, r.Data.reach
	growth, drift, norm := r.offsetFrom(s.snapshot)
	// The factors that are nearly 1 pay for the rounding of this arithmetic and of the updates.
	headroom := growth*s.allowance*0.999 - r.rule.Threshold*(max(0, 1-growth)+0x1p-48) - drift*1.001 - norm*0x1p-48
	stride := r.maxStep() * reach
	stride += 2 * exact.LimitsOf[T]().Roundoff * (norm + kernel.MaxRoom*stride)
	s.growth, s.active = growth, headroom > 0x1p-100
	if s.active {
		s.room = 1 + int(min(headroom/stride, kernel.MaxRoom-1))
	} else {
		s.caution += (1 + s.caution) / 16
	}
	return s.active
}

// offsetFrom writes the weights as growth·base + d, and returns growth, ‖d‖ and the weights' norm.
func (r *run[T]) offsetFrom(base dataset.Plane) (growth, drift, norm float64) {
	bias := float64(*r.lane.Bias())
	along, baseSquared, squared := bias*base.Bias, base.Bias*base.Bias, bias*bias
	for j, b := range base.W {
		w := float64(r.lane.W[j])
		along, baseSquared, squared = along+w*b, baseSquared+b*b, squared+w*w
	}
	growth = along / baseSquared
	d := bias - growth*base.Bias
	drift = d * d
	for j, b := range base.W {
		d = float64(r.lane.W[j]) - growth*b
		drift += d * d
	}
	return growth, math.Sqrt(drift), math.Sqrt(squared)
}

// plan returns the listed examples in the epoch's order of blocks.
func (s *screen) plan(whole *route, blocks []int32, order Order) *pass {
	if order == Cyclic && len(s.pass.examples) > 0 {
		return &s.pass
	}
	s.pass.examples, s.times = s.listed.gather(blocks, s.pass.examples), s.times[:0]
	time := int32(0)
	for _, block := range blocks {
		shift := time - whole.starts[block]
		for _, place := range s.places[s.listed.starts[block]:s.listed.starts[block+1]] {
			s.times = append(s.times, place+shift)
		}
		time += int32(len(whole.block(block)))
	}
	return &s.pass
}
