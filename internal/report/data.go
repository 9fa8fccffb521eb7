package report

import (
	"context"
	"slices"

	"plabatch/internal/audit"
	"plabatch/internal/diagnose/suspect"
	"plabatch/internal/model"
	"plabatch/internal/numeric/linalg"
	"plabatch/internal/sched"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
	"plabatch/internal/train/plan"
	"plabatch/internal/verify"
)

// Limits on what the data adds to a page.
const (
	maxAnalysed   = 200     // classifiers with curves and suspect rows
	maxPlots      = 300     // models
	maxPlotValues = 400_000 // coordinates and replayed weights, in all plots together
)

// Mismatch counts the classifiers that were to be plotted and do not fit the data.
type Mismatch struct {
	Absent    int // their rows are not in it
	Different int // their rows are not those that they were trained on
}

// AddData reads the inputs, and adds plots and suspect rows for as many classifiers as the size budget allows. They are
// chosen in advance, so the page does not depend on scheduling.
func (r *Report) AddData(ctx context.Context, res sched.Resources, inputs store.Inputs) (mismatch Mismatch, err error) {
	r.content.DataGiven = true
	files, err := inputs.List(ctx) // once, since a pipe cannot be listed again
	analysed := r.chooseAnalysed()
	if err != nil || len(analysed) == 0 {
		return mismatch, err
	}
	plotted := r.choosePlots(analysed)
	slices.SortFunc(analysed, func(a, b *classifier) int { return a.index - b.index })
	if err := r.addPlots(ctx, res, files, analysed, plotted); err != nil {
		return mismatch, err
	}
	found, bodies := &model.File{Footer: r.footer}, map[string]*body{}
	for _, c := range analysed {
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
	return mismatch, addSuspects(ctx, res, found, files, bodies)
}

func (r *Report) chooseAnalysed() (analysed []*classifier) {
	for _, c := range r.queue {
		if c.Body != nil && c.source.Stale == nil && len(analysed) < maxAnalysed && slices.ContainsFunc(c.source.Selected, (*model.Model).HasBoundary) {
			analysed = append(analysed, c)
		}
	}
	return analysed
}

func (r *Report) choosePlots(analysed []*classifier) map[*model.Model]*modelEntry {
	chosen, budget := map[*model.Model]*modelEntry{}, int64(maxPlotValues)
	models := roundRobinModels(analysed)
	r.updates = min(max(maxPlotValues/2/max(len(models), 1)/r.stepValues(), minUpdates), maxUpdates)
	for _, m := range models {
		if budget > 0 && len(chosen) < maxPlots && m.Detail != nil {
			chosen[m.source] = m
			budget -= r.plotValues(m.source)
		}
	}
	return chosen
}

// addPlots adds the plots of some models and the curves of some classifiers, in one pass over the data.
func (r *Report) addPlots(ctx context.Context, res sched.Resources, files []store.File, analysed []*classifier, plotted map[*model.Model]*modelEntry) error {
	models, withCurves := &model.File{Footer: r.footer}, map[string]*classifier{}
	for _, c := range analysed {
		models.Classifiers = append(models.Classifiers, c.source.Classifier)
		if r.footer.IsBinary(c.source.Label) && c.source.Failed() == nil {
			withCurves[c.source.Name] = c
		}
	}
	d, err := verify.Open(ctx, res, models, files)
	if err != nil {
		return err
	}
	d.Plan.SkipLeaks = true
	addToSet := func(ctx context.Context, chunk sched.Chunk, s *plan.TrainingSet) error {
		err := d.Cases(s, func(m *model.Model) bool { return plotted[m] != nil }, func(cases []*verify.Case) error {
			return r.plotCases(ctx, res.Pool, cases, plotted)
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

// plotCases plots some models of one set. A few at a time share a pass over its rows.
func (r *Report) plotCases(ctx context.Context, pool *work.Pool, all []*verify.Case, plotted map[*model.Model]*modelEntry) error {
	claims := make([]audit.Claim, 8)
	for cases := range slices.Chunk(slices.DeleteFunc(all, func(c *verify.Case) bool { return len(c.Training) == 0 }), len(claims)) {
		for i, c := range cases {
			claims[i] = audit.Claim{Plane: c.Model.Plane, Examples: c.Training, Scores: linalg.Resized(claims[i].Scores, len(c.Training))}
		}
		found, err := audit.Check(ctx, pool, cases[0].X, claims[:len(cases)])
		if err == nil {
			err = pool.Each(ctx, len(cases), func(ctx context.Context, i int) (err error) {
				plotted[cases[i].Stored].Plot, err = r.newPlot(ctx, pool, cases[i], claims[i].Scores, int(found[i].Errors))
				return err
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

const maxSuspects = 10 // of one classifier

// suspects are the rows of a classifier whose labels are most likely wrong. There may be none.
type suspects struct {
	Rows []suspectRow `json:"rows"`
}

type suspectRow struct {
	origin
	Given     string  `json:"given"`
	Predicted *string `json:"predicted"` // nil for the rest that one class was trained against
	Score     number  `json:"score"`
}

func addSuspects(ctx context.Context, res sched.Resources, models *model.File, files []store.File, bodies map[string]*body) error {
	if len(bodies) == 0 {
		return nil
	}
	ranking, err := suspect.Rank(ctx, res, models, files, suspect.Limits{PerClassifier: maxSuspects, Listed: true})
	if err != nil {
		return err
	}
	for _, b := range bodies {
		b.Suspects = &suspects{Rows: []suspectRow{}}
	}
	for _, row := range ranking.Rows {
		shown := suspectRow{origin: origin{clip(row.File), row.Row, clip(row.ID)}, Given: clip(row.Given), Score: share(row.Score)}
		if row.Predicted != nil {
			shown.Predicted = new(clip(*row.Predicted))
		}
		if b := bodies[row.Classifier]; b != nil {
			b.Suspects.Rows = append(b.Suspects.Rows, shown)
		}
	}
	return nil
}
