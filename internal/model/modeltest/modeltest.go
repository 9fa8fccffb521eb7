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

// NewFooter describes a run on features x0, x1, ... and a label y with the classes 0, 1, ... It fills no values.
func NewFooter(width, classes int) *model.Footer {
	f := &model.Footer{Version: model.FormatVersion, Settings: model.DefaultSettings(perceptron.Classic), Inputs: []model.Input{{Name: "data", Rows: 100}}}
	f.Settings.Missing = model.MissingError
	for j := range width {
		f.Columns.Features = append(f.Columns.Features, feature.Column{Name: "x" + strconv.Itoa(j), Type: "float64"})
	}
	f.Columns.Labels = []feature.Column{{Name: "y", Type: "int64"}}
	for class := range classes {
		f.Columns.Labels[0].Values = append(f.Columns.Labels[0].Values, strconv.Itoa(class))
	}
	return f
}

// Classifier returns what train writes for a group with ten rows of each present class. Its weights come from draw.
func Classifier(f *model.Footer, key []dataset.Value, present func(class int) bool, draw func() float64) *model.Classifier {
	c := f.NewClassifier(model.Group{File: Null, Key: key}, 0)
	if c.Transform.Expansion = f.Expansion(); f.Settings.Missing == model.MissingMean {
		c.Transform.Fill = Draws(f.Width(), draw)
	}
	for j := 0; j < f.Columns.RampedWidth() && f.Settings.Basis == feature.Spline; j++ {
		first := draw() - 1.5
		for k := range feature.Ramps + 1 { // these gaps keep ramps exact, and the last knots tie
			c.Transform.Knots = append(c.Transform.Knots, first+[]float64{0, 1, 2, 4}[min(k, 3)])
		}
	}
	rows, total := make([]int64, len(f.Classes(&c))), int64(0)
	for class := range rows {
		if present(class) {
			rows[class], total = 10, total+10
		}
	}
	add := func(task model.Task, taskRows int64) {
		for i, sweep := range f.Settings.Sweeps() {
			m := &model.Model{
				Task: task, Sweep: sweep, Best: i == 0, Rows: taskRows, Positives: rows[task.Positive], Verdict: model.LikelyNonSeparable,
				MarginBound: math.NaN(), Plane: dataset.Plane{W: Draws(f.DenseWidth(), draw), Bias: draw()},
			}
			if m.Name = f.ModelName(&c, m); taskRows > 0 {
				c.Models = append(c.Models, m)
			}
		}
	}
	for positive := range rows {
		if len(rows) > 2 && f.Settings.Multiclass == model.OneVsRest {
			add(model.Task{Positive: positive, Negative: dataset.Rest}, total)
			continue
		}
		for negative := range positive {
			add(model.Task{Positive: positive, Negative: negative}, rows[positive]+rows[negative])
		}
	}
	return &c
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
		f.Classifiers = append(f.Classifiers, Classifier(f.Footer, []dataset.Value{store}, Every, random.NormFloat64))
	}
	return f
}
