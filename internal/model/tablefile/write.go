package tablefile

import (
	"io"
	"iter"
)

// Destination is where a table is written, and as what.
type Destination struct {
	io.Writer
	AsCSV bool // or else Parquet
}

// Write writes records as a file, which has the given key in its footer if it is Parquet. It does not close to.
func Write[R any](to Destination, key string, fields []Field[R], records iter.Seq[R]) error {
	const batchValues, version = 1 << 22, "1"
	codec := StructOf(fields)
	schema, rows := Schema(codec), NewColumn(codec.Type)
	text := NewCSVWriter(to, schema)
	writeRows, finish := func(rows *Column) error { return text.Write(rows.Batch(schema)) }, text.Close
	if !to.AsCSV {
		w, err := NewParquetWriter(to, schema)
		if err != nil {
			return err
		}
		writeRows, finish = w.WriteRows, func() error { return w.Close(key, version) }
	}
	for record := range records {
		if rows.values() >= batchValues {
			if err := writeRows(rows); err != nil {
				return err
			}
			rows.Reset()
		}
		codec.Put(rows, &record)
	}
	if rows.length > 0 {
		if err := writeRows(rows); err != nil {
			return err
		}
	}
	return finish()
}
