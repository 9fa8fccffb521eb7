package classify

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
)

// Probabilities returns the probability of each of the classifier's Classes, for the row at
// hand and its answer. It needs Calibrations, and the result lasts until the next call.
func (s *Scorer) Probabilities(c *Classifier, prediction Prediction) []float64 {
	s.probabilities = slices.Grow(s.probabilities[:0], len(c.Classes))[:len(c.Classes)]
	p := s.probabilities
	switch c.Decision {
	case BySign:
		p[0], p[1] = c.sides(prediction.Score)
		return p
	case ByTopScore:
		for k := range c.Models {
			p[k] = c.Calibrations[k].Logit(s.score(c, k))
		}
	case ByVote:
		// If the pairs' odds agree, 1/p of a class is 1 plus the sum of the others' odds against it.
		for class := range p {
			p[class] = 1
		}
		for k := range c.Models {
			odds := math.Exp(bounded(c.Calibrations[k].Logit(s.score(c, k))))
			p[c.Pairs[k][0]] += odds
			p[c.Pairs[k][1]] += 1 / odds
		}
		for class, inverse := range p {
			p[class] = 1 / inverse
		}
		return normalised(p)
	}
	top := bounded(slices.Max(p))
	for k, logit := range p {
		p[k] = math.Exp(bounded(logit) - top)
	}
	return normalised(p)
}

// sides returns the probabilities of a BySign classifier's negative and positive class.
func (c *Classifier) sides(score float64) (negative, positive float64) {
	odds := math.Exp(bounded(c.Calibrations[0].Logit(score)))
	return 1 / (1 + odds), odds / (1 + odds)
}

// MaxLogit keeps odds finite.
const MaxLogit = 300

func bounded(logit float64) float64 { return min(max(logit, -MaxLogit), MaxLogit) }

func normalised(p []float64) []float64 {
	sum := 0.0
	for _, share := range p {
		sum += share
	}
	for k := range p {
		p[k] /= sum
	}
	return p
}

// Probability is Probabilities for one of the label's classes. It is NaN without Calibrations or an answer.
func (s *Scorer) Probability(c *Classifier, prediction Prediction, class uint16) float64 {
	if c.Calibrations == nil || math.IsNaN(prediction.Score) {
		return math.NaN()
	}
	at := c.IndexOf(class)
	if at < 0 {
		return 0
	}
	return s.Probabilities(c, prediction)[at]
}

// IndexOf returns the place among Classes of one of the label's classes, or else of the rest, or else -1.
func (c *Classifier) IndexOf(class uint16) int {
	if at := slices.Index(c.Classes, int(class)); at >= 0 {
		return at
	}
	return slices.Index(c.Classes, dataset.NoClass)
}
