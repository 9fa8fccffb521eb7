package plan

import (
	"context"

	"plabatch/internal/diagnose/leak"
	"plabatch/internal/sched/work"
)

// findLeaks adds the leaks to the profiles of a set's classifiers. X must still have its gaps.
func (p *Plan) findLeaks(ctx context.Context, pool *work.Pool, s *TrainingSet) error {
	if p.SkipLeaks {
		return nil
	}
	var totals *leak.Totals
	if s.X.Sparse != nil {
		totals = new(leak.Totals)
	}
	return pool.Each(ctx, len(s.Classifiers), func(_ context.Context, i int) error {
		c := s.Classifiers[i]
		if !p.IsWhole(c.Label) {
			return nil
		}
		label := leak.Label{Rows: c.Classes, Classes: len(p.Columns.Labels[c.Label].Values), Positive: -1}
		if p.Settings.Positive != nil {
			label.Positive = p.Positive(c.Label)
		}
		rows := leak.Rows{X: &s.X, Sparse: s.Sparse, Totals: totals, Missing: c.Profile.Missing, Incomplete: s.incomplete(), First: s.group.From, Weights: s.Weights}
		c.Profile.Leaks = p.leaks.Find(rows, label)
		return nil
	})
}
