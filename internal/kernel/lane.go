package kernel

import (
	"math"
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
)

const (
	// Lookahead is how many examples must follow the end of a stretch, each with a row of the matrix.
	Lookahead = 64
	// MaxRoom is the most updates that one stretch may make.
	MaxRoom = 4096

	widestVector = 64 // bytes
	windowRows   = 4  // that the assembly scores at once
)

// Padded returns the length of a vector of the given width that the kernels may write to.
func Padded(width int) int { return (width + 15) &^ 15 }

// state is the part of a lane that the assembly reads and writes. A slot of type uint64 holds a T.
type state struct {
	tail                 [widestVector]byte // masks off what a row's last vector holds of the next row
	right, wrong, scores [4]uint64          // vectors of four T
	steps                [4]uint64          // zero twice, then for y = +1 and y = -1
	bias                 uint64

	x, w          unsafe.Pointer // the last vector of row 0, and of the weights
	stride, first int            // bytes from row to row, and from a row's last vector to its first
	prefetch      prefetch
	rowWeights    unsafe.Pointer // or nil
	grams         unsafe.Pointer // for Together, or nil
	visits        *dataset.Example
	next, end     int
	log           *int32
	logged, room  int
	// Mixed decides on an update in one turn and makes it in the next, but for the bias.
	pendingStep uint64
	pendingRow  int // as a byte offset
	unsure      bool
}

// Rule says when a lane updates and by how much: w += step·x and b += step, where step is
// y·ClassSteps[y < 0]·RowWeights[row], when y·score is not positive or is under Threshold.
type Rule[T exact.Float] struct {
	ClassSteps   [2]T
	RowWeights   []T // finite; nil is all ones
	MaxRowWeight float64
	Threshold    float64
	// Integral says that the rows, the weights and the steps are all whole numbers.
	Integral bool
}

// Lane is one model's weights on their way through a list of examples, a stretch at a time.
type Lane[T exact.Float] struct {
	state
	W []T // it and the bias may be set only before the first stretch

	rule     *Rule[T]
	cells    []T
	examples []dataset.Example
	updates  []int32
	depth    int // the roundings that a term of a score can pass through
	// These bound ‖(w, b)‖² at Begin, what an update adds to that, ‖z‖ and |step|.
	squaredNorm, growth, reach, maxStep float64
	measured                            float64 // squaredNorm, when it last came from the weights
	from                                int     // where the stretch began
	mistakeRate                         float64 // in the last stretch
	bounded                             bool    // right and wrong are set for this stretch
}

func sizeOf[T exact.Float]() int { return int(unsafe.Sizeof(T(0))) }

func slot[T exact.Float](s *uint64) *T { return (*T)(unsafe.Pointer(s)) }

func address[T dataset.Plain](value *T) uintptr { return uintptr(unsafe.Pointer(value)) }

// aligned returns n zeros that start on a cache line.
func aligned[T dataset.Plain](n int) []T {
	size := int(unsafe.Sizeof(T(0)))
	store := make([]T, n+widestVector/size)
	return store[int(-address(&store[0])%widestVector)/size:][:n]
}

// NewLane returns a lane with zero weights on the rows of x.
func (k *Kernel[T]) NewLane(x *dataset.Matrix) *Lane[T] {
	size := sizeOf[T]()
	l := &Lane[T]{W: aligned[T](Padded(x.Width))[:x.Width], cells: dataset.Cells[T](x), depth: x.Width + 2}
	if k.assembly == nil {
		return l
	}

	vector := k.assembly.vector
	aim(&l.state, l.cells, x.Width, vector)
	l.w = unsafe.Pointer(&l.W[-l.first/size])
	// One rounding a vector; five to sum across and add the bias; and for each of the three updates
	// that Together or steady may patch in, two in the score and two in the weights that it stands for.
	l.depth = -l.first/vector + 1 + 5 + 3*4
	return l
}

// aim points a state at the rows of a matrix, to be read in vectors of the given bytes.
func aim[T exact.Float](s *state, cells []T, width, vector int) {
	size := sizeOf[T]()
	_ = cells[:len(cells)+dataset.Overread/size] // the last row's last vector must lie within memory
	s.stride = width * size
	last := (s.stride - 1) / vector * vector
	s.x, s.first = unsafe.Pointer(&cells[last/size]), -last
	for i := range s.stride - last {
		s.tail[i] = 0xff
	}
}

// Bias returns the place of b.
func (l *Lane[T]) Bias() *T { return slot[T](&l.bias) }

// SetRule sets the rule for the stretches that begin after it. The rule must not change.
func (l *Lane[T]) SetRule(rule *Rule[T]) {
	if l.rule == rule {
		return
	}
	l.rule = rule
	*slot[T](&l.steps[2]), *slot[T](&l.steps[3]) = rule.ClassSteps[0], -rule.ClassSteps[1]
	l.maxStep = float64(max(rule.ClassSteps[0], rule.ClassSteps[1]))
	if l.rowWeights = unsafe.Pointer(unsafe.SliceData(rule.RowWeights)); l.rowWeights != nil {
		l.maxStep *= rule.MaxRowWeight
	}
}

// MaxStep returns a bound on the size of a step, rounding aside.
func (l *Lane[T]) MaxStep() float64 { return l.maxStep }

