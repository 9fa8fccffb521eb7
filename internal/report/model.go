package report

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
)

// maxWitnessRows limits a model's list of them. Its plot has them all.
const maxWitnessRows = 1000

// modelEntry is one of a classifier's models. Its counts are of training rows.
type modelEntry struct {
	source     *model.Model
	classifier *model.Classifier

	Suffix      string        `json:"suffix"` // what its name adds to the classifier's
	Positive    string        `json:"positive"`
	Negative    *string       `json:"negative,omitempty"`
	Verdict     model.Verdict `json:"verdict"`
	Message     string        `json:"message,omitempty"`
	NotBest     bool          `json:"outdone,omitempty"` // within its sweep
	Predictor   bool          `json:"predictor,omitempty"`
	FewRows     bool          `json:"fewRows,omitempty"`
	Separating  string        `json:"separating,omitempty"` // a feature that separates the classes alone
	Rows        int64         `json:"rows"`
	Positives   int64         `json:"positives"`
	Dropped     int64         `json:"dropped,omitempty"`
	Errors      number        `json:"errors"`
	MarginBound *number       `json:"marginBound,omitempty"`

	Detail *detail `json:"detail,omitempty"`
	Plot   *plot   `json:"plot,omitempty"`
	Absent bool    `json:"absent,omitempty"` // the data lacks its rows
}

func newModelEntry(m *model.Model, c *model.Classifier, f *model.Footer) *modelEntry {
	classes := f.Classes(c)
	e := &modelEntry{
		source: m, classifier: c, Suffix: clipName(strings.TrimPrefix(m.Name, c.Name)), Positive: clip(classes[m.Positive]),
		Verdict: m.Verdict, Message: clip(m.Message), Predictor: m.Predictor != nil, FewRows: m.Underdetermined(),
		Rows: m.Rows, Positives: m.Positives, Dropped: m.Dropped, Errors: number(math.NaN()), Separating: clip(m.SeparatingFeature),
	}
	if m.Negative != dataset.Rest {
		e.Negative = new(clip(classes[m.Negative]))
	}
	if m.Verdict != model.Failed {
		e.Errors, e.NotBest = number(m.Errors), !m.Best
	}
	if m.Verdict == model.LikelyNonSeparable && finite(m.MarginBound) {
		e.MarginBound = new(number(m.MarginBound))
	}
	return e
}

// detail holds the training history, weights and witness of a model that has a boundary.
type detail struct {
	Epochs        int64           `json:"epochs"`
	Updates       int64           `json:"updates"`
	Stop          perceptron.Stop `json:"stop"`
	Margin        bool            `json:"margin,omitempty"` // it was trained with one
	Source        model.Source    `json:"source"`
	Mistakes      []int64         `json:"mistakes,omitempty"`
	MistakeEpochs []int64         `json:"mistakeEpochs,omitempty"` // unless they are 1, 2, 3...
	Terms         int             `json:"terms"`                   // that it has weights for
	Weights       *weights        `json:"weights"`
	Splines       []spline        `json:"splines,omitempty"`
	Bias          number          `json:"bias"`
	MinMargin     number          `json:"minMargin"`
	Witness       []origin        `json:"witness,omitempty"`
	WitnessRows   int             `json:"witnessRows,omitempty"`
}

func (r *Report) newDetail(m *model.Model, c *model.Classifier) *detail {
	t := &c.Transform
	if own := r.footer.Of(c); own != r.footer {
		r = &Report{footer: own, terms: own.DenseTerms()}
	}
	d := &detail{
		Epochs: m.Epochs, Updates: m.Updates, Stop: m.Stop, Margin: m.Margin > 0, Source: m.Source,
		Terms: len(m.W), Weights: r.newWeights(m, nil), Bias: rounded(m.Bias, shownDigits), MinMargin: rounded(m.MinMargin, shownDigits),
		Splines: r.splines(m, t), Witness: originsOf(m.Witness[:min(len(m.Witness), maxWitnessRows)]), WitnessRows: len(m.Witness),
	}
	epochs := perceptron.HistoryEpochs(m.Epochs)
	d.Mistakes = m.Mistakes[:min(len(m.Mistakes), len(epochs))]
	if int64(len(epochs)) < m.Epochs {
		d.MistakeEpochs = epochs
	}
	return d
}

// spline is what a feature adds to the score that predict uses, at each of its knots.
type spline struct {
	Name   string  `json:"name"`
	Points []point `json:"points"`
	rise   float64
}

