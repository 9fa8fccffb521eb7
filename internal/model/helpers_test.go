package model

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"plabatch/internal/dataset"
)

var null = dataset.Value{Null: true}

func text(s string) dataset.Value { return dataset.Value{Text: s} }

// testFooter describes a run on features x0, x1, ... and a label y with the classes 0, 1, ...
func testFooter(width, classes int) *Footer {
	f := &Footer{Version: FormatVersion, Settings: DefaultSettings(), Inputs: []Input{{Name: "data", Rows: 100}}}
	for j := range width {
		f.Columns.Features = append(f.Columns.Features, dataset.Column{Name: "x" + strconv.Itoa(j), Type: "float64"})
	}
	f.Columns.Labels = []dataset.Column{{Name: "y", Type: "int64"}}
	for class := range classes {
		f.Columns.Labels[0].Values = append(f.Columns.Labels[0].Values, strconv.Itoa(class))
	}
	return f
}

// group returns the models that train writes for a group with ten rows of each present class.
// Their weights come from draw.
func group(f *Footer, key []dataset.Value, present func(class int) bool, draw func() float64) (models []*Model) {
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
			m := &Model{
				File: null, Key: key, Label: "y", Positive: classes[positive], Negative: negative, Sweep: sweep, Best: i == 0,
				Rows: rows, Positives: rowsOf(positive), Verdict: LikelyNonSeparable, MarginBound: math.NaN(),
				Plane: dataset.Plane{W: draws(len(f.Features()), draw), Bias: draw()},
			}
			if f.Settings.Missing == MissingMean {
				m.Fill = draws(f.Width(), draw)
			}
			if m.Name = f.Name(m); rows > 0 {
				models = append(models, m)
			}
		}
	}
	for positive := range classes {
		if len(classes) > 2 && f.Settings.Multiclass == OneVsRest {
			add(positive, null, total)
			continue
		}
		for negative := range positive {
			add(positive, text(classes[negative]), rowsOf(positive)+rowsOf(negative))
		}
	}
	return models
}

func every(int) bool { return true }

func draws(n int, draw func() float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = draw()
	}
	return values
}

// storesFile has the stores 2, 10 and null, three classes and two seeds.
func storesFile() *File {
	f := &File{Footer: testFooter(2, 3)}
	f.Settings.Seeds = []int64{5, 1}
	f.Columns.By = []dataset.Column{{Name: "store", Type: "int64"}}
	random := rand.New(rand.NewPCG(1, 1))
	for _, store := range []dataset.Value{text("2"), text("10"), null} {
		f.Models = append(f.Models, group(f.Footer, []dataset.Value{store}, every, random.NormFloat64)...)
	}
	return f
}

func encoded(t testing.TB, f *File, stream bool) []byte {
	t.Helper()
	start := NewWriter
	if stream {
		start = NewStreamWriter
	}
	var buffer bytes.Buffer
	w, err := start(&buffer, f.Footer)
	if err != nil {
		t.Fatal(err)
	}
	// Two batches, so that the joint between them is tested too.
	half := len(f.Models) / 2
	for _, err := range []error{w.Write(f.Models[:half]...), w.Flush(), w.Write(f.Models[half:]...), w.Close()} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return buffer.Bytes()
}

func decoded(t testing.TB, content []byte) (*File, error) {
	f := new(File)
	return f, f.read(t.Context(), bytes.NewReader(content), nil, math.MaxInt64)
}

// spelt tells nil from empty, and finds NaN equal to itself.
func spelt(f *File) string {
	all := fmt.Sprintf("%+v\n", *f.Footer)
	for _, m := range f.Models {
		all += fmt.Sprintf("%#v\n", *m)
	}
	return all
}
