package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"plabatch/internal/classify/predict"
	"plabatch/internal/diagnose/finding"
)

const nightlyRun = "train data --features x,y,z --id id --missing mean --epochs 3 --prove off "

// spoilt returns a copy of some rows in which those of a shop, or all for -1, are changed. Rows that lose their id are dropped.
func spoilt(rows []point, shop int64, change func(*point)) []point {
	rows = slices.Clone(rows)
	for i := range rows {
		if shop < 0 || rows[i].shop == shop {
			change(&rows[i])
		}
	}
	return slices.DeleteFunc(rows, func(p point) bool { return p.id == "" })
}

// onlyIf returns a change that drops the other rows.
func onlyIf(keep func(*point) bool) func(*point) {
	return func(p *point) {
		if !keep(p) {
			p.id = ""
		}
	}
}

func vanish(p *point)   { p.id = "" }
func inCents(p *point)  { p.x *= 100 }
func inverted(p *point) { p.label ^= 1 }
func noneSold(p *point) { p.label = 0 }

var thinned = onlyIf(func(p *point) bool { return p.z > 1.5 })

// rejects runs a command that must fail a gate for the named label or classifier, with a reason that has the facts.
func rejects(t *testing.T, line, name string, facts ...string) finding.List {
	t.Helper()
	before := readFile(t, "models.parquet")
	found := summaryOf(t, exitRejected, line).Rejections
	if !slices.ContainsFunc(found.First, func(f finding.Finding) bool {
		return f.Model == name && !slices.ContainsFunc(facts, func(fact string) bool { return !strings.Contains(f.Reason, fact) })
	}) {
		t.Errorf("%s: got %v, want %s with %q", line, found, name, facts)
	}
	if readFile(t, "models.parquet") != before {
		t.Errorf("%s replaced the models", line)
	}
	return found
}

func TestEachStandingGateNamesItsSubjectAndBothValues(t *testing.T) {
	t.Chdir(t.TempDir())
	monday, tuesday := points(1, 1600, 4, 2), points(2, 1600, 4, 2)
	// A measure gives the text of a value in the rows, given the models trained on them.
	type measure func(rows []point, centre, deviation []float64) string
	counted := func(format string, is func(point) bool) measure {
		return func(rows []point, _, _ []float64) string {
			return fmt.Sprintf(format, len(spoilt(rows, -1, onlyIf(func(p *point) bool { return is(*p) }))), len(rows))
		}
	}
	size := func(rows []point, _, _ []float64) string { return fmt.Sprint(" ", len(rows)) }
	mean := func(j int) measure {
		return func(_ []point, centre, _ []float64) string { return fmt.Sprintf(" %.4g and", centre[j]) }
	}
	for _, c := range []struct {
		name, column string
		change       func(*point)
		value        measure
	}{
		{"few rows", "rows", thinned, size},
		{"lost positives", `class "1" of "label"`, noneSold, counted(" %d of %d", func(p point) bool { return p.label == 1 })},
		{"zeros", `"y"`, func(p *point) { p.y = 0 }, mean(1)},
		{"cents", `"x"`, inCents, mean(0)},
		{"rescaled about zero", `"z"`, func(p *point) { p.z *= 30 }, func(_ []point, _, deviation []float64) string { return fmt.Sprintf(" %.4g", deviation[2]) }},
		{"nulls", `"y" is missing`, func(p *point) { p.y = map[bool]float64{true: p.y, false: math.NaN()}[p.z > 1.5] }, counted(" %d of %d", func(p point) bool { return math.IsNaN(p.y) })},
	} {
		for shop, name := range map[int64]string{-1: "label", 2: "shop=2/label"} {
			t.Run(fmt.Sprint(c.name, shop), func(t *testing.T) {
				line, facts := nightlyRun+map[int64]string{2: "--by shop"}[shop], []string{c.column}
				for _, rows := range [][]point{spoilt(tuesday, shop, c.change), monday} {
					writePoints(t, "data", rows)
					runLine(t, 0, line+" --force")
					p := readModels(t, "models.parquet").Classifiers[max(shop, 0)].Profile
					facts = append(facts, c.value(spoilt(rows, -1, onlyIf(func(p *point) bool { return shop < 0 || p.shop == shop })), p.Centre, p.Deviation))
				}
				writePoints(t, "data", spoilt(tuesday, shop, c.change))
				for _, f := range rejects(t, line, name, facts...).First {
					if f.Code != finding.DataChanged || f.Model != name && f.Model != "label" {
						t.Errorf("got %v", f)
					}
				}
				runLine(t, 0, line+" --force")
				runLine(t, 0, line)
			})
		}
	}
}

