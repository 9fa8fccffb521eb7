package onnx

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
)

// graphsOf returns the first classifier that the patterns pick, with its entry and its files.
func graphsOf(t *testing.T, f *model.File, patterns ...string) (*classify.Rule, Entry, [][]byte) {
	t.Helper()
	classifiers, err := classify.Rules(f, patterns...)
	if err != nil {
		t.Fatal(err)
	}
	e, err := newEncoder(f.Footer)
	if err != nil {
		t.Fatal(err)
	}
	entry := e.describe(classifiers[0])
	files, err := e.encode(classifiers[0], entry)
	if err != nil {
		t.Fatal(err)
	}
	return classifiers[0], entry, files
}

func row(cells ...float64) value { return value{shape: []int{1, len(cells)}, cells: cells} }

// Small integers keep every sum exact, and make ties common.
func TestGraphsAgreeWithTheScorer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	draw := func() float64 { return float64(random.IntN(5) - 2) }
	for trial := range 200 {
		settings := model.DefaultSettings(perceptron.Classic)
		settings.Multiclass = []model.Multiclass{model.OneVsRest, model.OneVsOne}[trial%2]
		settings.Missing = []model.Missing{model.MissingError, model.MissingMean}[trial/2%2]
		if settings.Basis = []feature.Basis{feature.Linear, feature.Poly2, feature.Poly3, feature.ReLU, feature.Spline}[trial/4%5]; settings.Basis == feature.ReLU {
			settings.Units = 9
		}
		settings.Folds = 2 * (trial / 20 % 2)
		f, picked := run(settings, 2+trial/40%4, []string{"a"}, draw), []string(nil)
		if trial >= 160 {
			f = run(settings, 3, []string{"a"}, draw)
			picked = []string{f.Models()[1].Name}
		}
		c, entry, files := graphsOf(t, f, picked...)
		for i := range 8 {
			x := dataset.Matrix{Rows: 1, Width: 2, F64: []float64{draw(), draw()}}
			incomplete := settings.Missing == model.MissingMean && i < 3
			if incomplete {
				x.F64[1] = []float64{math.NaN(), math.Inf(1), math.Inf(-1)}[i]
			}
			var want []float64
			classify.PredictRowByRow([]*classify.Rule{c}, classify.Want{Scores: true, Probabilities: true}, classify.Input{X: &x}, []int32{0}, func(p *classify.Predictions) {
				want = []float64{float64(10 + p.Classes[0]), p.Scores[0]}
				if entry.AgainstRest {
					want[0] = choose(p.Classes[0] != dataset.NoClass, 1, 0)
				}
				if c.Calibrations != nil {
					all, shown := p.Probabilities(0), 1
					if c.Decision != classify.BySign {
						shown = slices.Index(c.Classes, int(p.Classes[0]))
					}
					want = append(append(want, all[shown]), all...)
				}
			})
			got := evaluate(t, files[0], map[string]value{featuresPort: row(x.F64...)})
			if !slices.Equal(got[:2], want[:2]) || !floats.EqualApprox(got, want, 1e-12) {
				t.Fatalf("trial %d at %v: got %v, want %v", trial, x.F64, got, want)
			}
		}
	}
}

// weighing returns a run of one model, whose score tells which features are set.
func weighing(columns []feature.Column, weights map[string]float64) *model.File {
	f := &model.File{Footer: &model.Footer{Settings: model.DefaultSettings(perceptron.Classic), Columns: feature.Columns{
		Features: columns, Labels: []feature.Column{{Name: "y", Type: "int64", Values: []string{"0", "1"}}},
	}}}
	m := &model.Model{Task: model.Task{Positive: 1}, Rows: 2, Positives: 1}
	m.Bias = 0.5
	for j, name := range f.Columns.FeatureNames() {
		if m.W = append(m.W, weights[name]); j >= f.Width() {
			m.Sparse = append(m.Sparse, uint32(j-f.Width()))
		}
	}
	c := f.NewClassifier(model.Group{File: dataset.Value{Null: true}}, 0)
	c.Transform.Fill, c.Models = slices.Repeat([]float64{0.25}, f.Width()), []*model.Model{new(model.Trimmer).Trim(m)}
	f.Classifiers = append(f.Classifiers, &c)
	return f
}

