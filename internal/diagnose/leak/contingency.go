package leak

import (
	"math"

	"gonum.org/v1/gonum/stat/combin"

	"plabatch/internal/dataset"
)

// contingency is a 2×2 table: the rows that meet a rule and the other rows, and the hits of one class in each.
type contingency struct {
	class                            uint16
	rows, hits, otherRows, otherHits int64
}

// contingencyOf completes a table of all the rows from the counts of those that meet its rule.
func (s *sample) contingencyOf(class uint16, rows, hits int64) contingency {
	return contingency{class, rows, hits, s.rows - rows, s.counts[class] - hits}
}

// count returns the table of a rule on a feature, over the rows in which that has a value.
func (s *search) count(feature int, class uint16, meets func(float64) bool) contingency {
	t := contingency{class: class}
	for row, id := range s.classOf {
		if value := s.X.At(row, feature); id != dataset.NoClass && !dataset.NotFinite(value) {
			t.add(meets(value), id)
		}
	}
	return t
}

func (t *contingency) add(meets bool, class uint16) {
	rows, hits := &t.otherRows, &t.otherHits
	if meets {
		rows, hits = &t.rows, &t.hits
	}
	*rows++
	if class == t.class {
		*hits++
	}
}

// negLogP is -ln of the table's hypergeometric probability. For tables as extreme as a leak's, that is close
// to the p-value of Fisher's exact test.
func (t contingency) negLogP() float64 {
	if min(t.rows, t.otherRows) < minRows || t.hits*t.otherRows <= t.otherHits*t.rows {
		return 0
	}
	ways := func(n, k int64) float64 { return combin.LogGeneralizedBinomial(float64(n), float64(k)) }
	return ways(t.rows+t.otherRows, t.hits+t.otherHits) - ways(t.rows, t.hits) - ways(t.otherRows, t.otherHits)
}

// A rule nearly determines a label if it makes at most baselineShare of the errors of predicting the
// majority class, and has an error rate of at most the one for its number of classes. Of many classes
// most pairs may be easy to tell apart, so their rate is lower.
const baselineShare, twoClassErrors, manyClassErrors = 0.25, 0.065, 0.04

// upperBound is an upper confidence bound on a count: two standard deviations above it.
func upperBound(errors float64) float64 { return errors + 2*math.Sqrt(errors) }

func (t contingency) errors() int64 { return t.rows - t.hits + t.otherHits }

// determines reports whether the rule nearly determines which rows are of the class. Its error rate is the mean
// of the two classes', or if that is lower of the two sides', since noise may be in the feature or the label.
func (t contingency) determines() bool {
	misses, missed := float64(t.rows-t.hits), float64(t.otherHits)
	in := float64(t.hits + t.otherHits)
	out := float64(t.rows+t.otherRows) - in
	errors := misses + missed
	rate := min(misses/out+missed/in, misses/float64(t.rows)+missed/float64(t.otherRows)) / 2
	return errors <= baselineShare*min(in, out) && rate*upperBound(errors) <= twoClassErrors*errors
}

// determinesMany is determines for a rule that predicts any of the classes.
func determinesMany(errors, rows, majority float64) bool {
	return errors <= baselineShare*(rows-majority) && upperBound(errors) <= manyClassErrors*rows
}

// maxErrors bounds the errors of a rule that nearly determines the label.
func (s *sample) maxErrors() float64 {
	rate := manyClassErrors
	if len(s.classes) == 2 {
		rate = twoClassErrors
	}
	return min(rate*float64(s.rows), baselineShare*float64(s.rows-s.classes[0].rows))
}

// poissonBound is an upper confidence bound on a Poisson count with the given rate per trial.
func poissonBound(rate float64, trials int) float64 {
	expected := float64(rate * float64(trials))
	return expected + 3*math.Sqrt(expected) + 2
}

// A value is one-sided despite exceptions in up to exceptionRate of its rows, if other classes are
// exceptionOdds times as common in the rest.
const exceptionRate, exceptionOdds = 0.01, 50

// oneSided reports whether the rows that meet the rule are all of the class, apart from rare exceptions.
func (t contingency) oneSided() bool {
	elsewhere := float64(t.otherRows-t.otherHits) / float64(t.otherRows)
	return float64(t.rows-t.hits) <= float64(t.rows)*min(exceptionRate, elsewhere/exceptionOdds)
}
