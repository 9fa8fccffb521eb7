package onnx

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/model/modeltest"
	"plabatch/internal/perceptron"
	"plabatch/internal/store"
)

// run returns models on two features for the classes 10, 11, ... of each key, with weights from draw.
func run(settings model.Settings, classes int, keys []string, draw func() float64) *model.File {
	label := feature.Column{Name: "y", Type: "int64"}
	for class := range classes {
		label.Values = append(label.Values, strconv.Itoa(10+class))
	}
	f := &model.File{Footer: &model.Footer{Settings: settings, Columns: feature.Columns{
		Features: []feature.Column{{Name: "v", Length: 2}}, Labels: []feature.Column{label}, By: []feature.Column{{Name: "k"}},
	}}}
	if err := f.DrawUnits(); err != nil {
		panic(err)
	}
	for _, key := range keys {
		c := modeltest.Classifier(f.Footer, []dataset.Value{{Text: key}}, modeltest.Every, draw)
		if f.Units != nil {
			c.Transform.Standard = &feature.Standard{Mean: []float64{0.25, -1}, Scale: []float64{250, 300}, Limit: 700}
		}
		for _, m := range c.Models {
			if settings.Folds > 0 {
				m.Calibration = &model.Calibration{Slope: draw() / 4, Intercept: draw()}
			}
			if draw() > 1 {
				m.Predictor = &dataset.Plane{W: slices.Repeat([]float64{draw()}, len(m.W)), Bias: draw()}
			}
		}
		f.Classifiers = append(f.Classifiers, c)
	}
	return f
}

func exportTo(t *testing.T, folder string, f *model.File, patterns ...string) (Counts, error) {
	t.Helper()
	classifiers, err := classify.Rules(f, patterns...)
	if err != nil {
		t.Fatal(err)
	}
	return Export(t.Context(), folder, f.Footer, classifiers)
}

func TestLabelsKeepTheirType(t *testing.T) {
	for _, c := range []struct {
		label feature.Column
		want  tensor
	}{
		{feature.Column{Type: "int16", Values: []string{"-2", "1", "258"}}, tensor{kind: 5, raw: []byte{0xfe, 0xff, 2, 1}}},
		{feature.Column{Type: "float32", Values: []string{"0", "1", "2"}}, tensor{kind: 1, raw: []byte{0, 0, 0, 0, 0, 0, 0, 0x40}}},
		{feature.Column{Type: "bool", Values: []string{"false", "false", "true"}}, tensor{kind: 9, raw: []byte{0, 1}}},
		{feature.Column{Type: "date32", Values: []string{"2020-01-01", "2020-01-02", "2020-01-03"}}, tensor{kind: 8, strings: []string{"2020-01-01", "2020-01-03"}}},
	} {
		e, err := newEncoder(&model.Footer{Columns: feature.Columns{Labels: []feature.Column{c.label}}})
		if err != nil {
			t.Fatal(err)
		}
		c.want.shape = []int{2}
		if got := classTensor(c.label, e.labels[0], []int{0, 2}); !slices.Equal(got.encode(""), c.want.encode("")) {
			t.Errorf("%s: got %v", c.label.Type, got)
		}
	}
}

