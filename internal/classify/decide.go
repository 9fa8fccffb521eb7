package classify

import (
	"iter"
	"math"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/numeric/linalg"
)

// contest is the memory that a decision among several models works in.
type contest struct {
	leaders         []int
	scores          []float64
	losses, played  []int     // by class
	known, slacks   []float64 // as Block.Known gives them
	weights, values []float64
	residual        []int16
}

// set sets prediction i from the score of a BySign rule. Signs are random, so it must not branch on them.
func (s *scorer) set(i int, r *Rule, score float64) {
	s.finish(i, r, r.lone.classes[dataset.OneIf(score >= 0)], score)
}

// setAll is set for each of some scores.
func (s *scorer) setAll(r *Rule, scores []float64) {
	p, sides := &s.predictions, r.lone.classes
	classes, plain := p.Classes[:copy(p.Scores, scores)], len(p.probabilities) == 0
	for i, score := range scores[:len(classes)] {
		if classes[i] = sides[1-math.Float64bits(score+0)>>63]; !plain || math.IsNaN(score) {
			s.set(i, r, score)
		}
	}
}

// decide sets prediction i from the row at hand, for a rule that is not BySign.
func (s *scorer) decide(i int, r *Rule) {
	pick := s.top
	if r.Decision == ByVote {
		pick = s.vote
	}
	winner, score := pick(r)
	s.finish(i, r, uint16(r.Classes[winner]), score)
}

func (s *scorer) finish(i int, r *Rule, class uint16, score float64) {
	p := &s.predictions
	p.Classes[i], p.Scores[i] = class, score
	if math.IsNaN(score) {
		p.Clear(i)
	} else if len(p.probabilities) > 0 {
		s.setProbabilities(p.Probabilities(i), r, score)
	}
}

func (s *scorer) top(r *Rule) (winner int, score float64) {
	contenders := s.contenders(r)
	winner = contenders[0]
	for _, k := range contenders[1:] {
		if ahead := s.difference(r, k, winner); ahead > 0 {
			winner = k
		} else if math.IsNaN(ahead) {
			return 0, ahead
		}
	}
	if !s.want.Scores && len(r.Models) > 1 {
		return winner, 0
	}
	return winner, s.score(r, winner)
}

// difference returns model a's score less model b's, with the exact sign.
func (s *scorer) difference(r *Rule, a, b int) float64 {
	first, second := r.Models[a].Predicting(), r.Models[b].Predicting()
	s.weights, s.values = s.weights[:0], s.values[:0]
	s.scores = linalg.Resized(s.scores, s.terms.Width)
	for j, value := range s.terms.Values(s.row, s.scores) {
		s.weights, s.values = append(s.weights, first.W[j], -second.W[j]), append(s.values, value, value)
	}
	s.residual = s.residual[:0]
	for _, residual := range s.terms.RowResidual(s.row) {
		s.residual = append(s.residual, residual, residual)
	}
	return exact.Dot(s.weights, s.values, s.residual, first.Bias, second.Bias)
}

func (s *scorer) vote(r *Rule) (winner int, score float64) {
	if s.known = nil; s.source == fromEstimates {
		s.known, s.slacks = s.estimates.Known(s.row)
	}
	if first := s.sign(r, 0); math.IsNaN(first) {
		return 0, first
	}
	leaders := s.mostVoted(r)
	if !s.want.Scores && len(leaders) == 1 {
		return leaders[0], 0
	}
	for i, class := range leaders {
		if sum := s.summedScore(r, class); i == 0 || sum > score {
			winner, score = class, sum
		}
	}
	return winner, score
}

// mostVoted returns the classes that lose the fewest of their pairs, in order. It scores few of the
// pairs, since a class need not be followed once it has lost more than another can.
func (s *scorer) mostVoted(r *Rule) []int {
	// Only the winner of a knock-out can be unbeaten, and it has already met the classes after it.
	classes, favourite, met := len(r.Classes), 0, 0
	for class := 1; class < classes; class++ {
		if s.beats(r, class, favourite) {
			favourite = class
		}
	}
	for met < favourite && s.beats(r, favourite, met) {
		met++
	}
	s.leaders = s.leaders[:0]
	if met == favourite {
		s.leaders = append(s.leaders, favourite)
		return s.leaders
	}
	s.losses, s.played = linalg.Zeroed(s.losses, classes), linalg.Zeroed(s.played, classes)
	for allowed := 1; len(s.leaders) == 0; allowed++ {
		for class := range classes {
			for ; s.losses[class] <= allowed && s.played[class] < classes; s.played[class]++ {
				if other := (favourite + s.played[class]) % classes; other != class && !s.beats(r, class, other) {
					s.losses[class]++
				}
			}
			if s.losses[class] <= allowed {
				s.leaders = append(s.leaders, class)
			}
		}
	}
	return s.leaders
}

func (s *scorer) beats(r *Rule, class, other int) bool {
	k, sign := Pair(class, other)
	if at := s.firstPlane + k; uint(at) < uint(len(s.known)) && math.Abs(s.known[at]) > s.slacks[at] {
		return s.known[at]*sign > 0
	}
	return (s.sign(r, k) >= 0) == (sign > 0)
}

// summedScore adds up the scores of a class's pairs, each signed in its favour.
func (s *scorer) summedScore(r *Rule, class int) (sum float64) {
	for k, sign := range r.Scoring(class) {
		sum += float64(sign * s.score(r, k))
	}
	return sum
}

// Scoring yields the models whose scores, with their signs, add up to that of a prediction. Its class is an index into
// Classes.
func (r *Rule) Scoring(class int) iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		if r.Decision != ByVote {
			yield(min(class, len(r.Models)-1), 1)
			return
		}
		for other := range r.Classes {
			if other != class && !yield(Pair(class, other)) {
				return
			}
		}
	}
}

// Pair returns the index of the model that tells two of a vote's classes apart, and the sign of
// the scores that favour the first. Both are given as indices into Classes.
func Pair(class, other int) (model int, sign float64) {
	if class > other {
		return pairCount(class) + other, 1
	}
	return pairCount(other) + class, -1
}
