package main

import (
	"path/filepath"
	"testing"

	"plabatch/internal/diagnose/finding"
)

func TestExportLeavesOnlyCurrentClassifiers(t *testing.T) {
	trainCorners(t, "--label label,xor")
	exports := func(flags, phrase string, want int) {
		t.Helper()
		says(t, 0, "export models.parquet --out onnx "+flags, phrase)
		if files, _ := filepath.Glob("onnx/*.onnx"); len(files) != want {
			t.Errorf("export %s left %v", flags, files)
		}
	}
	exports("", "wrote 6 ONNX files", 6)
	failFirstModel(t)
	exports("", "left out 1 classifier with a failed model, such as shop=1/label=1-vs-0", 5)
	exports("--model xor", "removed 2 outdated files", 3)
	fails(t, exitError, finding.FailedModel, "export models.parquet --out onnx --model shop=1/label")
	fails(t, exitError, noCode, "export models.parquet --out shops.arrows", "not a directory")
	fails(t, exitUsage, finding.InvalidOptions, "export models.parquet --out s3://bucket/onnx", "local")
}
