package leak

import (
	"math"
	"slices"
	"strconv"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// vote finds the class of most of some rows, if there is one, by Boyer and Moore's method.
type vote struct {
	rows, lead int32
	class      uint16
}

func (v *vote) add(class uint16) {
	if v.rows++; v.lead == 0 {
		v.class = class
	}
	v.lead += 2*int32(oneIf(v.class == class)) - 1
}

// exceptions is the fewest rows that are not of the commonest class. With two classes it is their number.
func (v vote) exceptions() int32 { return (v.rows - v.lead) / 2 }

// ballot is a dense feature that may yet prove one-sided. Its rows that are not zero vote in search.votes.
type ballot struct {
	feature, column int
	// plain marks a number. It must hold only 0 and 1, and its zeros are a value too.
	plain, spoilt bool
	zeros         vote
}

// countVotes finds the commonest class of each category, and of each feature's zeros and ones. It leaves
// in ballots the dense features that it followed to the end.
func (s *search) countVotes() {
	s.votes = cleared(s.votes, s.X.Features())
	s.countDense()
	if s.X.Sparse == nil {
		return
	}
	votes := s.votes[s.X.Width:]
	for block := range s.blocks() {
		from, to := s.block(block)
		for row := from; row < to; row++ {
			if id := s.classOf[row]; id != dataset.NoClass {
				columns, _ := s.X.Sparse.Row(row)
				for _, column := range columns {
					votes[column].add(id)
				}
			}
		}
	}
}

// Rows vote a block at a time, and the blocks are scattered, so that sorted rows do not mislead.
func (s *search) blockRows() int { return max(16, s.X.Rows/1024) }

func (s *search) blocks() int { return (s.X.Rows + s.blockRows() - 1) / s.blockRows() }

func (s *search) block(i int) (from, to int) {
	from = scattered(i, s.blocks()) * s.blockRows()
	return from, min(from+s.blockRows(), s.X.Rows)
}

func (s *search) countDense() {
	s.ballots = s.ballots[:0]
	first := int(s.sampled[0])
	for column := range s.columns {
		c := &s.columns[column]
		for feature := s.starts[column]; feature < min(s.starts[column+1], s.X.Width) && c.Form != dataset.MissingFlag; feature++ {
			if value := s.value(first, feature); c.KeepsZeros() || value == 0 || value == 1 || dataset.NotFinite(value) {
				s.ballots = append(s.ballots, ballot{feature: feature, column: column, plain: !c.KeepsZeros()})
			}
		}
	}
	for block := 0; block < s.blocks() && len(s.ballots) > 0; block++ {
		if from, to := s.block(block); s.X.IsFloat32() {
			voteDense(s, s.X.F32, from, to)
		} else {
			voteDense(s, s.X.F64, from, to)
		}
		if done := block + 1; done&(done-1) == 0 || done%16 == 0 || done == s.blocks() {
			s.dropMixed()
		}
	}
}

func voteDense[T float32 | float64](s *search, cells []T, from, to int) {
	ballots, votes, width := s.ballots, s.votes, s.X.Width
	for row := from; row < to; row++ {
		id, values := s.classOf[row], cells[row*width:][:width]
		for i := 0; i < len(ballots) && id != dataset.NoClass; i++ {
			b := &ballots[i]
			switch value := values[b.feature]; {
			case value == 0:
				if b.plain {
					b.zeros.add(id)
				}
			case dataset.NotFinite(float64(value)):
			case value == 1 || !b.plain:
				votes[b.feature].add(id)
			default:
				b.spoilt = true
			}
		}
	}
}

// dropMixed stops following the features that cannot be one-sided, unless their column may map to the classes.
func (s *search) dropMixed() {
	rate := min(exceptionRate, float64(s.rows-s.classes[0].rows)/float64(s.rows)/exceptionOdds)
	mixed := func(v vote) bool {
		if v.class != s.classes[0].id {
			return float64(v.exceptions()) > likelyMost(exceptionRate, int(v.rows))
		}
		return float64(v.exceptions()) > likelyMost(rate, int(v.rows))
	}
	column, mayMap := -1, false
	s.ballots = slices.DeleteFunc(s.ballots, func(b ballot) bool {
		if b.column != column {
			column, mayMap = b.column, s.mayMap(b.column)
		}
		return b.spoilt || !mayMap && mixed(s.votes[b.feature]) && (!b.plain || mixed(b.zeros))
	})
}

// mayMap reports whether a column is a category whose levels have had few exceptions so far.
func (s *search) mayMap(column int) bool {
	if c := &s.columns[column]; !c.Categorical || c.Form != "" {
		return false
	}
	from, to := s.features(column)
	var rows, exceptions int
	for _, v := range s.votes[from:to] {
		rows, exceptions = rows+int(v.rows), exceptions+int(v.exceptions())
	}
	most := s.mostErrors()
	return float64(exceptions) <= min(most, likelyMost(most/float64(s.rows), rows))
}

// checkCategories lists the categories whose levels together nearly decide the label.
func (s *search) checkCategories() {
	var found []candidate
	for column := range s.columns {
		if !s.mayMap(column) || s.listed(s.columns[column].Name) {
			continue
		}
		// Any set of the levels might have been the commonest class's.
		levels := s.featuresTried(column)
		from, to := s.features(column)
		all, passes := s.judgeMapping(levels*math.Ln2, func(row int) uint16 {
			if level := s.firstNonZero(row, from, to); level >= 0 {
				return s.votes[level].class
			}
			return dataset.NoClass
		})
		if passes {
			found = append(found, candidate{table: all, column: column, rule: s.columns[column].Name})
		}
	}
	s.addAll(model.LeakMaps, found)
}

// side is the rows in which a feature is zero, or those in which it is not.
type side struct {
	table
	feature int
	zero    bool
}

// oneSidedValues returns the most surprising one-sided value of each column that has any.
func (s *search) oneSidedValues() (found []candidate) {
	var best side
	var alike int64
	column, tried := -1, 0.0
	flush := func() {
		if alike > 0 && !s.ordinaryWord(column, best.table, alike) {
			t := s.count(best.feature, best.class, func(value float64) bool { return value == 0 == best.zero })
			found = append(found, candidate{t, column, s.describe(best), alike - 1})
		}
	}
	try := func(feature int, v vote, zero bool) {
		if v.rows < leastRows || float64(v.exceptions()) > exceptionRate*float64(v.rows) {
			return
		}
		at, place := s.locate(feature)
		if at != column {
			flush()
			column, alike, tried = at, 0, math.Log(2*s.featuresTried(at)*float64(len(s.classes)))
		}
		t := s.tableOfVote(v)
		if s.isNullFlag(at, place) || !t.oneSided() || !s.beyondChance(t, tried) {
			return
		}
		if alike++; alike == 1 || math.Round(t.surprise()) > math.Round(best.surprise()) {
			best = side{t, feature, zero}
		}
	}
	for _, b := range s.ballots {
		try(b.feature, s.votes[b.feature], false)
		try(b.feature, b.zeros, true)
	}
	for feature := s.X.Width; feature < len(s.votes); feature++ {
		try(feature, s.votes[feature], false)
	}
	flush()
	return found
}

// ordinaryWord reports whether the best of a column's one-sided values is only what any bag of words
// has: one of many, and in few rows of its class.
func (s *search) ordinaryWord(column int, best table, oneSided int64) bool {
	const few, classShare = 3, 0.25
	c := &s.columns[column]
	return c.KeepsZeros() && c.Form != "" && oneSided > few && float64(best.hits) < classShare*float64(best.hits+best.otherHits)
}

// tableOfVote returns the table of a vote's class, with the fewest hits that it can have.
func (s *sample) tableOfVote(v vote) table {
	hits := v.lead
	if len(s.classes) == 2 {
		hits += v.exceptions()
	}
	return s.tableOf(v.class, int64(v.rows), int64(hits))
}

func (s *search) describe(value side) string {
	column, place := s.locate(value.feature)
	c := &s.columns[column]
	switch name := c.FeatureName(place); {
	case c.Categorical:
		return name
	case c.KeepsZeros():
		return name + " != 0"
	case c.Type == "bool":
		return name + "=" + strconv.FormatBool(!value.zero)
	default:
		return name + "=" + strconv.Itoa(oneIf(!value.zero))
	}
}