func TestVanishedGroupsAndLabelsNeedForceOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 800, 4, 2)
	const line = nightlyRun + "--by shop --label la*"
	writePoints(t, "data", rows, columnOf("late", rows, func(p point) bool { return p.z > 0 }))
	runLine(t, 0, line)
	writePoints(t, "data", rows)
	rejects(t, line, "late", "vanished")
	runLine(t, 0, line+" --force")
	rows = spoilt(rows, 1, vanish)
	writePoints(t, "data", rows)
	rejects(t, line, "shop=1/label", "vanished", "200 rows")
	runLine(t, 0, line+" --force")
	runLine(t, 0, line)

	// A new group may take the place of an old one.
	writePoints(t, "data", spoilt(rows, 0, func(p *point) { p.shop = 4 }))
	says(t, 0, line, `"shop=0"`)
}

func TestGrowthSeasonsAndOneWildValuePass(t *testing.T) {
	for _, flags := range []string{"", "--by shop"} {
		t.Chdir(t.TempDir())
		for night, count := range []int{400, 4000, 2400, 2400, 2400, 2400} {
			rows := points(uint64(night), count, 4, 2)
			switch night {
			case 2:
				rows = spoilt(rows, -1, func(p *point) { p.z = 1.5*p.z + 1 })
			case 3:
				rows = spoilt(rows, -1, onlyIf(func(p *point) bool { return p.label == 0 || p.z > 0 }))
			case 4:
				rows[1].z, rows[6].x = 1e9, -9999
			}
			writePoints(t, "data", rows)
			runLine(t, 0, nightlyRun+flags)
		}
	}
}

func TestRegressionGateCatchesBrokenLabels(t *testing.T) {
	t.Chdir(t.TempDir())
	const line = nightlyRun + "--by shop --holdout 0.3 --max-regression 0.05"
	writePoints(t, "data", points(1, 4000, 4, 2))
	runLine(t, 0, line)
	rows, random := points(2, 4000, 4, 2), rand.New(rand.NewPCG(1, 1))
	writePoints(t, "data", spoilt(rows, -1, func(p *point) { p.label = rows[random.IntN(len(rows))].label }))
	rejects(t, line, "label", "--max-regression", "its accuracy", "and was 0.9")
	writePoints(t, "data", spoilt(rows, 3, inverted))
	rejects(t, line, "shop=3/label", "--max-regression", "chance")
	runLine(t, 0, line+" --force")
	runLine(t, 0, line)
}

func TestRegressionGateSeesARareClassThatAccuracyHides(t *testing.T) {
	t.Chdir(t.TempDir())
	const line = nightlyRun + "--holdout 0.5 --max-regression 0.05"
	random := rand.New(rand.NewPCG(1, 1))
	writePoints(t, "data", spoilt(points(1, 8000, 1, 2), -1, func(p *point) { p.label = int64(p.x + 0.03) }))
	runLine(t, 0, line)
	writePoints(t, "data", spoilt(points(2, 8000, 1, 2), -1, func(p *point) { p.label = int64(random.Float64() + 0.03) }))
	if found := rejects(t, line, "label", "its AUC"); strings.Contains(fmt.Sprint(found), "its accuracy") {
		t.Errorf("got %v", found)
	}
}

func TestRegressionGateNeedsRowsToCompareOn(t *testing.T) {
	t.Chdir(t.TempDir())
	const line = nightlyRun + "--by shop --holdout-where z>1 --max-regression 0.05"
	rows := points(1, 2000, 2, 2)
	writePoints(t, "data", rows)
	runLine(t, 0, line)
	for shop, name := range map[int64]string{-1: "label", 1: "shop=1/label"} {
		writePoints(t, "data", spoilt(rows, shop, func(p *point) { p.z = min(p.z, 1) }))
		rejects(t, line, name, "no held-out rows")
	}
}

func TestARedrawnHoldoutIsHeldToTheStoredMetrics(t *testing.T) {
	t.Chdir(t.TempDir())
	const line = "train data --features x,y --holdout 0.3 --max-regression 0.05 "
	rows := points(1, 2000, 1, 2)
	writePoints(t, "data", rows)
	runLine(t, 0, line)
	if _, said := runLine(t, 0, line); strings.Contains(said, "drawn differently") {
		t.Errorf("said %q", said)
	}
	rejects(t, line+"--id id --scale none --margin 1e9", "label", "and was 0.9")
	says(t, 0, line+"--id id", "drawn differently")
}

func TestAFirstHoldoutIsHeldToTheStoredFolds(t *testing.T) {
	t.Chdir(t.TempDir())
	const line, gate = "train data --features x,y --categorical noise", " --holdout 0.3 --max-regression 0.05"
	rows := points(1, 1000, 1, 2)
	// The earlier models memorise the rows that are later held out.
	writePoints(t, "data", rows, columnOf("noise", rows, func(p point) int64 { return int64(p.z * 1e6) }),
		columnOf("coin", rows, func(p point) bool { return int64(p.z*1e6)%2 == 0 }))
	runLine(t, 0, line+" --label coin --folds 3")
	says(t, 0, line+" --label coin"+gate, "drawn differently")
	runLine(t, 0, line+" --label coin --force")
	says(t, 3, line+" --label coin"+gate, "may have been trained on those rows")
	runLine(t, 0, line+" --label coin --force"+gate)
}

