package report

import (
	"context"
	"slices"

	"plabatch/internal/model"
	"plabatch/internal/sched"
	"plabatch/internal/store"
	"plabatch/internal/train/plan"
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
func (r *Report) AddData(ctx context.Context, res sched.Resources, inputs []string) (mismatch Mismatch, err error) {
	r.content.DataGiven = true
	files, err := store.List(ctx, inputs) // once, since a pipe cannot be listed again
	studied := r.chooseStudied()
	if err != nil || len(studied) == 0 {
		return mismatch, err
	}
	plotted := r.choosePlots(studied)
	slices.SortFunc(studied, func(a, b *classifier) int { return a.index - b.index })
	if err := r.addPlots(ctx, res, files, studied, plotted); err != nil {
		return mismatch, err
	}
	found, bodies := &model.File{Footer: r.footer}, map[string]*body{}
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
		if c.source.Failed() == nil {
			found.Classifiers, bodies[c.source.Name] = append(found.Classifiers, c.source.Classifier), b
		}
	}
	if len(bodies) == 0 {
		return mismatch, nil
	}
	return mismatch, addSuspects(ctx, res, found, files, bodies)
}

func (r *Report) chooseStudied() (studied []*classifier) {
	for _, c := range r.queue {
		if c.Body != nil && len(studied) < maxStudied && slices.ContainsFunc(c.source.Selected, (*model.Model).HasBoundary) {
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

// addPlots adds the plots of some models and the curves of some classifiers, in one pass over the data.
func (r *Report) addPlots(ctx context.Context, res sched.Resources, files []store.File, studied []*classifier, plotted map[*model.Model]*modelEntry) error {
	models, withCurves := &model.File{Footer: r.footer}, map[string]*classifier{}
	for _, c := range studied {
		models.Classifiers = append(models.Classifiers, c.source.Classifier)
		if r.footer.IsBinary(c.source.Label) && c.source.Failed() == nil {
			withCurves[c.source.Name] = c
		}
	}
	d, err := verify.Open(ctx, res, models, files)
	if err != nil {
		return err
	}
	defer d.Close()
	d.Plan.SkipLeaks = true
	addToSet := func(ctx context.Context, chunk sched.Chunk, s *plan.TrainingSet) error {
		err := d.Cases(s, func(m *model.Model) bool { return plotted[m] != nil }, func(cases []*verify.Case) error {
			return res.Pool.Each(ctx, len(cases), func(ctx context.Context, i int) (err error) {
				plotted[cases[i].Stored].Plot, err = r.newPlot(ctx, res.Pool, cases[i])
				return err
			})
		})
		for _, t := range s.Targets {
			if c := withCurves[t.Name]; c != nil && err == nil {
				c.Body.Curves, err = curvesOf(ctx, d, chunk, s, t, c.source.Classifier)
			}
		}
		return err
	}
	err = verify.Walk(ctx, d, sched.Stages[struct{}]{Process: func(ctx context.Context, chunk sched.Chunk) ([]struct{}, error) {
		return nil, res.Pool.Each(ctx, len(chunk.Sets), func(ctx context.Context, i int) error { return addToSet(ctx, chunk, chunk.Sets[i]) })
	}})
	for _, m := range plotted {
		m.Absent = m.Plot == nil
	}
	return err
}
