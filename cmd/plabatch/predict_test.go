package main

import (
	"strings"
	"testing"

	"plabatch/internal/diagnose/finding"
)

func TestPredictGivesBackWhatWasLearnt(t *testing.T) {
	for _, flags := range []string{"", "--multiclass ovr", "--seed 1,2,3 --missing mean"} {
		trainCorners(t, "--label label,xor --basis poly2 "+flags)
		runLine(t, 0, "predict models.parquet shops.arrows --keep label,xor --workers 3 --out out")
		got := readColumns(t, "out")
		if len(got) != 7 || got["id"] == "" || got["label_prediction"] != got["label"] || got["xor_prediction"] != got["xor"] {
			t.Errorf("%s: got %v", flags, got)
		}
	}
}

func TestPredictCountsItsNulls(t *testing.T) {
	trainCorners(t, "--label label,xor --basis poly2 --multiclass ovr")
	writeCorners(t, "new", 2, 3)
	stdout, stderr := runLine(t, 0, "predict models.parquet new --out out --json")
	if !strings.Contains(stderr, "xor: null for 4 rows of an unseen group") || !strings.Contains(stdout, `"predicted":4,"rest":0,"no_model":4`) {
		t.Errorf("got %s%s", stdout, stderr)
	}
	if stdout, stderr = runLine(t, 0, "predict models.parquet new --out out --quiet --model shop=2/label=0 --ignore-key"); stdout+stderr != "" {
		t.Errorf("--quiet printed %s%s", stdout, stderr)
	}
	if got := readColumns(t, "out"); len(got) != 3 || got["id"] == "" || got["label_prediction"] != "int8 [[(null) (null) (null) (null) 0 0 (null) (null)]]" {
		t.Errorf("got %v", got)
	}
}

func TestPredictRefusals(t *testing.T) {
	trainCorners(t, "--multiclass ovr")
	runLine(t, 0, "predict models.parquet shops.arrows --out out")
	before := map[string]string{}
	for _, path := range []string{"out", "models.parquet", "shops.arrows"} {
		before[path] = readFile(t, path)
	}
	writeFile(t, "cut", before["models.parquet"][:2000])
	const usual = "predict models.parquet shops.arrows "
	fails(t, exitUsage, finding.InvalidOptions, usual, "--out")
	fails(t, exitUsage, finding.InvalidOptions, usual+"--out out --workers 0", "--workers")
	fails(t, exitUsage, finding.InvalidOptions, usual+"--out out --model shop=1/lable=0", "shop=1/label=0")
	fails(t, exitUsage, finding.InvalidOptions, usual+"--out out --model label=0 --model label=1", "--model", `"shop=1/label"`)
	fails(t, exitUsage, finding.InvalidOptions, usual+"--out out --ignore-key", "--ignore-key")
	fails(t, exitError, finding.BadColumn, usual+"--out out --keep nothing", `"nothing"`)
	fails(t, exitError, noCode, usual+"--out models.parquet", "earlier output")
	fails(t, exitError, noCode, usual+"--out shops.arrows", "earlier output")
	fails(t, exitError, finding.BadModels, "predict shops.arrows models.parquet --out out", `"shops.arrows"`, "not a models")
	fails(t, exitError, finding.BadModels, "predict cut shops.arrows --out out", `"cut"`)
	for path, content := range before {
		if readFile(t, path) != content {
			t.Errorf("%s changed", path)
		}
	}
}
