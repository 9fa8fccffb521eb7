package evaluate

import (
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/store"
)

// tableRow is a row of evaluate's Parquet file.
type tableRow struct {
	Classifier string             `json:"classifier"`
	File       *string            `json:"file"`
	Key        map[string]*string `json:"key,omitempty"`
	Figures
}

func tableSchema(by []dataset.Column) *arrow.Schema {
	text, number := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Float64
	var fields, key []arrow.Field
	add := func(kind arrow.DataType, names ...string) {
		for _, name := range names {
			fields = append(fields, arrow.Field{Name: name, Type: kind, Nullable: true})
		}
	}
	add(text, "classifier", "file")
	for _, column := range by {
		key = append(key, arrow.Field{Name: column.Name, Type: text, Nullable: true})
	}
	if key != nil {
		add(arrow.StructOf(key...), "key")
	}
	add(text, "label", "on")
	add(arrow.PrimitiveTypes.Int64, "rows")
	add(number, "accuracy", "balanced_accuracy", "baseline", "auc", "log_loss")
	add(arrow.ListOf(text), "classes")
	add(text, "positive")
	add(arrow.ListOf(number), "precision", "recall")
	add(arrow.ListOf(arrow.ListOf(number)), "confusion")
	return arrow.NewSchema(fields, new(arrow.NewMetadata([]string{store.EvaluationKey}, []string{"1"})))
}

// WriteTable writes a Parquet row for each classifier.
func (r *Result) WriteTable(to io.Writer, footer *model.Footer) error {
	const groupRows = 4096
	schema := tableSchema(footer.Columns.By)
	// Arrow closes a writer that it can, so it gets one that it cannot.
	file, err := pqarrow.NewFileWriter(schema, struct{ io.Writer }{to},
		parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy)), pqarrow.DefaultWriterProps())
	if err != nil {
		return err
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for some := range slices.Chunk(r.Classifiers, groupRows) {
		for _, c := range some {
			row := tableRow{c.Name, c.File.OrNil(), map[string]*string{}, Of(footer.Columns.Labels[c.Label], c.Records, c.Evaluation)}
			for i, value := range c.Key {
				row.Key[footer.Columns.By[i].Name] = value.OrNil()
			}
			encoded, err := json.Marshal(row)
			if err := errors.Join(err, builder.UnmarshalJSON(encoded)); err != nil {
				return err
			}
		}
		if err := file.Write(builder.NewRecordBatch()); err != nil {
			return err
		}
	}
	return file.Close()
}
