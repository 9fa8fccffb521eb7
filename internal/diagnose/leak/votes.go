package leak

import (
	"slices"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
)

// vote finds the class of most of some rows, if there is one, by Boyer and Moore's method.
type vote struct {
	rows, lead int32
	class      uint16
}

func (v *vote) add(class uint16) {
	leader := v.class // a local lets the compiler do without a branch
	if v.lead == 0 {
		leader = class
	}
	v.rows, v.lead, v.class = v.rows+1, v.lead+2*int32(oneIf(leader == class))-1, leader
}

// exceptions is the fewest rows that are not of the commonest class. With two classes it is their number.
func (v vote) exceptions() int32 { return (v.rows - v.lead) / 2 }

// followed is a dense feature that may yet prove one-sided. Its rows that are not zero vote in search.votes.
type followed struct {
	feature, column int
	// isNumber marks a plain number. It must hold only 0 and 1, and its zeros are a value too.
	isNumber  bool
	notBinary bool // it is a number that has had another value
	zeros     vote
}

// countVotes finds the commonest class of each category, and of each feature's zeros and ones. It leaves
// in following the dense features that it followed to the end.
func (s *search) countVotes() {
	s.votes = cleared(s.votes, s.X.Features())
	s.countDense()
	switch {
	case s.X.Sparse == nil:
	case len(s.classes) == 2:
		s.countSparseOfTwo(s.votes[s.X.Width:])
	default:
		s.countSparse(s.votes[s.X.Width:])
	}
}

// countSparseOfTwo is countSparse for two classes, whose plain counts are several times as quick. Those of the
// commoner class are what the other rows leave of the totals.
func (s *search) countSparseOfTwo(votes []vote) {
	s.sparseCounts = cleared(s.sparseCounts, 2*len(votes))
	common, rare := s.classes[0].id, s.classes[1].id
	for row, id := range s.classOf {
		if id != common {
			counts := s.sparseCounts[oneIf(id != rare)*len(votes):]
			columns, _ := s.X.Sparse.Row(row)
			for _, column := range columns {
				counts[column]++
			}
		}
	}
	for k, total := range s.Totals.of(s.X) {
		rows, second := total-s.sparseCounts[len(votes)+k], s.sparseCounts[k]
		first := rows - second
		votes[k] = vote{rows, max(first-second, second-first), s.classes[oneIf(second > first)].id}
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
	s.following = s.following[:0]
	first := int(s.sampled[0])
	for column := range s.columns {
		c := &s.columns[column]
		for j := s.starts[column]; j < min(s.starts[column+1], s.X.Width) && c.Form != feature.MissingFlag; j++ {
			if value := s.X.At(first, j); c.KeepsZeros() || value == 0 || value == 1 || dataset.NotFinite(value) {
				s.following = append(s.following, followed{feature: j, column: column, isNumber: !c.KeepsZeros()})
			}
		}
	}
	for block := 0; block < s.blocks() && len(s.following) > 0; block++ {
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
	following, votes, width := s.following, s.votes, s.X.Width
	for row := from; row < to; row++ {
		id, values := s.classOf[row], cells[row*width:][:width]
		for i := 0; i < len(following) && id != dataset.NoClass; i++ {
			b := &following[i]
			switch value := values[b.feature]; {
			case value == 0:
				if b.isNumber {
					b.zeros.add(id)
				}
			case dataset.NotFinite(float64(value)):
			case value == 1 || !b.isNumber:
				votes[b.feature].add(id)
			default:
				b.notBinary = true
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
	s.following = slices.DeleteFunc(s.following, func(b followed) bool {
		if b.column != column {
			column, mayMap = b.column, s.mayMap(b.column)
		}
		return b.notBinary || !mayMap && mixed(s.votes[b.feature]) && (!b.isNumber || mixed(b.zeros))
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
	most := s.maxErrors()
	return float64(exceptions) <= min(most, likelyMost(most/float64(s.rows), rows))
}
