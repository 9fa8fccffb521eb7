package store

import (
	"context"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
)

// object is the content of a file in a bucket.
type object struct {
	bucket *bucket
	Object
}

func (o object) open(ctx context.Context, _ string) (handle, error) {
	return &objectReader{object: o, ctx: ctx}, nil
}

// objectReader reads an object through its bucket's cache.
type objectReader struct {
	object
	ctx  context.Context
	last atomic.Pointer[extent]
	next atomic.Int64 // where the last read ended
}

func (r *objectReader) Close() error { return nil }

func (r *objectReader) readFull(p []byte, offset int64) error {
	sequential := r.next.Swap(offset+int64(len(p))) == offset
	for len(p) > 0 {
		e := r.bucket.cache.find(r, offset, int64(len(p)), sequential)
		if e == nil {
			return r.bucket.Read(r.ctx, r.Object, p, offset)
		}
		content, err := e.content()
		if err != nil {
			r.bucket.cache.forget(e)
			if e.ctx.Err() != nil && r.ctx.Err() == nil {
				continue // only the reader that requested the extent was cancelled
			}
			return err
		}
		r.last.Store(e)
		n := copy(p, content[offset-e.start:])
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

const (
	// minFetch lets one request serve the several small reads of a header or a footer.
	minFetch = 32 << 10
	// maxFetch bounds the read-ahead.
	maxFetch = 4 << 20
	// nearGap is the largest gap between reads that is fetched to coalesce them. Before a header, which
	// predicts more reads nearby, the limit is headerGap: about the bandwidth-delay product of a request.
	nearGap, headerGap = 128 << 10, 2 << 20
	// headerRead is the longest read that is assumed to be of a header.
	headerRead = 256
	// largeRead is worth a request of its own.
	largeRead = 512 << 10
)

// cacheSpace is the size of a bucket's cache: a small share of the heap's limit, which --memory sets.
func cacheSpace() int64 { return min(max(debug.SetMemoryLimit(-1)/8, 16<<20), 256<<20) }

// extent is a byte range of an object that has been fetched, or is being fetched.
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

// find returns the extent that holds the start of a read, and adds one if need be. It returns nil for a read
// that should bypass the cache.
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
	// A reader keeps its last extent after eviction, so that many readers cannot thrash the cache.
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

// cost has a minimum, which bounds the number of extents.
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
