package report

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/sched/work"
	"plabatch/internal/verify"
)

// Limits on one plot.
const (
	maxPoints              = 1000      // besides the witness
	minUpdates, maxUpdates = 500, 5000 // at which its replay is cut, by the room on the page
)

// The standard deviations of a large model's features are estimated from a sample of about this size.
const measuredCells, minMeasuredRows = 2 << 20, 2000

// plot is what the data adds to a model.
type plot struct {
	Rows    int        `json:"rows"`
	Errors  int        `json:"errors"`
	Differs string     `json:"differs,omitempty"` // how the data differs from the training data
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

// plotValues returns about how many values a model's plot holds.
func (r *Report) plotValues(m *model.Model) int64 {
	values := 2 * (min(m.Rows, maxPoints) + int64(len(m.Witness)))
	if r.content.Axes != nil {
		values += min(m.Updates, int64(r.updates)) * int64(r.stepValues())
	}
	return values
}

// stepValues is the size of a replay's step. A weight is not rounded, so it is as long as three coordinates.
func (r *Report) stepValues() int { return 3*r.content.Terms + 8 }

// newPlot takes the scores of the case's training rows, and how many are errors.
func (r *Report) newPlot(ctx context.Context, pool *work.Pool, c *verify.Case, scores []float64, errors int) (*plot, error) {
	m, p := c.Model, &plot{Rows: len(c.Training), Errors: errors}
	var rows []int32 // the sample for the standard deviations
	for i, stride := 0, p.Rows/max(measuredCells/max(c.X.Width, 1), minMeasuredRows)+1; i < p.Rows; i += stride {
		rows = append(rows, int32(c.Training[i].Row()))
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

	scaler, err := dataset.FitScaler(ctx, pool, c.X, rows, dataset.Scaling{})
	if err != nil {
		return nil, err
	}
	p.Weights = r.newWeights(m, effects(c.X, rows, scaler, m.Plane))
	norm := floats.Norm(m.W, 2)
	if norm > 0 {
		p.Margins = newHistogram(c.Training, scores, norm)
	}

	shown := sample(c.Training, scores, witness, int(min(m.Rows, maxPoints)))
	if r.content.Axes == nil {
		p.draw(project(c.X, m.Plane, scaler, shown), shown, witness, nil)
		// Widen the first axis to show the boundary, at 0, even if every row is on one side.
		axis := &p.Ranges[0]
		padding := (axis[1] - axis[0]) / 20
		axis[0], axis[1] = min(axis[0], -padding), max(axis[1], padding)
		return p, nil
	}
	var steps []perceptron.Step
	if p.Differs == "" {
		if steps, err = c.Replay(ctx, r.updates); err != nil {
			p.NoReplay = clip(err.Error())
		}
	}
	p.draw(featureAxes(c.X, m.Plane, r.content.Features, r.footer.Settings.Basis, rows[0]), shown, witness, steps)
	return p, context.Cause(ctx)
}

// isError follows training and the audit: a score of zero or NaN is an error.
func isError(example dataset.Example, score float64) bool {
	correct := example.Y()*score > 0
	return !correct
}

const (
	marginBins = 32
	// The extreme 1/outlierOdds of the rows at each end are clamped, so that outliers do not set the range.
	outlierOdds = 200
)

// histogram counts rows of each class by margin. Bin i ends at (First+i+1)·Width and includes that
// end, so the bins that end at or below zero hold exactly the errors.
type histogram struct {
	First    int    `json:"first"`
	Width    number `json:"width"`
	Positive []int  `json:"positive"`
	Negative []int  `json:"negative"`
	Beyond   int    `json:"beyond"` // rows past an end, which are counted in the bin at that end
}

// newHistogram takes each example's score and the norm of the weights. It returns nil if the
// margins overflow, or are nearly all zero.
func newHistogram(examples []dataset.Example, scores []float64, norm float64) *histogram {
	var sampled []float64
	for i := 0; i < len(examples); i += len(examples)/(20*outlierOdds) + 1 {
		sampled = append(sampled, examples[i].Y()*scores[i])
	}
	slices.Sort(sampled)
	outliers := len(sampled) / outlierOdds
	lo, hi := min(sampled[outliers], 0), max(sampled[len(sampled)-1-outliers], 0)
	step := hi/marginBins - lo/marginBins
	width := step / norm
	if !finite(width*marginBins) || width == 0 {
		return nil
	}

	first, last := math.Ceil(lo/step)-1, max(math.Ceil(hi/step)-1, 0)
	bins := int(last-first) + 1
	h := &histogram{First: int(first), Width: number(width), Positive: make([]int, bins), Negative: make([]int, bins)}
	for i, example := range examples {
		bin := math.Ceil(example.Y()*scores[i]/step) - 1
		if !isError(example, scores[i]) {
			bin = max(bin, 0) // the quotient can underflow
		}
		if bin > last {
			bin, h.Beyond = last, h.Beyond+1
		} else if bin < first || math.IsNaN(bin) {
			bin, h.Beyond = first, h.Beyond+1
		}
		if example.Y() > 0 {
			h.Positive[int(bin-first)]++
		} else {
			h.Negative[int(bin-first)]++
		}
	}
	return h
}
