package store

import (
	"context"
	"runtime/debug"
	"slices"
	"sync"
)

const (
	// minFetch serves the several small reads of a header or a footer with one request.
	minFetch = 32 << 10
	// maxFetch bounds the reading ahead.
	maxFetch = 4 << 20
	// nearGap is the most that is fetched only to be skipped. On the way to a header, which stands
	// for more reads nearby, it is headerGap: about what arrives in the time that a request takes.
	nearGap, headerGap = 128 << 10, 2 << 20
	// headerRead is the longest read that is taken for a header's.
	headerRead = 256
	// largeRead is worth a request of its own.
	largeRead = 512 << 10
)

// cacheSpace is the size of a bucket's cache: a small share of the heap's limit, which --memory sets.
func cacheSpace() int64 { return min(max(debug.SetMemoryLimit(-1)/8, 16<<20), 256<<20) }

// extent is a range of an object that has been fetched, or is on its way.
type extent struct {
	owner      object
	start, end int64
	ctx        context.Context // of the reader that asked for it
	content    func() ([]byte, error)
}

func (e *extent) holds(offset int64) bool { return e != nil && e.start <= offset && offset < e.end }

// extentCache keeps the latest extents of a bucket's objects. Readers share it, since an object is
// opened anew for its layout and for each part of its rows.
type extentCache struct {
	mutex           sync.Mutex
	byObject        map[object][]*extent
	queue           []*extent // oldest first
	bytes, capacity int64
}

func newExtentCache() *extentCache {
	return &extentCache{byObject: map[object][]*extent{}, capacity: cacheSpace()}
}

// find returns the extent that holds the start of a read, and plans one if need be. It returns nil
// for a read that is best fetched as it is.
//
// An extent that closely follows another is twice its size. So a reader that moves steadily forward
// needs few requests, and one that picks columns far apart fetches little more than it asked for.
func (c *extentCache) find(r *objectReader, offset, length int64, sequential bool) *extent {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var before *extent
	limit, gap := r.Size, int64(nearGap)
	if length <= headerRead {
		gap = headerGap
	}
	// A reader's own last extent outlives the cache's copy, so that many readers cannot starve each other.
	for _, e := range append(slices.Clip(c.byObject[r.object]), r.last.Load()) {
		switch {
		case e == nil:
		case e.holds(offset):
			return e
		case e.start > offset:
			limit = min(limit, e.start)
		case offset-e.end <= gap && (before == nil || e.end > before.end):
			before = e
		}
	}
	if length >= maxFetch || length > largeRead && !sequential {
		return nil
	}
	start, size := offset, int64(minFetch)
	if before != nil {
		start, size = before.end, max(size, min(2*(before.end-before.start), maxFetch))
	} else if offset >= r.Size-minFetch {
		start, limit = max(0, r.Size-minFetch), r.Size // a footer is read backwards
	}
	e := &extent{owner: r.object, start: start, end: min(max(start+size, offset+max(length, minFetch)), limit), ctx: r.ctx}
	e.content = sync.OnceValues(func() ([]byte, error) {
		content := make([]byte, e.end-e.start)
		return content, e.owner.bucket.Read(e.ctx, e.owner.Object, content, e.start)
	})
	c.add(e)
	return e
}

// cost counts a tiny extent as more than its bytes, which bounds the number of extents.
func (e *extent) cost() int64 { return max(e.end-e.start, 4<<10) }

func (c *extentCache) add(e *extent) {
	c.byObject[e.owner] = append(c.byObject[e.owner], e)
	c.queue = append(c.queue, e)
	c.bytes += e.cost()
	for c.bytes > c.capacity {
		c.unlist(c.queue[0])
		c.bytes -= c.queue[0].cost()
		c.queue[0], c.queue = nil, c.queue[1:]
	}
}

func (c *extentCache) unlist(e *extent) {
	c.byObject[e.owner] = slices.DeleteFunc(c.byObject[e.owner], func(other *extent) bool { return other == e })
	if len(c.byObject[e.owner]) == 0 {
		delete(c.byObject, e.owner)
	}
}

// forget drops an extent that could not be fetched, so that a later read tries again.
func (c *extentCache) forget(e *extent) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.unlist(e)
}
