package main

import (
	"fmt"
	"testing"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
)

func TestMergeGivesASingleRunsFile(t *testing.T) {
	t.Chdir(t.TempDir())
	writeCorners(t, "b", 1, 2, 10, 11)
	writeCorners(t, "a", 10, 3)
	for _, flags := range []string{"", "--multiclass ovr", "--by shop", "--per-file", "--per-file --by shop"} {
		train := "train b a --features x,y --label xor,label --seed 2,1 --epochs 50 --force " + flags
		runLine(t, 0, train+" --out single")
		for shard := range 3 {
			runLine(t, 0, fmt.Sprintf("%s --shard %d/3 --out shard%[2]d", train, shard))
		}
		runLine(t, 0, "merge shard2 shard0 shard1 --out merged")
		if readFile(t, "merged") != readFile(t, "single") {
			t.Errorf("%s: got %v, want %v", flags, readColumns(t, "merged"), readColumns(t, "single"))
		}
	}

	merged := readFile(t, "merged")
	fails(t, exitError, finding.Mismatch, "merge shard0 shard2 --out merged", "missing: 1/3")
	fails(t, exitError, finding.Mismatch, "merge shard? shard1 --out merged", "1/3", "repeated")
	fails(t, exitError, noCode, "merge shard? --out a", "earlier output")
	fails(t, exitUsage, finding.InvalidOptions, "merge shard?", "--out")
	runLine(t, 0, "train b a --features x,y --epochs 7 --shard 1/3 --force --out shard1")
	fails(t, exitError, finding.Mismatch, "merge shard? --out merged", "epochs is 50 and 7")
	if readFile(t, "merged") != merged {
		t.Error("a refusal changed the output")
	}
}

func TestMergeDisjointStreams(t *testing.T) {
	trainCorners(t, "")
	for name, shops := range map[string][]int64{"first": {10, 1}, "second": {2}} {
		writeCorners(t, "part", shops...)
		stream, _ := runLine(t, 0, "train part --features x,y --id id --by shop --classes 0,1,2 --out -")
		writeFile(t, name, stream)
	}
	fails(t, exitError, finding.Mismatch, "merge first second --out merged", "--disjoint")
	fails(t, exitError, finding.Mismatch, "merge --disjoint first models.parquet --out merged", `"shop=1"`)
	runLine(t, 0, "merge --disjoint first second --out merged")
	got, want := readColumns(t, "merged"), readColumns(t, "models.parquet")
	for _, column := range []string{"model", "weights", "bias", "verdict"} {
		if got[column] != want[column] {
			t.Errorf("got %s, want %s", got[column], want[column])
		}
	}
}

// failFirstModel rewrites models.parquet with its first model failed.
func failFirstModel(t *testing.T) {
	t.Helper()
	alterModels(t, "models.parquet", "models.parquet", func(f *model.File) { f.Models()[0].Fail("it overflowed") })
}

func TestMergeRejectsFailedModels(t *testing.T) {
	trainCorners(t, "")
	failFirstModel(t)
	fails(t, exitSomeFailed, finding.FailedModel, "merge models.parquet --out merged", "1 model")
	if exists("merged") || readFile(t, "merged.rejected") != readFile(t, "models.parquet") {
		t.Error("the results are not in merged.rejected alone")
	}
}
