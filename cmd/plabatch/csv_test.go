package main

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"plabatch/internal/diagnose/finding"
)

// csvOf spells the columns that writePoints writes, and town.
func csvOf(rows []point, town func(point) string) string {
	lines := []string{"id,shop,x,y,z,label,town"}
	for _, p := range rows {
		lines = append(lines, fmt.Sprint(p.id, ",", p.shop, ",", p.x, ",", p.y, ",", p.z, ",", p.label, ",", town(p)))
	}
	return strings.Join(lines, "\n") + "\n"
}

func TestCSVGivesTheModelsOfItsTwin(t *testing.T) {
	t.Chdir(t.TempDir())
	rows, town := points(1, 300, 3, 3), func(p point) string { return []string{"Köln", "007", "1.50"}[int(10*p.x)%3] }
	writePoints(t, "twin.arrows", rows, columnOf("town", rows, town))
	writeFile(t, "parts/1.csv", csvOf(rows[:200], town))
	writeFile(t, "parts/2.tsv", strings.ReplaceAll(csvOf(rows[200:], town), ",", "\t"))
	writeFile(t, "parts/README.txt", "a,b\n1,2\n")
	writeFile(t, "whole.csv", csvOf(rows, town))
	const flags = " --by shop --id id --categorical town" + textbook
	want := trained(t, "twin.arrows"+flags)
	for _, input := range []string{"whole.csv", "parts"} {
		for i, got := range trained(t, input+flags) {
			if got.Name != want[i].Name || !reflect.DeepEqual(got.Plane, want[i].Plane) {
				t.Errorf("%s gives another %s", input, got.Name)
			}
		}
	}

	piped := process(t, strings.Fields("train -"+flags)...)
	piped.Stdin = strings.NewReader(csvOf(rows, town))
	check(t, piped.Run())
	runLine(t, 0, "train whole.csv --force"+flags)
	runLine(t, 0, "audit models.parquet whole.csv")

	// Alone, this file's towns would be numbers, and 1.50 would not be found.
	rows, town = rows[:50], func(point) string { return "1.50" }
	writePoints(t, "new.arrows", rows, columnOf("town", rows, town))
	writeFile(t, "new.csv", csvOf(rows, town))
	var predictions [2]map[string]string
	for i, input := range []string{"new.arrows", "new.csv"} {
		runLine(t, 0, "predict models.parquet --out p.parquet --keep id,x,town "+input)
		predictions[i] = readColumns(t, "p.parquet")
		delete(predictions[i], "file")
	}
	if !reflect.DeepEqual(predictions[0], predictions[1]) {
		t.Errorf("got %v, want %v", predictions[1], predictions[0])
	}
}

func TestFolderOfColumnarFilesGainsNoRowsFromText(t *testing.T) {
	t.Chdir(t.TempDir())
	rows, town := points(1, 40, 1, 2), func(point) string { return "" }
	writePoints(t, "in/a.arrows", rows)
	writeFile(t, "in/notes.txt", csvOf(rows, town))
	says(t, 0, "train in", "40 rows", "notes.txt")
	writeFile(t, "in/a.csv", csvOf(rows, town))
	fails(t, exitError, finding.BadFile, "train in", "a.csv", "CSV")
	says(t, 0, "train in/a.arrows in/a.csv --force", "80 rows")
}

func TestSlipAmongNumbersIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	const good = "x,y,label\n1.5,1,0\n2.5,2,1\n3.5,3,1\n"
	writeFile(t, "in/a.csv", good)
	writeFile(t, "in/b.csv", good+"about 4,4,NA\n")
	fails(t, exitError, finding.BadColumn, "train in/b.csv", `"x"`, "line 5", `"about 4"`, "--exclude")
	fails(t, exitError, finding.BadColumn, "train in", `"x"`, `b.csv", line 5`)
	fails(t, exitSomeFailed, finding.FailedModel, "train in --per-file", "1 model", "line 5")
	says(t, 0, "train in --exclude x", "7 rows")

	writeFile(t, "rows.json", `{"x": 1}`)
	fails(t, exitError, finding.BadFile, "train rows.json", "read_json('rows.json')) TO 'rows.parquet'")
}

func TestChurnExample(t *testing.T) {
	t.Chdir(t.TempDir())
	says(t, 0, "train --label Churn --missing mean "+filepath.Join(packageDir, "../../examples/churn.csv"), "600 rows", "Contract", "CustomerID")
}

func TestValueSpeltInTwoWaysIsNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, other := range []string{"são paulo", "São\u00a0Paulo", "Sa\u0303o Paulo"} {
		rows := points(1, 40, 1, 2)
		writeFile(t, "in.csv", csvOf(rows, func(p point) string { return []string{"São Paulo", "Leeds", other}[int(p.x*100)%3] }))
		says(t, 0, "train in.csv --force", `"town"`, "count as two")
		fails(t, exitError, finding.BadLabel, "train in.csv --force --label town", "identically")
	}
}
