package leak

import (
	"math"
	"strconv"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// checkCategories lists the categories whose levels together nearly determine the label.
func (s *search) checkCategories() {
	var found []candidate
	for column := range s.columns {
		if !s.mayMap(column) || s.listed(s.columns[column].Name) {
			continue
		}
		// Any set of the levels might have been the majority class's.
		levels := s.featuresTried(column)
		from, to := s.features(column)
		all, passes := s.testMapping(levels*math.Ln2, func(row int) uint16 {
			if level := s.X.FirstNonZero(row, from, to); level >= 0 {
				return s.votes[level].class
			}
			return dataset.NoClass
		})
		if passes {
			found = append(found, candidate{contingency: all, column: column, rule: s.columns[column].Name})
		}
	}
	s.addAll(model.LeakMaps, found)
}

// side is the rows in which a feature is zero, or those in which it is not.
type side struct {
	contingency
	feature int
	zero    bool
}

// oneSidedValues returns the most significant one-sided value of each column that has any.
func (s *search) oneSidedValues() (found []candidate) {
	var best side
	var alike int64
	column, tried := -1, 0.0
	flush := func() {
		if alike > 0 && !s.isOrdinaryWord(column, best.contingency, alike) {
			t := s.count(best.feature, best.class, func(value float64) bool { return (value == 0) == best.zero })
			found = append(found, candidate{t, column, s.describe(best), alike - 1})
		}
	}
	try := func(feature int, v vote, zero bool) {
		if v.rows < minRows || float64(v.exceptions()) > exceptionRate*float64(v.rows) {
			return
		}
		at, index := s.locate(feature)
		if at != column {
			flush()
			column, alike, tried = at, 0, math.Log(2*s.featuresTried(at)*float64(len(s.classes)))
		}
		t := s.contingencyOfVote(v)
		if s.isExempt(at, index) || !t.oneSided() || !s.significant(t, tried) {
			return
		}
		alike++
		if alike == 1 || math.Round(t.negLogP()) > math.Round(best.negLogP()) {
			best = side{t, feature, zero}
		}
	}
	for _, b := range s.tracked {
		try(b.feature, s.votes[b.feature], false)
		try(b.feature, b.zeros, true)
	}
	for feature := s.X.Width; feature < len(s.votes); feature++ {
		try(feature, s.votes[feature], false)
	}
	flush()
	return found
}

// isOrdinaryWord reports whether the best of a column's one-sided values is normal for a bag of words:
// in very few of its class's rows, or one of many and in a minority of them.
func (s *search) isOrdinaryWord(column int, best contingency, oneSided int64) bool {
	const few, trace, minority = 3, 0.005, 0.25
	c, share := &s.columns[column], float64(best.hits)/float64(best.hits+best.otherHits)
	return c.Traits().Ragged && (share < trace || oneSided > few && share < minority)
}

// contingencyOfVote returns the table of a vote's class, with a lower bound on its hits.
func (s *sample) contingencyOfVote(v vote) contingency {
	hits := v.lead
	if len(s.classes) == 2 {
		hits += v.exceptions()
	}
	return s.contingencyOf(v.class, int64(v.rows), int64(hits))
}

func (s *search) describe(value side) string {
	column, index := s.locate(value.feature)
	c := &s.columns[column]
	switch name := c.FeatureName(index); {
	case c.Traits().Indicators:
		return name
	case c.Traits().KeepsZeros:
		return name + " != 0"
	case c.Type == "bool":
		return name + "=" + strconv.FormatBool(!value.zero)
	default:
		return name + "=" + strconv.Itoa(dataset.OneIf(!value.zero))
	}
}
