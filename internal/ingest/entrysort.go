package ingest

import (
	"math/bits"
	"sync"

	"plabatch/internal/feature"
	"plabatch/internal/ingest/scalar"
)

// entryKey packs an entry's row, code and index, from the top down. The row and the index count from
// the first that was given to the sorter.
type entryKey uint64

const (
	keyIndexBits = 29 // beyond maxPending
	keyCodeBits  = 24 // as feature.MaxFeatures
	// sortRows and sortEntries bound one sort, so that it stays in the cache. A single row may have more entries.
	sortRows    = 1 << (64 - keyCodeBits - keyIndexBits)
	sortEntries = 1 << 14
)

func (k entryKey) row() int     { return int(k >> (keyCodeBits + keyIndexBits)) }
func (k entryKey) code() uint32 { return uint32(k>>keyIndexBits) % (1 << keyCodeBits) }
func (k entryKey) index() int   { return int(k % (1 << keyIndexBits)) }

// repeats reports whether two entries have the same row and code.
func (k entryKey) repeats(other entryKey) bool { return (k^other)>>keyIndexBits == 0 }

// entrySorter puts the entries of many rows in order at once. A radix sort of them all has none of
// the mispredicted branches of sorting row by row, which would slow a job on bags of words by a quarter.
type entrySorter struct {
	keys, spare []entryKey
	// For each digit of a key, the count of each of its values, and then where the next such key goes.
	low, high [1 << (keyCodeBits / 2)]uint32
	rows      [sortRows]uint32
}

var sorters = sync.Pool{New: func() any { return new(entrySorter) }}

// sort takes the rows of e from first to some end. It returns their keys in order, without the entries
// whose codes are not below width. The keys are valid until the next call.
func (s *entrySorter) sort(e *feature.Entries, first, width int) (keys []entryKey, end int) {
	starts := e.Starts[first : min(e.Rows, first+sortRows)+1]
	rows := 1
	for rows+1 < len(starts) && starts[rows+1]-starts[0] <= sortEntries {
		rows++
	}
	codes := e.Codes[starts[0]:starts[rows]]
	digitBits := uint(bits.Len(uint(max(width, 1)-1))+1) / 2
	low, high, mask := s.low[:1<<digitBits], s.high[:1<<digitBits], uint32(1)<<digitBits-1
	clear(low)
	clear(high)
	keys, n := scalar.Resize(s.keys, len(codes)), 0
	for row := range rows {
		s.rows[row] = uint32(n)
		for i, to := starts[row]-starts[0], starts[row+1]-starts[0]; i < to; i++ {
			if code := codes[i]; int(code) < width {
				keys[n] = (entryKey(row)<<keyCodeBits|entryKey(code))<<keyIndexBits | entryKey(i)
				low[code&mask]++
				high[code>>(digitBits%32)]++
				n++
			}
		}
	}
	keys, spare := keys[:n], scalar.Resize(s.spare, n)
	distribute(spare, keys, startsOf(low), keyIndexBits)
	distribute(keys, spare, startsOf(high), keyIndexBits+digitBits)
	distribute(spare, keys, s.rows[:], keyIndexBits+keyCodeBits)
	s.keys, s.spare = keys, spare
	return spare, first + rows
}

// startsOf replaces each count with the sum of those before it.
func startsOf(counts []uint32) []uint32 {
	var sum uint32
	for i, count := range counts {
		counts[i], sum = sum, sum+count
	}
	return counts
}

// distribute is a pass of a radix sort. The digit is at shift, and has as many values as next has elements.
func distribute(to, from []entryKey, next []uint32, shift uint) {
	mask := entryKey(len(next) - 1)
	shift %= 64
	// Four at a time, so that the stores do not hold up the loads that follow them.
	for ; len(from) >= 4; from = from[4:] {
		a, b, c, d := from[0], from[1], from[2], from[3]
		i, j, k, l := take(&next[a>>shift&mask]), take(&next[b>>shift&mask]), take(&next[c>>shift&mask]), take(&next[d>>shift&mask])
		to[i], to[j], to[k], to[l] = a, b, c, d
	}
	for _, key := range from {
		to[take(&next[key>>shift&mask])] = key
	}
}

func take(next *uint32) uint32 {
	index := *next
	*next = index + 1
	return index
}
