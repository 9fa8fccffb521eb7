// Package modeltest makes models for tests.
package modeltest

import (
	"math"
	"math/rand/v2"
	"strconv"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
)

// Null is the null value.
var Null = dataset.Value{Null: true}

// Text returns a value that is not null.
func Text(s string) dataset.Value { return dataset.Value{Text: s} }

// NewFooter describes a run on features x0, x1, ... and a label y with the classes 0, 1, ...
func NewFooter(width, classes int) *model.Footer {
	f := &model.Footer{Version: model.FormatVersion, Settings: model.DefaultSettings(perceptron.Classic), Inputs: []model.Input{{Name: "data", Rows: 100}}}
	for j := range width {
		f.Columns.Features = append(f.Columns.Features, feature.Column{Name: "x" + strconv.Itoa(j), Type: "float64"})
	}
	f.Columns.Labels = []feature.Column{{Name: "y", Type: "int64"}}
	for class := range classes {
		f.Columns.Labels[0].Values = append(f.Columns.Labels[0].Values, strconv.Itoa(class))
	}
	return f
}

// Group returns the models that train writes for a group with ten rows of each present class.
// Their weights come from draw.
func Group(f *model.Footer, key []dataset.Value, present func(class int) bool, draw func() float64) (models []*model.Model) {
	classes := f.Columns.Labels[0].Values
	rowsOf := func(class int) int64 {
		if present(class) {
			return 10
		}
		return 0
	}
	var total int64
	for class := range classes {
		total += rowsOf(class)
	}
	add := func(positive int, negative dataset.Value, rows int64) {
		for i, sweep := range f.Settings.Sweeps() {
			m := &model.Model{
				File: Null, Key: key, Label: "y", Positive: classes[positive], Negative: negative, Sweep: sweep, Best: i == 0,
				Rows: rows, Positives: rowsOf(positive), Verdict: model.LikelyNonSeparable, MarginBound: math.NaN(),
				Plane: dataset.Plane{W: Draws(len(f.DenseTerms()), draw), Bias: draw()},
			}
			if f.Settings.Missing == model.MissingMean {
				m.Fill = Draws(f.Width(), draw)
			}
			m.Name = f.Name(m)
			if rows > 0 {
				models = append(models, m)
			}
		}
	}
	for positive := range classes {
		if len(classes) > 2 && f.Settings.Multiclass == model.OneVsRest {
			add(positive, Null, total)
			continue
		}
		for negative := range positive {
			add(positive, Text(classes[negative]), rowsOf(positive)+rowsOf(negative))
		}
	}
	return models
}

// Every says that all classes are present.
func Every(int) bool { return true }

// Draws returns n values of draw.
func Draws(n int, draw func() float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = draw()
	}
	return values
}

// Stores has the stores 2, 10 and null, three classes and two seeds.
func Stores() *model.File {
	f := &model.File{Footer: NewFooter(2, 3)}
	f.Settings.Seeds = []int64{5, 1}
	f.Columns.By = []feature.Column{{Name: "store", Type: "int64"}}
	random := rand.New(rand.NewPCG(1, 1))
	for _, store := range []dataset.Value{Text("2"), Text("10"), Null} {
		f.Models = append(f.Models, Group(f.Footer, []dataset.Value{store}, Every, random.NormFloat64)...)
	}
	return f
}
