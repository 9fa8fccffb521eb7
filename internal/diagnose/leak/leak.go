// Package leak looks for columns that leak a label. Each check drops most features after a few
// rows, so only a likely leak costs a pass over them all, and what is reported is counted on every row.
package leak

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/model"
)

const (
	// maxLeaks is how many a classifier lists.
	maxLeaks = 8
	// minRows is the minimum number of rows on each side of a rule.
	minRows = 5
	// These are the significance levels of a check. That of a group allows for very many other groups, so that
	// its result does not depend on how many the run has.
	alpha, alphaInGroup = 1e-4, 1e-7
)

// Finder finds the leaks of a run's classifiers. It is safe for concurrent use.
type Finder struct {
	columns []feature.Column
	starts  []int // each column's first feature, and then the number of features
	// singleInput marks a run whose only feature is one number or category. That is expected to determine the label.
	singleInput bool
	hasIDName   []bool // by column
	// minNegLogP is the significance threshold, with a Bonferroni correction for the number of columns.
	minNegLogP float64
	searches   sync.Pool
}

// NewFinder returns the finder of the run that a footer describes.
func NewFinder(footer *model.Footer) *Finder {
	f := &Finder{columns: footer.Columns.Features, starts: []int{0}}
	inputs := 0
	for i, column := range f.columns {
		f.starts = append(f.starts, f.starts[i]+column.Width())
		f.hasIDName = append(f.hasIDName, idName.MatchString(column.Name))
		if !column.Traits().Derived {
			inputs++
		}
	}
	if inputs == 1 {
		traits := f.columns[0].Traits()
		f.singleInput = traits.IsOneHot() || !traits.KeepsZeros && f.columns[0].Width() == 1
	}
	chance := alpha
	if footer.Grouped() {
		chance = alphaInGroup
	}
	f.minNegLogP = math.Log(float64(inputs) / chance)
	f.searches.New = func() any { return &search{Finder: f} }
	return f
}

// Rows are a group's rows before imputation.
type Rows struct {
	X *dataset.Matrix
	// Sparse lists the run's sparse features that X has.
	Sparse  []uint32
	Totals  *Totals // may be nil
	Missing []model.MissingCount
	// Incomplete lists the rows that have a missing value.
	Incomplete []int32
	// Weights may be nil. A row of weight 0 is left out, and every other counts once.
	Weights []float64
}

// Label is the label column to check.
type Label struct {
	Rows    []uint16 // each row's class, or dataset.NoClass
	Classes int
	// Positive is the class that is classified against all the others, or -1.
	Positive int
}

// search is one call of Find, with buffers that outlast it.
type search struct {
	*Finder
	Rows
	sample
	found []model.Leak

	votes        []vote
	sparseCounts []int32
	tracked      []trackedFeature
	ordered      []ordering
	values       []float64
	points       []point
	distinct     []uint64
}

// Find returns a label's leaks, the most severe first, and at most one for a column.
func (f *Finder) Find(rows Rows, label Label) []model.Leak {
	s := f.searches.Get().(*search)
	defer func() {
		s.Rows, s.classOf, s.found = Rows{}, nil, nil
		f.searches.Put(s)
	}()
	s.Rows = rows
	s.draw(label, rows.Weights)
	if len(s.classes) < 2 || s.rows-s.classes[0].rows < minRows {
		return nil
	}
	oneSidedNulls := s.checkNulls()
	s.checkCounters()
	s.countVotes()
	if !s.singleInput {
		s.checkThresholds()
		s.checkCategories()
	}
	s.addAll(model.LeakOneSided, append(oneSidedNulls, s.oneSidedValues()...))
	return s.found
}

func (s *search) listed(column string) bool {
	return slices.ContainsFunc(s.found, func(l model.Leak) bool { return l.Column == column })
}

// candidate is a rule on a column that has passed its check.
type candidate struct {
	contingency
	column int
	rule   string
	alike  int64
}

// addAll lists candidates of one kind, the most significant first, unless their columns are listed.
func (s *search) addAll(kind model.LeakKind, candidates []candidate) {
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(math.Round(b.negLogP()), math.Round(a.negLogP())) })
	for _, c := range candidates {
		if len(s.found) == maxLeaks || s.listed(s.columns[c.column].Name) {
			continue
		}
		s.found = append(s.found, model.Leak{
			Kind: kind, Column: s.columns[c.column].Name, Rule: c.rule, Class: s.index(c.class),
			Rows: c.rows, Hits: c.hits, OtherRows: c.otherRows, OtherHits: c.otherHits, Alike: c.alike,
		})
	}
}

// significant reports whether a table is significant after a Bonferroni correction for the rules tried on its column.
func (s *search) significant(t contingency, logTried float64) bool {
	return t.negLogP() >= s.minNegLogP+logTried
}

// locate returns the column of a feature of X, and its index among the column's features.
func (s *search) locate(feature int) (column, index int) {
	if feature >= s.X.Width {
		feature = s.X.Width + int(s.Sparse[feature-s.X.Width])
	}
	column = sort.SearchInts(s.starts, feature+1) - 1
	return column, feature - s.starts[column]
}

// features returns the range of X's features that come from a column.
func (s *search) features(column int) (from, to int) {
	from, to = s.starts[column], s.starts[column+1]
	if width := s.X.Width; s.columns[column].Sparse {
		from, _ = slices.BinarySearch(s.Sparse, uint32(from-width))
		to, _ = slices.BinarySearch(s.Sparse, uint32(to-width))
		return width + from, width + to
	}
	return from, to
}

// isExempt reports a word, which is meant to predict its topic, and a flag for null, which has its own check.
func (s *search) isExempt(column, index int) bool {
	c := &s.columns[column]
	traits := c.Traits()
	return traits.Tokens || traits.Derived || traits.NullLevel && index == c.Width()-1
}
