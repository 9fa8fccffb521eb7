package report

import (
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/compute"
	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/verify"
)

// Limits on the plots of a page.
const (
	maxPlots      = 200
	maxPlotValues = 500_000 // coordinates and replayed weights, in all plots together
	maxPoints     = 2000    // in one plot, besides the witness
	maxUpdates    = 500     // in one replay
)

// plot is what the data adds to a model.
type plot struct {
	Rows    int        `json:"rows"`
	Errors  int        `json:"errors"`
	Differs string     `json:"differs,omitempty"` // how the data is not what the model was trained on
	Margins *histogram `json:"margins,omitempty"`
	Weights *weights   `json:"weights"`

	Positive []point        `json:"positive"`
	Negative []point        `json:"negative"`
	Witness  []witnessPoint `json:"witness,omitempty"` // in the model's order
	Ranges   [2][2]number   `json:"ranges"`            // of each axis
	// Plane is the boundary on the plot's axes: a weight for each of Powers, then the bias.
	Plane  []number `json:"plane"`
	Powers [][2]int `json:"powers"`

	Replay   []step `json:"replay,omitempty"`
	NoReplay string `json:"noReplay,omitempty"` // why a model of one or two features has none
}

type witnessPoint struct {
	Point    point `json:"point"`
	Positive bool  `json:"positive"`
}

// step is the start of training or an update, with the row that caused it.
type step struct {
	Epoch int      `json:"epoch"`
	Point *point   `json:"point,omitempty"`
	Plane []number `json:"plane"`
}

// Mismatch counts the models that were to be plotted and do not fit the data.
type Mismatch struct {
	Absent    int // their rows are not in it
	Different int // their rows are not those that they were trained on
}

// AddPlots reads the data, and plots it for as many models as the page has room for.
func (r *Report) AddPlots(ctx context.Context, res compute.Resources, inputs []string) (Mismatch, error) {
	r.content.DataGiven = true
	chosen := r.choosePlots()
	subset := &model.File{Footer: r.footer}
	for m := range chosen {
		subset.Models = append(subset.Models, m)
	}
	err := verify.Revisit(ctx, res, subset, inputs, func(ctx context.Context, cases []*verify.Case) error {
		return res.Pool.Each(ctx, len(cases), func(ctx context.Context, i int) (err error) {
			chosen[cases[i].Stored].Plot, err = r.newPlot(ctx, res, cases[i])
			return err
		})
	})
	var mismatch Mismatch
	for _, e := range chosen {
		if e.Absent = e.Plot == nil; e.Absent {
			mismatch.Absent++
		} else if e.Plot.Differs != "" {
			mismatch.Different++
		}
	}
	return mismatch, err
}

// choosePlots shares out the room before any data is read, so that the page does not depend on
// the order in which models are visited.
func (r *Report) choosePlots() map[*model.Model]*entry {
	chosen := map[*model.Model]*entry{}
	room := int64(maxPlotValues)
	for _, e := range r.queue {
		m := e.source.Model
		if !m.HasBoundary() {
			continue
		}
		if room <= 0 || len(chosen) == maxPlots {
			r.content.PlotsLeftOut = true
			break
		}
		chosen[m] = e
		room -= 2 * (min(m.Rows, maxPoints) + int64(len(m.Witness)))
		if r.content.Features <= 2 {
			// A replayed weight keeps every digit, so it takes the room of three coordinates.
			room -= min(m.Updates, maxUpdates) * int64(3*len(m.W)+8)
		}
	}
	return chosen
}

// newPlot returns nil if the case has no training rows.
func (r *Report) newPlot(ctx context.Context, res compute.Resources, c *verify.Case) (*plot, error) {
	if len(c.Training) == 0 {
		return nil, nil
	}
	m := c.Model
	p := &plot{Rows: len(c.Training)}
	rows, scores := make([]int32, p.Rows), make([]float64, p.Rows)
	for i, example := range c.Training {
		rows[i], scores[i] = int32(example.Row()), c.X.Score(m.Plane, example.Row())
		if isError(example, scores[i]) {
			p.Errors++
		}
	}
	witness, err := c.Witness()
	switch {
	case int64(p.Rows) != m.Rows || int64(p.Errors) != m.Errors:
		p.Differs = fmt.Sprintf("it gets %d of these %d rows wrong, and got %d of %d then", p.Errors, p.Rows, m.Errors, m.Rows)
	case err != nil:
		p.Differs = clip(err.Error())
	}
	if p.Differs != "" {
		witness = nil // the same row numbers now mean other rows
	}

	scaler, err := dataset.FitScaler(ctx, res.Pool, c.X, rows, dataset.Scaling{})
	if err != nil {
		return nil, err
	}
	effects := effects(c.X, rows, scaler, m.Plane)
	p.Weights = largest(m.W, effects)
	for _, term := range p.Weights.Terms {
		p.Weights.Effects = append(p.Weights.Effects, rounded(effects[term], shownDigits))
	}
	norm := floats.Norm(m.W, 2)
	if norm > 0 {
		p.Margins = newHistogram(c.Training, scores, norm)
	}

	shown := sample(c.Training, scores, witness, int(min(m.Rows, maxPoints)))
	if r.content.Features > 2 || r.footer.Units != nil {
		p.draw(project(c.X, m.Plane, scaler, shown), shown, witness, nil)
		return p, nil
	}
	var steps []perceptron.Step
	if p.Differs == "" {
		if steps, err = c.Replay(ctx, res, maxUpdates); err != nil {
			p.NoReplay = clip(err.Error())
		}
	}
	p.draw(featureAxes(c.X, m.Plane, r.content.Features, r.footer.Settings.Basis, rows[0]), shown, witness, steps)
	return p, context.Cause(ctx)
}

// isError applies the rule of training and of the audit: zero and NaN are mistakes.
func isError(example dataset.Example, score float64) bool {
	right := example.Y()*score > 0
	return !right
}

// effects returns each weight times its term's standard deviation.
func effects(x *dataset.Matrix, rows []int32, scaler *dataset.Scaler, plane dataset.Plane) []float64 {
	scaled := scaler.Scale(plane).W
	first, buffer := x.Row(int(rows[0]), make([]float64, x.Width)), make([]float64, x.Width)
	// The scaler leaves a constant term as it is, and its weight would pass for an effect.
	var constant []int
	for term, gain := range scaler.Gain {
		if gain == 1 && scaled[term] != 0 {
			constant = append(constant, term)
		}
	}
	for i := 1; i < len(rows) && len(constant) > 0; i++ {
		values := x.Row(int(rows[i]), buffer)
		constant = slices.DeleteFunc(constant, func(term int) bool { return values[term] != first[term] })
	}
	for _, term := range constant {
		scaled[term] = 0
	}
	return scaled
}
