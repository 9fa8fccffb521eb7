package classify

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/numeric/score"
)

// source is where the scores of the row at hand come from.
type source int

const (
	oneByOne source = iota
	fromExact
	fromEstimates
)

// Scorer applies the classifiers of one run to rows. Its results are the same on every CPU. It is
// for one goroutine at a time. The zero Scorer is for rows that hold φ.
type Scorer struct {
	expander

	// The row at hand, as stored and as φ. With refill, φ depends on which model reads it.
	stored, phi *dataset.Matrix
	row         [1]int32
	phiRow      int
	refill      bool

	source     source
	exact      score.ExactBlock
	estimates  score.Block
	firstPlane int  // the block's plane for the first model of the classifier at hand
	classOnly  bool // spares the score of a classifier with several models

	predictions   []Prediction
	probabilities []float64
	fetched       uint64 // keeps the compiler from dropping Fetch
	contest
}

// NewScorer returns a scorer for rows that have the footer's features.
func NewScorer(f *model.Footer) *Scorer {
	s := new(Scorer)
	s.readFor(f)
	return s
}

// Predict answers for a row of x, which holds the features before φ. The answer has no probability.
// There is none at all if φ overflows, or if the row is incomplete and the models have no Fill.
// Prediction is quicker for many rows.
func (s *Scorer) Predict(c *Classifier, x *dataset.Matrix, row int, incomplete bool) Prediction {
	s.stored, s.row[0], s.refill = x, int32(row), incomplete && !c.sharedFill
	s.phi, s.phiRow, s.source = x, row, oneByOne
	switch {
	case incomplete:
		s.phi, s.phiRow = s.expand(c, c.Models[0].Fill, x, s.row[:]), 0
	case s.changes(c):
		s.phi, s.phiRow = s.expand(c, nil, x, s.row[:]), 0
	}
	if c.lone.W != nil {
		return c.bySign(s.phi.Score(c.lone.Plane, s.phiRow))
	}
	return s.decide(c)
}

// Fetch reads the classifiers that are about to be used, any of which may be nil. In so short a loop
// their cache misses overlap, which they cannot between one row's arithmetic and the next's.
func (s *Scorer) Fetch(classifiers []*Classifier) {
	const lineFloats, most = 8, 64 // the CPU fetches the rest of a longer run itself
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

// readBy returns the matrix whose row phiRow is φ as a classifier's model k reads it.
func (s *Scorer) readBy(c *Classifier, k int) *dataset.Matrix {
	if s.refill {
		s.phi = s.expand(c, c.Models[k].Fill, s.stored, s.row[:])
	}
	return s.phi
}

// score returns Matrix.Score for a classifier's model k at the row at hand.
func (s *Scorer) score(c *Classifier, k int) float64 {
	switch s.source {
	case fromExact:
		return s.exact.Scores(s.firstPlane + k)[s.phiRow]
	case fromEstimates:
		return s.estimates.Score(s.phiRow, s.firstPlane+k)
	}
	return s.readBy(c, k).Score(c.Models[k].Predicting(), s.phiRow)
}

// sign returns a number with the sign of score, or NaN if that is.
func (s *Scorer) sign(c *Classifier, k int) float64 {
	if s.source == fromEstimates {
		if low, high := s.estimates.Interval(s.phiRow, s.firstPlane+k); low*high > 0 {
			return low
		}
	}
	return s.score(c, k)
}

// contenders returns those of a classifier's models that may have the greatest true score.
func (s *Scorer) contenders(c *Classifier) []int {
	if s.source == fromEstimates {
		s.leaders = s.estimates.Contenders(s.leaders[:0], s.phiRow, s.firstPlane, s.firstPlane+len(c.Models))
		for i := range s.leaders {
			s.leaders[i] -= s.firstPlane
		}
		return s.leaders
	}
	s.leaders, s.scores = s.leaders[:0], s.scores[:0]
	for k := range c.Models {
		s.scores = append(s.scores, s.score(c, k))
	}
	top := slices.Max(s.scores)
	floor := top - math.Abs(top)/256 - 0x1p-1022 // a score is right to three digits
	for k, score := range s.scores {
		if beaten := score < floor; !beaten {
			s.leaders = append(s.leaders, k)
		}
	}
	return s.leaders
}
