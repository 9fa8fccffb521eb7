package main

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// markupName would show in the page's title or its elements if it were ever read as HTML.
const markupName = `</script><img src=x onerror="document.title='run'"><!-- %zz+&`

type reportRow struct {
	Shop    string
	X, Y, Z float64
	Label   bool
}

// reportRows has 33 shops: 30 that a slanted line separates, one with a leak, and two that no line separates.
func reportRows() []reportRow {
	var rows []reportRow
	add := func(shop string, x, y float64, label bool) {
		rows = append(rows, reportRow{shop, x, y, float64(len(rows) % 7), label})
	}
	random := rand.New(rand.NewPCG(1, 1))
	for shop := range 30 {
		for i := range 40 + shop {
			x, offset := 20*random.Float64(), (1+random.Float64())*float64(i%2*2-1)
			add(fmt.Sprint("shop", shop), x, x+offset, offset > 0)
		}
	}
	for i := range 200 {
		add("leaky", float64(i), float64(i%3), i >= 100)
	}
	for i := range 4 {
		add("xor", float64(i&1), float64(i>>1), i == 1 || i == 2)
		add(markupName, float64(i&1), float64(i>>1), i == 1 || i == 2)
	}
	return rows
}

// reportInput writes the rows as an Arrow stream in which Y's column has markupName.
func reportInput(t *testing.T, rows []reportRow) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "shops.arrows")
	writeTable(t, path,
		columnOf("Shop", rows, func(r reportRow) string { return r.Shop }),
		columnOf("X", rows, func(r reportRow) float64 { return r.X }),
		columnOf(markupName, rows, func(r reportRow) float64 { return r.Y }),
		columnOf("Z", rows, func(r reportRow) float64 { return r.Z }),
		columnOf("Label", rows, func(r reportRow) bool { return r.Label }))
	return path
}

// reportModels trains a model for each shop.
func reportModels(t *testing.T, input string, flags ...string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "models.parquet")
	runArgs(t, 0, append([]string{"train", input, "--label", "Label", "--by", "Shop", "--out", out}, flags...)...)
	return out
}

// reportPage writes a report, and returns its path and content.
func reportPage(t *testing.T, args ...string) (path, page string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "report.html")
	runArgs(t, 0, append([]string{"report", "--out", path}, args...)...)
	return path, readFile(t, path)
}

// reportClassifier is what the tests read of a classifier in a page's data.
type reportClassifier struct {
	Name     string
	Rows     int
	Accuracy float64
	Body     struct {
		Quality struct{ Precision, Recall []float64 }
		Curves  struct {
			Rows                         int
			PrecisionRecall, Calibration [][3]float64
		}
		Suspects struct{ Rows []struct{ Row int } }
		Differs  bool
		Models   []struct {
			Detail struct {
				Updates int
				Splines []struct {
					Name   string
					Points [][2]float64
				}
			}
			Plot *struct {
				Rows    int
				Plane   []float64
				Replay  []struct{ Plane []float64 }
				Weights struct{ Names []string }
			}
		}
	}
}

func reportData(t *testing.T, page string) []reportClassifier {
	t.Helper()
	_, data, _ := strings.Cut(page, `type="application/json">`)
	var got struct{ Classifiers []reportClassifier }
	check(t, json.NewDecoder(strings.NewReader(data)).Decode(&got))
	return got.Classifiers
}

func TestReportReplacesOnlyAReport(t *testing.T) {
	input := reportInput(t, reportRows())
	models := reportModels(t, input)
	runArgs(t, exitUsage, "report", models)
	for _, precious := range []string{models, input} {
		before := readFile(t, precious)
		if runArgs(t, exitError, "report", models, input, "--out", precious); readFile(t, precious) != before {
			t.Errorf("%s was replaced", precious)
		}
	}

	out, plain := reportPage(t, models)
	if runArgs(t, exitError, "report", models, input+".missing", "--out", out); readFile(t, out) != plain {
		t.Error("a run that failed changed the report")
	}
	if runArgs(t, 0, "report", models, input, "--out", out); !strings.Contains(readFile(t, out), `"plot":`) {
		t.Error("the earlier report was not replaced by one with plots")
	}
}

func TestReportOfChosenModelsSaysSo(t *testing.T) {
	input := reportInput(t, reportRows())
	models := reportModels(t, input)
	out, page := reportPage(t, models, input, "--model", "Shop=xor")
	if strings.Count(page, `"plot":`) != 1 || !strings.Contains(page, "models.parquet, only Shop=xor") {
		t.Error("the page is not of that one model, or does not say so")
	}
	runArgs(t, exitUsage, "report", models, "--model", "Shop=none", "--out", out)
}

func TestReportRepeatsOnAnyWorkers(t *testing.T) {
	input := reportInput(t, reportRows())
	models := reportModels(t, input, "--seed", "1,2", "--holdout", "0.2")
	_, one := reportPage(t, models, input, "--workers", "1")
	if _, four := reportPage(t, models, input, "--workers", "4"); one != four || strings.Contains(one, `"differs":`) {
		t.Error("the pages differ from each other, or from training")
	}
}

