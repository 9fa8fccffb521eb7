// Package kernel holds the perceptron's inner loops, and picks their vector code by CPU.
//
// Every kernel makes the same updates as the reference loop, Learner.step. It may compute a score in
// any order. It trusts the score only outside the error bound of bound.go, and leaves the other rows
// to the reference. docs/contributing/kernels.md describes the loops.
package kernel

//go:generate go run -C ../asmgen ./kernel/amd64 -out ../kernel/backend_amd64.s
//go:generate go run -C ../asmgen ./kernel/arm64 -out ../kernel/backend_arm64.s

import (
	"fmt"
	"slices"
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

// Name names a kernel.
type Name string

// The kernels.
const (
	Auto      Name = "auto"
	AVX512    Name = "avx512"
	AVX2      Name = "avx2"
	NEON      Name = "neon"
	Vek       Name = "vek"
	Reference Name = "go"
)

// Names lists the kernels, fastest first.
var Names = []Name{AVX512, AVX2, NEON, Vek, Reference}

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

// backend is the assembly for one instruction set and element type. The generator describes each routine.
// Only vectorBytes and sequential are required. Vek and Reference have the zero backend.
type backend struct {
	vectorBytes int
	sequential  func(s *state)
	interleaved func(learners []*state) int
	tiled       func(learners []*state, from int) int
	accumulate  func(s *state, sum *float64, examples *dataset.Example, factors []float64)
	margins     func(s *state, into unsafe.Pointer)
	sparse      *sparseRoutines
}

// Kernel advances learners. It is for one goroutine.
type Kernel[T exact.Float] struct {
	name    Name
	backend backend
	team    sparseTeam[T]
}

// New returns the kernel of a name that Choose gave.
func New[T exact.Float](name Name) *Kernel[T] {
	return &Kernel[T]{name: name, backend: backendFor(name, sizeOf[T]())}
}

// Sequential advances one learner until it is Done.
func (k *Kernel[T]) Sequential(l *Learner[T]) {
	for !l.Done() {
		if l.sparse == nil && k.backend.sequential != nil {
			l.planPrefetch()
			k.backend.sequential(&l.state)
		} else if k.name != Reference {
			l.advanceInGo()
		}
		if !l.Done() {
			l.step()
		}
	}
}

// InterleavedRowBytes is the longest row that Interleaved takes.
const InterleavedRowBytes = 384

// Interleaved advances unrelated learners on dense rows of one width in turn until one is Done, and returns
// its index. Each must be allowed an update on every row of its segment. The others may have an update
// pending, so they must be passed to Interleaved again until they too are returned.
func (k *Kernel[T]) Interleaved(learners []*Learner[T]) int {
	if k.backend.interleaved == nil || len(learners) == 1 {
		l := learners[0]
		if l.pendingStep != 0 {
			addScaled(l, l.W, *slot[T](&l.pendingStep), dataset.Example(l.pendingRow/l.stride))
			l.pendingStep = 0
		}
		k.Sequential(l)
		return 0
	}
	for {
		i := k.backend.interleaved(statesOf(learners))
		if learners[i].Done() {
			return i
		}
		learners[i].step()
	}
}

// maxTiled is how many learners the assembly has bits for.
const maxTiled = 64

// Tiled advances learners that have begun on the same dense rows until all are Done, and reads each row once.
// Each must be allowed an update on every row of the segment.
func (k *Kernel[T]) Tiled(learners []*Learner[T]) {
	switch {
	case k.backend.tiled == nil:
		for _, l := range learners {
			k.Sequential(l)
		}
		return
	case len(learners) > maxTiled:
		k.Tiled(learners[:len(learners)/2])
		k.Tiled(learners[len(learners)/2:])
		return
	}
	tiles := (len(learners) + 2) / 3
	for _, l := range learners {
		l.planPrefetch()
		l.prefetch.step = (k.backend.vectorBytes+tiles-1)/tiles | 1
	}
	for next, end := learners[0].next, learners[0].end; next < end; {
		next = min(end, k.backend.tiled(statesOf(learners), next))
		for _, l := range learners {
			if l.unsure { // it finishes the window on its own
				l.unsure, l.end = false, next
				l.step()
				k.Sequential(l)
			}
			l.next, l.end = next, end
		}
	}
}
