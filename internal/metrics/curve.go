package metrics

import (
	"math"
	"slices"
	"sync"
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// point is a threshold on a curve, with the weight of the positive and of the negative rows that score at least that.
type point struct{ score, positives, negatives float64 }

// entry is a key, and the bits of a weight unless that is 1. A key has a score's magnitude, and in its last bit the class.
type entry interface{ [1]uint64 | [2]uint64 }

// eachPoint visits each distinct score of some rankings, from the highest and a few at a time.
func eachPoint(from dataset.Allocator, rankings []ranking, visit func([]point)) error {
	if slices.ContainsFunc(rankings, func(r ranking) bool { return r.weights != nil }) {
		return sweep[[2]uint64](from, rankings, visit)
	}
	return sweep[[1]uint64](from, rankings, visit)
}

func magnitude(key uint64) float64 { return math.Float64frombits(key >> 1) }

var pointBuffers = sync.Pool{New: func() any { return new([256]point) }}

func sweep[E entry](from dataset.Allocator, rankings []ranking, visit func([]point)) error {
	size, rows := len(*new(E)), 0
	for _, r := range rankings {
		rows += len(r.scores)
	}
	cells, err := dataset.Make[uint64](from, 2*size*(rows+1))
	if err != nil {
		return err
	}
	entries := unsafe.Slice((*E)(unsafe.Pointer(&cells[0])), 2*(rows+1))
	// Scores of 0 or more fill the list from its start and the others from its end, without a branch.
	above, below := 0, rows-1
	for _, r := range rankings {
		for i, score := range r.scores {
			bits := math.Float64bits(score + 0) // adding zero turns -0 into 0
			negative := int(bits >> 63)
			at := above + negative*(below-above)
			if size > 1 {
				cells[at*size+1] = math.Float64bits(r.weight(i))
			}
			cells[at*size], above, below = bits<<1|uint64(r.positive[i]), above+1-negative, below-negative
		}
	}
	sortByMagnitude(entries[:above], entries[rows:], 0)
	slices.Reverse(entries[:above])
	sortByMagnitude(entries[above:rows], entries[rows:], 0)
	points := pointBuffers.Get().(*[256]point)
	defer pointBuffers.Put(points)
	var positives, negatives float64
	for sign, part := range [2][]E{entries[:above], entries[above:rows]} {
		count := 0
		for i := range part {
			key, weight := part[i][0], 1.0
			if size > 1 {
				weight = math.Float64frombits((*[2]uint64)(unsafe.Pointer(&part[i]))[1])
			}
			share := math.Float64frombits(math.Float64bits(weight) * (key & 1))
			if positives, negatives = positives+share, negatives+(weight-share); i+1 < len(part) && part[i+1][0]>>1 == key>>1 {
				continue
			}
			points[uint8(count)] = point{math.Float64frombits(key>>1 | uint64(sign)<<63), positives, negatives}
			if count++; count == len(points) || i+1 == len(part) {
				visit(points[:count])
				count = 0
			}
		}
	}
	return nil
}

// areas returns the AUC, in which a tie counts a half, and the average precision, both as in scikit-learn. They are NaN
// without rows of both classes.
func areas(from dataset.Allocator, rankings ...ranking) (auc, averagePrecision float64, err error) {
	var end point
	err = eachPoint(from, rankings, func(points []point) {
		last, area, precision := end, auc, averagePrecision
		for _, p := range points {
			area += float64((p.negatives - last.negatives) * (p.positives + last.positives))
			precision += (p.positives - last.positives) * p.positives / (p.positives + p.negatives)
			last = p
		}
		end, auc, averagePrecision = last, area, precision
	})
	if end.positives == 0 || end.negatives == 0 {
		return math.NaN(), math.NaN(), err
	}
	return min(auc/2/end.positives/end.negatives, 1), min(averagePrecision/end.positives, 1), err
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
	_ = eachPoint(dataset.Heap{}, rankings, func(some []point) { points = append(points, some...) })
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
