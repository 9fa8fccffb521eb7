package classify

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
	"plabatch/internal/model"
	"plabatch/internal/relu"
)

// Scorer applies the classifiers of one run to rows. Its results are the same on every CPU. It is
// for one goroutine at a time.
type Scorer struct {
	products []dataset.Product
	units    *relu.Units
	standard *relu.Standard // of the classifier at hand

	// The row at hand, as stored and as φ. With refill, φ depends on which model reads it.
	stored, phi      *dataset.Matrix
	row, phiRow      int
	refill           bool
	expanded         dataset.Matrix
	expandedResidual []int16

	sparse        dataset.Sparse
	classOnly     bool // spares the score of a classifier with several models
	probabilities []float64
	fetched       uint64 // keeps the compiler from dropping Fetch
	intervals     []interval
	votes         []int
	joined        struct {
		w, cells []float64
		residual []int16
	}
}

// NewScorer returns a scorer for rows that have the footer's features.
func NewScorer(f *model.Footer) *Scorer {
	width := f.Width()
	s := &Scorer{products: f.Settings.Basis.Products(width), units: f.Units}
	terms := f.DenseWidth()
	s.expanded, s.expandedResidual = dataset.Matrix{Rows: 1, Width: terms, F64: make([]float64, terms)}, make([]int16, terms)
	return s
}

// Predict answers for a row of x, which holds the features before φ. The answer has no probability.
// There is none at all if φ overflows, or if the row is incomplete and the models have no Fill.
func (s *Scorer) Predict(c *Classifier, x *dataset.Matrix, row int, incomplete bool) Answer {
	if incomplete && c.Models[0].Fill == nil {
		return NoAnswer
	}
	s.stored, s.row, s.refill = x, row, incomplete && !c.sharedFill
	s.phi, s.phiRow = x, row
	if s.units != nil {
		s.standard = c.Models[0].Standard
	}
	if c.Sparse != nil && (incomplete || c.renumber) {
		s.expanded.Sparse = s.sparseRow(c)
	}
	switch {
	case incomplete:
		s.expand(c.Models[0].Fill)
	case len(s.products) > 0 || s.units != nil || c.renumber:
		s.expand(nil)
	}

	var winner, class int
	var score float64
	switch {
	case c.lone.W != nil:
		if score = s.phi.Score(c.lone.Plane, s.phiRow); score >= 0 {
			winner = 1
		}
		class = int(c.lone.classes[winner])
	case c.Decision == ByVote:
		winner, score = s.vote(c)
		class = c.Classes[winner]
	default:
		winner, score = s.top(c)
		class = c.Classes[winner]
	}
	if math.IsNaN(score) {
		return NoAnswer
	}
	return Answer{uint16(class), score, math.NaN()}
}

// Fetch reads the classifiers that are about to be used, any of which may be nil. In so short a loop
// their cache misses overlap, which they cannot between one row's arithmetic and the next's.
func (s *Scorer) Fetch(classifiers []*Classifier) {
	const lineFloats, most = 8, 64 // the CPU fetches the residual of a longer run itself
	var sum uint64
	for _, c := range classifiers {
		if c == nil {
			continue
		}
		for w, j := c.lone.W, 0; j < min(len(w), most); j += lineFloats {
			sum += math.Float64bits(w[j])
		}
	}
	s.fetched = sum
}

// expand computes φ of the row at hand, with fill in place of its missing values.
func (s *Scorer) expand(fill []float64) {
	terms := s.expanded.F64
	copy(terms, s.stored.Row(s.row, terms))
	s.expanded.FillRow(0, fill)
	dataset.Multiply(terms, s.products)
	if s.units != nil {
		s.units.Complete(&s.expanded, func(int) *relu.Standard { return s.standard })
	}
	s.expanded.Residual = nil
	if residual := s.stored.RowResidual(s.row); residual != nil {
		s.expanded.Residual = s.expandedResidual
		copy(s.expanded.Residual, residual)
	}
	s.phi, s.phiRow = &s.expanded, 0
}

// readBy returns the matrix whose row phiRow is φ as m reads it.
func (s *Scorer) readBy(m *model.Model) *dataset.Matrix {
	if s.refill {
		s.expand(m.Fill)
	}
	return s.phi
}

func (s *Scorer) score(m *model.Model) float64 { return s.readBy(m).Score(m.Predicting(), s.phiRow) }

