package metrics

import (
	"slices"
	"strings"
	"sync"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
)

// ScorePool keeps the scores of a label's classifiers, for an AUC over all its groups. It is safe
// for concurrent use.
type ScorePool struct {
	mutex    sync.Mutex
	rankings []ranking
	// Groups join as they finish, and that order would show in the last digits of a sum of weights. So the
	// weighted ones are listed, to be sorted. Sums of ones are exact in any order.
	weighted []namedRanking
}

type namedRanking struct {
	classifier string
	ranking
}

// Keep copies the scores of a classifier's tally into the pool, as logits if a calibrated rule is given. Small
// tallies share their memory. The tally is of no use afterwards.
func (p *ScorePool) Keep(from dataset.Allocator, classifier string, t *Tally, calibrated *classify.Rule) error {
	r := t.ranking
	if !t.binary {
		return nil
	} else if calibrated != nil {
		r.calibrate(calibrated, 0)
	}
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

// Complete gives a total its AUC, unless some of its rows are not in the pool because their
// evaluation was reused.
func (p *ScorePool) Complete(from dataset.Allocator, t *Total) (err error) {
	rows := 0
	for _, r := range p.rankings {
		rows += len(r.scores)
	}
	if t.classifiers > 1 && int64(rows) == t.sum.Rows {
		t.pooledAUC, err = auc(from, p.ordered()...)
	}
	return err
}
