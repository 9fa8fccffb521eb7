package report

import (
	"context"
	"slices"

	"plabatch/internal/model"
	"plabatch/internal/sched/compute"
	"plabatch/internal/store"
	"plabatch/internal/verify"
)

// Limits on what the data adds to a page.
const (
	maxStudied    = 200     // classifiers with curves and suspect rows
	maxPlots      = 300     // models
	maxPlotValues = 400_000 // coordinates and replayed weights, in all plots together
)

// Mismatch counts the classifiers that were to be plotted and do not fit the data.
type Mismatch struct {
	Absent    int // their rows are not in it
	Different int // their rows are not those that they were trained on
}

// AddData reads the inputs, and adds plots and suspect rows for as many classifiers as the page has
// room for. The room is shared out first, so the page does not depend on the order of the work.
func (r *Report) AddData(ctx context.Context, res compute.Resources, inputs []string) (mismatch Mismatch, err error) {
	r.content.DataGiven = true
	files, err := store.List(ctx, inputs) // once, since a pipe cannot be listed again
	studied := r.chooseStudied()
	if err != nil || len(studied) == 0 {
		return mismatch, err
	}
	plotted := r.choosePlots(studied)
	if err := r.addPlots(ctx, res, files, plotted); err != nil {
		return mismatch, err
	}

	// The other passes take whole classifiers, in the file's order.
	slices.SortFunc(studied, func(a, b *classifier) int { return a.index - b.index })
	whole, bodies := &model.File{Footer: r.footer}, map[string]*body{}
	for _, c := range studied {
		b := c.Body
		b.Differs = slices.ContainsFunc(b.Models, func(m *modelEntry) bool { return m.Plot != nil && m.Plot.Differs != "" })
		b.Absent = slices.ContainsFunc(b.Models, func(m *modelEntry) bool { return m.Absent }) &&
			!slices.ContainsFunc(b.Models, func(m *modelEntry) bool { return m.Plot != nil })
		if b.Absent {
			mismatch.Absent++
			continue
		}
		if b.Differs {
			mismatch.Different++
		}
		if c.records.Failed() == nil {
			whole.Models = append(whole.Models, c.records...)
			bodies[r.footer.ClassifierName(c.records[0])] = b
		}
	}
	if len(bodies) == 0 {
		return mismatch, nil
	}
	if err := addCurves(ctx, res, whole, files, bodies); err != nil {
		return mismatch, err
	}
	return mismatch, addSuspects(ctx, res, whole, files, bodies)
}

func (r *Report) chooseStudied() (studied []*classifier) {
	for _, c := range r.queue {
		if c.Body != nil && len(studied) < maxStudied && slices.ContainsFunc(c.picked, (*model.Model).HasBoundary) {
			studied = append(studied, c)
		}
	}
	return studied
}

func (r *Report) choosePlots(studied []*classifier) map[*model.Model]*modelEntry {
	chosen, capacity := map[*model.Model]*modelEntry{}, int64(maxPlotValues)
	for _, m := range modelsInTurn(studied) {
		if capacity > 0 && len(chosen) < maxPlots && m.Detail != nil {
			chosen[m.source] = m
			capacity -= r.plotValues(m.source)
		}
	}
	return chosen
}

func (r *Report) addPlots(ctx context.Context, res compute.Resources, files []store.File, chosen map[*model.Model]*modelEntry) error {
	subset := &model.File{Footer: r.footer}
	for m := range chosen {
		subset.Models = append(subset.Models, m)
	}
	err := verify.Revisit(ctx, res, subset, files, func(ctx context.Context, cases []*verify.Case) error {
		return res.Pool.Each(ctx, len(cases), func(ctx context.Context, i int) (err error) {
			chosen[cases[i].Stored].Plot, err = r.newPlot(ctx, res, cases[i])
			return err
		})
	})
	for _, m := range chosen {
		m.Absent = m.Plot == nil
	}
	return err
}