// enclose returns an interval around the score of each of the classifier's models.
func (s *Scorer) enclose(c *Classifier) []interval {
	s.intervals = slices.Grow(s.intervals[:0], len(c.Models))[:len(c.Models)]
	if c.filters == nil { // a sparse row has so few values that a rounded sum of them is as quick
		for k, m := range c.Models {
			score := s.score(m)
			s.intervals[k] = around(score, math.Abs(score)/512)
		}
		return s.intervals
	}
	if !s.refill {
		enclose(s.intervals, c.filters, s.phi, s.phiRow)
		return s.intervals
	}
	for k, m := range c.Models {
		enclose(s.intervals[k:], c.filters[k:k+1], s.readBy(m), s.phiRow)
	}
	return s.intervals
}

func (s *Scorer) top(c *Classifier) (winner int, score float64) {
	intervals, floor := s.enclose(c), math.Inf(-1)
	for _, within := range intervals {
		if within.low > floor {
			floor = within.low
		}
	}
	winner = -1
	for k, within := range intervals {
		if within.high < floor {
			continue
		}
		if winner < 0 {
			winner = k
		} else if lead := s.lead(c.Models[k], c.Models[winner]); lead > 0 {
			winner = k
		} else if math.IsNaN(lead) {
			return 0, lead
		}
	}
	if s.classOnly && intervals[winner].low <= intervals[winner].high {
		return winner, 0
	}
	return winner, s.score(c.Models[winner])
}

// lead returns a's score less b's, with the exact sign.
func (s *Scorer) lead(a, b *model.Model) float64 {
	j, first, second := &s.joined, a.Predicting(), b.Predicting()
	j.w, j.cells, j.residual = append(j.w[:0], first.W[:s.phi.Width]...), j.cells[:0], j.residual[:0]
	for _, weight := range second.W[:s.phi.Width] {
		j.w = append(j.w, -weight)
	}
	for _, m := range [...]*model.Model{a, b} {
		phi := s.readBy(m)
		at := len(j.cells)
		j.cells = slices.Grow(j.cells, phi.Width)[:at+phi.Width]
		copy(j.cells[at:], phi.Row(s.phiRow, j.cells[at:]))
		j.residual = append(j.residual, phi.RowResidual(s.phiRow)...)
	}
	columns, values := s.phi.Sparse.Row(s.phiRow)
	for i, column := range columns {
		at, value := s.phi.Width+int(column), 1.0
		if values != nil {
			value = values[i]
		}
		j.w, j.cells = append(j.w, first.W[at], -second.W[at]), append(j.cells, value, value)
	}
	return exact.Dot(j.w, j.cells, j.residual, first.Bias, second.Bias)
}

func (s *Scorer) vote(c *Classifier) (winner int, score float64) {
	s.votes = slices.Grow(s.votes[:0], len(c.Classes))[:len(c.Classes)]
	clear(s.votes)
	for k, within := range s.enclose(c) {
		positive := within.low > 0
		if decided := positive || within.high < 0; !decided {
			exactly := s.score(c.Models[k])
			if math.IsNaN(exactly) {
				return 0, exactly
			}
			positive = exactly >= 0
		}
		if positive {
			s.votes[c.Pairs[k][1]]++
		} else {
			s.votes[c.Pairs[k][0]]++
		}
	}
	winner = -1
	most := slices.Max(s.votes)
	if first := slices.Index(s.votes, most); s.classOnly && !slices.Contains(s.votes[first+1:], most) {
		return first, 0
	}
	for class, votes := range s.votes {
		if votes == most {
			if sum := s.summedScore(c, class); winner < 0 || sum > score {
				winner, score = class, sum
			}
		}
	}
	return winner, score
}

// summedScore adds up the scores of a class's pairs, each signed in its favour.
func (s *Scorer) summedScore(c *Classifier, class int) (sum float64) {
	for other := range c.Classes {
		if other != class {
			k, sign := Pair(class, other)
			sum += float64(sign * s.score(c.Models[k]))
		}
	}
	return sum
}

// Pair returns the place of the model that tells two of a vote's classes apart, and the sign of
// the scores that favour the first. Both are given as places in Classes.
func Pair(class, other int) (model int, sign float64) {
	if class > other {
		return pairCount(class) + other, 1
	}
	return pairCount(other) + class, -1
}
