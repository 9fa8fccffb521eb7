package main

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/diagnose/finding"
)

const partialRun = nightlyRun + "--by shop --partial 0.5 "

// wantStale checks the stale classifiers of models.parquet, each given as its name and its runs.
func wantStale(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, c := range readModels(t, "models.parquet").Classifiers {
		if c.Stale != nil {
			got = append(got, fmt.Sprint(c.Name, " ", c.Stale.Runs))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the stale classifiers are %q, want %q", got, want)
	}
}

// predictedFor returns all that predict writes of a shop's rows. JSON keeps every bit of a number.
func predictedFor(t *testing.T, models, input string, shop any, flags string) []map[string]any {
	t.Helper()
	runLine(t, 0, fmt.Sprint("predict ", models, " ", input, " --keep shop --out predictions ", flags))
	rows := slices.DeleteFunc(decodeRows[map[string]any](t, "predictions"), func(row map[string]any) bool { return fmt.Sprint(row["shop"]) != fmt.Sprint(shop) })
	if len(rows) == 0 {
		t.Fatalf("shop %v has no rows", shop)
	}
	return rows
}

// writeWorded adds a category and a bag, whose values are so many from the first.
func writeWorded(t *testing.T, path string, rows []point, first, count int) {
	t.Helper()
	word := func(x float64) string { return fmt.Sprint("w", first+int(x*1e6)%count) }
	writePoints(t, path, rows, columnOf("colour", rows, func(p point) string { return word(p.y) }),
		typedColumn(t, "tags", arrow.ListOf(arrow.BinaryTypes.String), rows, func(p point) any { return []string{word(p.y / 3), word(p.y / 7)} }))
}

func TestAStaleClassifierPredictsExactlyAsBefore(t *testing.T) {
	for _, c := range []struct {
		flags           string
		classes         int
		before, today   int // how many words
		predict, layout string
	}{
		{"--folds 3", 2, 4, 5, "--explain 3", "other words"},
		{"--folds 3 --basis spline", 2, 4, 300, "--explain 3", "dense to sparse"},
		{"--folds 3 --multiclass ovr --missing flag", 3, 300, 4, "--explain 9 --all-classes", "sparse to dense"},
		{"--folds 3 --fallback 5", 3, 300, 200, "--all-classes", "sparse pairs"},
		{"--basis relu --units 8", 2, 4, 5, "", "units"},
		{"--basis poly2 --holdout 0.2 --max-regression 0.3", 2, 4, 3, "", "products"},
	} {
		t.Run(c.layout, func(t *testing.T) {
			t.Chdir(t.TempDir())
			line := partialRun + "--categorical colour,tags " + c.flags
			writeWorded(t, "probe", points(9, 200, 4, c.classes), 0, 12)
			writeWorded(t, "data", points(1, 800, 4, c.classes), 0, c.before)
			runLine(t, 0, line)
			want := predictedFor(t, "models.parquet", "probe", 1, c.predict)
			for night := 1; night <= 2; night++ {
				writeWorded(t, "data", spoilt(points(uint64(1+night), 800, 4, c.classes), 1, inCents), 2*night, c.today)
				runLine(t, 0, line)
				stale := []string{fmt.Sprint("shop=1/label ", night)}
				if strings.Contains(line, "--fallback") { // it was trained on the broken rows too
					stale = append(stale, fmt.Sprint("fallback/label ", night))
				}
				wantStale(t, stale...)
				if got := predictedFor(t, "models.parquet", "probe", 1, c.predict); !reflect.DeepEqual(got, want) {
					t.Errorf("night %d: got %v, want %v", night, got[0], want[0])
				}
			}
			if len(readModels(t, "models.parquet").Earlier) != 1 {
				t.Error("the file does not have exactly one earlier footer")
			}
			runLine(t, 0, line+" --out fresh")
			if !reflect.DeepEqual(predictedFor(t, "models.parquet", "probe", 2, c.predict), predictedFor(t, "fresh", "probe", 2, c.predict)) {
				t.Error("a healthy shop predicts otherwise than after a fresh run")
			}
			everyCommand(t, "models.parquet", "data")
			writeWorded(t, "data", points(4, 800, 4, c.classes), 4, c.today)
			runLine(t, 0, line+" --warm-start models.parquet")
			wantStale(t)
			runLine(t, 0, "audit models.parquet data")
		})
	}
}

func TestAStaleClassifierIsListedAndRetried(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 800, 4, 2)
	writePoints(t, "data", rows)
	runLine(t, 0, partialRun)
	broken := spoilt(rows, 1, inCents)
	writePoints(t, "data", broken)
	says(t, 0, partialRun, "stale", "shop=1/label", `"x"`)
	writePoints(t, "data", spoilt(broken, 3, vanish))
	if s := summaryOf(t, 0, partialRun+"--metrics run.prom"); s.Stale.Count != 2 || s.StaleRuns != 2 || s.Evaluation[0].Rows != 400 {
		t.Errorf("got %+v", s)
	}
	wantStale(t, "shop=1/label 2", "shop=3/label 1")
	if m := readMetrics(t, "models.parquet"); m["stale_runs"] != 2 || m["stale_classifiers"] != 2 || m["stale shop=3/label"] != 1 {
		t.Errorf("got %v", m)
	}
	printsAll(t, "audit models.parquet data", "skipped 2 stale classifiers", "shop=3/label")
	printsAll(t, "show models.parquet", "(stale)")
	printsAll(t, "show models.parquet shop=1/label", "stale for 2 runs", `"x"`)
	runLine(t, 0, "export models.parquet --out onnx")
	if index := readFile(t, "onnx/index.json"); strings.Count(index, `"stale"`) != 2 {
		t.Errorf("got %s", index)
	}
	if _, page := reportPage(t, "models.parquet", "data"); !strings.Contains(fmt.Sprint(reportData(t, page), page), "stale for 2 runs") {
		t.Error("the report does not say what is stale")
	}
	rejects(t, nightlyRun+"--by shop", "shop=1/label", `"x"`)

	writePoints(t, "data", spoilt(rows, 3, vanish))
	runLine(t, 0, partialRun)
	wantStale(t, "shop=3/label 2")
	runLine(t, 0, partialRun+"--force")
	runLine(t, 0, partialRun+"--out fresh")
	sameFiles(t, "models.parquet", "fresh", "dropping a vanished group")
}