func TestANarrowerTypeKeepsTheHoldout(t *testing.T) {
	t.Chdir(t.TempDir())
	const line = "train data --features x,y --holdout 0.3 --max-regression 0"
	rows := points(1, 1000, 1, 2)
	writePoints(t, "data", rows)
	before := summaryOf(t, 0, line).Evaluation[0]
	writeTable(t, "data", columnOf("x", rows, func(p point) float32 { return float32(p.x) }),
		columnOf("y", rows, func(p point) float64 { return p.y }), columnOf("label", rows, func(p point) int8 { return int8(p.label) }))
	if now := summaryOf(t, 0, line).Evaluation[0]; now.Rows != before.Rows || *now.Accuracy != *before.Accuracy {
		t.Errorf("got %+v, want %+v", now, before)
	}
}

func TestAFirstNightUsesWhatAnOlderFileHas(t *testing.T) {
	inSamples(t)
	for version := 1; version <= 2; version++ {
		for name, flags := range samples[version] {
			line := "train input.parquet --features x,y --max-regression 0.2 " + flags
			if version == 1 && name == "sweep" {
				line += " --multiclass ovr"
			}
			writeFile(t, "models.parquet", readFile(t, fmt.Sprint(version, "/", name, ".parquet")))
			runLine(t, 0, line)
		}
		// The older file knows its rows.
		writeFile(t, "models.parquet", readFile(t, fmt.Sprint(version, "/sweep.parquet")))
		writeSampleRows(t, func(row map[string]any) bool { return row["id"].(float64) < 20 })
		rejects(t, "train data --features x,y "+samples[version]["sweep"], "sold", "rows, and had")
	}
}

func TestPredictCountsValuesFarOutsideTraining(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 400, 2, 2)
	rows[0].x, rows[1].x = 0, 1
	writePoints(t, "data", rows)
	runLine(t, 0, nightlyRun+"--by shop")
	if _, said := runLine(t, 0, "predict models.parquet data --out p"); strings.Contains(said, "outside") {
		t.Errorf("said %q", said)
	}
	for i, x := range []float64{-1, 2, math.NaN(), math.Inf(1), -1.01, 2.01, 1e300} {
		rows[i].x = x
	}
	rows[9].z = 100
	writePoints(t, "data", rows)
	says(t, 0, "predict models.parquet data --out p", "far outside training's range")
	stdout, _ := runLine(t, 0, "predict models.parquet data --out p --json")
	var s predict.Summary
	check(t, json.Unmarshal([]byte(stdout), &s))
	if !maps.Equal(s.OutOfRange, map[string]int64{"x": 3, "z": 1}) {
		t.Errorf("got %v", s.OutOfRange)
	}
}

// writeSampleRows writes the rows of the samples' input that keep accepts, and may change, to the file data.
func writeSampleRows(t *testing.T, keep func(row map[string]any) bool) {
	t.Helper()
	rows := slices.DeleteFunc(decodeRows[map[string]any](t, "input.parquet"), func(row map[string]any) bool { return !keep(row) })
	var columns []column
	for _, field := range readTable(t, "input.parquet").Schema().Fields() {
		columns = append(columns, typedColumn(t, field.Name, field.Type, rows, func(row map[string]any) any { return row[field.Name] }))
	}
	writeTable(t, "data", columns...)
}

func TestLostLabelsAndCollapsedCategoriesAreRejected(t *testing.T) {
	t.Chdir(t.TempDir())
	const line = "train data --features x,y --categorical colour,tags --epochs 3 --prove off"
	rows := points(1, 1600, 1, 2)
	writeWorded(t, "data", rows, 0, 12)
	runLine(t, 0, line)
	writeWorded(t, "data", rows, 0, 1)
	rejects(t, line, "label", `the values of "colour" vary by 0`)
	rejects(t, line, "label", `the values of "tags" vary by 0`)

	runLine(t, 0, nightlyRun+"--force")
	writeTable(t, "data", columnOf("x", rows, func(p point) float64 { return p.x }), columnOf("y", rows, func(p point) float64 { return p.y }),
		columnOf("z", rows, func(p point) float64 { return p.z }), columnOf("id", rows, func(p point) string { return p.id }),
		columnOf("label", rows, func(p point) float64 { return map[bool]float64{true: float64(p.label), false: math.NaN()}[p.z > 1.5] }))
	rejects(t, nightlyRun, "label", "usable rows, and had 1600")
}
