package main

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"testing"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
)

const withUnits = " --basis relu --units 96 --id id "

// writeRings writes points of two shops whose class is a ring about the centre, which no plane can learn.
// The second shop's are on another scale, and some z are missing.
func writeRings(t *testing.T, path string, seed uint64, rows int) {
	t.Helper()
	made := points(seed, rows, 2, 3)
	for i := range made {
		p := &made[i]
		p.label = min(int64(12*((p.x-0.5)*(p.x-0.5)+(p.y-0.5)*(p.y-0.5))/1.3), 2)
		if p.x = p.x*float64(1+99*p.shop) + 7; i%50 == 0 {
			p.z = math.NaN()
		}
	}
	writePoints(t, path, made)
}

func accuracyOn(t *testing.T, models, input string) float64 {
	t.Helper()
	stdout, _ := runLine(t, 0, "evaluate --json "+models+" "+input)
	var s struct{ Accuracy float64 }
	check(t, json.Unmarshal([]byte(stdout), &s))
	return s.Accuracy
}

func TestUnitsLearnCurves(t *testing.T) {
	t.Chdir(t.TempDir())
	writeRings(t, "old.arrows", 1, 1200)
	writeRings(t, "new.arrows", 2, 600)
	const line = "train old.arrows --by shop --missing mean --force"
	runLine(t, 0, line+" --id id")
	if linear := accuracyOn(t, "models.parquet", "new.arrows"); linear > 0.6 {
		t.Fatalf("a plane gets %v", linear)
	}
	for _, flags := range []string{"--folds 3", "--fallback 100", "--per-file", "--missing flag", "--missing drop", "--warm-start models.parquet", ""} {
		trained := summaryOf(t, 0, line+withUnits+flags)
		runLine(t, 0, "audit models.parquet old.arrows")
		unseen := "new.arrows"
		if flags == "--per-file" {
			unseen = "old.arrows"
		}
		if got := accuracyOn(t, "models.parquet", unseen); got < 0.82 {
			t.Errorf("%s: the accuracy is %v", flags, got)
		}
		// Training expands a group's rows together, and evaluate expands rows of mixed groups.
		if got := accuracyOn(t, "models.parquet", "old.arrows"); flags == "" && got != *trained.Accuracy {
			t.Errorf("evaluate gives %v, and train %v", got, *trained.Accuracy)
		}
	}
	if stdout, _ := runLine(t, 0, "show models.parquet shop=1/label=1-vs-0"); !strings.Contains(stdout, "relu#95") {
		t.Errorf("show printed %s", stdout)
	}
	fails(t, exitRejected, finding.MaxRegression, "train old.arrows --by shop --missing mean --id id --holdout 0.3 --basis relu --units 1 --max-regression 0.1", "--max-regression")
}

func TestUnitsAreTheSameInEveryRun(t *testing.T) {
	t.Chdir(t.TempDir())
	writeRings(t, "d.arrows", 1, 400)
	const line = "train d.arrows --missing mean" + withUnits
	runLine(t, 0, line)
	runLine(t, 0, line+"--kernel go --workers 1 --out plain.parquet")
	sameFiles(t, "plain.parquet", "models.parquet", "on another kernel")
	runLine(t, 0, line+"--shard 0/2 --out 0.parquet")
	runLine(t, 0, line+"--shard 1/2 --out 1.parquet")
	runLine(t, 0, "merge 0.parquet 1.parquet --out merged.parquet")
	if got, want := accuracyOn(t, "merged.parquet", "d.arrows"), accuracyOn(t, "models.parquet", "d.arrows"); got != want {
		t.Errorf("shards give %v, and one run %v", got, want)
	}
}

func TestDamagedUnitsAreFound(t *testing.T) {
	t.Chdir(t.TempDir())
	writeRings(t, "d.arrows", 1, 200)
	runLine(t, 0, "train d.arrows --missing mean"+withUnits)
	for phrase, change := range map[string]func(*model.File){
		"units do not": func(f *model.File) { f.Units.Weights = f.Units.Weights[1:] },
		"too large":    func(f *model.File) { f.Units.Weights[0] = 100 },
		"scaling":      func(f *model.File) { f.Classifiers[0].Transform.Standard = nil },
		"different rows": func(f *model.File) {
			first, rest := f.Classifiers[0], *f.Classifiers[0]
			first.Models, rest.Models, f.Classifiers = first.Models[:1], rest.Models[1:], append(f.Classifiers, &rest)
			rest.Transform.Standard = new(*rest.Transform.Standard)
			rest.Transform.Standard.Limit--
		},
	} {
		alterModels(t, "models.parquet", "bad.parquet", change)
		fails(t, exitError, finding.BadModels, "predict bad.parquet d.arrows --out p.parquet", phrase)
	}
	alterModels(t, "models.parquet", "bad.parquet", func(f *model.File) { f.Classifiers[0].Transform.Standard.Mean[0]++ })
	runLine(t, 3, "audit bad.parquet d.arrows")
}

func TestUnitsAreRefusedWhereTheyCannotWork(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 5000, 1, 2)
	writePoints(t, "d.arrows", rows, columnOf("town", rows, func(p point) string { return "t" + strconv.Itoa(int(p.x*400)) }))
	fails(t, exitUsage, finding.InvalidOptions, "train d.arrows --units 1024", "--units", "--basis relu")
	fails(t, exitUsage, finding.InvalidOptions, "train d.arrows --basis relu --units 0", "--units", "32768")
	fails(t, exitError, finding.PastLimit, "train d.arrows --basis relu --categorical id", "--basis relu", "4096")
	fails(t, exitError, finding.PastLimit, "train d.arrows --basis relu --units 30000", "--units")
}
