package main

import (
	"fmt"
	"path/filepath"
	"testing"

	"plabatch/internal/model"
)

// Each format version has a models file in testdata, as its first release wrote it. Never rewrite one.
func TestEveryFormatVersionOpensWhole(t *testing.T) {
	for version := 1; version < model.FormatVersion; version++ {
		models, input := fmt.Sprintf("testdata/version-%d.parquet", version), fmt.Sprintf("testdata/version-%d-input.parquet", version)
		if file := readModels(t, models); file.Version != version || len(file.Models) != 12 {
			t.Errorf("%s has version %d and %d models", models, file.Version, len(file.Models))
		}
		if said, _ := runArgs(t, 0, "audit", models, input); said != "every claim holds for 12 models\n" {
			t.Errorf("%s: the audit said %q", models, said)
		}
		predictions := filepath.Join(t.TempDir(), "predictions.parquet")
		runArgs(t, 0, "predict", models, input, "--out", predictions)
		if rows := readTable(t, predictions).NumRows(); rows != 720 {
			t.Errorf("%s: %d predictions", models, rows)
		}
	}
}
