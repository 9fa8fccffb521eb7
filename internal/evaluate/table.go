package evaluate

import (
	"encoding/json"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/store"
	"plabatch/internal/tablefile"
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
	return tablefile.Write(to, tableSchema(footer.Columns.By), r.Classifiers, groupRows, func(builder *array.RecordBuilder, c Evaluated) error {
		row := tableRow{c.Name, c.File.OrNil(), map[string]*string{}, Of(footer.Columns.Labels[c.Label], c.Records, c.Evaluation)}
		for i, value := range c.Key {
			row.Key[footer.Columns.By[i].Name] = value.OrNil()
		}
		encoded, err := json.Marshal(row)
		if err != nil {
			return err
		}
		return builder.UnmarshalJSON(encoded)
	})
}
