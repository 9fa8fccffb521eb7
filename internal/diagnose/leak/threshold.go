package leak

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strconv"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/numeric/linalg"
)

const (
	// bestOrdered compares up to maxPairs pairs of rows for each of maxClassPairs pairs of classes, and
	// drops features after every pairsPerRound.
	maxPairs, pairsPerRound, maxClassPairs = 256, 8, 4
	// maxSearched is how many of the features that are left get a search for their thresholds.
	maxSearched = 2 * maxLeaks
)

// ordering counts the pairs of rows, one from each of two classes, in which a feature is not lower in
// the first, and those in which it is not higher. A threshold that separates them keeps one count small.
type ordering struct {
	feature             int
	notLower, notHigher int32
}

func (o ordering) disorder() float64 {
	return float64(min(o.notLower, o.notHigher)+1) / float64(o.notLower+o.notHigher+1)
}

// checkThresholds lists the features whose value nearly determines the label.
func (s *search) checkThresholds() {
	kind, test := model.LeakMaps, s.testRanges
	if len(s.classes) == 2 {
		kind, test = model.LeakDecides, s.testCut
	}
	var found []candidate
	searched := 0
	for _, o := range s.bestOrdered() {
		column, index := s.locate(o.feature)
		passed := slices.ContainsFunc(found, func(c candidate) bool { return c.column == column })
		if passed || s.listed(s.columns[column].Name) || s.isExempt(column, index) {
			continue
		}
		searched++
		if searched > maxSearched {
			break
		}
		if ranges := s.fitRanges(o.feature); len(ranges) >= 2 {
			c := candidate{column: column, rule: s.columns[column].FeatureName(index)}
			if test(&c, o.feature, ranges) {
				found = append(found, c)
			}
		}
	}
	s.addAll(kind, found)
}

// bestOrdered returns the features that put the most frequent classes in order, the best first.
func (s *search) bestOrdered() []ordering {
	active := s.ordered[:0]
	for feature := range s.X.Width {
		active = append(active, ordering{feature: feature})
	}
	for k, v := range s.votes[s.X.Width:] {
		if 2*int64(v.rows) >= s.classes[1].rows { // zeros can stand for one class at most
			active = append(active, ordering{feature: s.X.Width + k})
		}
	}
	s.ordered = active
	maxErrors := s.maxErrors()
	for k := 1; k < min(len(s.classes), maxClassPairs+1) && (k == 1 || float64(s.classes[k].rows) > maxErrors); k++ {
		first, second := s.classes[k-1].sampled, s.classes[k].sampled
		// Each pair that is out of order holds an error, and at worst they all fall on the rarer class.
		pairs := min(len(first), len(second), maxPairs)
		rate := min(maxErrors/float64(s.classes[k].rows), baselineShare)
		for i := range active {
			active[i].notLower, active[i].notHigher = 0, 0
		}
		for i := 0; i < pairs && len(active) > 0; i++ {
			s.compare(active, int(first[scattered(i, len(first))]), int(second[scattered(i, len(second))]))
			if i%pairsPerRound == pairsPerRound-1 || i == pairs-1 {
				limit := int32(min(maxErrors, poissonBound(rate, i+1)))
				active = slices.DeleteFunc(active, func(o ordering) bool { return min(o.notLower, o.notHigher) > limit })
			}
		}
	}
	slices.SortStableFunc(active, func(a, b ordering) int { return cmp.Compare(a.disorder(), b.disorder()) })
	return active
}

// compare counts one pair of rows. A missing value counts neither way.
func (s *search) compare(active []ordering, first, second int) {
	var one, other []float64
	if width := s.X.Width; 8*len(active) > width { // whole rows are then quicker to read
		s.values = linalg.Resized(s.values, 2*width)
		one, other = s.X.Row(first, s.values), s.X.Row(second, s.values[width:])
	}
	for i := range active {
		var a, b float64
		o := &active[i]
		if o.feature < len(one) {
			a, b = one[o.feature], other[o.feature]
		} else {
			a, b = s.X.At(first, o.feature), s.X.At(second, o.feature)
		}
		o.notLower += int32(dataset.OneIf(a >= b))
		o.notHigher += int32(dataset.OneIf(a <= b))
	}
}

// classRange is the values of a feature that stand for one class: those above from, up to the next range's.
type classRange struct {
	*class
	values []float64 // of its sampled rows, ascending
	from   float64
}

func (r *classRange) median() float64 { return r.values[len(r.values)/2] }

