package evaluate

import (
	"math"
	"sync"

	"plabatch/internal/dataset"
)

// scorePool keeps the scores of a label's classifiers, for an AUC over all its groups. It is safe
// for concurrent use.
type scorePool struct {
	mutex    sync.Mutex
	rankings []ranking
}

// keep copies a ranking into the pool. Small ones share their memory.
func (p *scorePool) keep(from dataset.Allocator, r ranking) error {
	const leastRows, mostRows = 64, 1 << 16
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var last ranking
	if len(p.rankings) > 0 {
		last = p.rankings[len(p.rankings)-1]
	}
	if cap(last.scores)-len(last.scores) < len(r.scores) || (last.weights == nil) != (r.weights == nil) || p.rankings == nil {
		var err error
		if last, err = newRanking(from, max(len(r.scores), min(max(2*cap(last.scores), leastRows), mostRows)), r.weights != nil); err != nil {
			return err
		}
		p.rankings = append(p.rankings, last)
	}
	p.rankings[len(p.rankings)-1] = ranking{append(last.scores, r.scores...), append(last.positive, r.positive...), append(last.weights, r.weights...)}
	return nil
}

// complete gives a total its AUC, unless some of its rows are not in the pool because their
// evaluation was reused.
func (p *scorePool) complete(from dataset.Allocator, t *Total) (err error) {
	rows := 0
	for _, r := range p.rankings {
		rows += len(r.scores)
	}
	if t.classifiers > 1 && int64(rows) == t.sum.Rows {
		t.pooledAUC, err = auc(from, p.rankings...)
		// Groups join the pool as they finish, and that order shows in the last digits of a sum of weights.
		t.pooledAUC = math.Round(t.pooledAUC*0x1p40) / 0x1p40
	}
	return err
}
