package suspect

import (
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"plabatch/internal/store"
	"plabatch/internal/tablefile"
)

func tableSchema() *arrow.Schema {
	text := arrow.BinaryTypes.String
	return arrow.NewSchema([]arrow.Field{
		{Name: "file", Type: text},
		{Name: "row", Type: arrow.PrimitiveTypes.Int64},
		{Name: "id", Type: text, Nullable: true},
		{Name: "label", Type: text},
		{Name: "given", Type: text},
		{Name: "predicted", Type: text, Nullable: true},
		{Name: "score", Type: arrow.PrimitiveTypes.Float64},
		{Name: "classifier", Type: text},
	}, new(arrow.NewMetadata([]string{store.SuspectsKey}, []string{"1"})))
}

// WriteTable writes the rows as Parquet.
func (r *Ranking) WriteTable(to io.Writer) error {
	const groupRows = 1 << 16
	return tablefile.Write(to, tableSchema(), r.Rows, groupRows, appendRow)
}

func appendRow(builder *array.RecordBuilder, row Row) error {
	text := func(field int, value *string) {
		if value == nil {
			builder.Field(field).AppendNull()
		} else {
			builder.Field(field).(*array.StringBuilder).Append(*value)
		}
	}
	id := &row.ID
	if row.ID == "" {
		id = nil
	}
	text(0, &row.File)
	builder.Field(1).(*array.Int64Builder).Append(row.Row)
	text(2, id)
	text(3, &row.Label)
	text(4, &row.Given)
	text(5, row.Predicted)
	builder.Field(6).(*array.Float64Builder).Append(row.Score)
	text(7, &row.Classifier)
	return nil
}
