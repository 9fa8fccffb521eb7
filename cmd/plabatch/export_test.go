package main

import (
	"path/filepath"
	"testing"
)

func TestExportLeavesOnlyCurrentClassifiers(t *testing.T) {
	predictTrained(t, "--label label,xor")
	exports := func(flags, says string, want int) {
		t.Helper()
		predictSays(t, 0, "export models.parquet --out onnx "+flags, says)
		if files, _ := filepath.Glob("onnx/*.onnx"); len(files) != want {
			t.Errorf("export %s left %v", flags, files)
		}
	}
	exports("", "wrote 6 ONNX files", 6)
	mergeFailFirst(t)
	exports("", "left out 1 classifier with a failed model, such as shop=1/label=0", 5)
	exports("--model xor", "removed 2 outdated files", 3)
	predictSays(t, 1, "export models.parquet --out onnx --model shop=1/label", "nothing to export")
	predictSays(t, 1, "export models.parquet --out shops.arrows", "not a directory")
	predictSays(t, 2, "export models.parquet --out s3://bucket/onnx", "local folder")
}