// fitRanges gives each class a range of a feature's values, in the order of their medians. It returns
// none if the sample has clearly too many errors.
func (s *search) fitRanges(feature int) (ranges []classRange) {
	s.values = slices.Grow(s.values[:0], len(s.sampled))
	for i := range s.classes {
		first := len(s.values)
		s.values = slices.AppendSeq(s.values, s.X.Column(feature, s.classes[i].sampled))
		if values := s.values[first:]; len(values) > 0 {
			slices.Sort(values)
			ranges = append(ranges, classRange{&s.classes[i], values, math.Inf(-1)})
		}
	}
	// Of classes that have the same median, the most frequent gets the range.
	slices.SortStableFunc(ranges, func(a, b classRange) int { return cmp.Compare(a.median(), b.median()) })
	ranges = slices.CompactFunc(ranges, func(a, b classRange) bool { return a.median() == b.median() })
	errors := 0.0
	for i := 1; i < len(ranges); i++ {
		var more float64
		ranges[i].from, more = bestCut(&ranges[i-1], &ranges[i])
		errors += more
	}
	const sampleSlack = 1.25
	if errors > sampleSlack*s.maxErrors() {
		return nil
	}
	return ranges
}

// bestCut returns the threshold between two classes' medians that has the fewest errors, and their number.
func bestCut(lower, upper *classRange) (cut, errors float64) {
	low, high := lower.values, upper.values
	var from, to float64
	errors = math.Inf(1)
	for at := lower.median(); at < upper.median(); {
		for len(low) > 0 && low[0] <= at {
			low = low[1:]
		}
		for high[0] <= at {
			high = high[1:]
		}
		next := high[0]
		if len(low) > 0 {
			next = min(next, low[0])
		}
		lowerAbove, upperBelow := float64(len(low)), float64(len(upper.values)-len(high))
		if wrong := float64(lowerAbove*lower.weight()) + float64(upperBelow*upper.weight()); wrong < errors {
			from, to, errors = at, next, wrong
		}
		at = next
	}
	return shortestBetween(from, to), errors
}

// shortestBetween returns a number of few digits near the middle of from..to, and below to.
func shortestBetween(from, to float64) float64 {
	for digits := 1; digits < 17; digits++ {
		if x, _ := strconv.ParseFloat(strconv.FormatFloat(float64(from/2)+float64(to/2), 'g', digits, 64), 64); from < x && x < to {
			return x
		}
	}
	return from
}

func comparison(name string, cut float64, above bool) string {
	format := byte('g')
	if cut == math.Trunc(cut) && math.Abs(cut) < 1e21 {
		format = 'f'
	}
	if above {
		return name + " > " + strconv.FormatFloat(cut, format, -1, 64)
	}
	return name + " <= " + strconv.FormatFloat(cut, format, -1, 64)
}

// testCut fills in a candidate for two classes, and reports whether it passes.
func (s *search) testCut(c *candidate, feature int, ranges []classRange) bool {
	cut := ranges[1].from
	c.contingency = s.count(feature, ranges[1].id, func(value float64) bool { return value > cut })
	if !s.columns[c.column].Traits().Indicators {
		c.rule = comparison(c.rule, cut, true)
	}
	// Only about errors+1 cuts, in either direction, could have had so few errors.
	return c.determines() && s.significant(c.contingency, math.Log(2*float64(c.errors()+1)*s.featuresTried(c.column)))
}

// testRanges is testCut for more classes.
func (s *search) testRanges(c *candidate, feature int, ranges []classRange) (passes bool) {
	c.contingency, passes = s.testMapping(math.Log(float64(s.rows)*float64(s.rows)*s.featuresTried(c.column)), func(row int) uint16 {
		value := s.X.At(row, feature)
		if dataset.NotFinite(value) {
			return dataset.NoClass
		}
		return ranges[sort.Search(len(ranges), func(i int) bool { return value <= ranges[i].from })-1].id
	})
	return passes
}

// testMapping reports whether a rule that gives each row a class, or dataset.NoClass if it has no value,
// nearly determines the label. The hits are the rows that it predicts correctly.
func (s *search) testMapping(logTried float64, classOf func(row int) uint16) (all contingency, passes bool) {
	majority := contingency{class: s.classes[0].id}
	counts := make([]int64, len(s.counts))
	for row, id := range s.classOf {
		if prediction := classOf(row); id != dataset.NoClass && prediction != dataset.NoClass {
			all.rows, all.hits = all.rows+1, all.hits+int64(dataset.OneIf(prediction == id))
			majority.add(prediction == majority.class, id)
			counts[id]++
		}
	}
	if len(s.classes) > 2 {
		passes = determinesMany(float64(all.rows-all.hits), float64(all.rows), float64(slices.Max(counts)))
	} else {
		passes = majority.determines()
	}
	all.class = dataset.NoClass
	return all, passes && s.significant(majority, logTried)
}

// featuresTried returns how many of a column's features might have passed a check. Which levels a
// column has depends on the other groups, so it counts those that these rows have.
func (s *search) featuresTried(column int) float64 {
	c := &s.columns[column]
	if !c.Traits().Levels {
		return float64(c.Width())
	}
	from, to := s.features(column)
	present := 0
	for _, v := range s.votes[from:to] {
		present += dataset.OneIf(v.rows > 0)
	}
	return float64(max(present, 1))
}
