package metrics

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
)

// ranking holds the scores, classes and weights from which a binary AUC is computed.
type ranking struct {
	scores   []float64
	positive []uint8   // 1 or 0
	weights  []float64 // nil while every row weighs 1
}

// newRanking returns an empty ranking with capacity for some rows.
func newRanking(from dataset.Allocator, rows int, weighted bool) (r ranking, err error) {
	var errs [3]error
	r.scores, errs[0] = dataset.Make[float64](from, rows)
	r.positive, errs[1] = dataset.Make[uint8](from, rows)
	if weighted {
		r.weights, errs[2] = dataset.Make[float64](from, rows)
	}
	return r.first(0), errors.Join(errs[:]...)
}

// grown returns the ranking extended by some uninitialised rows.
func (r ranking) grown(rows int, weighted bool) ranking {
	if weighted && r.weights == nil {
		r.weights = slices.Repeat([]float64{1}, len(r.scores))
	}
	if r.weights != nil {
		r.weights = slices.Grow(r.weights, rows)
	}
	r.scores, r.positive = slices.Grow(r.scores, rows), slices.Grow(r.positive, rows)
	return r.first(len(r.scores) + rows)
}

func (r ranking) first(rows int) ranking {
	if r.weights != nil {
		r.weights = r.weights[:rows]
	}
	return ranking{r.scores[:rows], r.positive[:rows], r.weights}
}

func oneIf(condition bool) uint8 {
	if condition {
		return 1
	}
	return 0
}

// calibrate replaces the scores from an index on by logits, which are comparable across rules. It does nothing without
// a calibrated rule.
func (r *ranking) calibrate(c *classify.Rule, from int) {
	if c == nil || c.Calibrations == nil {
		return
	}
	for i := from; i < len(r.scores); i++ {
		r.scores[i] = c.Calibrations[0].Logit(r.scores[i])
	}
}

func (r *ranking) weight(row int) float64 {
	if r.weights == nil {
		return 1
	}
	return r.weights[row]
}

// ScorePool keeps the scores of a label's classifiers, for an AUC over all its groups. It is safe
// for concurrent use.
type ScorePool struct {
	mutex    sync.Mutex
	rankings []ranking
	// Groups finish in any order, which would change the rounding of weighted sums. So weighted rankings are also
	// listed here, to be sorted by name. Unweighted sums are exact in any order.
	weighted []namedRanking
}

type namedRanking struct {
	classifier string
	ranking
}

// Keep copies a tally's scores into the pool, as logits if a calibrated rule is given. Small tallies share an
// allocation. The tally must not be used afterwards.
func (p *ScorePool) Keep(from dataset.Allocator, classifier string, t *Tally, calibrated *classify.Rule) error {
	r := t.ranking
	if !t.binary {
		return nil
	}
	r.calibrate(calibrated, 0)
	const minRows, maxRows = 64, 1 << 16
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var last ranking
	if len(p.rankings) > 0 {
		last = p.rankings[len(p.rankings)-1]
	}
	if cap(last.scores)-len(last.scores) < len(r.scores) || (last.weights == nil) != (r.weights == nil) || p.rankings == nil {
		var err error
		if last, err = newRanking(from, max(len(r.scores), min(max(2*cap(last.scores), minRows), maxRows)), r.weights != nil); err != nil {
			return err
		}
		p.rankings = append(p.rankings, last)
	}
	grown := ranking{append(last.scores, r.scores...), append(last.positive, r.positive...), append(last.weights, r.weights...)}
	p.rankings[len(p.rankings)-1] = grown
	if r.weights != nil {
		first := len(last.scores)
		p.weighted = append(p.weighted, namedRanking{classifier, ranking{grown.scores[first:], grown.positive[first:], grown.weights[first:]}})
	}
	return nil
}

// ordered returns all the pool's rows, in an order that gives the same sums in every run.
func (p *ScorePool) ordered() []ranking {
	if p.weighted == nil {
		return p.rankings
	}
	rankings := slices.DeleteFunc(slices.Clone(p.rankings), func(r ranking) bool { return r.weights != nil })
	slices.SortFunc(p.weighted, func(a, b namedRanking) int { return strings.Compare(a.classifier, b.classifier) })
	for _, named := range p.weighted {
		rankings = append(rankings, named.ranking)
	}
	return rankings
}

// Complete sets a total's pooled AUC and average precision. It does not if the pool lacks rows, as when an evaluation was reused.
func (p *ScorePool) Complete(from dataset.Allocator, t *Total) (err error) {
	rows := 0
	for _, r := range p.rankings {
		rows += len(r.scores)
	}
	if t.classifiers > 1 && int64(rows) == t.sum.Rows {
		t.auc, t.averagePrecision, err = areas(from, p.ordered()...)
	}
	return err
}
