package main

import (
	"bytes"
	"encoding/json"
	"io"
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
