package metrics

import (
	"cmp"
	"math/bits"
	"slices"

	"plabatch/internal/dataset"
)

const maxDigitBits, maxInsertion = 11, 24

// sortByMagnitude is a stable sort, several times as fast as by comparisons. It spreads the magnitudes linearly over
// two digits, sorts by those, and then sorts each run that shares them. scratch is as long as entries.
func sortByMagnitude[E entry](entries, scratch []E, depth int) {
	const maxDepth, cachedEntries = 6, 1 << 17
	if len(entries) <= maxInsertion {
		for i := 1; i < len(entries); i++ {
			e, j := entries[i], i
			for ; j > 0 && entries[j-1][0]>>1 > e[0]>>1; j-- {
				entries[j] = entries[j-1]
			}
			entries[j] = e
		}
		return
	}
	least, greatest := entries[0][0], entries[0][0]
	for _, e := range entries {
		least, greatest = min(least, e[0]), max(greatest, e[0])
	}
	// A list that outgrows the cache is first cut by one short digit.
	digitBits, digits := uint(min((bits.Len(uint(len(entries)))+5)/2, maxDigitBits)), uint(2)
	if len(entries) > cachedEntries {
		digitBits, digits = 7, 1
	}
	low := magnitude(least)
	perUnit := (float64(int(1)<<(digits*digitBits)) - 0.5) / (magnitude(greatest) - low)
	if least>>1 == greatest>>1 {
		return
	} else if depth == maxDepth || perUnit == 0 || dataset.NotFinite(perUnit) {
		slices.SortStableFunc(entries, func(a, b E) int { return cmp.Compare(a[0]>>1, b[0]>>1) })
		return
	}
	if scratch = scratch[:len(entries)]; digitBits <= 7 {
		var counts [2 << 7]int32 // small lists must not pay to clear the large array
		distribute(entries, scratch, counts[:digits<<digitBits], low, perUnit, digitBits)
	} else {
		var counts [2 << maxDigitBits]int32
		distribute(entries, scratch, counts[:digits<<digitBits], low, perUnit, digitBits)
	}
	first, last := 0, -1
	for i, e := range entries {
		if index := int((magnitude(e[0]) - low) * perUnit); index != last {
			if i-first > 1 {
				sortByMagnitude(entries[first:i], scratch, depth+1)
			}
			first, last = i, index
		}
	}
	sortByMagnitude(entries[first:], scratch, depth+1)
}

// distribute is a radix sort by (magnitude - low)·perUnit. counts has zeros for each value of one or two digits.
func distribute[E entry](entries, scratch []E, counts []int32, low, perUnit float64, digitBits uint) {
	mask := 1<<digitBits - 1
	lows, highs := counts[:mask+1], counts[len(counts)-mask-1:]
	if len(counts) == len(lows) {
		for _, e := range entries {
			highs[int((magnitude(e[0])-low)*perUnit)]++
		}
		copy(scratch, entries)
		digitBits = 0
	} else {
		for _, e := range entries {
			index := int((magnitude(e[0]) - low) * perUnit)
			lows[index&mask]++
			highs[index>>(digitBits&63)]++
		}
		scatter(scratch, entries, lows, low, perUnit, 0)
	}
	scatter(entries, scratch, highs, low, perUnit, digitBits)
}

func scatter[E entry](to, from []E, counts []int32, low, perUnit float64, shift uint) {
	var start int32
	for digit, count := range counts {
		counts[digit], start = start, start+count
	}
	for _, e := range from {
		at := &counts[int((magnitude(e[0])-low)*perUnit)>>(shift&63)&(len(counts)-1)]
		to[*at] = e
		*at++
	}
}
