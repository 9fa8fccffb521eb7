package plabatch

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"plabatch/internal/store"
)

// inputName stands for the records where a message or a witness would name a file.
const inputName = "records"

// readAll retains a reader's batches until release is called, and returns them as a file.
func readAll(rows array.RecordReader) (input []store.File, release func(), err error) {
	var batches []arrow.RecordBatch
	for rows.Next() {
		rows.RecordBatch().Retain()
		batches = append(batches, rows.RecordBatch())
	}
	return []store.File{store.FromRecords(inputName, rows.Schema(), batches...)}, func() {
		for _, batch := range batches {
			batch.Release()
		}
	}, rows.Err()
}

// collector is a predict.Sink that keeps its batches.
type collector struct {
	schema  *arrow.Schema
	batches []arrow.RecordBatch
}

func (c *collector) Write(batch arrow.RecordBatch) error {
	c.batches = append(c.batches, batch)
	return nil
}

func (*collector) Close() error { return nil }

// joined returns all the rows as one batch.
func (c *collector) joined() (_ arrow.RecordBatch, err error) {
	if len(c.batches) == 1 {
		return c.batches[0], nil
	}
	columns := make([]arrow.Array, c.schema.NumFields())
	for i := range columns {
		pieces := []arrow.Array{array.MakeArrayOfNull(memory.DefaultAllocator, c.schema.Field(i).Type, 0)}
		for _, batch := range c.batches {
			pieces = append(pieces, batch.Column(i))
		}
		if columns[i], err = array.Concatenate(pieces, memory.DefaultAllocator); err != nil {
			return nil, err
		}
	}
	return array.NewRecordBatch(c.schema, columns, -1), nil
}