// splines returns the curves that span the most, each about its mean.
func (r *Report) splines(m *model.Model, t *feature.Transform) (curves []spline) {
	const maxSplines = 12
	for j := range t.Starts {
		knots := slices.Compact(slices.Clone(t.KnotsOf(j)))
		if len(knots) < 2 {
			continue
		}
		heights := make([]float64, len(knots))
		for k, knot := range knots {
			heights[k] = t.Curve(m.Predicting().W, j, knot)
		}
		curve := spline{Name: clip(strings.TrimSuffix(r.terms[t.Starts[j]], "#0")), rise: slices.Max(heights) - slices.Min(heights)}
		for k, knot := range knots {
			curve.Points = append(curve.Points, point{number(knot), rounded(heights[k]-floats.Sum(heights)/float64(len(knots)), shownDigits)})
		}
		curves = append(curves, curve)
	}
	slices.SortStableFunc(curves, func(a, b spline) int { return cmp.Compare(b.rise, a.rise) })
	return slices.Clone(curves[:min(len(curves), maxSplines)])
}

// origin is where a row is in the input.
type origin struct {
	File string `json:"file,omitempty"` // omitted if the previous row has the same
	Row  int64  `json:"row"`
	ID   string `json:"id,omitempty"`
}

func originsOf(rows []model.WitnessRow) []origin {
	origins := make([]origin, len(rows))
	for i, row := range rows {
		origins[i] = origin{Row: row.Row, ID: clip(row.ID)}
		if i == 0 || row.File != rows[i-1].File {
			origins[i].File = clip(row.File)
		}
	}
	return origins
}

const maxWeights = 10

// weights holds a model's largest weights.
type weights struct {
	Names     []string `json:"names"`
	Values    []number `json:"values"`
	Predictor []number `json:"predictor,omitempty"`
	Effects   []number `json:"effects,omitempty"` // each value times its term's standard deviation
}

// newWeights ranks a model's weights by their effects, or by magnitude if effects is nil.
func (r *Report) newWeights(m *model.Model, effects []float64) *weights {
	sizes := effects
	if effects == nil {
		sizes = m.W
	}
	top := &weights{Names: []string{}}
	for _, term := range largest(sizes, maxWeights) {
		top.Names = append(top.Names, clip(r.footer.TermName(r.terms, m, term)))
		top.Values = append(top.Values, rounded(m.W[term], shownDigits))
		if m.Predictor != nil {
			top.Predictor = append(top.Predictor, rounded(m.Predictor.W[term], shownDigits))
		}
		if effects != nil {
			top.Effects = append(top.Effects, rounded(effects[term], shownDigits))
		}
	}
	return top
}

// largest returns the indices of the values of greatest magnitude. A tie goes to the earlier.
func largest(values []float64, limit int) (indices []int) {
	for index, value := range values {
		at, _ := slices.BinarySearchFunc(indices, math.Abs(value), func(other int, size float64) int {
			return cmp.Or(cmp.Compare(size, math.Abs(values[other])), -1)
		})
		if at < limit {
			indices = slices.Insert(indices, at, index)[:min(len(indices)+1, limit)]
		}
	}
	return indices
}

// effects returns each weight times its term's standard deviation.
func effects(x *dataset.Matrix, rows []int32, scaler *dataset.Scaler, plane dataset.Plane) []float64 {
	scaled := scaler.Scale(plane).W
	// The scaler leaves a constant term unscaled, but its effect is zero.
	var unscaled []int
	for term, gain := range scaler.Gain[:x.Width] {
		if gain == 1 && scaled[term] != 0 {
			unscaled = append(unscaled, term)
		}
	}
	for _, term := range x.ConstantAmong(unscaled, rows) {
		scaled[term] = 0
	}
	// The scaler does not measure the deviations of sparse features.
	sums, squares := make([]float64, x.Features()-x.Width), make([]float64, x.Features()-x.Width)
	for _, row := range rows {
		for j, value := range x.Sparse.All(int(row)) {
			sums[j], squares[j] = sums[j]+value, squares[j]+value*value
		}
	}
	n := float64(len(rows))
	for j, sum := range sums {
		scaled[x.Width+j] = plane.W[x.Width+j] * math.Sqrt(max(squares[j]-sum*sum/n, 0)/max(n-1, 1))
	}
	return scaled
}
