package plan

import (
	"context"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/leak"
	"plabatch/internal/feature"
	"plabatch/internal/model"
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

// profile counts the set's rows and missing values.
func (p *Plan) profile(s *TrainingSet) model.Profile {
	profile := model.Profile{Rows: int64(s.Stored.Rows)}
	counts := make([]int64, len(p.Columns.Features))
	p.Columns.CountMissing(counts, &s.Stored, s.incomplete())
	p.Columns.CountNulls(counts, &s.Stored)
	for i, count := range counts {
		if count > 0 {
			profile.Missing = append(profile.Missing, model.MissingCount{Column: p.Columns.Features[i].Name, Rows: count})
		}
	}
	if p.Version > 2 {
		profile.Sample, profile.Spread = p.sampleTraining(s), s.Stored.Spreads(s.Training)
	}
	return profile
}

// dispersion returns Profile.Dispersion.
func (p *Plan) dispersion(s *TrainingSet) []float64 {
	all, columns := []float64{}, p.Columns.Features
	if len(p.scaling.KeepZeros) == 0 && !columns[len(columns)-1].Sparse {
		return all
	}
	for _, column := range p.Columns.Spans {
		if column.Traits().KeepsZeros {
			from, to := s.Transform.Kept(column.From, s.Stored.Width), s.Transform.Kept(column.To, s.Stored.Width)
			var squares float64
			for _, deviation := range s.FeatureScaler.Deviation[from:to] {
				squares += float64(deviation * deviation)
			}
			all = append(all, min(math.Sqrt(squares), math.MaxFloat64))
		}
	}
	return all
}

// Effects returns Model.Effects for a plane on a set's terms.
func (p *Plan) Effects(s *TrainingSet, plane dataset.Plane) (effects []model.Effect) {
	first, columns := p.FirstEffect(), p.Columns.Features
	for i, from, end := 0, 0, 0; i < len(columns) && first < len(columns); i++ {
		end += columns[i].Width()
		to := s.Transform.FirstTerm(s.Transform.Kept(end, s.Stored.Width))
		if i >= first {
			effects = append(effects, model.EffectOf(&columns[i], plane.W[from:to], s.TermScaler.Centre[from:to], s.TermScaler.Deviation[from:to]))
		}
		from = to
	}
	return effects
}

// SeparatingFeature returns the first feature that separates the examples' classes alone, or "". It is also "" if the
// run has only one feature.
func (p *Plan) SeparatingFeature(s *TrainingSet, examples []dataset.Example) string {
	dense, sparse := p.Columns.Widths()
	if dense+sparse == 1 || len(examples) == 0 {
		return ""
	}
	// Starting with a row of each class finds most overlaps early.
	other := examples[max(0, slices.IndexFunc(examples, func(e dataset.Example) bool { return e.Y() != examples[0].Y() }))]
	for j := range dense {
		for term := p.expansion.FirstTerm(j); term < p.expansion.FirstTerm(j+1); term++ {
			if separates(&s.X, term, other, examples) {
				return p.features[j]
			}
		}
	}
	if p.Version < 3 {
		return ""
	}
	// A sparse feature that neither row has is 0 in both classes.
	first, _ := s.X.Sparse.Row(examples[0].Row())
	second, _ := s.X.Sparse.Row(other.Row())
	for _, k := range slices.Sorted(slices.Values(slices.Concat(first, second))) {
		column, index := p.Columns.Locate(dense + int(s.Transform.Sparse[k]))
		if !column.Traits().Tokens && separates(&s.X, s.X.Width+int(k), other, examples) {
			return column.FeatureName(index)
		}
	}
	return ""
}

// separates reports whether the two classes' ranges of a feature are disjoint.
func separates(x *dataset.Matrix, feature int, start dataset.Example, examples []dataset.Example) bool {
	infinity := math.Inf(1)
	low, high := [2]float64{infinity, infinity}, [2]float64{-infinity, -infinity}
	low[start>>31] = x.At(start.Row(), feature)
	high[start>>31] = low[start>>31]
	// Reading from both ends finds an overlap early even in sorted data.
	for first, last := 0, len(examples)-1; first <= last; first, last = first+1, last-1 {
		for _, e := range [2]dataset.Example{examples[first], examples[last]} {
			value, class := x.At(e.Row(), feature), e>>31
			low[class], high[class] = min(low[class], value), max(high[class], value)
		}
		if low[0] <= high[1] && low[1] <= high[0] {
			return false
		}
	}
	return true
}
