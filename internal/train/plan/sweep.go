package plan

import (
	"cmp"
	"slices"

	"plabatch/internal/model"
)

// AtSweep returns the records of the models that are at one point of the sweep.
func (p *Plan) AtSweep(models []*Model, sweep int) model.Records {
	records := make(model.Records, 0, len(models)/len(p.Sweeps))
	for i := sweep; i < len(models); i += len(p.Sweeps) {
		records = append(records, models[i].Model)
	}
	return records
}

// MarkFewestErrors marks the first model of each task's sweep with the least share of errors: on the
// holdout if it has one. It is for models that are not judged together as a classifier.
func MarkFewestErrors(models []*Model, sweeps int) {
	wrong := func(m *Model) float64 {
		switch {
		case m.Verdict == model.Failed:
			return 2
		case m.HoldoutRows > 0:
			return float64(m.HoldoutErrors) / float64(m.HoldoutRows)
		}
		return float64(m.Errors) / float64(m.Rows)
	}
	for sweep := range slices.Chunk(models, sweeps) {
		best := slices.MinFunc(sweep, func(a, b *Model) int { return cmp.Compare(wrong(a), wrong(b)) })
		for _, m := range sweep {
			m.Best = m == best
		}
	}
}
