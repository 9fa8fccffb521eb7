package kernel

import (
	"math"
	"unsafe"

	"github.com/klauspost/cpuid/v2"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
	"plabatch/internal/work"
)

const (
	// Seats is how many lanes a Panel takes.
	Seats = 8
	// ActRows is how many examples a Panel rehearses at a time. Its error grows with each update.
	ActRows = 1024

	maxPanelWidth, maxPanelBytes = 48, 16 << 20
	// sceneRows is how many examples the assembly reports on at once.
	sceneRows = 32
)

// panelRoutines is the assembly of a Panel, which is the same for each kernel that has any.
type panelRoutines struct {
	multiplyRows func(s *stage, cells *float32, windows int)
	rehearse     func(s *stage, cells *float32, windows int, into *scene)
	logScript    func(s *state, script *uint32, from, stop int)
}

// Panel takes unrelated lanes of one width through their examples side by side, a lane in each
// element of a vector. That suits short rows, where one lane would wait on its own sums and branches.
//
// It only rehearses, on a float32 copy, to find which examples will be mistakes. A lane then follows
// that script with its true rows and weights, and scores only the scenes with a margin in doubt.
type Panel[T exact.Float] struct {
	*stage
	kernel *Kernel[T]
	seats  [Seats]seat[T]

	// cells holds the examples a window at a time. Each column of y·x, then y, then the size of the
	// step has a vector for each of the window's rows. The rows' products with one another follow.
	cells []float32

	from, scenes int // where the act starts, and how many scenes each of its passes has
	script       [ActRows / sceneRows]scene
}

// stage is the part of a panel that the assembly reads and writes. The last index is the seat.
type stage struct {
	weights  [maxPanelWidth + 1][Seats]float32
	pending  [windowRows][Seats]float32 // the steps of the last window, which weights lacks
	head     [Seats]float32             // minus the threshold, so that a mistake comes out negative
	learning [Seats]int32               // all ones, or zero to make no updates
	updates  [Seats]int32               // so far in the act

	// The terms of the error bound.
	squaredNorm, growth, reach, excess, perUpdate, perScore [Seats]float32

	previous uintptr // the last window, in cells
	columns  int     // those that are scored
}

// scene is what a rehearsal found in sceneRows examples.
type scene struct {
	wrong    [Seats]uint32 // a bit for each example
	doubtful [Seats]uint32 // not zero if a margin was within the error bound
}

type seat[T exact.Float] struct {
	lane     *Lane[T]
	reach    float64
	rule     *Rule[T] // the one that the stage has
	copied   int      // the examples, padding included, that are in cells
	departed bool     // from the act's script, which is then void
}

// panelCells returns how many cells hold the given examples, which are whole windows.
func panelCells(rows, width int) int {
	const products = windowRows * (windowRows - 1) / 2
	return rows / windowRows * (windowRows*(width+2) + products) * Seats
}

// FitsPanel reports whether this kernel has a Panel, and the cache could feed one with matrices like x.
// Intel's third-level cache is too slow for that.
func (k *Kernel[T]) FitsPanel(x *dataset.Matrix) bool {
	cache := maxPanelBytes
	if cpuid.CPU.IsVendor(cpuid.Intel) {
		cache = cpuid.CPU.Cache.L2
	}
	return k.assembly != nil && x.Width <= maxPanelWidth && 4*panelCells(x.Rows, x.Width) <= cache
}

// NewPanel returns an empty panel for lanes with up to so many examples, in matrices that fit.
func (k *Kernel[T]) NewPanel(from dataset.Allocator, examples, width int) (*Panel[T], error) {
	cells, err := dataset.Make[float32](from, panelCells(examples+sceneRows, width))
	clear(cells) // stray denormals in an empty seat would slow the others
	s := (*stage)(unsafe.Pointer(&aligned[uint8](int(unsafe.Sizeof(stage{})))[0]))
	s.columns = width + 1
	return &Panel[T]{stage: s, kernel: k, cells: cells}, err
}

// Seat gives seat i to a lane that has begun a stretch, unless it is there already. Its examples must
// stay the same, and its steps too unless they are all zero. No ‖z‖ may exceed reach.
func (p *Panel[T]) Seat(i int, l *Lane[T], reach float64) {
	if p.seats[i].lane != l {
		p.seats[i] = seat[T]{lane: l, reach: reach}
	}
}

// copyScene writes the next scene of a seat's examples to cells. Past their end it repeats the last
// with a step of zero.
func (p *Panel[T]) copyScene(i int) {
	s := &p.seats[i]
	l, width, count := s.lane, len(s.lane.W), len(s.lane.examples)
	for at := s.copied; at < s.copied+sceneRows; at += windowRows {
		columns := unsafe.Slice((*[windowRows][Seats]float32)(unsafe.Pointer(&p.cells[panelCells(at, width)+i])), width+2)
		var rows [windowRows][]T
		var y [windowRows]float32
		for r := range windowRows {
			e := l.examples[min(at+r, count-1)]
			rows[r], y[r] = l.row(e), float32(e.Y())
			columns[width][r][0], columns[width+1][r][0] = y[r], y[r]*float32(l.Step(e))
			if at+r >= count {
				columns[width+1][r][0] = 0
			}
		}
		a, b, c, d := rows[0][:width], rows[1][:width], rows[2][:width], rows[3][:width]
		for j := range columns[:width] {
			column := &columns[j]
			column[0][0], column[1][0] = y[0]*float32(a[j]), y[1]*float32(b[j])
			column[2][0], column[3][0] = y[2]*float32(c[j]), y[3]*float32(d[j])
		}
	}
	s.copied += sceneRows
}

