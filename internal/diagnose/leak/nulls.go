package leak

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// checkNulls lists the columns whose being null nearly determines a class. It returns those whose null
// rows, or whose others, are only one-sided.
func (s *search) checkNulls() (oneSided []candidate) {
	var deciding []candidate
	missing := s.Missing
	for column := 0; len(missing) > 0; column++ {
		c := &s.columns[column]
		if c.Name != missing[0].Column {
			continue
		}
		missingRows := missing[0].Rows
		missing = missing[1:]
		if missingRows < minRows {
			continue
		}
		state, counts := "null", s.countNulls(column)
		if traits := c.Traits(); traits.Levels && traits.Ragged {
			state = "empty"
		}
		for _, verb := range [...]string{" is ", " is not "} {
			switch t := s.majorityOf(counts); {
			case !t.determines() && !t.oneSided() || !s.significant(t, math.Log(float64(2*len(s.classes)))):
			case t.determines():
				deciding = append(deciding, candidate{contingency: t, column: column, rule: c.Name + verb + state})
			default:
				oneSided = append(oneSided, candidate{contingency: t, column: column, rule: c.Name + verb + state})
			}
			for id, rows := range s.counts {
				counts[id] = rows - counts[id]
			}
		}
	}
	s.addAll(model.LeakNull, deciding)
	return oneSided
}

// majorityOf returns the table of the majority class among some rows, given their counts by class.
func (s *sample) majorityOf(counts []int64) contingency {
	var rows int64
	for _, count := range counts {
		rows += count
	}
	hits := slices.Max(counts)
	return s.contingencyOf(uint16(slices.Index(counts, hits)), rows, hits)
}

// countNulls returns, for each class, the rows in which a column is null or empty.
func (s *search) countNulls(column int) []int64 {
	c, counts := &s.columns[column], make([]int64, len(s.counts))
	from, to := s.features(column)
	if traits := c.Traits(); traits.Levels {
		if traits.NullLevel {
			from = to - 1
		}
		for row, id := range s.classOf {
			if id != dataset.NoClass && (s.X.FirstNonZero(row, from, to) >= 0) == traits.NullLevel {
				counts[id]++
			}
		}
		return counts
	}
	for _, row := range s.Incomplete {
		for feature := from; feature < to && s.classOf[row] != dataset.NoClass; feature++ {
			if dataset.NotFinite(s.X.At(int(row), feature)) {
				counts[s.classOf[row]]++
				break
			}
		}
	}
	return counts
}
