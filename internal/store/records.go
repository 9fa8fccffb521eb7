package store

import (
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// Records is rows in memory. Every batch has the schema.
type Records struct {
	Schema  *arrow.Schema
	Batches []arrow.RecordBatch
}

// FromRecords returns a file of record batches, which must stay retained while the file is in use.
func FromRecords(name string, schema *arrow.Schema, batches ...arrow.RecordBatch) File {
	f := InMemory(name, nil)
	f.Records = &Records{schema, batches}
	return f
}

// writeTo writes the records as an IPC stream.
func (r *Records) writeTo(w io.Writer) error {
	stream := ipc.NewWriter(w, ipc.WithSchema(r.Schema))
	for _, batch := range r.Batches {
		if err := stream.Write(batch); err != nil {
			return err
		}
	}
	return stream.Close()
}
