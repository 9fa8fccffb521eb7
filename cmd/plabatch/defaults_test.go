package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
)

// scoredPoint is predict's answer for a point.
type scoredPoint struct {
	Prediction  *int64   `json:"label_prediction"`
	Score       *float64 `json:"label_score"`
	Probability *float64 `json:"label_probability"`
}

func predictPoints(t *testing.T, models, input string) []scoredPoint {
	t.Helper()
	runLine(t, 0, "predict "+models+" "+input+" --out predictions")
	return decodeRows[scoredPoint](t, "predictions")
}

// scoresBy reports whether a score is that of a plane on a point's x and y.
func scoresBy(plane dataset.Plane, p point, prediction scoredPoint) bool {
	return prediction.Score != nil && math.Abs(floats.Dot(plane.W, xy(p))+plane.Bias-*prediction.Score) < 1e-9
}

func TestAProofDoesNotReplaceTheAveragedWeights(t *testing.T) {
	t.Chdir(t.TempDir())
	// The classes are apart, but too close for a few epochs to separate.
	rows := points(1, 120, 1, 2)
	for i, p := range rows {
		rows[i].label = int64(p.x + p.y)
	}
	writePoints(t, "data", rows)
	const flags = "data --features x,y --epochs 2 "
	averaged := trained(t, flags+"--prove off")[0]
	runLine(t, 0, "train "+flags)
	m := readModels(t, "models.parquet").Models[0]
	if m.Verdict != model.Separable || averaged.Errors == 0 || m.Predictor == nil || !samePlane(*m.Predictor, averaged.Plane, 0) {
		t.Fatalf("got %s, want the predictor %v", formatted(m), averaged.Plane)
	}
	for i, prediction := range predictPoints(t, "models.parquet", "data") {
		if !scoresBy(averaged.Plane, rows[i], prediction) {
			t.Fatalf("row %d has the score %v", i, *prediction.Score)
		}
	}
	shown, _ := runLine(t, 0, "show models.parquet label=1")
	if want := 1 - float64(averaged.Errors)/120; !strings.Contains(shown, "not the audited ones") ||
		math.Abs(*metricsOf(t, "models.parquet data").Accuracy-want) > 1e-12 || math.Abs(m.Evaluation.Accuracy()-want) > 1e-12 {
		t.Errorf("want an accuracy of %v in\n%s", want, shown)
	}
	alterModels(t, "models.parquet", "altered", func(f *model.File) { f.Models()[0].Predictor.Bias += 100 })
	fails(t, exitRejected, finding.FalseClaim, "audit altered data", "evaluation")

	for _, single := range []string{"--require separable", "--max-margin", "--rule classic", "--rule pocket"} {
		if m := trained(t, flags+single)[0]; m.Predictor != nil || m.Verdict != model.Separable {
			t.Errorf("%s: got %s", single, formatted(m))
		}
	}
}

func TestOnlyAveragedHasTheBetterDefaults(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		classes, models int
		flags           string
		margin          float64
	}{{4, 6, "", 1}, {30, 435, "", 1}, {31, 31, "", 1}, {4, 4, "--rule classic", 0}, {4, 4, "--rule pocket --multiclass auto", 0}} {
		writePoints(t, "data", clearClasses(c.classes))
		if got := trained(t, "data --features x,y --epochs 1 --prove off "+c.flags); len(got) != c.models || got[0].Margin != c.margin {
			t.Errorf("%d classes %s: %d models with a margin of %v", c.classes, c.flags, len(got), got[0].Margin)
		}
	}
	writePoints(t, "data", points(1, 40_000, 1, 2))
	const flags = "data --features x,y --prove off "
	if early, asked := trained(t, flags)[0], trained(t, flags+"--epochs 50")[0]; early.Epochs >= 50 || asked.Epochs != 50 {
		t.Errorf("ran %d epochs by default, and %d when asked for 50", early.Epochs, asked.Epochs)
	}
}

// clearClasses returns four points of each class.
func clearClasses(classes int) []point {
	rows := points(1, 4*classes, 1, 2)
	for i := range rows {
		rows[i].label = int64(i % classes)
	}
	return rows
}

