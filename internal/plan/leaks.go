package plan

import "plabatch/internal/leak"

// findLeaks adds the leaks to the profiles of a set's classifiers. X must still have its gaps.
func (p *Plan) findLeaks(s *TrainingSet) {
	if p.SkipLeaks {
		return
	}
	for _, c := range s.Classifiers {
		if p.IsWhole(c.Label) {
			rows := leak.Rows{X: &s.X, Sparse: s.Sparse, Gaps: c.Profile.Gaps, Incomplete: s.incomplete(), First: s.group.From, Weights: s.Weights}
			label := leak.Label{Rows: c.Classes, Classes: len(p.Columns.Labels[c.Label].Values), Positive: -1}
			if p.Settings.Positive != nil {
				label.Positive = p.Positive(c.Label)
			}
			c.Profile.Leaks = p.leaks.Find(rows, label)
		}
	}
}
