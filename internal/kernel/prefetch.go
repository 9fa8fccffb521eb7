package kernel

import "math/bits"

const (
	// UncachedBytes is the size past which rows come from memory in each pass, and not from cache.
	UncachedBytes = 16 << 20
	// Uncached rows that come in order are prefetched spanBytes at a time, and other rows leadBytes ahead.
	spanBytes, leadBytes = 64 << 10, 8 << 10
	// Rows of up to shortRowBytes that come in order, and total at most nearBytes, need no prefetching.
	shortRowBytes, nearBytes = 256, 4 << 20
	// Sequential prefetches only the first prefetchedBytes of a row. The processor fetches the rest by itself.
	prefetchedBytes = 512
)

// prefetch tells the assembly which four rows to prefetch at the example i. They are spacing apart, from
// (i | spanMask) + (i & spanMask)/4 + lead on. So with a span, which is a power of two, it fetches the
// four quarters of the next span side by side. One core draws four streams faster than one.
type prefetch struct {
	spanMask, lead, spacing int
	last                    int  // the last example that the first of the four may be
	rowEnd                  int  // the column at which Sequential stops
	step                    int  // bytes that Tiled moves on by, for each vector of a tile
	wanted                  bool // by Sequential
}

// inOrder reports whether the learner's next rows seem to follow one another in memory.
func (l *Learner[T]) inOrder() bool {
	next := l.list[l.next:cap(l.list)]
	return uint(next[windowRows].Row()-next[0].Row()) <= 2*windowRows
}

func (l *Learner[T]) planPrefetch() {
	p, rowBits := &l.prefetch, bits.Len(uint(l.stride-1))
	p.spanMask = 0
	p.lead = min(max(leadBytes>>rowBits, 2*windowRows), Lookahead-2*windowRows)
	p.spacing = 1
	bytes, inOrder := len(l.list)*l.stride, l.inOrder()
	if bytes > UncachedBytes && inOrder {
		span := max(spanBytes>>rowBits, 2*windowRows)
		p.spanMask, p.lead, p.spacing = span-1, 1, span/4
	}
	p.last = len(l.list) + Lookahead - windowRows*p.spacing
	p.rowEnd = l.first + min(l.stride+(-l.stride&63), prefetchedBytes)
	p.wanted = l.stride > shortRowBytes || bytes > nearBytes || !inOrder
}
