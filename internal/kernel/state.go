package kernel

import (
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
)

const (
	widestVector = 64 // bytes
	windowRows   = 4  // how many rows the assembly scores at once
)

// state is the part of a learner that the assembly reads and writes. A slot of type uint64 holds a T.
type state struct {
	tail [widestVector]byte // masks off what a row's last vector holds of the next row
	// A margin over upperBound is surely right, and one under lowerBound surely a mistake.
	upperBound, lowerBound, scores [4]uint64 // vectors of four T
	steps                          [4]uint64 // zero twice, then for y = +1 and y = -1
	bias                           uint64

	x, w               unsafe.Pointer // the last vector of row 0, and of the weights
	stride, first      int            // bytes from row to row, and from a row's last vector to its first
	prefetch           prefetch
	rowWeights         unsafe.Pointer // or nil
	gramCache          unsafe.Pointer // for Tiled, or nil
	examples           *dataset.Example
	next, end          int    // indices into examples
	log                *int32 // receives the index of each example that causes an update
	logged, maxUpdates int
	// Interleaved moves the bias as soon as it finds a mistake, and the weights in the learner's next turn.
	pendingStep uint64
	pendingRow  int  // as a byte offset
	unsure      bool // Tiled left the example at next to the reference
}

// setRows points a state at the rows of a matrix, to be read in vectors of the given bytes.
func setRows[T exact.Float](s *state, cells []T, width, vectorBytes int) {
	size := sizeOf[T]()
	_ = cells[:len(cells)+dataset.Overread/size] // the last row's last vector must lie within memory
	s.stride = width * size
	last := (s.stride - 1) / vectorBytes * vectorBytes
	s.x, s.first = unsafe.Pointer(&cells[last/size]), -last
	for i := range s.stride - last {
		s.tail[i] = 0xff
	}
}

// statesOf views learners as their states, which come first in them.
func statesOf[T exact.Float](learners []*Learner[T]) []*state {
	return unsafe.Slice((**state)(unsafe.Pointer(&learners[0])), len(learners))
}

func sizeOf[T exact.Float]() int { return int(unsafe.Sizeof(T(0))) }

func slot[T exact.Float](s *uint64) *T { return (*T)(unsafe.Pointer(s)) }

func fourOf[T exact.Float](s *[4]uint64) *[4]T { return (*[4]T)(unsafe.Pointer(s)) }

// aligned returns n zeros that start on a cache line.
func aligned[T exact.Float](n int) []T {
	store := make([]T, n+widestVector/sizeOf[T]())
	return store[int(-uintptr(unsafe.Pointer(&store[0]))%widestVector)/sizeOf[T]():][:n]
}

// Padded returns the length of a vector of the given width that the kernels may write to.
func Padded(width int) int { return (width + 15) &^ 15 }
