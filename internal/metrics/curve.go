package metrics

import (
	"cmp"
	"math"
	"slices"
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// point is a threshold on a curve, with the weight of the positive and of the negative rows that score at least that.
type point struct{ score, positives, negatives float64 }

// entry is a score, and its weight unless that is 1.
type entry interface{ [1]float64 | [2]float64 }

// eachPoint visits each distinct score of some rankings, from the highest.
func eachPoint(from dataset.Allocator, rankings []ranking, visit func(point)) error {
	if slices.ContainsFunc(rankings, func(r ranking) bool { return r.weights != nil }) {
		return sweep[[2]float64](from, rankings, visit)
	}
	return sweep[[1]float64](from, rankings, visit)
}

func sweep[E entry](from dataset.Allocator, rankings []ranking, visit func(point)) error {
	size, rows := len(*new(E)), 0
	for _, r := range rankings {
		rows += len(r.scores)
	}
	cells, err := dataset.Make[float64](from, 2*size*(rows+1))
	if err != nil {
		return err
	}
	entries := unsafe.Slice((*E)(unsafe.Pointer(&cells[0])), 2*(rows+1))
	// Negatives fill the list from its start and positives from its end, without a branch on the class.
	next := [2]int{0, rows - 1}
	for _, r := range rankings {
		for i, score := range r.scores {
			class := r.positive[i] & 1
			cells[next[class]*size+size-1] = r.weight(i)
			cells[next[class]*size], next[class] = score, next[class]+1-2*int(class)
		}
	}
	negatives, positives := entries[:next[0]], entries[next[0]:rows]
	sortDescending(negatives, entries[rows:], 0)
	sortDescending(positives, entries[rows:], 0)
	weight := func(e *E) float64 {
		if size == 1 {
			return 1
		}
		return (*[2]float64)(unsafe.Pointer(e))[1]
	}
	for p := (point{}); len(negatives)+len(positives) > 0; visit(p) {
		if len(negatives) == 0 || len(positives) > 0 && positives[0][0] > negatives[0][0] {
			p.score = positives[0][0]
		} else {
			p.score = negatives[0][0]
		}
		for ; len(positives) > 0 && !(positives[0][0] < p.score); positives = positives[1:] {
			p.positives += weight(&positives[0])
		}
		for ; len(negatives) > 0 && !(negatives[0][0] < p.score); negatives = negatives[1:] {
			p.negatives += weight(&negatives[0])
		}
	}
	return nil
}

// sortDescending is a bucket sort by score, several times as fast as a comparison sort. scratch is as long as entries.
func sortDescending[E entry](entries, scratch []E, depth int) {
	const maxInsertion, maxBuckets, maxDepth = 16, 2048, 6
	if len(entries) > maxInsertion {
		low, high := entries[0][0], entries[0][0]
		for _, e := range entries {
			if e[0] < low {
				low = e[0]
			} else if e[0] > high {
				high = e[0]
			}
		}
		buckets := min(2*len(entries), maxBuckets)
		perUnit := (float64(buckets) - 0.5) / (high - low)
		if low == high {
			return
		} else if depth == maxDepth || perUnit == 0 || dataset.NotFinite(perUnit) {
			slices.SortStableFunc(entries, func(a, b E) int { return cmp.Compare(b[0], a[0]) })
			return
		}
		var counts [maxBuckets]int32
		for _, e := range entries {
			counts[int((high-e[0])*perUnit)&(maxBuckets-1)]++
		}
		var start, largest int32
		for b, count := range counts[:buckets] {
			counts[b], start, largest = start, start+count, max(largest, count)
		}
		for _, e := range scratch[:copy(scratch, entries)] {
			at := &counts[int((high-e[0])*perUnit)&(maxBuckets-1)]
			entries[*at] = e
			*at++
		}
		for b, first := 0, int32(0); b < buckets && largest > maxInsertion; b, first = b+1, counts[b] {
			if counts[b]-first > maxInsertion {
				sortDescending(entries[first:counts[b]], scratch, depth+1)
			}
		}
	}
	for i := 1; i < len(entries); i++ {
		e, j := entries[i], i
		for ; j > 0 && entries[j-1][0] < e[0]; j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = e
	}
}

// areas returns the AUC, in which a tie counts a half, and the average precision, both as in scikit-learn. They are NaN
// without rows of both classes.
func areas(from dataset.Allocator, rankings ...ranking) (auc, averagePrecision float64, err error) {
	var last point
	err = eachPoint(from, rankings, func(p point) {
		auc += float64((p.negatives - last.negatives) * (p.positives + last.positives))
		if p.positives > last.positives {
			averagePrecision += (p.positives - last.positives) * p.positives / (p.positives + p.negatives)
		}
		last = p
	})
	if last.positives == 0 || last.negatives == 0 {
		return math.NaN(), math.NaN(), err
	}
	return min(auc/2/last.positives/last.negatives, 1), min(averagePrecision/last.positives, 1), err
}

// Scored is rows of two classes, for which a threshold is to be chosen.
type Scored struct{ ranking }

// Add adds a row, unless its score is NaN.
func (s *Scored) Add(score float64, positive bool, weight float64) {
	if !math.IsNaN(score) {
		s.scores, s.positive, s.weights = append(s.scores, score), append(s.positive, oneIf(positive)), append(s.weights, weight)
	}
}

// Threshold returns the least score to count as positive that best meets a goal: halfway between two of the rows' scores.
// It is 0 without rows of both classes.
func Threshold(goal model.Threshold, parts ...Scored) float64 {
	var rankings []ranking
	for _, part := range parts {
		rankings = append(rankings, part.ranking)
	}
	points := []point{{}} // the first predicts no row to be positive
	_ = eachPoint(dataset.Heap{}, rankings, func(p point) { points = append(points, p) })
	all := points[len(points)-1]
	beyond := max(points[min(1, len(points)-1)].score-all.score, math.Abs(all.score), 0x1p-500) / 512
	if all.positives == 0 || all.negatives == 0 || dataset.NotFinite(beyond) {
		return 0
	}
	points[0].score = points[1].score + beyond
	points = append(points, point{score: all.score - beyond})
	best, top, meritOf := 0, math.Inf(-1), goal.Merit()
	for i, p := range points[:len(points)-1] {
		if merit := meritOf(p.positives, p.negatives, all.positives, all.negatives); merit > top {
			best, top = i, merit
		}
	}
	return max(points[best].score/2+points[best+1].score/2, math.Nextafter(points[best+1].score, math.Inf(1)))
}
