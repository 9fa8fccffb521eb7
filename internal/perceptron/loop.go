package perceptron

import (
	"github.com/klauspost/cpuid/v2"

	"plabatch/internal/kernel"
)

// loop is one of the kernel's ways to advance learners. The choice never changes a result.
type loop int

const (
	sequential  loop = iota // one learner at a time
	interleaved             // a few learners in turn, without branching on mistakes
	tiled                   // several learners against the same rows
)

// Each limit is about where two loops take the same time. To measure one again, move it and run the mode of
// bench's BenchmarkKernel that its comment names, with the shape set on either side of the limit.
const (
	// minTiledPeers learners on the same short rows gain more from tiles than from interleaving (late-short).
	minTiledPeers = 6
	// With under one mistake in rareMistakeRows, branching on them beats interleaving (groups).
	rareMistakeRows = 24
	// Interleaved does not prefetch. It needs data of up to cachedBytes, or rows of up to streamedRowBytes
	// that come in the order of memory, which the processor fetches by itself (default-pairs).
	cachedBytes, streamedRowBytes = 4 << 20, 128
	// From longRowBytes, Tiled's even prefetching is faster even for one learner, on uncached rows (one).
	longRowBytes = 512
	// Interleaving three or six unrelated learners is about 4% slower than maxInterleaved (default-groups).
	maxInterleaved = 4
	// On sparse rows, a vector of learners side by side takes as long as 3.3 separate ones (default-words).
	minSparseTeam = 4
)

// chooseLoop returns the fastest loop for the learner's current pass. team is how many learners take the data's
// blocks in this order, and peers how many of those, this one included, take the same rows. The leader is the
// first of its team to read each segment.
func (l *learner[T]) chooseLoop(team, peers int, leader bool) loop {
	d, order := l.data, l.options.Order
	halfOfRows := l.takesEveryRow() || order != Random && 2*l.rows() >= len(d.indices)
	// A copy is made in the base order, so each of its blocks is contiguous.
	inMemoryOrder := order == Cyclic || order == Shuffle && d.copied
	rareMistakes := l.history.epochs > 0 && l.history.last*rareMistakeRows < int64(l.rows())
	canInterleave := d.cached() || d.rowBytes <= streamedRowBytes && inMemoryOrder
	streamsLongRows := d.rowBytes >= longRowBytes && d.bytes > kernel.UncachedBytes && inMemoryOrder
	switch sparse := d.trained.Sparse != nil; {
	case sparse && halfOfRows && team >= minSparseTeam:
		return tiled
	case sparse || l.screen.active:
		return sequential
	case canInterleave && !rareMistakes && peers < minTiledPeers:
		return interleaved
	case peers > 1 || streamsLongRows && leader && halfOfRows:
		return tiled
	}
	return sequential
}

// cached reports short rows that stay in cache from pass to pass.
func (d *Data) cached() bool {
	return d.rowBytes <= kernel.InterleavedRowBytes && d.bytes <= cachedBytes
}

// interleavedCacheBytes is how much data may be interleaved at once, or 0 for any amount. Intel's
// third-level cache is too slow to feed the loop, so there the data must fit in the second.
var interleavedCacheBytes = func() int {
	if cpuid.CPU.IsVendor(cpuid.Intel) {
		return max(cpuid.CPU.Cache.L2, 0) * 3 / 4
	}
	return 0
}()

// interleaveCount returns how many learners to interleave, each on its own data of the given size.
func interleaveCount(dataBytes, cacheBytes int) int {
	switch fit := cacheBytes / dataBytes; fit {
	case 0: // not even one fits, so a limit would not help
		return maxInterleaved
	case 2: // two hide too little latency to be faster
		return 1
	default:
		return min(fit, maxInterleaved)
	}
}
