package kernel

import (
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
)

const (
	// maxTogether is how many lanes the assembly has bits for.
	maxTogether = 64
	// leastGramRowBytes is the shortest row for which Grams saves more than it reads.
	leastGramRowBytes = 512
)

// Grams keeps the products of each window's rows with one another, which Together needs after an
// update. Most epochs have the same windows.
type Grams struct{ entries []uint8 }

// NewGrams returns an empty Grams for x.
func NewGrams[T exact.Float](from dataset.Allocator, x *dataset.Matrix) (Grams, error) {
	if x.Width*sizeOf[T]() < leastGramRowBytes {
		return Grams{}, nil
	}
	// An entry is placed by its window's first row. It holds twice each row's number, then the products.
	entryBytes := windowRows * (4 + (windowRows-1)*sizeOf[T]())
	entries, err := dataset.Make[uint8](from, (x.Rows/windowRows+1)*entryBytes)
	for at := 0; at < len(entries); at += entryBytes {
		entries[at] = 1 // matches no window
	}
	return Grams{entries}, err
}

// gainsFromTiles reports a lane that is quicker in Together even on its own, since that prefetches
// long rows evenly.
func (l *Lane[T]) gainsFromTiles() bool { return l.stride >= prefetchedBytes && l.streams() }

// Together advances lanes that have begun on the same rows of one matrix until all are Done,
// reading each row once. Each lane needs room for an update on every row of the stretch.
func (k *Kernel[T]) Together(lanes []*Lane[T], grams Grams) {
	switch {
	case k.assembly == nil || len(lanes) == 0 || len(lanes) == 1 && !lanes[0].gainsFromTiles():
		for _, l := range lanes {
			k.Alone(l)
		}
		return
	case len(lanes) > maxTogether:
		k.Together(lanes[:len(lanes)/2], grams)
		k.Together(lanes[len(lanes)/2:], grams)
		return
	}
	tiles := (len(lanes) + 2) / 3
	for _, l := range lanes {
		l.boundError()
		l.planPrefetch()
		l.prefetch.step = (k.assembly.vector+tiles-1)/tiles | 1
		l.grams = unsafe.Pointer(unsafe.SliceData(grams.entries))
	}
	for next, end := lanes[0].next, lanes[0].end; next < end; {
		next = min(end, k.assembly.together(statesOf(lanes), next))
		for _, l := range lanes {
			if l.unsure {
				l.unsure, l.end = false, next
				l.step()
				k.Alone(l)
			}
			l.next, l.end = next, end
		}
	}
}