func TestPartialHasLimits(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 800, 4, 2)
	writePoints(t, "data", rows)
	fails(t, exitUsage, finding.InvalidOptions, nightlyRun+"--partial 0.5", "--by")
	fails(t, exitUsage, finding.InvalidOptions, partialRun+"--partial 2", "from 0 to 1")
	runLine(t, 0, partialRun)
	writePoints(t, "data", spoilt(rows, -1, inCents))
	rejects(t, partialRun+"--partial 1", "", "4 of 4 groups")
	writePoints(t, "data", spoilt(spoilt(rows, 0, thinned), 1, noneSold))
	rejects(t, partialRun+"--partial 0.49", "", "2 of 4 groups")
	rejects(t, partialRun+"--basis poly2", "shop=0/label", "cannot keep", "--basis")
	runLine(t, 0, partialRun)
	wantStale(t, "shop=0/label 1", "shop=1/label 1")
}

func TestANewGroupThatFailsIsWithheld(t *testing.T) {
	t.Chdir(t.TempDir())
	const line = partialRun + "--min-accuracy 0.8"
	rows := points(1, 1600, 4, 2)
	writePoints(t, "data", spoilt(rows, 3, vanish))
	runLine(t, 0, line)
	writePoints(t, "data", spoilt(rows, 3, func(p *point) { p.label = int64(p.x*1e6) % 2 }))
	s, file := summaryOf(t, 0, line), readModels(t, "models.parquet")
	if s.Withheld.Count != 1 || s.Stale.Count != 0 || len(file.Classifiers) != 3 || !slices.Equal(file.Withheld, []string{"shop=3/label"}) {
		t.Errorf("withheld %v, and in the file %v", s.Withheld, file.Withheld)
	}
	if row := predictedFor(t, "models.parquet", "data", 3, "")[0]; row["label_prediction"] != nil {
		t.Errorf("got %v", row)
	}
	everyCommand(t, "models.parquet", "data")
	writePoints(t, "data", rows)
	if runLine(t, 0, line); len(readModels(t, "models.parquet").Classifiers) != 4 {
		t.Error("the mended group has no classifier")
	}
}

func TestABadFileKeepsItsEarlierClassifier(t *testing.T) {
	t.Chdir(t.TempDir())
	const line = nightlyRun + "--per-file --partial 0.4"
	for i, name := range []string{"a", "b", "c"} {
		writePoints(t, "data/"+name, points(uint64(i), 200, 1, 2))
	}
	runLine(t, 0, line)
	good, want := readFile(t, "data/b"), predictedFor(t, "models.parquet", "data", 0, "")
	writeFile(t, "data/b", "PAR1")
	for night := 1; night <= 2; night++ {
		runLine(t, 0, line)
		wantStale(t, fmt.Sprint("b/label ", night))
	}
	runLine(t, 0, "audit models.parquet data")
	writeFile(t, "data/b", good)
	if !reflect.DeepEqual(predictedFor(t, "models.parquet", "data", 0, ""), want) {
		t.Error("the predictions have changed")
	}
	runLine(t, 0, line)
	wantStale(t)
}

func TestShardsWithStaleClassifiersMerge(t *testing.T) {
	t.Chdir(t.TempDir())
	const line = partialRun + "--categorical colour,tags "
	rows := points(1, 2400, 12, 2)
	for night, rows := range [][]point{rows, spoilt(spoilt(rows, 1, inCents), 4, thinned)} {
		writeWorded(t, "data", rows, night, 4)
		for _, flags := range []string{"--out whole", "--shard 0/2 --out 0", "--shard 1/2 --out 1"} {
			runLine(t, 0, line+flags)
		}
	}
	runLine(t, 0, "merge 1 0 --out models.parquet")
	wantStale(t, "shop=1/label 1", "shop=4/label 1")
	sameFiles(t, "models.parquet", "whole", "merging")
	runLine(t, 0, "audit models.parquet data")
}

func TestAClassifierOfVersion2CanBeKept(t *testing.T) {
	inSamples(t)
	writeFile(t, "models.parquet", readFile(t, "2/pairs.parquet"))
	c := readModels(t, "models.parquet").Classifiers[0]
	shop := c.Key[0].Text
	want := predictedFor(t, "models.parquet", "input.parquet", shop, "--all-classes")
	writeSampleRows(t, func(row map[string]any) bool { return fmt.Sprint(row["shop"]) != shop })
	for night := 1; night <= 2; night++ {
		runLine(t, 0, "train data --features x,y --partial 0.5 "+samples[2]["pairs"])
		wantStale(t, fmt.Sprint(c.Name, " ", night))
		if got := predictedFor(t, "models.parquet", "input.parquet", shop, "--all-classes"); !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, want %v", got[0], want[0])
		}
	}
	everyCommand(t, "models.parquet", "data")
}
