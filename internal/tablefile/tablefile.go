// Package tablefile writes a list of results that is already in memory as a Parquet file.
package tablefile

import (
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// Write writes the rows in row groups of groupRows. appendRow adds one row to the builder. It does not close to.
func Write[T any](to io.Writer, schema *arrow.Schema, rows []T, groupRows int, appendRow func(*array.RecordBuilder, T) error) error {
	properties := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy))
	// Arrow closes a writer that it can, so it gets one that it cannot.
	file, err := pqarrow.NewFileWriter(schema, struct{ io.Writer }{to}, properties, pqarrow.DefaultWriterProps())
	if err != nil {
		return err
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for group := range slices.Chunk(rows, groupRows) {
		for _, row := range group {
			if err := appendRow(builder, row); err != nil {
				return err
			}
		}
		if err := file.Write(builder.NewRecordBatch()); err != nil {
			return err
		}
	}
	return file.Close()
}
