// Package kernel holds the vector code that runs the perceptron's loop, and picks it by CPU.
//
// Every kernel makes the same updates as the reference loop, Lane.step. It scores rows in any order
// and precision, trusts a score only outside the error bound of Lane.setLimits, and leaves the other
// rows to the reference.
package kernel

//go:generate go run -C gen . -out ../routines_amd64.s

import (
	"fmt"
	"slices"
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
)

// Name names a kernel.
type Name string

// The kernels.
const (
	Auto      Name = "auto"
	AVX512    Name = "avx512"
	AVX2      Name = "avx2"
	Vek       Name = "vek"
	Reference Name = "go"
)

// Names lists the kernels, fastest first.
var Names = []Name{AVX512, AVX2, Vek, Reference}

// Available lists the kernels that this CPU can run, fastest first.
func Available() []Name {
	return append(assemblyKernels(), Vek, Reference)
}

// Choose resolves Auto, and refuses a kernel that this CPU cannot run.
func Choose(name Name) (Name, error) {
	available := Available()
	if name == Auto {
		return available[0], nil
	}
	if !slices.Contains(available, name) {
		return "", fmt.Errorf("this CPU cannot run the kernel %q, only %s", name, available)
	}
	return name, nil
}

// routines is the assembly for one instruction set and element type. See gen/ for what each does.
type routines struct {
	vector     int // bytes
	alone      func(s *state)
	steady     func(s *state)
	mixed      func(lanes []*state) int
	together   func(lanes []*state, from int) int
	apply      func(s *state, from int)
	accumulate func(s *state, sum *float64, examples *dataset.Example, factors []float64)
}

// Kernel advances lanes. It is for one goroutine.
type Kernel[T exact.Float] struct {
	name     Name
	assembly *routines // nil for Vek and Reference
}

// New returns the kernel of a name that Choose gave.
func New[T exact.Float](name Name) *Kernel[T] {
	return &Kernel[T]{name: name, assembly: assemblyFor(name, sizeOf[T]())}
}

// Alone advances a lane until it is Done.
func (k *Kernel[T]) Alone(l *Lane[T]) {
	l.boundError()
	l.planPrefetch()
	for end := l.end; k.assembly != nil && l.errsOften() && !l.Done(); l.end = end {
		k.assembly.steady(&l.state)
		l.end = min(end, l.next+windowRows) // the window that it stopped at
		k.branching(l)
	}
	k.branching(l)
}

// branching advances a lane until it is Done, in a loop that branches on each mistake.
func (k *Kernel[T]) branching(l *Lane[T]) {
	for !l.Done() {
		switch {
		case k.assembly != nil:
			k.assembly.alone(&l.state)
		case k.name == Vek:
			l.advanceOnVek()
		}
		if !l.Done() {
			l.step()
		}
	}
}

// errsOften reports a lane for which steady is quicker than branching, to judge by its last stretch. Longer
// rows make steady dearer, and it does not prefetch.
func (l *Lane[T]) errsOften() bool {
	return l.mistakeRate > 0.1+float64(l.stride)/800 && l.stride <= StreamedRowBytes && (l.near() || l.inOrder())
}

// MixedRowBytes is the longest row that Mixed takes.
const MixedRowBytes = 384

// Mixed advances unrelated lanes of one width in turn until one is Done, and returns its index. It
// suits short rows, where one lane would wait on its own sums and branches. Each lane needs room for
// an update on every row of its stretch, and must stay among the lanes until it is returned.
func (k *Kernel[T]) Mixed(lanes []*Lane[T]) int {
	if k.assembly == nil || len(lanes) == 1 {
		if l := lanes[0]; l.pendingStep != 0 {
			l.addRow(l.row(dataset.Example(l.pendingRow/l.stride)), *slot[T](&l.pendingStep))
			l.pendingStep = 0
		}
		k.Alone(lanes[0])
		return 0
	}
	for _, l := range lanes {
		l.boundError()
	}
	states := statesOf(lanes)
	for {
		i := k.assembly.mixed(states)
		if lanes[i].Done() {
			return i
		}
		lanes[i].step()
	}
}

// statesOf views lanes as their states, which come first in them.
func statesOf[T exact.Float](lanes []*Lane[T]) []*state {
	return unsafe.Slice((**state)(unsafe.Pointer(&lanes[0])), len(lanes))
}

// AccumulateRows is how many rows Accumulate takes at a time. It is slow with any that are left over.
const AccumulateRows = windowRows

// Accumulate adds factors[i]·x to sum for the lane's row x of each example, element by element and
// unfused. The sum needs the length Padded(width).
func (k *Kernel[T]) Accumulate(l *Lane[T], sum []float64, examples []dataset.Example, factors []float64) {
	if whole := len(examples) &^ (AccumulateRows - 1); k.assembly != nil && whole > 0 {
		k.assembly.accumulate(&l.state, &sum[0], &examples[0], factors[:whole])
		examples, factors = examples[whole:], factors[whole:]
	}
	for i, e := range examples {
		for j, x := range l.row(e) {
			sum[j] += float64(factors[i] * float64(x))
		}
	}
}
