package classify

import (
	"context"
	"math"
	"slices"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/numeric/score"
)

// scoreSource is where the scores of the row at hand come from.
type scoreSource int

const (
	oneByOne scoreSource = iota
	fromExact
	fromEstimates
)

// scorer holds a block of rows and their scores. Its results are the same on every CPU. It is for one goroutine at a time.
type scorer struct {
	terms *dataset.Matrix
	row   int // of terms: the one at hand

	source     scoreSource
	exact      score.ExactBlock
	estimates  score.Block
	firstPlane int // the block's plane for the first model of the rule at hand
	want       Want

	block       dataset.Matrix
	buffer      dataset.Buffer
	incomplete  []int32
	predictions Predictions
	fetched     uint64 // keeps the compiler from dropping fetch
	contest
}

var scorers = sync.Pool{New: func() any { return new(scorer) }}

// Input is a matrix whose rows are to be predicted.
type Input struct {
	X *dataset.Matrix
	// Complete says that no row has a missing value.
	Complete bool
	// Earlier, if set, has the same rows as the features of each earlier generation.
	Earlier []*dataset.Matrix
}

// For returns the rows as a rule, which may be nil, reads them.
func (in Input) For(r *Rule) Input {
	if len(in.Earlier) > 0 && r != nil && r.Generation > 0 {
		return Input{X: in.Earlier[r.Generation-1]}
	}
	return in
}

// transform makes the terms of some ascending rows the block at hand.
func (s *scorer) transform(t *feature.Transform, in Input, rows []int32) {
	// Neither call below can fail, since the buffer cannot and the context never ends.
	ctx, first := context.Background(), int(rows[0])
	s.buffer.Reset()
	block := feature.Rows{Writable: int(rows[len(rows)-1]) != first+len(rows)-1}
	if block.Writable {
		block.X, _ = dataset.Gather(ctx, nil, &s.buffer, in.X, rows)
	} else {
		block.X = in.X.Slice(first, first+len(rows))
	}
	s.incomplete = s.incomplete[:0]
	for i := 0; i < len(rows) && !in.Complete; i++ {
		if block.X.HasMissing(i) {
			s.incomplete = append(s.incomplete, int32(i))
		}
	}
	block.Incomplete = s.incomplete
	s.block, _ = t.Apply(ctx, nil, &s.buffer, block)
	s.terms = &s.block
}

// predictOneByOne predicts a few rows, for which a block of scores would not pay.
func (s *scorer) predictOneByOne(r *Rule, in Input, rows []int32) *Predictions {
	p := &s.predictions
	p.reset(r, rows, s.want)
	in = in.For(r)
	s.source, s.terms = oneByOne, in.X
	transformed := r.Usable() && (!in.Complete || r.Transform.Changes(in.X))
	if transformed {
		s.transform(&r.Transform, in, rows)
	}
	for i, row := range rows {
		if s.row = int(row); transformed {
			s.row = i
		}
		switch {
		case !r.Usable():
			p.Clear(i)
		case r.Decision == BySign:
			s.set(i, r, s.terms.Score(r.lone.Plane, s.row))
		default:
			s.decide(i, r)
		}
	}
	return p
}

// predictBlock predicts the rows of the block at hand, which has been scored.
func (s *scorer) predictBlock(r *Rule, rows []int32) *Predictions {
	s.predictions.reset(r, rows, s.want)
	if r.Decision == BySign {
		s.setAll(r, s.exact.Scores(s.firstPlane))
		return &s.predictions
	}
	for s.row = range rows {
		s.decide(s.row, r)
	}
	return &s.predictions
}

// PredictScores passes take the predictions of a BySign rule whose scores for some rows are known.
func (r *Rule) PredictScores(rows []int32, scores []float64, take func(*Predictions)) {
	s := scorers.Get().(*scorer)
	defer scorers.Put(s)
	for rows := range slices.Chunk(rows, 32*BlockRows) {
		s.predictions.reset(r, rows, Want{Probabilities: true})
		s.setAll(r, scores[:len(rows)])
		take(&s.predictions)
		scores = scores[len(rows):]
	}
}

// PredictRowByRow predicts each of some rows by a rule of its own, which may be nil. It suits rows of mixed groups that
// each need one product, which costs less than sorting them.
func PredictRowByRow(rules []*Rule, want Want, in Input, rows []int32, take func(*Predictions)) {
	const fetchRows = 128
	s := scorers.Get().(*scorer)
	defer scorers.Put(s)
	s.want = want
	for i, r := range rules {
		if i%fetchRows == 0 {
			s.fetch(rules[i:min(i+fetchRows, len(rules))])
		}
		take(s.predictOneByOne(r, in, rows[i:i+1]))
	}
}

// fetch reads the weights that are about to be used. In so short a loop their cache misses overlap, which they cannot
// between one row's arithmetic and the next's.
func (s *scorer) fetch(rules []*Rule) {
	const lineFloats, maxFloats = 8, 64 // the CPU fetches the rest of a longer run itself
	for _, r := range rules {
		for j := 0; r != nil && j < min(len(r.lone.W), maxFloats); j += lineFloats {
			s.fetched += math.Float64bits(r.lone.W[j])
		}
	}
}

// score returns Matrix.Score for a rule's model k at the row at hand.
func (s *scorer) score(r *Rule, k int) float64 {
	switch s.source {
	case fromExact:
		return s.exact.Scores(s.firstPlane + k)[s.row]
	case fromEstimates:
		return s.estimates.Score(s.row, s.firstPlane+k)
	}
	return s.terms.Score(r.Models[k].Predicting(), s.row)
}

// sign returns a number with the sign of score, or NaN if that is.
func (s *scorer) sign(r *Rule, k int) float64 {
	if s.source == fromEstimates {
		if low, high := s.estimates.Interval(s.row, s.firstPlane+k); low*high > 0 {
			return low
		}
	}
	return s.score(r, k)
}

// contenders returns those of a rule's models that may have the greatest true score.
func (s *scorer) contenders(r *Rule) []int {
	if s.source == fromEstimates {
		s.leaders = s.estimates.Contenders(s.leaders[:0], s.row, s.firstPlane, s.firstPlane+len(r.Models))
		for i := range s.leaders {
			s.leaders[i] -= s.firstPlane
		}
		return s.leaders
	}
	s.leaders, s.scores = s.leaders[:0], s.scores[:0]
	for k := range r.Models {
		s.scores = append(s.scores, s.score(r, k))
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
