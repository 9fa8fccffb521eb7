package plabatch_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// TestImportRules holds the layers of docs/contributing/architecture.md.
func TestImportRules(t *testing.T) {
	const aws, in = "github.com/aws/", "plabatch/internal/"
	for from, banned := range map[string][]string{
		".":                   {aws, "github.com/spf13/pflag", in + "report", in + "onnx"},
		"./internal/audit":    {in + "kernel", in + "perceptron", in + "solver"},
		"./internal/kernel":   {in + "store", in + "model", in + "feature"},
		"./internal/dataset":  {in + "feature", in + "ingest", in + "store"},
		"./internal/model":    {in + "store", in + "classify", in + "train"},
		"./internal/classify": {in + "store", in + "train", in + "metrics"},
		"./internal/metrics":  {in + "train", aws},
		"./internal/ingest":   {in + "model", in + "classify", aws},
		"./internal/train":    {in + "verify", in + "report", in + "diagnose/suspect", aws},
	} {
		listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", from).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range strings.Fields(string(listed)) {
			// The writer of Parquet tables lies under model, but knows nothing of models.
			if slices.ContainsFunc(banned, func(prefix string) bool { return strings.HasPrefix(path, prefix) }) && path != in+"model/tablefile" {
				t.Errorf("%s depends on %s", from, path)
			}
		}
	}
}

// A library must leave the collector to the program that imports it.
func TestOnlyTheCommandTunesTheCollector(t *testing.T) {
	tuning := regexp.MustCompile(`runtime\.GC\(|debug\.(FreeOSMemory|SetGCPercent)\(|debug\.SetMemoryLimit\([^-]`)
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, "cmd") {
			return err
		}
		source, err := os.ReadFile(path)
		if found := tuning.Find(source); found != nil {
			t.Errorf("%s calls %s", path, found)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
