package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// typedColumn makes a column of any type, from a value for each row that JSON can spell. Nil is null.
func typedColumn[R any](t testing.TB, name string, kind arrow.DataType, rows []R, value func(R) any) column {
	t.Helper()
	cells := make([]any, len(rows))
	for i, row := range rows {
		cells[i] = value(row)
	}
	text, err := json.Marshal(cells)
	check(t, err)
	made, _, err := array.FromJSON(memory.DefaultAllocator, kind, bytes.NewReader(text))
	check(t, err)
	return column{name, made}
}

// decodeRows reads each row of a Parquet file as JSON would.
func decodeRows[R any](t testing.TB, path string) (rows []R) {
	t.Helper()
	var text bytes.Buffer
	for batches := array.NewTableReader(readTable(t, path), -1); batches.Next(); {
		check(t, array.RecordToJSON(batches.RecordBatch(), &text))
	}
	for decoder := json.NewDecoder(&text); ; {
		var row R
		if err := decoder.Decode(&row); err == io.EOF { //nolint:errorlint // Decode returns it bare
			return rows
		} else if err != nil {
			t.Fatal(err)
		}
		rows = append(rows, row)
	}
}

// everyCommand runs each command that reads a models file, with the data that it was trained on.
func everyCommand(t *testing.T, models, input string) {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out")
	for _, line := range []string{
		"audit %[1]s %[2]s", "evaluate %[1]s %[2]s --out %[3]s.evaluation", "predict %[1]s %[2]s --out %[3]s.predictions",
		"show %[1]s", "show %[1]s --json", "report %[1]s --out %[3]s.html", "report %[1]s %[2]s --out %[3]s.html", "export %[1]s --out %[3]s",
	} {
		runLine(t, 0, fmt.Sprintf(line, models, input, out))
	}
	file := readModels(t, models)
	for records := range file.Classifiers() {
		runArgs(t, 0, "show", models, file.ClassifierName(records[0]))
		for _, m := range records {
			runArgs(t, 0, "show", models, m.Name)
		}
	}
}
