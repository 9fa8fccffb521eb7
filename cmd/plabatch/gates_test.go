package main

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"plabatch/internal/model"
)

// refused runs a command that must leave models.parquet alone, with its results beside it if the
// exit code promises them.
func refused(t *testing.T, code int, line string, phrases ...string) {
	t.Helper()
	before := readFile(t, "models.parquet")
	says(t, code, line, phrases...)
	if readFile(t, "models.parquet") != before {
		t.Errorf("%s replaced the models", line)
	}
	if (code == exitRejected || code == exitSomeFailed) && len(readModels(t, "models.parquet.rejected").Models) == 0 {
		t.Errorf("%s left no results", line)
	}
}

func TestVerdictAndAccuracyGates(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "clear", clearPoints(1, 200, 2, 2))
	writePoints(t, "noisy", points(1, 200, 2, 2))
	runLine(t, 0, "train clear --by shop --require separable --min-accuracy 1")
	refused(t, exitRejected, "train noisy --by shop --require separable --quiet", "shop=0/label=1: --require", "shop=1/label=1: --require", "models.parquet.rejected")

	for flags, rows := range map[string]string{"": "training", "--holdout 0.3": "held-out", "--seed 1,2,3 --rule classic": "training"} {
		flags = "noisy --features x,y " + flags
		models := trained(t, flags)
		m := models[slices.IndexFunc(models, func(m *model.Model) bool { return m.Best })]
		accuracy := 1 - float64(m.Errors)/float64(m.Rows)
		if rows == "held-out" {
			accuracy = 1 - float64(m.HoldoutErrors)/float64(m.HoldoutRows)
		}
		refused(t, exitRejected, fmt.Sprint("train ", flags, " --min-accuracy ", accuracy+1e-6), "label: --min-accuracy", fmt.Sprintf("its accuracy is %.4f", accuracy), rows+" rows")
		if runLine(t, 0, fmt.Sprint("train ", flags, " --min-accuracy ", accuracy)); exists("models.parquet.rejected") {
			t.Error("an outdated rejection is still there")
		}
	}
}

func TestRegressionGateScoresYesterdayOnToday(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "monday", points(1, 2000, 1, 2))
	today := points(2, 400, 1, 2)
	writePoints(t, "tuesday", today)
	says(t, 0, "train monday --features x,y --basis poly2 --max-regression 0", "compared nothing")
	old, right := readModels(t, "models.parquet").Models[0], 0.0
	for _, p := range today {
		score := old.W[0]*p.x + old.W[1]*p.y + old.W[2]*p.x*p.x + old.W[3]*p.x*p.y + old.W[4]*p.y*p.y + old.Bias
		if (score > 0) == (p.label == 1) {
			right++
		}
	}

	// A huge margin makes every row update, which learns little.
	const poor = "tuesday --features y,x --basis poly2 --positive 0 --scale none --margin 1e9 --max-regression "
	loss := right/400 - trained(t, poor+"0")[0].Evaluation.Accuracy()
	refused(t, exitRejected, fmt.Sprint("train ", poor, loss-1e-6), fmt.Sprintf("400 training rows, and the previous models' is %.4f", right/400))
	refused(t, exitRejected, "train "+poor+"0 --holdout 0.3", "held-out rows")
	refused(t, exitRejected, "train "+poor+"0 --force", "--max-regression 0")
	refused(t, exitRejected, "train tuesday --features x --basis poly2 --max-regression 1", "cannot be scored")
	refused(t, exitRejected, "train tuesday --features x,y --scale none --margin 1e9 --max-regression 0", fmt.Sprintf("models' is %.4f", right/400))
	runLine(t, 0, fmt.Sprint("train ", poor, loss))
}

func TestChangedAutomaticFeaturesNeedConsent(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 50, 1, 2)
	writePoints(t, "before", rows)
	writePoints(t, "after", rows, columnOf("leak", rows, func(p point) int64 { return p.label }))
	runLine(t, 0, "train before")
	refused(t, exitRejected, "train after", `new: "leak"`, "--features", "--force")
	runLine(t, 0, "train after --features shop,x,y,z")
	runLine(t, 0, "train after --force")
	refused(t, exitRejected, "train before", `gone: "leak"`)
}

func TestErrorsLeaveTheModelsAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data/good", points(1, 50, 1, 2))
	writePoints(t, "empty", nil)
	writePoints(t, "gaps", []point{{x: math.NaN()}})
	writeTable(t, "vast", values("x", 1e300, 1e300), values("label", true, false))
	runLine(t, 0, "train data")
	writeFile(t, "data/bad", "PAR1")
	refused(t, exitError, "train empty", "no rows")
	refused(t, exitError, "train gaps --missing drop", "no rows are left")
	refused(t, exitError, "train gaps --missing drop --dry-run", "no rows are left")
	refused(t, exitError, "train absent", "absent")
	refused(t, exitError, "train data", "data/bad")
	refused(t, exitError, "train data/good --timeout 1ns", "timed out")
	refused(t, exitSomeFailed, "train data --per-file", "bad/label=1")
	refused(t, exitRejected, "train data --per-file --require separable", "good/label=1")
	refused(t, exitSomeFailed, "train vast --features x --eta 1e20"+textbook, "overflowed")
	runLine(t, 0, "audit models.parquet.rejected vast")

	// The output is tried before the input.
	says(t, exitError, "train absent --out nowhere/models.parquet", "folder does not exist")
	says(t, exitError, "train absent --out gaps", "not an earlier output")
	if s := summaryOf(t, exitError, "train empty"); s.ExitCode != exitError || s.Error == "" {
		t.Errorf("got %+v", s)
	}
}

func TestOutputsInTheInputFolderAreNotData(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", points(1, 50, 1, 2))
	runLine(t, 0, "train . --metrics run.prom")
	runLine(t, exitRejected, "train . --require separable")
	if s := summaryOf(t, 0, "train ."); s.Files != 1 || s.Reused != 1 || len(s.SkippedFiles) == 0 {
		t.Errorf("got %+v", s)
	}
}