func TestASweepIsJudgedWithTheWeightsThatItTrainedWith(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 1000, 1, 2)
	rare := func(p point) bool { return p.x+p.z/4 > 1 }
	weight := func(p point) float64 { return map[bool]float64{false: 1, true: 9}[rare(p)] }
	writePoints(t, "data", rows, columnOf("rare", rows, rare), columnOf("w", rows, weight))
	positives := float64(len(slices.DeleteFunc(slices.Clone(rows), func(p point) bool { return !rare(p) })))
	for flags, weight := range map[string]func(point) float64{
		"--weight w": weight,
		"--class-weight balanced": func(p point) float64 {
			return map[bool]float64{false: 1 / (1000 - positives), true: 1 / positives}[rare(p)]
		},
	} {
		swept := trained(t, "data --features x,y --label rare --rule classic --epochs 3 --seed 1,2,3,4,5,6,7,8,9 "+flags)
		var weighted, unweighted []float64
		for _, m := range swept {
			wrong := 0.0
			for _, p := range rows {
				if (floats.Dot(m.W, xy(p))+m.Bias >= 0) != rare(p) {
					wrong += weight(p)
				}
			}
			weighted, unweighted = append(weighted, wrong), append(unweighted, float64(m.Errors))
		}
		if best := floats.MinIdx(weighted); !swept[best].Best || best == floats.MinIdx(unweighted) {
			t.Errorf("%s: model %d is not best, by the errors %v and not %v", flags, best, weighted, unweighted)
		}
	}
}

// unevenShops returns 100 rows each of shops 0 and 1, and 10 each of shops 2 and 3.
func unevenShops() []point {
	rows := points(2, 20, 2, 2)
	for i := range rows {
		rows[i].shop += 2
	}
	return append(points(1, 200, 2, 2), rows...)
}

func TestTheFallbackServesSmallAndUnseenGroups(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", unevenShops())
	const train = "train data --features x,y --by shop --fallback 50 "
	s := summaryOf(t, 0, train)
	models := readModels(t, "models.parquet").Models
	if len(models) != 3 || models[2].Name != "fallback/label=1" || models[2].Rows != 220 || s.PooledGroups != 2 || s.Evaluation[0].Rows != 220 {
		t.Fatalf("got %+v", s)
	}
	later := points(3, 50, 5, 2)
	writePoints(t, "later", later)
	for i, prediction := range predictPoints(t, "models.parquet", "later") {
		if m := models[min(later[i].shop, 2)]; !scoresBy(m.Predicting(), later[i], prediction) {
			t.Errorf("a row of shop %d is not scored by %s", later[i].shop, m.Name)
		}
	}
	says(t, 0, "evaluate models.parquet later", "the fallback predicted 30 rows")
	everyCommand(t, "models.parquet", "data")

	fails(t, exitUsage, finding.InvalidOptions, train+"--shard 0/2", "--fallback", "--shard")
	fails(t, exitUsage, finding.InvalidOptions, "train data --fallback 50", "--by")
	fails(t, exitError, finding.Mismatch, "merge --disjoint models.parquet --out merged", "--fallback")
	refused(t, exitRejected, finding.MaxRegression, train+"--scale none --margin 1e9 --max-regression 0.1", "label: --max-regression 0.1", "220 training")
}

func TestRerunsFollowGroupsInAndOutOfTheFallback(t *testing.T) {
	for _, flags := range []string{"", "--folds 3 --missing mean", "--holdout 0.2 --id id"} {
		t.Chdir(t.TempDir())
		rows := unevenShops()
		trains := func(want int64) {
			t.Helper()
			writePoints(t, "data", rows)
			if s := rerun(t, "train data --features x,y --by shop --fallback 50 --max-regression 0.2 "+flags); s.Trained != want || strings.Contains(fmt.Sprint(s.Notes), "vanished") {
				t.Errorf("%q trained %d models, want %d: %v", flags, s.Trained, want, s.Notes)
			}
			runLine(t, 0, "audit models.parquet data")
		}
		trains(3)
		trains(0)
		rows[219].x += 0.01
		trains(1)
		for i := range rows[:140] { // shop 0 becomes small, and shop 2 large
			rows[i].shop = []int64{2, 1}[rows[i].shop]
		}
		trains(2)
	}
}

func TestTheUnitOfWeightOnlyRescalesTheModels(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 500, 2, 3)
	unitOf := func(unit float64) []*modelfile.Row {
		writePoints(t, "data", rows, columnOf("w", rows, func(p point) float64 { return unit * (0.5 + p.y) }))
		return trained(t, "data --features x,y --weight w --by shop --prove off")
	}
	want := unitOf(1)
	for _, unit := range []float64{0x1p-14, 0x1p14} {
		for i, m := range unitOf(unit) {
			floats.Scale(1/unit, m.W)
			if m.Bias /= unit; !samePlane(m.Plane, want[i].Plane, 0) {
				t.Errorf("%s is %v in units of %v, want %v", m.Name, m.Plane, unit, want[i].Plane)
			}
		}
	}
}
