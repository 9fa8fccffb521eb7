package suspect

import (
	"io"
	"slices"

	"plabatch/internal/model/tablefile"
	"plabatch/internal/store"
)

// WriteTable writes the rows as Parquet.
func (r *Ranking) WriteTable(to io.Writer) error {
	text := tablefile.Text[string]()
	return tablefile.Write(to, store.SuspectsKey, []tablefile.Field[Row]{
		tablefile.FieldOf("file", text, func(r *Row) *string { return &r.File }),
		tablefile.FieldOf("row", tablefile.Int64, func(r *Row) *int64 { return &r.Row }),
		tablefile.FieldOf("id", tablefile.NullableText[string](), func(r *Row) *string { return &r.ID }),
		tablefile.FieldOf("label", text, func(r *Row) *string { return &r.Label }),
		tablefile.FieldOf("given", text, func(r *Row) *string { return &r.Given }),
		tablefile.FieldOf("predicted", tablefile.Optional(text), func(r *Row) **string { return &r.Predicted }),
		tablefile.FieldOf("score", tablefile.Float64, func(r *Row) *float64 { return &r.Score }),
		tablefile.FieldOf("classifier", text, func(r *Row) *string { return &r.Classifier }),
	}, slices.Values(r.Rows))
}
