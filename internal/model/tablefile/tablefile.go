// Package tablefile turns Go records into Arrow columns and Parquet files, and Arrow columns into records.
package tablefile

import (
	"io"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
)

// Schema returns the schema of a table of records.
func Schema[R any](record Codec[R]) *arrow.Schema {
	return arrow.NewSchema(record.Type.(*arrow.StructType).Fields(), nil)
}

// Write writes records as a Parquet file whose footer has the given key. It does not close to.
func Write[R any](to io.Writer, key string, fields []Field[R], records iter.Seq[R]) error {
	const rowGroupValues, version = 1 << 22, "1"
	codec := StructOf(fields)
	w, err := NewParquetWriter(to, Schema(codec))
	if err != nil {
		return err
	}
	rows := NewColumn(codec.Type)
	for record := range records {
		if rows.values() >= rowGroupValues {
			if err := w.WriteRows(rows); err != nil {
				return err
			}
			rows.Reset()
		}
		codec.Put(rows, &record)
	}
	if rows.length > 0 {
		if err := w.WriteRows(rows); err != nil {
			return err
		}
	}
	return w.Close(key, version)
}
