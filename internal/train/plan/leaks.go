package plan

import (
	"context"

	"plabatch/internal/diagnose/leak"
	"plabatch/internal/feature"
	"plabatch/internal/sched/work"
)

// findLeaks adds the leaks to the profiles of a set's targets.
func (p *Plan) findLeaks(ctx context.Context, pool *work.Pool, s *TrainingSet, in feature.Rows, sparse []uint32) error {
	if p.SkipLeaks {
		return nil
	}
	var totals *leak.Totals
	if sparse != nil {
		totals = new(leak.Totals)
	}
	return pool.Each(ctx, len(s.Targets), func(_ context.Context, i int) error {
		c := s.Targets[i]
		if !p.IsWhole(c.Label) {
			return nil
		}
		label := leak.Label{Rows: c.Classes, Classes: len(p.Columns.Labels[c.Label].Values), Positive: -1}
		if p.Settings.Positive != nil {
			label.Positive = p.Positive(c.Label)
		}
		rows := leak.Rows{X: &in.X, Sparse: sparse, Totals: totals, Missing: c.Profile.Missing, Incomplete: in.Incomplete, Weights: s.Weights}
		c.Profile.Leaks = p.leaks.Find(rows, label)
		return nil
	})
}
