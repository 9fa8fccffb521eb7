package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"testing"

	"plabatch/internal/model"
)

func TestMergeGivesASingleRunsFile(t *testing.T) {
	t.Chdir(t.TempDir())
	predictShops(t, "b", 1, 2, 10, 11)
	predictShops(t, "a", 10, 3)
	for _, flags := range []string{"", "--multiclass ovo", "--by shop", "--per-file", "--per-file --by shop"} {
		train := "train b a --features x,y --label xor,label --seed 2,1 --force " + flags
		predictRun(t, 0, train+" --out single")
		for shard := range 3 {
			predictRun(t, 0, fmt.Sprintf("%s --shard %d/3 --out shard%[2]d", train, shard))
		}
		predictRun(t, 0, "merge shard2 shard0 shard1 --out merged")
		if !bytes.Equal(predictRead(t, "merged"), predictRead(t, "single")) {
			t.Errorf("%s: got %v, want %v", flags, predictColumns(t, "merged"), predictColumns(t, "single"))
		}
	}

	merged := predictRead(t, "merged")
	predictSays(t, 1, "merge shard0 shard2 --out merged", "missing: 1/3")
	predictSays(t, 1, "merge shard? shard1 --out merged", "1/3 is repeated")
	predictSays(t, 1, "merge shard? --out a", "not an earlier output")
	predictSays(t, 2, "merge shard?", "--out")
	predictRun(t, 0, "train b a --features x,y --epochs 7 --shard 1/3 --force --out shard1")
	predictSays(t, 1, "merge shard? --out merged", "epochs is 50 and 7")
	if !bytes.Equal(predictRead(t, "merged"), merged) {
		t.Error("a refusal changed the output")
	}
}

func TestMergeDisjointStreams(t *testing.T) {
	predictTrained(t, "")
	for name, shops := range map[string][]int{"first": {10, 1}, "second": {2}} {
		predictShops(t, "part", shops...)
		stream, _ := predictRun(t, 0, "train part --features x,y --id id --by shop --classes 0,1,2 --out -")
		if err := os.WriteFile(name, []byte(stream), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	predictSays(t, 1, "merge first second --out merged", "--disjoint")
	predictSays(t, 1, "merge --disjoint first models.parquet --out merged", `both hold "shop=1"`)
	predictRun(t, 0, "merge --disjoint first second --out merged")
	got, want := predictColumns(t, "merged"), predictColumns(t, "models.parquet")
	for _, column := range []string{"model", "weights", "bias", "verdict"} {
		if got[column] != want[column] {
			t.Errorf("got %s, want %s", got[column], want[column])
		}
	}
}

// mergeFailFirst rewrites models.parquet with its first model failed.
func mergeFailFirst(t *testing.T) {
	t.Helper()
	models, err := model.Open(t.Context(), "models.parquet")
	if err != nil {
		t.Fatal(err)
	}
	models.Models[0].Fail("it overflowed")
	var content bytes.Buffer
	if err := errors.Join(writeMerged(&content, models), os.WriteFile("models.parquet", content.Bytes(), 0o666)); err != nil {
		t.Fatal(err)
	}
}

func TestMergeRejectsFailedModels(t *testing.T) {
	predictTrained(t, "")
	mergeFailFirst(t)
	predictSays(t, exitSomeFailed, "merge models.parquet --out merged", "1 model failed")
	if _, err := os.Stat("merged"); !errors.Is(err, fs.ErrNotExist) || !bytes.Equal(predictRead(t, "merged.rejected"), predictRead(t, "models.parquet")) {
		t.Errorf("the results are not in merged.rejected alone: %v", err)
	}
}