func TestReportReplayIsTheTraining(t *testing.T) {
	input := reportInput(t, reportRows())
	_, page := reportPage(t, reportModels(t, input, "--exclude", "Z", "--rule", "classic", "--prove", "off", "--holdout", "0.2"), input)
	classifiers := reportData(t, page)
	if len(classifiers) != 33 {
		t.Fatalf("%d classifiers", len(classifiers))
	}
	for _, c := range classifiers {
		m := c.Body.Models[0]
		if m.Plot == nil { // the holdout left it one class
			continue
		}
		replay := m.Plot.Replay
		if len(replay) != m.Detail.Updates+1 || m.Detail.Updates > 0 && !slices.Equal(replay[m.Detail.Updates].Plane, m.Plot.Plane) {
			t.Errorf("%s: %d updates to %v are replayed as %v", c.Name, m.Detail.Updates, m.Plot.Plane, replay)
		}
	}
}

func TestReportWarnsOfOtherData(t *testing.T) {
	rows := reportRows()
	models := reportModels(t, reportInput(t, rows))
	// The first shop has 40 rows, so it goes, and the second loses five.
	_, messages := runArgs(t, 0, "report", models, reportInput(t, rows[45:]), "--out", filepath.Join(t.TempDir(), "report.html"))
	for _, want := range []string{"no usable rows for 1 classifier", "not what was trained on"} {
		if !strings.Contains(messages, want) {
			t.Errorf("%q is not in %q", want, messages)
		}
	}
}

func TestReportIsOnTheRowsThatTrainingJudged(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "points.arrows", points(1, 600, 3, 2))
	for flags, want := range map[string]struct{ training, evaluated int }{
		"--where shop!=0 --holdout-where shop=1": {200, 200},
		"--where shop!=0 --folds 3":              {400, 400},
		"--holdout-where shop=1 --folds 3":       {400, 200},
		"--basis relu --units 16 --folds 3":      {600, 600},
		"--seed 1,2 --features x,y":              {600, 600},
	} {
		runLine(t, 0, "train points.arrows --label label --id id --force "+flags)
		_, page := reportPage(t, "models.parquet", "points.arrows")
		c := reportData(t, page)[0]
		b := c.Body
		if b.Differs || c.Rows != want.evaluated || b.Curves.Rows != want.evaluated || b.Models[0].Plot.Rows != want.training || len(b.Suspects.Rows) == 0 {
			t.Errorf("%s: got %+v, want %+v", flags, c, want)
		}
		if calibrated := len(b.Curves.Calibration) > 0; calibrated != strings.Contains(flags, "--folds") {
			t.Errorf("%s: the calibration is %v", flags, b.Curves.Calibration)
		}
		// Out of fold the threshold is each fold's own, so it is near the curve and not on it.
		if !slices.ContainsFunc(b.Curves.PrecisionRecall, func(p [3]float64) bool {
			return math.Abs(p[0]-b.Quality.Recall[1])+math.Abs(p[1]-b.Quality.Precision[1]) < 0.04
		}) {
			t.Errorf("%s: the stored figures %+v are not on the curve %v", flags, b.Quality, b.Curves.PrecisionRecall)
		}
	}
}

func TestReportOfSparseModelsHoldsNoVocabulary(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 6000, 2, 2)
	for i := range rows {
		if rows[i].id = fmt.Sprint("word", i); i%3 == 0 {
			rows[i].id, rows[i].label = "telling", 1
		}
	}
	writePoints(t, "points.arrows", rows)
	runLine(t, 0, "train points.arrows --label label --by shop --features z,id --categorical id --prove off --epochs 5")
	if m := readModels(t, "models.parquet").Models[0]; len(m.Sparse) < 1000 {
		t.Fatalf("the model has %d sparse weights", len(m.Sparse))
	}
	_, page := reportPage(t, "models.parquet", "points.arrows")
	for _, c := range reportData(t, page) {
		if names := c.Body.Models[0].Plot.Weights.Names; c.Body.Differs || !slices.Contains(names[:2], "id=telling") {
			t.Errorf("%s: the greatest effects are of %v", c.Name, names)
		}
	}
	if words := strings.Count(page, "id=word"); words > 50 {
		t.Errorf("the page names %d words", words)
	}
}

func TestReportReadsStandardInputInEveryPass(t *testing.T) {
	input := reportInput(t, reportRows())
	out := filepath.Join(t.TempDir(), "report.html")
	command := process(t, "report", reportModels(t, input), "-", "--out", out)
	command.Stdin = strings.NewReader(readFile(t, input))
	check(t, command.Run())
	if c := reportData(t, readFile(t, out))[0]; c.Body.Curves.Rows != c.Rows || c.Body.Differs {
		t.Errorf("got %+v", c)
	}
}
