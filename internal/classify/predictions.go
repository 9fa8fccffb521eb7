package classify

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/linalg"
)

// Want says what is wanted besides the classes.
type Want struct {
	// Without Scores, only a BySign rule's are given. The others' are 0, or NaN for no prediction.
	Scores        bool
	Probabilities bool
}

// Predictions is what a rule says of some rows.
type Predictions struct {
	Rule *Rule // nil for rows that have no classifier
	Rows []int32
	// Classes are indices into the label's classes. dataset.NoClass is the rest that a lone class was trained
	// against, or with a NaN score no prediction.
	Classes []uint16
	Scores  []float64
	// probabilities has one for each of the Rule's Classes, row by row. It is empty unless they are wanted and known.
	probabilities []float64
}

func (p *Predictions) reset(r *Rule, rows []int32, want Want) {
	p.Rule, p.Rows, p.probabilities = r, rows, p.probabilities[:0]
	p.Classes, p.Scores = linalg.Resized(p.Classes, len(rows)), linalg.Resized(p.Scores, len(rows))
	if want.Probabilities && r.Usable() && r.Calibrations != nil {
		p.probabilities = linalg.Resized(p.probabilities, len(rows)*len(r.Classes))
	}
}

// Clear takes away the prediction for row i.
func (p *Predictions) Clear(i int) { p.Classes[i], p.Scores[i] = dataset.NoClass, math.NaN() }

// Has reports whether row i has a prediction.
func (p *Predictions) Has(i int) bool { return !math.IsNaN(p.Scores[i]) }

// IsRight reports whether the prediction for row i is right, given its true class.
func (p *Predictions) IsRight(i int, truth uint16) bool {
	return p.Classes[i] == truth || p.Classes[i] == dataset.NoClass && p.Has(i) && int(truth) != p.Rule.Classes[1]
}

// Probabilities returns the probability of each of the Rule's Classes at row i, or nil.
func (p *Predictions) Probabilities(i int) []float64 {
	if len(p.probabilities) == 0 || !p.Has(i) {
		return nil
	}
	return p.probabilities[i*len(p.Rule.Classes):][:len(p.Rule.Classes)]
}

// Probability returns that of one of the label's classes at row i, or NaN.
func (p *Predictions) Probability(i int, class uint16) float64 {
	probabilities := p.Probabilities(i)
	if probabilities == nil {
		return math.NaN()
	} else if at := p.Rule.IndexOf(class); at >= 0 {
		return probabilities[at]
	}
	return 0
}

// append adds the predictions for the rows that follow.
func (p *Predictions) append(next *Predictions) {
	p.Rows, p.Classes, p.Scores = append(p.Rows, next.Rows...), append(p.Classes, next.Classes...), append(p.Scores, next.Scores...)
	p.probabilities = append(p.probabilities, next.probabilities...)
}

// MaxLogit keeps odds finite.
const MaxLogit = 300

func bounded(logit float64) float64 { return min(max(logit, -MaxLogit), MaxLogit) }

// setProbabilities sets that of each of a rule's Classes, for the row at hand and its score.
func (s *scorer) setProbabilities(p []float64, r *Rule, score float64) {
	switch r.Decision {
	case BySign:
		odds := math.Exp(bounded(r.Calibrations[0].Logit(score)))
		p[0], p[1] = 1/(1+odds), odds/(1+odds)
		return
	case ByTopScore:
		for k := range r.Models {
			p[k] = r.Calibrations[k].Logit(s.score(r, k))
		}
		top := bounded(slices.Max(p))
		for k, logit := range p {
			p[k] = math.Exp(bounded(logit) - top)
		}
	case ByVote:
		// If the pairs' odds agree, 1/p of a class is 1 plus the sum of the others' odds against it.
		for class := range p {
			p[class] = 1
		}
		for k := range r.Models {
			odds := math.Exp(bounded(r.Calibrations[k].Logit(s.score(r, k))))
			p[r.Pairs[k][0]] += odds
			p[r.Pairs[k][1]] += 1 / odds
		}
		for class, inverse := range p {
			p[class] = 1 / inverse
		}
	}
	sum := 0.0
	for _, share := range p {
		sum += share
	}
	for k := range p {
		p[k] /= sum
	}
}
