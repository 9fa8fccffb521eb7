package evaluate

import (
	"sync"

	"plabatch/internal/dataset"
)

// scorePool keeps the scores of a label's classifiers, for an AUC over all its groups. It is safe
// for concurrent use.
type scorePool struct {
	mutex    sync.Mutex
	rankings []ranking
	rows     int
}

func (p *scorePool) add(r ranking) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.rankings, p.rows = append(p.rankings, r), p.rows+len(r)
}

// complete gives a total its AUC, unless some of its rows are not in the pool because their
// evaluation was reused.
func (p *scorePool) complete(from dataset.Allocator, t *Total) error {
	if t.classifiers < 2 || int64(p.rows) != t.sum.Rows {
		return nil
	}
	all, err := newRanking(from, p.rows)
	if err != nil {
		return err
	}
	for _, r := range p.rankings {
		all = append(all, r...)
	}
	t.pooledAUC, err = all.auc(from)
	return err
}
