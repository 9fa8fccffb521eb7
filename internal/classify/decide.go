package classify

import (
	"math"
	"slices"

	"plabatch/internal/numeric/exact"
	"plabatch/internal/numeric/linalg"
)

// contest is the memory that a decision among several models works in.
type contest struct {
	leaders        []int
	scores         []float64
	losses, played []int // by class
	joined         struct {
		w, cells []float64
		residual []int16
	}
}

// bySign is the answer of a BySign classifier. Signs are random, so it must not branch on them.
func (c *Classifier) bySign(score float64) Prediction {
	side := 0
	if score >= 0 {
		side = 1
	}
	if math.IsNaN(score) {
		return NoPrediction
	}
	return Prediction{c.lone.classes[side], score, math.NaN()}
}

// PredictionsBySign returns a BySign classifier's answers for some scores, without probabilities, in the given room.
func (c *Classifier) PredictionsBySign(buffer []Prediction, scores []float64) []Prediction {
	predictions := buffer[:len(scores)]
	for i, score := range scores {
		predictions[i] = c.bySign(score)
	}
	return predictions
}

// decide answers for the row at hand, with a classifier that is not BySign.
func (s *Scorer) decide(c *Classifier) Prediction {
	var winner int
	var score float64
	if c.Decision == ByVote {
		winner, score = s.vote(c)
	} else {
		winner, score = s.top(c)
	}
	if math.IsNaN(score) {
		return NoPrediction
	}
	return Prediction{uint16(c.Classes[winner]), score, math.NaN()}
}

func (s *Scorer) top(c *Classifier) (winner int, score float64) {
	contenders := s.contenders(c)
	winner = contenders[0]
	for _, k := range contenders[1:] {
		if ahead := s.difference(c, k, winner); ahead > 0 {
			winner = k
		} else if math.IsNaN(ahead) {
			return 0, ahead
		}
	}
	if s.classOnly && len(c.Models) > 1 {
		return winner, 0
	}
	return winner, s.score(c, winner)
}

// difference returns model a's score less model b's, with the exact sign.
func (s *Scorer) difference(c *Classifier, a, b int) float64 {
	j, first, second := &s.joined, c.Models[a].Predicting(), c.Models[b].Predicting()
	j.w = append(j.w[:0], first.W[:s.phi.Width]...)
	j.cells = j.cells[:0]
	j.residual = j.residual[:0]
	for _, weight := range second.W[:s.phi.Width] {
		j.w = append(j.w, -weight)
	}
	for _, k := range [...]int{a, b} {
		phi := s.readBy(c, k)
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
	if first := s.sign(c, 0); math.IsNaN(first) {
		return 0, first
	}
	leaders := s.mostVoted(c)
	if s.classOnly && len(leaders) == 1 {
		return leaders[0], 0
	}
	for i, class := range leaders {
		if sum := s.summedScore(c, class); i == 0 || sum > score {
			winner, score = class, sum
		}
	}
	return winner, score
}

// mostVoted returns the classes that lose the fewest of their pairs, in order. It scores few of the
// pairs, since a class need not be followed once it has lost more than another can.
func (s *Scorer) mostVoted(c *Classifier) []int {
	// Only the winner of a knock-out can be unbeaten, and it has already met the classes after it.
	classes, favourite, met := len(c.Classes), 0, 0
	for class := 1; class < classes; class++ {
		if s.beats(c, class, favourite) {
			favourite = class
		}
	}
	for met < favourite && s.beats(c, favourite, met) {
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
				if other := (favourite + s.played[class]) % classes; other != class && !s.beats(c, class, other) {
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

func (s *Scorer) beats(c *Classifier, class, other int) bool {
	k, sign := Pair(class, other)
	return (s.sign(c, k) >= 0) == (sign > 0)
}

// summedScore adds up the scores of a class's pairs, each signed in its favour.
func (s *Scorer) summedScore(c *Classifier, class int) (sum float64) {
	for other := range c.Classes {
		if other != class {
			k, sign := Pair(class, other)
			sum += float64(sign * s.score(c, k))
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