func TestRawColumnsGiveTheirFeatures(t *testing.T) {
	letters, nan := []string{"", "(null)", "a", "b"}, math.NaN()
	text := func(text string) value { return value{shape: []int{1}, texts: []string{text}} }
	list := func(texts ...string) value { return value{shape: []int{1, len(texts)}, texts: texts} }
	number := func(x float64) value { return value{shape: []int{1}, cells: []float64{x}} }
	weights := map[string]float64{
		"c=": 1, "c=(null)": 2, "c=a": 4, "c is null": 8, "c=-7": 16, "c=true": 32, "c[a]": 64, "c[b]": 128, "c[2]": 256,
	}
	category := feature.Column{Type: "utf8", Categorical: true, Values: letters, Nulls: feature.NullIsLevel}
	codes := feature.Column{Type: "int8", Categorical: true, Values: []string{"-7", "3"}, Nulls: feature.NullIsUnseen}
	bag := feature.Column{Type: "utf8", Categorical: true, Form: feature.Bag, Values: letters}
	for _, c := range []struct {
		column       feature.Column
		keys, values value
		want         float64
	}{
		{category, text("a"), value{}, 4},
		{category, text(""), value{}, 1},
		{category, text("(null)"), value{}, 2},
		{category, text("((null))"), value{}, 8},
		{category, text("unseen"), value{}, 0},
		{codes, number(-7), value{}, 16},
		{codes, number(nullInteger), value{}, 0},
		{feature.Column{Type: "bool", Categorical: true, Values: []string{"true"}, Nulls: feature.NullIsUnseen}, number(1), value{}, 32},
		{bag, list("a", "unseen", "", "a", "b", "((null))", "a"), value{}, 5},
		{bag, list(), value{}, 0},
		{feature.Column{Type: "utf8", Form: feature.Map, Values: letters}, list("a", "b", "z", "a"), row(9, 3, 5, -1), 320},
		{feature.Column{Type: "float64", Form: feature.SparseVector, Length: 3}, row(2, nullInteger), row(2, 0), 512},
		{feature.Column{Type: "utf8", Form: feature.Map, Values: letters}, list("a", "b", "z"), row(nan, 3, math.Inf(1)), 384},
	} {
		for _, c.column.Sparse = range []bool{false, true} {
			c.column.Name = "c"
			_, _, files := graphsOf(t, weighing([]feature.Column{c.column}, weights))
			if got := evaluate(t, files[1], map[string]value{"c": c.keys, "c values": c.values})[1]; got != c.want+0.5 {
				t.Errorf("%+v of %v: got %v, want %v", c.column, c.keys, got, c.want+0.5)
			}
			empty := value{shape: with(c.keys.shape, 0, 0)}
			if got := evaluate(t, files[1], map[string]value{"c": empty, "c values": empty}); got != nil {
				t.Errorf("%+v of no rows: got %v", c.column, got)
			}
		}
	}

	// The columns are named as an output and as a node would be. A null category of version 1 is filled.
	_, _, files := graphsOf(t, weighing([]feature.Column{
		{Name: "score", Length: 2}, {Name: "constant_1", Type: "utf8", Categorical: true, Values: []string{"a"}},
		{Name: "score is missing", Form: feature.MissingFlag, Of: "score"},
	}, map[string]float64{"score[1]": 4, "constant_1=a": 40, "score is missing": 100}))
	for want, inputs := range map[float64]map[string]value{
		52.5:  {"score_": row(1, 3), "constant_1": text("a")},
		111.5: {"score_": row(nan, math.Inf(1)), "constant_1": text(nullText)},
	} {
		if got := evaluate(t, files[1], inputs)[1]; got != want {
			t.Errorf("%v: got %v, want %v", inputs, got, want)
		}
	}
}

func TestAMissingValueOfAMapIsZeroAmongTheFeatures(t *testing.T) {
	for _, sparse := range []bool{false, true} {
		columns := []feature.Column{{Name: "x"}, {Name: "c", Type: "utf8", Form: feature.Map, Values: []string{"a", "b"}, Sparse: sparse}}
		_, _, files := graphsOf(t, weighing(columns, map[string]float64{"x": 4, "c[a]": 8, "c[b]": 16}))
		if got := evaluate(t, files[0], map[string]value{featuresPort: row(math.NaN(), math.NaN(), 2)})[1]; got != 33.5 {
			t.Errorf("sparse %v: got %v, want 33.5", sparse, got)
		}
	}
}

func TestRampsGoBesideFeaturesThatHaveNone(t *testing.T) {
	f := weighing([]feature.Column{
		{Name: "on", Type: "bool"}, {Name: "x"}, {Name: "w", Type: "int32", Categorical: true, Form: feature.Bag, Sparse: true, Values: []string{"7", "8"}},
	}, map[string]float64{"w=8": 1000})
	f.Settings.Basis = feature.Spline
	c, m := f.Classifiers[0], f.Models()[0]
	c.Transform.Expansion, c.Transform.Knots = f.Expansion(), []float64{0, 2, 4, 8, 8, 8, 8}
	m.W = []float64{100, 1, 2, 4, 50, 50, 50, 1000}
	_, _, files := graphsOf(t, f)
	for x, curve := range map[float64]float64{-9: 0, 1: 0.5, 4: 3, 5: 4, 1e300: 7, math.Inf(1): 0.125} {
		raw := map[string]value{"on": {shape: []int{1}, cells: []float64{3}}, "x": {shape: []int{1}, cells: []float64{x}}, "w": row(7, 8)}
		for i, inputs := range []map[string]value{{featuresPort: row(3, x, 1, 1)}, raw} {
			if got := evaluate(t, files[i], inputs)[1]; got != 1300.5+curve {
				t.Errorf("graph %d at %v: got %v, want %v", i, x, got, 1300.5+curve)
			}
		}
	}
}

func TestGraphsOfALargeVocabularyHoldOnlyTheirOwnWords(t *testing.T) {
	words := feature.Column{Name: "w", Type: "int32", Categorical: true, Form: feature.Bag, Sparse: true}
	for word := range 20_000 {
		words.Values = append(words.Values, strconv.Itoa(word))
	}
	_, _, files := graphsOf(t, weighing([]feature.Column{{Name: "x"}, words}, map[string]float64{"x": 1, "w=7": 10, "w=19999": 100}))
	var names []string
	if err := json.Unmarshal(parse(t, parse(t, files[0]).blobs[14][0]).blobs[2][0], &names); err != nil || !slices.Equal(names, []string{"x", "w=7", "w=19999"}) {
		t.Fatalf("the features are %v: %v", names, err)
	}
	for i, inputs := range []map[string]value{{featuresPort: row(2, 0, 1)}, {"x": {shape: []int{1}, cells: []float64{2}}, "w": row(19999, 8)}} {
		if got := evaluate(t, files[i], inputs)[1]; got != 102.5 || len(files[i]) > 5000 {
			t.Errorf("graph %d gave %v, and takes %d bytes", i, got, len(files[i]))
		}
	}
}
