package kernel

import (
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
)

const (
	// maxTiled is how many learners the assembly has bits for.
	maxTiled = 64
	// minGramRowBytes is the shortest row for which a GramCache saves more than it reads.
	minGramRowBytes = 512
)

// GramCache keeps the products of each window's rows with one another, with which Tiled corrects the
// scores after an update. Most epochs have the same windows.
type GramCache struct{ entries []uint8 }

// NewGramCache returns an empty cache for x.
func NewGramCache[T exact.Float](from dataset.Allocator, x *dataset.Matrix) (GramCache, error) {
	if x.Width*sizeOf[T]() < minGramRowBytes || x.Sparse != nil {
		return GramCache{}, nil
	}
	// An entry is placed by its window's first row. It holds twice each row's number, then the products.
	entryBytes := windowRows * (4 + corrections*sizeOf[T]())
	entries, err := dataset.Make[uint8](from, (x.Rows/windowRows+1)*entryBytes)
	for at := 0; at < len(entries); at += entryBytes {
		entries[at] = 1 // odd, so it matches no window
	}
	return GramCache{entries}, err
}

// Tiled advances learners that have begun on the same dense rows until all are Done, and reads each row once.
// Each must be allowed an update on every row of the segment.
func (k *Kernel[T]) Tiled(learners []*Learner[T], grams GramCache) {
	switch {
	case k.backend.tiled == nil:
		for _, l := range learners {
			k.Sequential(l)
		}
		return
	case len(learners) > maxTiled:
		k.Tiled(learners[:len(learners)/2], grams)
		k.Tiled(learners[len(learners)/2:], grams)
		return
	}
	tiles := (len(learners) + 2) / 3
	for _, l := range learners {
		l.planPrefetch()
		l.prefetch.step = (k.backend.vectorBytes+tiles-1)/tiles | 1
		l.gramCache = unsafe.Pointer(unsafe.SliceData(grams.entries))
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
