package modelfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"plabatch/internal/classify"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/model/modeltest"
)

// fullFile uses every column of the format.
func fullFile() *model.File {
	f := modeltest.Stores()
	m := f.Models()[0]
	m.Fingerprint, m.Mistakes, m.Dropped, m.Epochs, m.Updates, m.Stop, m.Source = "abc", []int64{7, 3}, 1, 2, 10, "capped", model.FromAverage
	m.Verdict, m.Errors, m.Loss, m.MinMargin, m.MarginBound = model.NonSeparable, 3, math.Inf(1), -5e-324, 0.25
	m.Witness, m.HoldoutRows, m.HoldoutErrors = []model.WitnessRow{{File: "data", Row: 4, ID: "é"}, {File: "data", Row: 9}}, 5, 1
	m.WitnessIndices = []int64{1, 2}
	f.Models()[1].Fail("it overflowed")
	f.Models()[2].Mistakes, f.Models()[2].SeparatingFeature = []int64{}, "x1"
	return f
}

func TestFilesRoundTrip(t *testing.T) {
	many := &model.File{Footer: modeltest.NewFooter(3, 30)}
	many.Settings.Multiclass, many.Settings.Missing, many.Settings.Basis = model.OneVsOne, model.MissingMean, feature.Poly2
	many.Classifiers = []*model.Classifier{modeltest.Classifier(many.Footer, nil, modeltest.Every, rand.New(rand.NewPCG(2, 2)).NormFloat64)}
	for _, want := range []*model.File{fullFile(), many, {Footer: modeltest.NewFooter(1, 2)}} {
		for _, stream := range []bool{false, true} {
			got, err := decoded(t, encoded(t, want, stream))
			if err != nil || formatted(got) != formatted(want) {
				t.Fatalf("stream %v: %v; got\n%swant\n%s", stream, err, formatted(got), formatted(want))
			}
		}
	}
}

// readError returns the error from opening a file with the given content.
func readError(t *testing.T, content []byte) error {
	t.Helper()
	path := filepath.Join(t.TempDir(), "m")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Open(t.Context(), path)
	return err
}

func TestDamagedPagesMakeBadModels(t *testing.T) {
	content := encoded(t, fullFile(), false)
	copy(content[4:], bytes.Repeat([]byte{0xff}, 16))
	if err := readError(t, content); finding.CodeOf(err) != finding.BadModels {
		t.Errorf("got %v with the code %q", err, finding.CodeOf(err))
	}
}

func TestUnusableFilesAreRefused(t *testing.T) {
	for says, spoil := range map[string]func(*model.File){
		"used twice":         func(f *model.File) { f.Models()[3].Name = f.Models()[2].Name },
		"verdict":            func(f *model.File) { f.Models()[0].Verdict = "fine" },
		"same":               func(f *model.File) { f.Models()[0].Negative = 0 },
		"agree":              func(f *model.File) { f.Classifiers[0].File = modeltest.Text("data") },
		"a weight for each":  func(f *model.File) { f.Models()[0].W = []float64{1} },
		"an imputed value":   func(f *model.File) { f.Settings.Missing = model.MissingMean },
		"has imputed values": func(f *model.File) { f.Classifiers[0].Transform.Fill = []float64{1, 2, 3} },
		"finite":             func(f *model.File) { f.Models()[0].W[1] = math.NaN() },
		"format":             func(f *model.File) { f.Version++ },
		"3/3":                func(f *model.File) { f.Shard = model.Shard{Index: 3, Count: 3} },
		"value twice":        func(f *model.File) { f.Columns.Labels[0].Values[2] = "0" },
		"column twice":       func(f *model.File) { f.Columns.Features[1].Name = "x0" },
		"--epochs":           func(f *model.File) { f.Settings.Epochs = 0 },
		"10000":              func(f *model.File) { f.Settings.Seeds = make([]int64, 1<<18) },
	} {
		f := fullFile()
		spoil(f)
		code := finding.BadModels
		if f.Version > model.FormatVersion {
			code = finding.NewerFormat
		}
		if err := readError(t, encoded(t, f, false)); finding.CodeOf(err) != code || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v with the code %q, want %q with %q", err, finding.CodeOf(err), code, says)
		}
	}
	if _, err := newRowReader(fullFile().Footer, map[string]bool{}).read(&Row{Label: "y", Positive: "7"}); err == nil || !strings.Contains(err.Error(), "footer") {
		t.Errorf("an unknown class gave %v", err)
	}
	for _, content := range []string{"", "a,b\n1,2\n"} {
		if _, err := decoded(t, []byte(content)); !errors.Is(err, errNotModels) {
			t.Errorf("%q gave %v", content, err)
		}
	}
}

