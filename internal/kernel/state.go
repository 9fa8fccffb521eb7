package kernel

import (
	"slices"
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/sched/arena"
)

const (
	widestVector = 64 // bytes
	windowRows   = 4  // how many rows the assembly scores at once
)

// state is the part of a learner that the assembly reads and writes. A slot of type uint64 holds a T.
type state struct {
	tail [widestVector]byte // masks off what a row's last vector holds of the next row
	// A margin over upperBound is surely correct, and one under lowerBound surely a mistake.
	upperBound, lowerBound [4]uint64 // vectors of four T
	scores                 [4]uint64 //nolint:unused // the assembly keeps a window's here
	steps                  [4]uint64 // zero twice, then for y = +1 and y = -1
	bias                   uint64

	x, w               unsafe.Pointer // the last vector of row 0, and of the weights
	stride, first      int            // bytes from row to row, and from a row's last vector to its first
	prefetch           prefetch
	rowWeights         unsafe.Pointer // or nil
	examples           *dataset.Example
	next, end          int    // indices into examples
	log                *int32 // receives the index of each example that causes an update
	logged, maxUpdates int
	// Interleaved moves the bias as soon as it finds a mistake, and the weights in the learner's next turn.
	pendingStep uint64
	pendingRow  int  // as a byte offset
	unsure      bool // Tiled left the example at next to the reference
}

// locate points a state at dense rows and their weights, to be read in vectors of the given bytes.
func locate[T exact.Float](s *state, cells, w []T, vectorBytes int) {
	size := sizeOf[T]()
	_ = cells[:len(cells)+dataset.Overread/size] // the last row's last vector must lie within memory
	s.stride = len(w) * size
	last := (s.stride - 1) &^ (vectorBytes - 1)
	s.x = unsafe.Pointer(&cells[last/size])
	s.w = unsafe.Pointer(&w[last/size])
	s.first = -last
	copy(s.tail[:s.stride-last], allOnes)
}

var allOnes = slices.Repeat([]byte{0xff}, widestVector)

// statesOf views learners as their states, which come first in them.
func statesOf[T exact.Float](learners []*Learner[T]) []*state {
	return unsafe.Slice((**state)(unsafe.Pointer(&learners[0])), len(learners))
}

func sizeOf[T exact.Float]() int { return int(unsafe.Sizeof(T(0))) }

func slot[T exact.Float](s *uint64) *T { return (*T)(unsafe.Pointer(s)) }

func fourOf[T exact.Float](s *[4]uint64) *[4]T { return (*[4]T)(unsafe.Pointer(s)) }

// zeros returns n zeros that start on a cache line, followed by more up to a whole vector of any type.
// It reuses an earlier result if that has the capacity.
func zeros[T exact.Float](earlier []T, n int) []T {
	padded := (n + 15) &^ 15
	if cap(earlier) >= padded {
		clear(earlier[:padded])
		return earlier[:n]
	}
	store := make([]T, padded+widestVector/sizeOf[T]())
	return store[int(-uintptr(unsafe.Pointer(&store[0]))%widestVector)/sizeOf[T]():][:n]
}

// everyNth returns count values that lie spacing apart, reusing buffer.
func everyNth[T exact.Float](values []T, spacing, count int, buffer []float64) []float64 {
	if cap(buffer) < count {
		buffer = arena.MakeLarge[float64](count)
	}
	buffer = buffer[:count]
	for j := range buffer {
		buffer[j] = float64(values[j*spacing])
	}
	return buffer
}
