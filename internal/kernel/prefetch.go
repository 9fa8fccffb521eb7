package kernel

import "math/bits"

const (
	// Rows beyond cachedBytes come from memory, and are asked for a long span ahead.
	cachedBytes                   = 8 << 20
	shortSpanBytes, longSpanBytes = 4 << 10, 64 << 10
	leastSpan                     = 2 * windowRows
	// Alone asks for no more of a row than its first prefetchedBytes. The processor follows on by itself.
	prefetchedBytes = 512
)

// prefetch tells the assembly which rows to ask for. It cuts the examples into spans, whose length is
// a power of two, and while it works on one it fetches the four quarters of the next side by side.
type prefetch struct {
	spanMask, quarterSpan int
	lastLater             int // the last example that the first quarter may reach
	rowEnd                int // the column at which Alone stops
	step                  int // bytes that Together moves on by, for each vector of a tile
}

// fromMemory reports a lane whose rows are too many to stay in cache from pass to pass.
func (l *Lane[T]) fromMemory() bool { return len(l.examples)*l.stride > cachedBytes }

func (l *Lane[T]) planPrefetch() {
	spanBytes, examples := shortSpanBytes, len(l.examples)+Lookahead
	if l.fromMemory() {
		spanBytes = longSpanBytes
	}
	span := max(spanBytes>>bits.Len(uint(l.stride-1)), leastSpan)
	span = min(span, 1<<(bits.Len(uint(examples))-2))
	l.prefetch.spanMask, l.prefetch.quarterSpan, l.prefetch.lastLater = span-1, span/4, examples-span
	l.prefetch.rowEnd = l.first + min(l.stride+(-l.stride&63), prefetchedBytes)
}