// Begin starts the stretch examples[from:to], in which no ‖z‖ exceeds reach. The lane is Done at
// its end, or after room updates.
func (l *Lane[T]) Begin(examples []dataset.Example, from, to, room int, reach float64) {
	if room = min(room, to-from); room+8 > len(l.updates) {
		l.updates = make([]int32, room+8) // the assembly writes a little past the last
	}
	l.examples, l.visits, l.log = examples, &examples[:to+Lookahead][0], &l.updates[0]
	l.boundNorm()
	l.mistakeRate, l.from = float64(l.logged)/float64(l.next-l.from+1), from
	l.next, l.end, l.logged, l.room = from, to, 0, room
	l.pendingRow = l.examples[:1][0].Row() * l.stride // the first turn adds zero times it

	l.reach, l.growth = reach, l.growthWithin(reach)
	l.bounded = false
}

// boundError derives the stretch's error bound, when a kernel first needs it.
func (l *Lane[T]) boundError() {
	if !l.bounded {
		l.setLimits()
	}
}

// setLimits sets the margins between which a row is in doubt.
//
// A score's terms total at most ‖(w, b)‖·‖z‖ in size, by Cauchy-Schwarz, and NormAfter bounds the
// first factor for the whole stretch. Patches add up to three terms of size step·‖z‖². exact.Slack
// turns that total into a bound for any order of summation, underflow included. If a sum might
// overflow or a weight is not finite, the bound is infinite, and a NaN score passes neither test:
// such rows all go to the exact routine.
func (l *Lane[T]) setLimits() {
	l.bounded = true
	reach := l.reach
	magnitude := (l.NormAfter(l.room) + 3*l.maxStep*reach) * reach
	limits := exact.LimitsOf[T]()
	if reach*reach >= limits.Huge {
		magnitude = math.Inf(1) // the product of two rows might overflow
	}
	threshold := l.rule.Threshold
	// The margins of 4u and Tiny pay for rounding the two limits to T.
	slack := exact.Slack[T](l.depth, magnitude)
	slack += 4*limits.Roundoff*(slack+threshold) + limits.Tiny
	right, wrong := T(threshold+slack), T(min(threshold-slack, limits.Huge))
	if l.rule.Integral && threshold == 0 && magnitude*limits.Roundoff < 0.5 {
		right, wrong = 0.5, 0.5 // no sum is rounded, so ties need no second look
	}
	*(*[4]T)(unsafe.Pointer(&l.right)) = [4]T{right, right, right, right}
	*(*[4]T)(unsafe.Pointer(&l.wrong)) = [4]T{wrong, wrong, wrong, wrong}
}

// NormAfter bounds ‖(w, b)‖ during the stretch's first updates. An update has y·score ≤ Threshold,
// so it adds at most step²·‖z‖² + 2·step·Threshold to the square. The last factor pays for the
// rounding of MaxRoom updates.
func (l *Lane[T]) NormAfter(updates int) float64 {
	return math.Sqrt(l.squaredNormAfter(updates)) * 1.002
}

// growthWithin bounds what an update adds to ‖(w, b)‖², given a bound on ‖z‖.
func (l *Lane[T]) growthWithin(reach float64) float64 {
	return l.maxStep * (l.maxStep*reach*reach + 2*l.rule.Threshold)
}

func (l *Lane[T]) squaredNormAfter(updates int) float64 {
	return l.squaredNorm + float64(updates)*l.growth
}

// boundNorm carries the bound on the weights past the last stretch, and measures them again once
// it may have become loose.
func (l *Lane[T]) boundNorm() {
	if l.logged > 0 {
		l.squaredNorm = l.squaredNormAfter(l.logged) * 1.005
	}
	if tight := l.squaredNorm < 1.25*l.measured; !tight {
		l.measured = l.measure()
		l.squaredNorm = l.measured
	}
}

// measure returns a little more than ‖(w, b)‖².
func (l *Lane[T]) measure() float64 {
	bias := float64(*l.Bias())
	return squaredNormAbove(l.W) + bias*bias
}

// Done reports whether the stretch has ended or used up its room.
func (l *Lane[T]) Done() bool { return l.next >= l.end || l.logged >= l.room }

// Next returns the index of the first example that the lane has not yet passed.
func (l *Lane[T]) Next() int { return l.next }

// Remaining returns how many examples of the stretch are still to come.
func (l *Lane[T]) Remaining() int { return l.end - l.next }

// Updates returns the index of each example of the stretch that caused an update.
func (l *Lane[T]) Updates() []int32 { return l.updates[:l.logged] }

// Step returns the signed step that an example causes when it is a mistake.
func (l *Lane[T]) Step(e dataset.Example) T {
	step := *slot[T](&l.steps[2+e>>31])
	if l.rule.RowWeights != nil {
		return T(step * l.rule.RowWeights[e.Row()]) //nolint:unconvert // as in addRow
	}
	return step
}

func (l *Lane[T]) row(e dataset.Example) []T {
	return l.cells[e.Row()*len(l.W):][:len(l.W)]
}

// step is the reference: it takes one example, with exact signs. NaN is a mistake.
func (l *Lane[T]) step() {
	e := l.examples[l.next]
	y, threshold := e.Y(), l.rule.Threshold
	excess := y * exact.Dot(l.W, l.row(e), nil, float64(*l.Bias()), y*threshold)
	l.pass(e, excess > 0 || excess == 0 && threshold > 0)
}

// pass moves past the example e, and updates unless it is right.
func (l *Lane[T]) pass(e dataset.Example, right bool) {
	if !right {
		step := l.Step(e)
		l.addRow(l.row(e), step)
		*l.Bias() += step
		l.updates[l.logged] = int32(l.next)
		l.logged++
	}
	l.next++
}

func (l *Lane[T]) addRow(row []T, step T) {
	for j, x := range row {
		l.W[j] += T(step * x) //nolint:unconvert // the conversion forbids a fused multiply-add
	}
}