func TestFileNamesAreSafeAndDistinct(t *testing.T) {
	safe, seen := regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,100}\.onnx$`), map[string]bool{"nul.onnx": true, "com1.onnx": true}
	long := strings.Repeat("x", 500)
	for _, name := range []string{"a", "A", "a/b", "a_b", "a=b", "../a", ".", "..", "-a", "é", "e\u0301", "nul", "com1", "a\x00", long, long + "y"} {
		got := fileName(name)
		if !safe.MatchString(got) || seen[got] {
			t.Errorf("%q gave %q", name, got)
		}
		seen[got] = true
	}
	if got := fileName("species"); got != "species.onnx" {
		t.Errorf("got %q", got)
	}
}

func names(t *testing.T, folder string) (found []string) {
	t.Helper()
	entries, err := os.ReadDir(folder)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		found = append(found, entry.Name())
	}
	return found
}

func TestExportRemovesOnlyItsOwnOutdatedFiles(t *testing.T) {
	folder, f := filepath.Join(t.TempDir(), "new", "onnx"), run(model.DefaultSettings(perceptron.Classic), 2, []string{"a", "b"}, rand.Float64)
	if _, err := exportTo(t, folder, f); err != nil {
		t.Fatal(err)
	}
	a, b := fileName("k=a/y"), fileName("k=b/y")
	content, err := os.ReadFile(filepath.Join(folder, b))
	if err := errors.Join(err, os.WriteFile(filepath.Join(folder, "copy.onnx"), content, 0o666), os.Remove(filepath.Join(folder, IndexName))); err != nil {
		t.Fatal(err)
	}
	files, err := exportTo(t, folder, f, "k=a")
	if got := names(t, folder); err != nil || files != (Counts{Written: 1, Removed: 1}) || !slices.Equal(got, []string{"copy.onnx", IndexName, a}) {
		t.Fatalf("%+v left %v: %v", files, got, err)
	}
	var listed index
	content, err = os.ReadFile(filepath.Join(folder, IndexName))
	if err := errors.Join(err, json.Unmarshal(content, &listed)); err != nil {
		t.Fatal(err)
	}
	if e := listed.Classifiers; len(e) != 1 || e[0].Path != a || *e[0].Key["k"] != "a" || !slices.Equal(listed.Features, []string{"v[0]", "v[1]"}) {
		t.Errorf("the index is %s", content)
	}
}

func TestTheIndexMarksTheFallback(t *testing.T) {
	f := run(model.DefaultSettings(perceptron.Classic), 2, []string{"a", ""}, rand.Float64)
	pooled := f.Classifiers[1]
	pooled.Fallback, pooled.Key[0].Null, pooled.Name = true, true, "fallback/y"
	classifiers, err := classify.Rules(f)
	if err != nil {
		t.Fatal(err)
	}
	e, _ := newEncoder(f.Footer)
	if own, fallback := e.describe(classifiers[0]), e.describe(classifiers[1]); own.Fallback || !fallback.Fallback || len(fallback.Key) > 0 {
		t.Errorf("got %+v and %+v", own, fallback)
	}
}

func TestExportReplacesNothingForeign(t *testing.T) {
	f := run(model.DefaultSettings(perceptron.Classic), 2, []string{"a", "b"}, rand.Float64)
	for _, name := range []string{IndexName, fileName("k=b/y")} {
		folder := t.TempDir()
		if err := os.WriteFile(filepath.Join(folder, name), []byte("mine"), 0o666); err != nil {
			t.Fatal(err)
		}
		_, err := exportTo(t, folder, f)
		content, _ := os.ReadFile(filepath.Join(folder, name))
		if got := names(t, folder); !errors.Is(err, store.ErrForeign) || len(got) != 1 || string(content) != "mine" {
			t.Errorf("%s: left %v: %v", name, got, err)
		}
	}
}

// watchedContext calls a function whenever it is asked whether it is done.
type watchedContext struct {
	context.Context
	watch func()
}

func (c watchedContext) Err() error {
	c.watch()
	return nil
}

// indexed returns the files that a folder's index names, end to end.
func indexed(t *testing.T, folder string) (all []byte) {
	t.Helper()
	var listed index
	content, err := os.ReadFile(filepath.Join(folder, IndexName))
	if err := errors.Join(err, json.Unmarshal(content, &listed)); err != nil {
		t.Fatal(err)
	}
	for _, entry := range listed.Classifiers {
		if content, err = os.ReadFile(filepath.Join(folder, entry.Path)); err != nil {
			t.Fatal(err)
		}
		all = append(all, content...)
	}
	return all
}

// A folder in the place of the second file stops the export after the first, as a SIGKILL may.
func TestIndexNamesOneSetAfterAnInterruptedExport(t *testing.T) {
	settings, folder, reference := model.DefaultSettings(perceptron.Classic), t.TempDir(), t.TempDir()
	f, obstacle := run(settings, 2, []string{"a", "b", "c"}, rand.Float64), filepath.Join(folder, fileName("k=b/y"))
	_, first := exportTo(t, folder, run(settings, 2, []string{"a", "c"}, rand.Float64))
	_, second := exportTo(t, reference, f)
	classifiers, err := classify.Rules(f)
	if err := errors.Join(first, second, err); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		_, err := Export(watchedContext{t.Context(), func() { _ = os.Mkdir(obstacle, 0o777) }}, folder, f.Footer, classifiers)
		if !errors.As(err, new(*os.LinkError)) || !bytes.Equal(indexed(t, folder), indexed(t, reference)) || os.Remove(obstacle) != nil {
			t.Fatalf("the index does not name the new set: %v", err)
		}
	}
	if _, err := exportTo(t, folder, f); err != nil || !slices.Equal(names(t, folder), names(t, reference)) {
		t.Errorf("the next export left %v: %v", names(t, folder), err)
	}
}
