package kernel

import (
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

const (
	// Lookahead is how many examples must follow the end of a segment, each with a row of the matrix.
	Lookahead = 64
	// MaxUpdates is the most updates that one segment may make.
	MaxUpdates = 4096
)

// Rule says when a learner updates and by how much: w += step·x and b += step, where step is
// y·ClassSteps[y < 0]·RowWeights[row], when y·score is not positive or is under Threshold.
type Rule[T exact.Float] struct {
	ClassSteps   [2]T
	RowWeights   []T // finite; nil is all ones
	MaxRowWeight float64
	Threshold    float64
	// Integral says that the rows, the weights and the steps are all whole numbers.
	Integral bool
}

// MaxStep returns a bound on the size of a step, rounding aside.
func (r *Rule[T]) MaxStep() float64 {
	step := float64(max(r.ClassSteps[0], r.ClassSteps[1]))
	if r.RowWeights != nil {
		return step * r.MaxRowWeight
	}
	return step
}

// Learner is a model in training: its weights, and its position in a list of examples. It takes the list
// a segment at a time, and one error bound serves a whole segment.
type Learner[T exact.Float] struct {
	state
	// The weight of feature j is W[j·spacing]. The spacing is 1 on dense rows, and for a learner with no team.
	W                 []T
	spacing, features int

	cells  []T // the dense part of the rows
	width  int
	sparse *dataset.Sparse // or nil

	rule    *Rule[T]
	list    []dataset.Example
	updates []int32
	bound   errorBound
	sum     rowSum

	team     *sparseTeam[T] // or nil
	lane     int            // in the team
	indices  []int32        // of each update in the team's rows; empty unless the team took this segment
	gathered [2][]T         // buffers of entries
	scaled   []float64      // a buffer of addScaled
}

// Reset gives a learner, which may be new or used, zero weights on the rows of x.
func (k *Kernel[T]) Reset(l *Learner[T], x *dataset.Matrix) {
	l.reset(x, k.newErrorBound(x))
	l.W = zeros(l.W, l.features)
	if x.Sparse == nil && k.backend.sequential != nil {
		locate(&l.state, l.cells, l.W, k.backend.vectorBytes)
	}
}

// reset keeps only the learner's buffers.
func (l *Learner[T]) reset(x *dataset.Matrix, bound errorBound) {
	if l.team != nil {
		l.W, l.sum.total = nil, nil // they were not its own
	}
	*l = Learner[T]{
		W: l.W, spacing: 1, features: x.Features(), cells: dataset.Cells[T](x), width: x.Width, sparse: x.Sparse,
		updates: l.updates, scaled: l.scaled, bound: bound, sum: rowSum{l.sum.total[:0], l.sum.pending[:0], l.sum.factors[:0]},
	}
}

// SetWeights sets the weights, before the first segment.
func (l *Learner[T]) SetWeights(p dataset.Plane) {
	for j, w := range p.W {
		l.W[j*l.spacing] = T(w) + 0 // turns -0 into 0, so that a loop that adds a zero step changes no bit
	}
	*l.Bias() = T(p.Bias) + 0
	l.bound.measure(l.squaredNormAbove())
}

// Weights returns a copy of the weights, reusing buffer.
func (l *Learner[T]) Weights(buffer []float64) dataset.Plane {
	return dataset.Plane{W: everyNth(l.W, l.spacing, l.features, buffer), Bias: float64(*l.Bias())}
}

// Bias returns a pointer to b.
func (l *Learner[T]) Bias() *T { return slot[T](&l.bias) }

// SetRule sets the rule for the segments that begin after it. The rule must not change.
func (l *Learner[T]) SetRule(rule *Rule[T]) {
	l.rule, l.rowWeights = rule, unsafe.Pointer(unsafe.SliceData(rule.RowWeights))
	*slot[T](&l.steps[2]), *slot[T](&l.steps[3]) = rule.ClassSteps[0], -rule.ClassSteps[1]
}

// Begin starts the segment examples[from:to], in which no ‖z‖ exceeds radius. The learner is Done at
// its end, or after maxUpdates updates.
func (l *Learner[T]) Begin(examples []dataset.Example, from, to, maxUpdates int, radius float64) {
	if maxUpdates = min(maxUpdates, to-from); maxUpdates >= len(l.updates) {
		l.updates = make([]int32, maxUpdates+1) // Interleaved writes an entry before it knows that it counts
	}
	l.list, l.examples, l.log = examples, &examples[:to+Lookahead][0], &l.updates[0]
	l.carryNorm(to - from)
	l.indices = l.indices[:0]
	l.next, l.end, l.logged, l.maxUpdates = from, to, 0, maxUpdates
	l.pendingRow = examples[:1][0].Row() * l.stride // Interleaved's first turn adds zero times this row
	l.setBounds(radius)
}

// Done reports whether the segment has ended or has made all the updates that it may.
func (l *Learner[T]) Done() bool { return l.next >= l.end || l.logged >= l.maxUpdates }

// Next returns the index of the first example that the learner has not yet passed.
func (l *Learner[T]) Next() int { return l.next }

// Remaining returns how many examples of the segment are still to come.
func (l *Learner[T]) Remaining() int { return l.end - l.next }

// Updates returns the index of each example of the segment that caused an update.
func (l *Learner[T]) Updates() []int32 { return l.updates[:l.logged] }

// Step returns the signed step that an example causes when it is a mistake.
func (l *Learner[T]) Step(e dataset.Example) T {
	step := *slot[T](&l.steps[2+e>>31])
	if l.rule.RowWeights != nil {
		return T(step * l.rule.RowWeights[e.Row()]) //nolint:unconvert // the conversion forbids a fused multiply-add
	}
	return step
}

// row returns the dense part of an example's row.
func (l *Learner[T]) row(e dataset.Example) []T { return l.cells[e.Row()*l.width:][:l.width] }

// step is the reference: it takes one example, with exact signs.
func (l *Learner[T]) step() {
	e := l.list[l.next]
	l.advance(e, l.isCorrect(e))
}

// isCorrect reports whether an example needs no update. NaN is a mistake.
func (l *Learner[T]) isCorrect(e dataset.Example) bool {
	w, x := l.entries(e)
	y, threshold := e.Y(), l.rule.Threshold
	excess := y * exact.Dot(w, x, nil, float64(*l.Bias()), y*threshold)
	return excess > 0 || excess == 0 && threshold > 0
}

// advance moves past the example e, and updates unless it is correct.
func (l *Learner[T]) advance(e dataset.Example, correct bool) {
	if !correct {
		step := l.Step(e)
		addScaled(l, l.W, step, e)
		*l.Bias() += step
		l.updates[l.logged] = int32(l.next)
		l.logged++
	}
	l.next++
}
