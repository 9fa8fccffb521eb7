package evaluate

import (
	"math"
	"math/bits"
	"unsafe"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
)

// ranked is a row of a two-class label.
type ranked struct {
	key    uint64  // sorts as the row's score does
	weight float64 // negative for a row of the negative class
}

// ranking holds the rows whose AUC is wanted.
type ranking []ranked

func newRanked(score, weight float64, positive bool) ranked {
	if !positive {
		weight = -weight
	}
	return ranked{keyOf(score), weight}
}

func keyOf(score float64) uint64 {
	raw := math.Float64bits(score + 0) // adding zero turns -0 into 0
	return raw ^ (uint64(int64(raw)>>63) | 1<<63)
}

func scoreOf(key uint64) float64 {
	return math.Float64frombits(key ^ (uint64(int64(^key)>>63) | 1<<63))
}

// newRanking returns an empty ranking with room for some rows.
func newRanking(from dataset.Allocator, rows int) (ranking, error) {
	words, err := dataset.Make[uint64](from, 2*rows)
	return unsafe.Slice((*ranked)(unsafe.Pointer(unsafe.SliceData(words))), len(words)/2)[:0], err
}

// calibrate ranks the rows by their logits, which unlike scores mean the same for every classifier.
func (r ranking) calibrate(c *classify.Classifier) {
	if c.Calibrations == nil {
		return
	}
	for i := range r {
		r[i].key = keyOf(c.Calibrations[0].Logit(scoreOf(r[i].key)))
	}
}

// auc returns the chance that a positive row outscores a negative one, with a tie as a half. It is
// NaN without rows of both classes. It reorders the ranking.
func (r ranking) auc(from dataset.Allocator) (float64, error) {
	var spare ranking
	if len(r) > maxInsertionSort {
		var err error
		if spare, err = newRanking(from, len(r)); err != nil {
			return 0, err
		}
	}
	var sweep aucSweep
	sweep.add(r, spare[:cap(spare)])
	return sweep.area / (sweep.positives * sweep.negatives), nil
}

// aucSweep goes through rows from the lowest score to the highest.
type aucSweep struct{ area, positives, negatives float64 }

// addTied counts rows whose order among themselves does not matter: they tie, or are of one class.
func (s *aucSweep) addTied(rows ranking) {
	var positives, negatives float64
	for _, row := range rows {
		size := math.Abs(row.weight)
		positives, negatives = positives+(size+row.weight)/2, negatives+(size-row.weight)/2
	}
	s.area += float64(positives * (s.negatives + negatives/2))
	s.positives, s.negatives = s.positives+positives, s.negatives+negatives
}

const (
	maxInsertionSort = 24
	maxRadixBits     = 11
)

// add counts rows that outscore all those so far. It is a radix sort that starts from the highest
// digit, and leaves a bucket of one class unsorted.
func (s *aucSweep) add(rows, spare ranking) {
	low, high, anySign, allSigns := uint64(math.MaxUint64), uint64(0), uint64(0), uint64(1)
	for _, row := range rows {
		sign := math.Float64bits(row.weight) >> 63
		low, high, anySign, allSigns = min(low, row.key), max(high, row.key), anySign|sign, allSigns&sign
	}
	switch {
	case low >= high || anySign == allSigns:
		s.addTied(rows)
	case len(rows) <= maxInsertionSort:
		s.addFew(rows)
	default:
		radix := min(maxRadixBits, bits.Len(uint(len(rows)))-2)
		shift := max(0, bits.Len64(high-low)-radix)
		starts := make([]int, (high-low)>>shift+2)
		for _, row := range rows {
			starts[(row.key-low)>>shift+1]++
		}
		for bucket := 1; bucket < len(starts); bucket++ {
			starts[bucket] += starts[bucket-1]
		}
		for _, row := range rows {
			next := &starts[(row.key-low)>>shift]
			spare[*next] = row
			*next++
		}
		from := 0
		for _, to := range starts {
			if to > from {
				s.add(spare[from:to], rows[from:to])
			}
			from = to
		}
		copy(rows, spare[:len(rows)])
	}
}

func (s *aucSweep) addFew(rows ranking) {
	for i, row := range rows {
		for ; i > 0 && rows[i-1].key > row.key; i-- {
			rows[i] = rows[i-1]
		}
		rows[i] = row
	}
	for from, to := 0, 1; from < len(rows); to++ {
		if to == len(rows) || rows[to].key != rows[from].key {
			s.addTied(rows[from:to])
			from = to
		}
	}
}
