package kernel

import "math/bits"

const (
	// Rows in order beyond cachedBytes come from memory, and are fetched spanBytes at a time. Other rows
	// are asked for about leadBytes ahead.
	cachedBytes, spanBytes, leadBytes = 16 << 20, 64 << 10, 8 << 10
	// Short rows in order, within nearBytes, do not repay asking for.
	shortRowBytes, nearBytes = 256, 4 << 20
	// StreamedRowBytes is the longest row that the processor fetches in time unasked, if rows come in order.
	StreamedRowBytes = 128
	// Alone asks for no more of a row than its first prefetchedBytes. The processor follows on by itself.
	prefetchedBytes = 512
)

// prefetch tells the assembly which four rows to ask for at the example i. They are gap apart, from
// (i | spanMask) + (i & spanMask)/4 + lead on. So with a span, which is a power of two, it fetches the
// four quarters of the next span side by side. One core draws four streams faster than one.
type prefetch struct {
	spanMask, lead, gap int
	last                int  // the last example that the first of the four may be
	rowEnd              int  // the column at which Alone stops
	step                int  // bytes that Together moves on by, for each vector of a tile
	wanted              bool // by Alone
}

// inOrder reports whether the lane's next rows seem to follow one another in memory.
func (l *Lane[T]) inOrder() bool {
	next := l.examples[l.next:cap(l.examples)]
	return uint(next[windowRows].Row()-next[0].Row()) <= 2*windowRows
}

func (l *Lane[T]) near() bool { return len(l.examples)*l.stride <= nearBytes }

// streams reports a lane that reads rows in order, and too many to stay in cache from pass to pass.
func (l *Lane[T]) streams() bool { return len(l.examples)*l.stride > cachedBytes && l.inOrder() }

func (l *Lane[T]) planPrefetch() {
	p, rowBits := &l.prefetch, bits.Len(uint(l.stride-1))
	p.spanMask, p.lead, p.gap = 0, min(max(leadBytes>>rowBits, 2*windowRows), Lookahead-2*windowRows), 1
	if l.streams() {
		span := max(spanBytes>>rowBits, 2*windowRows)
		p.spanMask, p.lead, p.gap = span-1, 1, span/4
	}
	p.last = len(l.examples) + Lookahead - windowRows*p.gap
	p.rowEnd = l.first + min(l.stride+(-l.stride&63), prefetchedBytes)
	p.wanted = l.stride > shortRowBytes || !l.near() || !l.inOrder()
}
