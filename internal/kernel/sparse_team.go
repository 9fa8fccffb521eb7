package kernel

import (
	"math/bits"
	"slices"
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

// vectorLanes is how many learners the assembly for sparse rows takes at a time.
const vectorLanes = 8

// sparseRow is a row as the assembly reads it.
type sparseRow struct {
	dense   unsafe.Pointer
	width   int
	columns *uint32
	values  *float64 // nil if every entry is 1
	count   int
}

// sparseRoutines work on vectorLanes learners whose weights lie side by side, spacing bytes from one
// feature to the next. The last argument has an element for each learner.
type sparseRoutines struct {
	score      func(row *sparseRow, w unsafe.Pointer, spacing int, scores unsafe.Pointer)
	update     func(row *sparseRow, w unsafe.Pointer, spacing int, steps unsafe.Pointer)
	accumulate func(row *sparseRow, sum unsafe.Pointer, spacing int, factors unsafe.Pointer)
}

// sparseTeam holds the weights of learners on the same sparse rows side by side: those of feature j are
// weights[j·lanes:][:lanes]. One cache miss and one vector instruction then serve several learners.
type sparseTeam[T exact.Float] struct {
	routines *sparseRoutines
	x        *dataset.Matrix
	cells    []T
	lanes    int // a multiple of vectorLanes
	weights  []T
	totals   []float64 // the learners' sums of rows, laid out as weights

	// The assembly's arguments are fields, since they would escape to the heap from the stack.
	row           sparseRow
	scores, steps [vectorLanes]T

	// AccumulateUpdates' factors for the last segment are pending in a matrix of rows by lanes.
	rows    []dataset.Example
	factors []float64
	pending []bool // whether each vector of factors has any
}

// ResetTeam is Reset for learners that TiledSparse will take over the sparse rows of x. Their weights are valid
// until the next call. Only with sums may they accumulate rows.
func (k *Kernel[T]) ResetTeam(learners []*Learner[T], x *dataset.Matrix, from dataset.Allocator, sums bool) (err error) {
	if k.backend.sparse == nil || len(learners) < 2 || x.Features() == 0 {
		for _, l := range learners {
			k.Reset(l, x)
		}
		return nil
	}
	t, bound := &k.team, k.newErrorBound(x)
	t.routines, t.x, t.cells = k.backend.sparse, x, dataset.Cells[T](x)
	t.lanes, t.factors, t.pending = (len(learners)+vectorLanes-1)&^(vectorLanes-1), nil, nil
	// The allocator's huge pages matter here, since features are read in no order.
	if t.weights, err = dataset.Grow(from, t.weights, x.Features()*t.lanes); err == nil && sums {
		t.totals, err = dataset.Grow(from, t.totals, len(t.weights))
	}
	if err != nil {
		return err
	}
	clear(t.weights)
	clear(t.totals)
	for lane, l := range learners {
		l.reset(x, bound)
		l.W, l.spacing, l.team, l.lane = t.weights[lane:], t.lanes, t, lane
		if sums {
			l.sum.total = t.totals[lane:]
		}
	}
	return nil
}

func (t *sparseTeam[T]) selectRow(row int) {
	columns, values := t.x.Sparse.Row(row)
	t.row = sparseRow{
		unsafe.Pointer(unsafe.SliceData(t.cells[row*t.x.Width:])), t.x.Width,
		unsafe.SliceData(columns), unsafe.SliceData(values), len(columns),
	}
}

// TiledSparse is Tiled for some of the learners of ResetTeam, in the same order. Each one's segment is some
// of rows, in that order.
func (k *Kernel[T]) TiledSparse(learners []*Learner[T], rows []dataset.Example) {
	t := learners[0].team
	if t == nil {
		for _, l := range learners {
			k.Sequential(l)
		}
		return
	}
	t.flush()
	t.rows = append(t.rows[:0], rows...)
	var vectors [][]*Learner[T]
	for i, l := range learners {
		l.indices = slices.Grow(l.indices[:0], len(l.updates))[:len(l.updates)]
		if i == 0 || l.lane/vectorLanes != learners[i-1].lane/vectorLanes {
			vectors = append(vectors, learners[i:i])
		}
		last := &vectors[len(vectors)-1]
		*last = (*last)[:len(*last)+1]
	}
	for index, e := range rows {
		t.selectRow(e.Row())
		for _, vector := range vectors {
			t.visit(vector, e.Row(), int32(index))
		}
	}
}

// visit takes the learners of one vector past the selected row, if that is their next.
func (t *sparseTeam[T]) visit(learners []*Learner[T], row int, index int32) {
	w := unsafe.Pointer(&t.weights[learners[0].lane&^(vectorLanes-1)])
	spacing := t.lanes * sizeOf[T]()
	t.routines.score(&t.row, w, spacing, unsafe.Pointer(&t.scores))
	var mistakes uint // a bit mask avoids a branch for each learner
	for i, l := range learners {
		e := l.list[:l.next+1][l.next]
		if e.Row() != row || l.next == l.end {
			continue
		}
		margin := T(int32(e)>>31|1) * (t.scores[l.lane%vectorLanes] + *l.Bias())
		correct := bit(margin > fourOf[T](&l.upperBound)[0])
		wrong := bit(margin < fourOf[T](&l.lowerBound)[0])
		if correct|wrong == 0 {
			wrong = bit(!l.isCorrect(e))
		}
		mistakes |= wrong << (i % vectorLanes)
		l.next++
	}
	if mistakes == 0 {
		return
	}
	t.steps = [vectorLanes]T{}
	for ; mistakes != 0; mistakes &= mistakes - 1 {
		l := learners[bits.TrailingZeros(mistakes)]
		step := l.Step(l.list[l.next-1])
		t.steps[l.lane%vectorLanes] = step
		*l.Bias() += step
		l.updates[l.logged], l.indices[l.logged] = int32(l.next-1), index
		l.logged++
	}
	t.routines.update(&t.row, w, spacing, unsafe.Pointer(&t.steps))
}

func bit(b bool) uint {
	if b {
		return 1
	}
	return 0
}

// postpone defers a learner's factors so that flush adds all lanes at once. It reports false if the learner
// took its segment alone.
func (t *sparseTeam[T]) postpone(l *Learner[T], factors []float64) bool {
	if len(l.indices) == 0 {
		t.flush() // the caller adds its rows next, and order matters
		return false
	}
	if cells := len(t.rows) * t.lanes; len(t.factors) < cells {
		t.factors, t.pending = make([]float64, cells), make([]bool, cells/vectorLanes)
	}
	for i, factor := range factors {
		at := int(l.indices[i])*t.lanes + l.lane
		t.factors[at], t.pending[at/vectorLanes] = factor, true
	}
	return true
}

// flush adds the rows whose factors are pending.
func (t *sparseTeam[T]) flush() {
	vectors := t.lanes / vectorLanes
	for i, isPending := range t.pending {
		if isPending {
			factors := (*[vectorLanes]float64)(t.factors[i*vectorLanes:])
			t.selectRow(t.rows[i/vectors].Row())
			t.routines.accumulate(&t.row, unsafe.Pointer(&t.totals[i%vectors*vectorLanes]), 8*t.lanes, unsafe.Pointer(factors))
			*factors, t.pending[i] = [vectorLanes]float64{}, false
		}
	}
}
