package main

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model/modelfile"

	"github.com/apache/arrow-go/v18/arrow"
)

// refused runs a command that must leave models.parquet alone, with its results beside it if the
// exit code promises them.
func refused(t *testing.T, exit int, code finding.Code, line string, facts ...string) {
	t.Helper()
	before := readFile(t, "models.parquet")
	fails(t, exit, code, line, facts...)
	if readFile(t, "models.parquet") != before {
		t.Errorf("%s replaced the models", line)
	}
	if (exit == exitRejected || exit == exitSomeFailed) && len(readModels(t, "models.parquet.rejected").Models) == 0 {
		t.Errorf("%s left no results", line)
	}
}

func TestVerdictAndAccuracyGates(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "clear", clearPoints(1, 200, 2, 2))
	writePoints(t, "noisy", points(1, 200, 2, 2))
	runLine(t, 0, "train clear --by shop --require separable --min-accuracy 1")
	refused(t, exitRejected, finding.NotSeparable, "train noisy --by shop --require separable --quiet", "shop=0/label=1: --require", "shop=1/label=1: --require", "models.parquet.rejected")

	for flags, rows := range map[string]string{"": "training", "--holdout 0.3": "held-out", "--seed 1,2,3 --rule classic": "training"} {
		flags = "noisy --features x,y " + flags
		models := trained(t, flags)
		m := models[slices.IndexFunc(models, func(m *modelfile.Row) bool { return m.Best })]
		accuracy := 1 - float64(m.Errors)/float64(m.Rows)
		if rows == "held-out" {
			accuracy = 1 - float64(m.HoldoutErrors)/float64(m.HoldoutRows)
		}
		refused(t, exitRejected, finding.MinAccuracy, fmt.Sprint("train ", flags, " --min-accuracy ", accuracy+1e-6), "label: --min-accuracy", fmt.Sprintf("%.4f", accuracy), rows)
		if runLine(t, 0, fmt.Sprint("train ", flags, " --min-accuracy ", accuracy)); exists("models.parquet.rejected") {
			t.Error("an outdated rejection is still there")
		}
	}
}

func TestRegressionGateScoresYesterdayOnToday(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "monday", points(1, 1500, 1, 2))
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
	refused(t, exitRejected, finding.MaxRegression, fmt.Sprint("train ", poor, loss-1e-6), "400 training", fmt.Sprintf("%.4f", right/400))
	refused(t, exitRejected, finding.MaxRegression, "train "+poor+"0 --holdout 0.3", "held-out")
	refused(t, exitRejected, finding.MaxRegression, "train "+poor+"0 --force", "--max-regression 0")
	refused(t, exitRejected, finding.FeaturesChanged, "train tuesday --features x --basis poly2 --max-regression 1", "scored")
	refused(t, exitRejected, finding.MaxRegression, "train tuesday --features x,y --scale none --margin 1e9 --max-regression 0", fmt.Sprintf("%.4f", right/400))
	runLine(t, 0, fmt.Sprint("train ", poor, loss))
}

func TestChangedAutomaticFeaturesNeedConsent(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 50, 1, 2)
	writePoints(t, "before", rows)
	writePoints(t, "after", rows, columnOf("leak", rows, func(p point) int64 { return p.label }))
	runLine(t, 0, "train before")
	refused(t, exitRejected, finding.FeaturesChanged, "train after", `new: "leak"`, "--features", "--force")
	runLine(t, 0, "train after --features shop,x,y,z")
	runLine(t, 0, "train after --force")
	refused(t, exitRejected, finding.FeaturesChanged, "train before", `gone: "leak"`)
}

func TestErrorsLeaveTheModelsAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data/good", points(1, 50, 1, 2))
	writePoints(t, "empty", nil)
	writePoints(t, "gaps", []point{{x: math.NaN()}})
	writeTable(t, "vast", values("x", 1e300, 1e300), values("label", true, false))
	runLine(t, 0, "train data")
	writeFile(t, "data/bad", "PAR1")
	refused(t, exitError, finding.NoRows, "train empty", `"empty"`)
	refused(t, exitError, finding.NoRows, "train gaps --missing drop", "dropped")
	refused(t, exitError, finding.NoRows, "train gaps --missing drop --dry-run", "dropped")
	refused(t, exitError, noCode, "train absent", "absent")
	refused(t, exitError, finding.BadFile, "train data", "data/bad")
	refused(t, exitError, noCode, "train data/good --timeout 1ns", "timed out")
	refused(t, exitSomeFailed, finding.FailedModel, "train data --per-file", "bad/label=1")
	refused(t, exitRejected, finding.NotSeparable, "train data --per-file --require separable", "good/label=1")
	refused(t, exitSomeFailed, finding.FailedModel, "train vast --force --features x --eta 1e20"+textbook, "overflowed")
	runLine(t, 0, "audit models.parquet.rejected vast")

	// The output is tried before the input.
	fails(t, exitError, noCode, "train absent --out nowhere/models.parquet", "not exist")
	fails(t, exitError, noCode, "train absent --out gaps", "earlier output")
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

func TestTheAlwaysOnGatesNeedForceOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 600, 3, 2)
	type columns struct{ y, colour, label column }
	write := func(path string, c columns) {
		writeTable(t, path, columnOf("shop", rows, func(p point) int64 { return p.shop }), columnOf("x", rows, func(p point) float64 { return p.x }), c.y, c.colour, c.label)
	}
	label := func(class func(point) int64) column { return columnOf("label", rows, class) }
	// mostly keeps a value in one row of fifty.
	mostly := func(name string, kind arrow.DataType, value any) column {
		return typedColumn(t, name, kind, rows, func(p point) any { return map[bool]any{true: value}[p.x < 0.02] })
	}
	healthy := columns{
		columnOf("y", rows, func(p point) float64 { return p.y }),
		columnOf("colour", rows, func(p point) string { return fmt.Sprint("shade ", p.z > 0) }),
		label(func(p point) int64 { return p.label }),
	}
	write("healthy", healthy)
	for _, c := range []struct {
		code   finding.Code
		facts  []string
		change func(*columns)
	}{
		{finding.DataChanged, []string{`class "1"`, " 0 of"}, func(c *columns) { c.label = label(func(point) int64 { return 0 }) }},
		{finding.DataChanged, []string{`class "0"`}, func(c *columns) { c.label = label(func(p point) int64 { return int64(min(p.x*50, 1)) }) }},
		{finding.DataChanged, []string{`"y"`, "missing"}, func(c *columns) { c.y = mostly("y", arrow.PrimitiveTypes.Float64, 1) }},
		{finding.DataChanged, []string{`"colour"`, "missing"}, func(c *columns) { c.colour = mostly("colour", arrow.BinaryTypes.String, "red") }},
		{finding.FeaturesChanged, []string{`"y"`, "utf8"}, func(c *columns) { c.y = columnOf("y", rows, func(p point) string { return fmt.Sprint(p.y > 0.5) }) }},
		{finding.LabelChanged, []string{"positive", `"2"`}, func(c *columns) { c.label = label(func(p point) int64 { return 2 * p.label }) }},
		{finding.LabelChanged, []string{`"0", "1", "2"`}, func(c *columns) { c.label = label(func(p point) int64 { return p.label + int64(p.x+0.01) }) }},
	} {
		broken := healthy
		c.change(&broken)
		write("broken", broken)
		for _, flags := range []string{"", "--by shop --missing drop", "--by shop --fallback 999 --holdout 0.2"} {
			flags = " --features x,y,colour --missing mean --epochs 2 --prove off " + flags
			runLine(t, 0, "train healthy --force"+flags)
			refused(t, exitRejected, c.code, "train broken"+flags, append(c.facts, "--force")...)
			runLine(t, 0, "train broken --force"+flags)
			runLine(t, 0, "train broken"+flags)
		}
	}
}

func TestNumbersStoredAsTextAreNoCategoryUnlessNamedAsOne(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 100, 1, 2)
	writePoints(t, "data", rows, columnOf("price", rows, func(p point) string { return fmt.Sprintf("%.2f", p.x) }))
	fails(t, exitError, finding.BadColumn, "train data --features y,price", `"price"`, "text", "--categorical")
	runLine(t, 0, "train data --features y,price --categorical price")
}

func TestVanishedGroupsAreNamedAndWeighed(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 100, 10, 2) // too few for one group to fail by itself
	writePoints(t, "all", rows)
	writePoints(t, "fewer", slices.DeleteFunc(rows, func(p point) bool { return p.shop == 4 }))
	const flags = " --features x,y --by shop "
	for accepting, code := range map[string]int{"": 0, "--max-regression 0.1": 0, "--max-regression 0.09": exitRejected} {
		runLine(t, 0, "train all"+flags)
		says(t, code, "train fewer"+flags+accepting, "10 rows", `"shop=4"`)
	}
	runLine(t, 0, "train all"+flags)
	runLine(t, 0, "train fewer"+flags+"--max-regression 0.09 --force")
}

func TestNewGroupsAreComparedWithTheOneClassifierThatTheyReplace(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", points(1, 600, 3, 2))
	runLine(t, 0, "train data --features x,y")
	refused(t, exitRejected, finding.MaxRegression, "train data --features x,y --by shop --scale none --margin 1e9 --max-regression 0.1", "600 training")
}

// internal/train/gate counts false alarms over many more nights, without training.
func TestHealthyNightsPassAndABadGroupFails(t *testing.T) {
	t.Chdir(t.TempDir())
	const train = "train data --features x,y --by shop --id id --holdout 0.4 --epochs 5 --prove off --min-accuracy 0.8 --max-regression 0.02"
	var rows []point
	for night := range uint64(4) {
		rows = points(night, 32_000, 400, 2)
		writePoints(t, "data", rows)
		runLine(t, 0, train)
	}
	// One shop's training rows get the wrong labels.
	shop := slices.DeleteFunc(slices.Clone(rows), func(p point) bool { return p.shop != 7 })
	held := heldOut(t, shop, "--features x --id id --holdout 0.4")
	for i, p := range rows {
		if p.shop == 7 && !held[p.id] {
			rows[i].label ^= 1
		}
	}
	writePoints(t, "data", rows)
	s := summaryOf(t, exitRejected, train)
	if first := s.Rejections.First; len(first) < 2 || slices.ContainsFunc(first, func(f finding.Finding) bool { return f.Model != "shop=7/label" }) {
		t.Errorf("got %+v", s.Rejections)
	}
}
