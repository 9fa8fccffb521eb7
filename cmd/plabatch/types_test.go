package main

import (
	"path/filepath"
	"strings"
	"testing"

	"plabatch/internal/diagnose/finding"
)

func unusualFile(name string) string {
	return filepath.Join(packageDir, "../../internal/ingest/testdata/types", name)
}

func TestUnusualColumnsAreIgnoredAndListed(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, listed := range map[string]string{
		"variant.parquet": "odd", "int128.arrow": "128 bits", "pandas.parquet": "pandas period", "pandas.feather": "pandas period",
	} {
		says(t, 0, "train --force "+unusualFile(name), listed)
		if features := readModels(t, "models.parquet").Columns.Features; len(features) != 1 || features[0].Name != "x" {
			t.Errorf("%s gives the features %v", name, features)
		}
	}
	fails(t, exitError, finding.BadColumn, "predict models.parquet --out kept.parquet --keep odd "+unusualFile("int128.arrow"), `"odd"`, "128 bits")
}

func TestKeepUnusualColumns(t *testing.T) {
	t.Chdir(t.TempDir())
	runLine(t, 0, "train --features x "+unusualFile("int96.parquet"))
	const moments = "[253402214400000000 (null) -14831672154999994]"
	for _, c := range []struct{ file, keep, column, want string }{
		{"int96.parquet", "until", "until", "timestamp[us, tz=UTC] [" + moments + "]"},
		{"int96.parquet", "*", "event", moments},
		{"int96.parquet", "event.*", "event.at", moments},
		{"pandas.feather", "bin", "bin", "{[0 (null) 1] [1 (null) 2]}"},
		{"int128.arrow", "words", "words", `[["a" "a word too long to lie in its view"] [] (null)]`},
	} {
		runLine(t, 0, "predict models.parquet --out kept.parquet --keep "+c.keep+" "+unusualFile(c.file))
		columns := readColumns(t, "kept.parquet")
		if _, twice := columns["event.at"]; !strings.Contains(columns[c.column], c.want) || twice != (c.column == "event.at") {
			t.Errorf("--keep %s of %s gives %v, want %s", c.keep, c.file, columns, c.want)
		}
	}
}