// Leave empties seat i.
func (p *Panel[T]) Leave(i int) { p.seats[i].lane = nil }

// Rehearse writes the script of the act that starts at the example from. Each lane with that many
// examples must have come so far. If the act has room, it takes in up to so many whole passes, between
// which nothing else may happen to a lane. It returns how many passes it touches.
func (p *Panel[T]) Rehearse(from, passes int) int {
	end := 0
	for i := range p.seats {
		if l := p.seats[i].lane; l != nil && len(l.examples) > from {
			end = max(end, len(l.examples))
			p.enter(i)
		}
	}
	p.from, p.pending, p.updates = from, [windowRows][Seats]float32{}, [Seats]int32{}
	p.previous = address(&p.cells[panelCells(from, p.columns-1)])
	p.scenes = work.SpanCount(min(end-from, ActRows), sceneRows)
	passes = max(min(passes, len(p.script)/work.SpanCount(end, sceneRows)), 1)
	for pass := range passes {
		for k := range p.scenes {
			at := from + k*sceneRows
			cells := &p.cells[panelCells(at, p.columns-1)]
			if pass == 0 && p.copyNewcomers(at) {
				panelAssembly.multiplyRows(p.stage, cells, sceneRows/windowRows)
			}
			panelAssembly.rehearse(p.stage, cells, (min(end-at, sceneRows)+windowRows-1)/windowRows, &p.script[pass*p.scenes+k])
		}
	}
	return passes
}

// copyNewcomers completes the scene that starts at the given example, and reports whether it had to.
// A scene at a time, the seats share each visit to memory.
func (p *Panel[T]) copyNewcomers(at int) (changed bool) {
	for i := range p.seats {
		if s := &p.seats[i]; s.lane != nil && s.copied == at {
			p.copyScene(i)
			changed = true
		}
	}
	return changed
}

// enter copies a lane's weights and rule to the stage.
func (p *Panel[T]) enter(i int) {
	s := &p.seats[i]
	l, weights := s.lane, p.weights[:len(s.lane.W)]
	for j, w := range l.W {
		weights[j][i] = float32(w)
	}
	p.weights[len(l.W)][i] = float32(*l.Bias())
	p.squaredNorm[i], s.departed = float32(l.squaredNormAfter(l.logged)*1.005+leastSquare), false
	if s.rule != l.rule {
		s.rule = l.rule
		p.setRule(i)
	}
}

// leastSquare keeps the squares in the error bound from underflow.
const leastSquare = 0x1p-120

// setRule copies a lane's rule to the stage, with the terms of its error bound.
//
// After k updates in an act, ‖(w, b)‖ ≤ N = √(squaredNorm + k·growth), as in Lane.NormAfter. An update
// rounds the stage's weights by u·N, and in float32 the lane's too. It also rounds step·z twice at
// most, by u·stride each, where stride bounds ‖step·z‖. A score's terms, with its three patches,
// total at most M = (N + 3·stride)·reach + threshold, so an update adds the error of one or two
// roundings of M. The score itself takes a rounding for each column, and fewer than 12 for narrowing
// and patches. The assembly computes exact.Slack for that depth as
//
//	(k·perUpdate + perScore)·(N·reach + excess)
//
// The second factor is 4·M, so that it overflows where Slack is infinite.
func (p *Panel[T]) setRule(i int) {
	l, reach := p.seats[i].lane, p.seats[i].reach
	stride, threshold := l.maxStep*reach, l.rule.Threshold
	p.growth[i] = float32(l.growthWithin(reach) + leastSquare)
	if l.rule.Integral && threshold == 0 {
		threshold = 0.5 // margins are whole numbers, so ties need no second look
	}
	p.head[i], p.learning[i] = float32(-threshold), -1
	if l.maxStep == 0 {
		p.learning[i] = 0
	}

	const underflow = 0x1p-100 // pays for steps that are too small for float32
	excess := (3*stride+underflow*reach)*reach + threshold
	if reach*reach >= exact.LimitsOf[float32]().Huge {
		excess = math.Inf(1) // the product of two rows might overflow
	}
	p.reach[i], p.excess[i] = float32(4*reach), float32(4*excess)
	p.perUpdate[i] = float32(exact.Slack[float32](8/sizeOf[T](), 0.25))
	p.perScore[i] = float32(exact.Slack[float32](p.columns+12, 0.25))
}

// Follow advances the lane in seat i until it is Done or the act's given pass ends. It needs room
// for an update on every row of its stretch.
func (p *Panel[T]) Follow(i, pass int) {
	s := &p.seats[i]
	l, end := s.lane, s.lane.end
	for stop := min(end, p.from+ActRows); l.next < stop; {
		start := l.next &^ (sceneRows - 1)
		found, first, logged := &p.script[pass*p.scenes+(start-p.from)/sceneRows], l.next, l.logged
		if !s.departed && found.doubtful[i] == 0 {
			if panelAssembly.logScript(&l.state, &found.wrong[i], start, stop); l.logged > logged {
				p.kernel.assembly.apply(&l.state, logged)
			}
			continue
		}
		l.end = min(stop, start+sceneRows)
		p.kernel.Alone(l)
		differences := found.wrong[i] >> (first - start) & (1<<(l.end-first) - 1)
		for _, at := range l.updates[logged:l.logged] {
			differences ^= 1 << (int(at) - first)
		}
		l.end, s.departed = end, s.departed || differences != 0
	}
}
