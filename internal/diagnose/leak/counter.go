package leak

import (
	"cmp"
	"math"
	"regexp"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/numeric/linalg"
)

var idName = regexp.MustCompile(`(?i:(^|[^a-z])(id|idx|index|key|row))$|[a-z]I[Dd]$|^(?i:id)_`)

// minKS is the minimum Kolmogorov-Smirnov statistic between a class and the others on a counter.
const minKS = 0.25

// checkCounters lists the columns that are row numbers or IDs, and yet predict the label.
func (s *search) checkCounters() {
	var found []candidate
	for column := range s.columns {
		c, feature := &s.columns[column], s.starts[column]
		if !c.Traits().IsNumber() || !s.hasIDName[column] && !s.isCounter(feature) {
			continue
		}
		points := s.sortedPoints(feature)
		if !mostlyDistinctIntegers(points) {
			continue
		}
		best := s.bestSplit(points)
		if best.statistic < minKS {
			continue
		}
		t := s.count(feature, best.class, func(value float64) bool { return (value > best.cut) == best.above })
		if s.significant(t, math.Log(float64(s.rows)*float64(len(s.classes)))) {
			found = append(found, candidate{contingency: t, column: column, rule: comparison(c.Name, best.cut, best.above)})
		}
	}
	s.addAll(model.LeakCounter, found)
}

// isCounter reports whether a feature holds integers that rise or fall from row to row, though
// they may start again now and then, or else that fill most of a range without a repeat.
func (s *search) isCounter(feature int) bool {
	last := s.X.At(0, feature)
	if last != math.Trunc(last) {
		return false
	}
	size := 2 * uint64(s.X.Rows)
	s.distinct = linalg.Zeroed(s.distinct, int(size/64+1))
	low, high, fills := last, last, true
	var rises, falls int
	for row := range s.X.Rows {
		value := s.X.At(row, feature)
		if value != math.Trunc(value) {
			return false
		}
		low, high = min(low, value), max(high, value)
		if high-low >= float64(size) {
			fills = false
		} else if fills {
			bit := uint64(value-s.X.At(0, feature)+float64(size)) % size
			fills = s.distinct[bit/64]&(1<<(bit%64)) == 0
			s.distinct[bit/64] |= 1 << (bit % 64)
		}
		rises, falls, last = rises+dataset.OneIf(value > last), falls+dataset.OneIf(value < last), value
		if !fills && row-max(rises, falls) > 2+row/50 {
			return false
		}
	}
	return true
}

// point is a sampled row's value.
type point struct {
	value float64
	class int // an index into sample.classes
}

func (s *search) sortedPoints(feature int) []point {
	s.points = s.points[:0]
	for i, c := range s.classes {
		for value := range s.X.Column(feature, c.sampled) {
			s.points = append(s.points, point{value, i})
		}
	}
	slices.SortFunc(s.points, func(a, b point) int { return cmp.Or(cmp.Compare(a.value, b.value), a.class-b.class) })
	return s.points
}

func mostlyDistinctIntegers(points []point) bool {
	repeats := 0
	for i, p := range points {
		if p.value != math.Trunc(p.value) {
			return false
		}
		repeats += dataset.OneIf(i > 0 && p.value == points[i-1].value)
	}
	return repeats < len(points)/2
}

// split is a threshold, its Kolmogorov-Smirnov statistic, and the class that is over-represented on one side.
type split struct {
	statistic, cut float64
	class          uint16
	above          bool
}

// bestSplit returns the cut at which a class and the others differ most, as in the Kolmogorov-Smirnov test.
func (s *search) bestSplit(points []point) (best split) {
	totals, below := make([]float64, len(s.classes)), make([]float64, len(s.classes))
	var total, allBelow float64
	for _, p := range points {
		weight := s.classes[p.class].weight()
		totals[p.class], total = totals[p.class]+weight, total+weight
	}
	for i, p := range points[:len(points)-1] {
		weight, next := s.classes[p.class].weight(), points[i+1]
		below[p.class], allBelow = below[p.class]+weight, allBelow+weight
		if next.value == p.value {
			continue
		}
		for _, k := range [...]int{p.class, next.class} {
			lead := below[k]/totals[k] - (allBelow-below[k])/(total-totals[k])
			if math.Abs(lead) > best.statistic && s.classes[k].rows >= minRows {
				best = split{math.Abs(lead), p.value, s.classes[k].id, lead < 0}
			}
		}
	}
	return best
}
