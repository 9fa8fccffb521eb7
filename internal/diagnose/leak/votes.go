package leak

import (
	"slices"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/linalg"
	"plabatch/internal/sched/work"
)

// vote finds the majority class of some rows, if there is one, by the Boyer-Moore algorithm.
type vote struct {
	rows, lead int32
	class      uint16
}

func (v *vote) add(class uint16) {
	leader := v.class // a local lets the compiler do without a branch
	if v.lead == 0 {
		leader = class
	}
	v.rows, v.lead, v.class = v.rows+1, v.lead+2*int32(dataset.OneIf(leader == class))-1, leader
}

// exceptions is a lower bound on the rows outside the majority class. With two classes it is their number.
func (v vote) exceptions() int32 { return (v.rows - v.lead) / 2 }

// trackedFeature is a dense feature that may yet prove one-sided. Its rows that are not zero vote in search.votes.
type trackedFeature struct {
	feature, column int
	// isNumber marks a plain number. It must hold only 0 and 1, and its zeros are a value too.
	isNumber  bool
	notBinary bool // it is a number that has had another value
	zeros     vote
}

// countVotes finds the majority class of each category, and of each feature's zeros and ones. It leaves
// in tracked the dense features that may still be one-sided.
func (s *search) countVotes() {
	s.votes = linalg.Zeroed(s.votes, s.X.Features())
	s.countDense()
	switch sparse := s.votes[s.X.Width:]; {
	case len(sparse) == 0:
	case len(s.classes) == 2:
		s.countSparseOfTwo(sparse)
	default:
		s.countSparse(sparse)
	}
}

// countSparseOfTwo is countSparse for two classes, whose plain counts are several times as quick. Those of the
// commoner class are the totals minus the other rows' counts.
func (s *search) countSparseOfTwo(votes []vote) {
	s.sparseCounts = linalg.Zeroed(s.sparseCounts, 2*len(votes))
	common, rare := s.classes[0].id, s.classes[1].id
	for row, id := range s.classOf {
		if id != common {
			counts := s.sparseCounts[dataset.OneIf(id != rare)*len(votes):]
			columns, _ := s.X.Sparse.Row(row)
			for _, column := range columns {
				counts[column]++
			}
		}
	}
	for k, total := range s.Totals.of(s.X) {
		rows, second := total-s.sparseCounts[len(votes)+k], s.sparseCounts[k]
		first := rows - second
		votes[k] = vote{rows, max(first-second, second-first), s.classes[dataset.OneIf(second > first)].id}
	}
}

// Totals counts, once for all the labels of some rows, how many of them have each sparse feature.
type Totals struct {
	once sync.Once
	rows []int32
}

// of shares nothing if t is nil.
func (t *Totals) of(x *dataset.Matrix) []int32 {
	if t == nil {
		t = new(Totals)
	}
	t.once.Do(func() {
		t.rows = make([]int32, x.Sparse.Width)
		for _, column := range x.Sparse.Columns[x.Sparse.Starts[0]:x.Sparse.Starts[x.Rows]] {
			t.rows[column]++
		}
	})
	return t.rows
}

func (s *search) countSparse(votes []vote) {
	for from, to := range s.blocks {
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

// blocks yields ranges that cover the rows, in a scattered order so that sorted rows do not bias the early ones.
func (s *search) blocks(yield func(from, to int) bool) {
	size := max(16, s.X.Rows/1024)
	count := work.SpanCount(s.X.Rows, size)
	for i := range count {
		if from := scattered(i, count) * size; !yield(from, min(from+size, s.X.Rows)) {
			return
		}
	}
}

func (s *search) countDense() {
	s.tracked = s.tracked[:0]
	first := int(s.sampled[0])
	for column := range s.columns {
		traits := s.columns[column].Traits()
		for j := s.starts[column]; j < min(s.starts[column+1], s.X.Width) && !traits.Derived; j++ {
			if value := s.X.At(first, j); traits.KeepsZeros || value == 0 || value == 1 || dataset.NotFinite(value) {
				s.tracked = append(s.tracked, trackedFeature{feature: j, column: column, isNumber: !traits.KeepsZeros})
			}
		}
	}
	done := 0
	for from, to := range s.blocks {
		if len(s.tracked) == 0 {
			return
		}
		for row := from; row < to; row++ {
			s.voteDense(row)
		}
		if done++; done&(done-1) == 0 || done%16 == 0 {
			s.dropMixed()
		}
	}
	s.dropMixed()
}

func (s *search) voteDense(row int) {
	id := s.classOf[row]
	for i := 0; i < len(s.tracked) && id != dataset.NoClass; i++ {
		b := &s.tracked[i]
		switch value := s.X.At(row, b.feature); {
		case value == 0:
			if b.isNumber {
				b.zeros.add(id)
			}
		case dataset.NotFinite(value):
		case value == 1 || !b.isNumber:
			s.votes[b.feature].add(id)
		default:
			b.notBinary = true
		}
	}
}

// dropMixed stops tracking the features that cannot be one-sided, unless their column may map to the classes.
func (s *search) dropMixed() {
	rate := min(exceptionRate, float64(s.rows-s.classes[0].rows)/float64(s.rows)/exceptionOdds)
	mixed := func(v vote) bool {
		if v.class != s.classes[0].id {
			return float64(v.exceptions()) > poissonBound(exceptionRate, int(v.rows))
		}
		return float64(v.exceptions()) > poissonBound(rate, int(v.rows))
	}
	column, mayMap := -1, false
	s.tracked = slices.DeleteFunc(s.tracked, func(b trackedFeature) bool {
		if b.column != column {
			column, mayMap = b.column, s.mayMap(b.column)
		}
		return b.notBinary || !mayMap && mixed(s.votes[b.feature]) && (!b.isNumber || mixed(b.zeros))
	})
}

// mayMap reports whether a column is a category whose levels have had few exceptions so far.
func (s *search) mayMap(column int) bool {
	if !s.columns[column].Traits().IsOneHot() {
		return false
	}
	from, to := s.features(column)
	var rows, exceptions int
	for _, v := range s.votes[from:to] {
		rows, exceptions = rows+int(v.rows), exceptions+int(v.exceptions())
	}
	limit := s.maxErrors()
	return float64(exceptions) <= min(limit, poissonBound(limit/float64(s.rows), rows))
}