func TestFootersPastTheLimitsAreRefused(t *testing.T) {
	for says, column := range map[string]feature.Column{
		"65536 terms": {Name: "v", Length: math.MaxInt},
		"32 MiB":      {Name: strings.Repeat("v", 1<<20), Length: 60_000},
	} {
		f := modeltest.NewFooter(1, 2)
		f.Columns.Features[0] = column
		text, _ := json.Marshal(f)
		if _, err := model.ParseFooter(text); finding.CodeOf(err) != finding.PastLimit || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestCutStreamIsAnErrorThatKeepsEarlierModels(t *testing.T) {
	want := fullFile()
	content := encoded(t, want, true)
	kept := map[int]bool{}
	for size := len(content) - 1; size >= 0; size -= 1 + size%8 + 64*min(size%5, (len(content)-size)/64) {
		got, err := decoded(t, content[:size])
		if err == nil {
			t.Fatalf("%d of %d bytes passed", size, len(content))
		}
		kept[len(got.Models())] = true
	}
	if n := len(want.Models()); len(kept) != 3 || !kept[n/3] || !kept[n] {
		t.Errorf("the numbers of models kept were %v", kept)
	}
	if _, err := decoded(t, slices.Repeat(content, 2)); err == nil {
		t.Error("two streams passed for one")
	}
}

// readFrugally fails if reading a small file takes much memory. A panic in any goroutine ends the test.
func readFrugally(t testing.TB, content []byte) error {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f, err := decoded(t, content)
	if err == nil {
		_, _ = classify.Rules(f)
	}
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 512<<20 {
		t.Fatalf("%d bytes took %d MiB: %v", len(content), used>>20, err)
	}
	return err
}

func TestDamageIsHarmless(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for _, stream := range []bool{false, true} {
		whole, refused := encoded(t, fullFile(), stream), 0
		for range 400 {
			content := bytes.Clone(whole)
			damage := [][]byte{{byte(random.Uint32())}, {0xff, 0xff, 0xff, 0x7f}, {0xfe, 0xff, 0xff, 0xff, 0x07}}[random.IntN(3)]
			copy(content[random.IntN(len(content)):], damage)
			if readFrugally(t, content) != nil {
				refused++
			}
		}
		if refused < 100 {
			t.Errorf("only %d damaged files were refused", refused)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(encoded(f, fullFile(), false))
	f.Add(encoded(f, fullFile(), true))
	f.Fuzz(func(t *testing.T, content []byte) { _ = readFrugally(t, content) })
}

// FuzzFooter checks that a footer which passes can be written and read again.
func FuzzFooter(f *testing.F) {
	wide := modeltest.NewFooter(1, 2)
	wide.Settings.Basis, wide.Settings.Positive, wide.Shard = feature.Poly3, new("1"), model.Shard{Index: 1, Count: 2}
	wide.Columns.Features = []feature.Column{{Name: "v", Length: 3}, {Name: "c", Categorical: true, Values: []string{"a", "b"}}}
	for _, footer := range []*model.Footer{fullFile().Footer, wide} {
		text, _ := json.Marshal(footer)
		f.Add(string(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		footer, err := model.ParseFooter([]byte(text))
		if err != nil {
			return
		}
		names := footer.DenseTerms()
		if size := len(strings.Join(names, "")); len(names) == 0 || len(names) > model.MaxTerms || size > footer.NameBytes() {
			t.Fatalf("%d features of %d bytes passed", len(names), size)
		}
		if _, err := decoded(t, encoded(t, &model.File{Footer: footer}, true)); err != nil {
			t.Fatal(err)
		}
	})
}

func TestJSONHoldsAnyFloat(t *testing.T) {
	f := fullFile()
	type row struct {
		Model   string
		Key     map[string]*string
		Weights []float64
		Bias    *float64
		Loss    json.RawMessage
		Witness []model.WitnessRow
	}
	var rows []row
	for object, err := range JSON(f.Footer, rowsOf(f)) {
		var r row
		if err := errors.Join(err, json.Unmarshal(object, &r)); err != nil {
			t.Fatal(err)
		}
		rows = append(rows, r)
	}
	first, m := rows[0], f.Models()[0]
	if len(rows) != len(f.Models()) || first.Model != m.Name || *first.Key["store"] != "2" || !slices.Equal(first.Weights, m.W) ||
		string(first.Loss) != `"+Inf"` || !slices.Equal(first.Witness, m.Witness) || rows[1].Bias != nil {
		t.Errorf("got %+v", rows[:2])
	}
}
