package metrics

import (
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/model/tablefile"
	"plabatch/internal/store"
)

// tableRow is a row of evaluate's Parquet file.
type tableRow struct {
	*model.Classifier
	metrics Metrics
}

func tableFields(by []feature.Column) []tablefile.Field[tableRow] {
	text, number, numbers := tablefile.Text[string](), tablefile.Optional(tablefile.Float64), tablefile.NumbersOf(tablefile.Float64)
	fields := []tablefile.Field[tableRow]{
		tablefile.FieldOf("classifier", text, func(r *tableRow) *string { return &r.Name }),
		tablefile.FieldOf("file", tablefile.Value, func(r *tableRow) *dataset.Value { return &r.File }),
		tablefile.FieldOf("label", text, func(r *tableRow) *string { return &r.metrics.Label }),
		tablefile.FieldOf("on", tablefile.Text[model.On](), func(r *tableRow) *model.On { return &r.metrics.On }),
		tablefile.FieldOf("rows", tablefile.Int64, func(r *tableRow) *int64 { return &r.metrics.Rows }),
		tablefile.FieldOf("accuracy", number, func(r *tableRow) **float64 { return &r.metrics.Accuracy }),
		tablefile.FieldOf("balanced_accuracy", number, func(r *tableRow) **float64 { return &r.metrics.BalancedAccuracy }),
		tablefile.FieldOf("baseline", number, func(r *tableRow) **float64 { return &r.metrics.Baseline }),
		tablefile.FieldOf("auc", number, func(r *tableRow) **float64 { return &r.metrics.AUC }),
		tablefile.FieldOf("log_loss", number, func(r *tableRow) **float64 { return &r.metrics.LogLoss }),
		tablefile.FieldOf("classes", tablefile.ListOf(text), func(r *tableRow) *[]string { return &r.metrics.Classes }),
		tablefile.FieldOf("positive", tablefile.Optional(text), func(r *tableRow) **string { return &r.metrics.Positive }),
		tablefile.FieldOf("precision", numbers, func(r *tableRow) *[]float64 { return &r.metrics.Precision }),
		tablefile.FieldOf("recall", numbers, func(r *tableRow) *[]float64 { return &r.metrics.Recall }),
		{Name: "confusion", Codec: tablefile.Codec[tableRow]{Type: arrow.ListOf(numbers.Type), Put: func(to *tablefile.Column, r *tableRow) {
			to.AddSparseMatrix(r.metrics.Confusion.Size, r.metrics.Confusion.nonzero)
		}}},
	}
	if len(by) > 0 {
		fields = slices.Insert(fields, 2, tablefile.FieldOf("key", tablefile.Key(by), func(r *tableRow) *[]dataset.Value { return &r.Key }))
	}
	return fields
}

// WriteTable writes a Parquet row for each classifier.
func (r *Result) WriteTable(to io.Writer, footer *model.Footer) error {
	return tablefile.Write(to, store.EvaluationKey, tableFields(footer.Columns.By), func(yield func(tableRow) bool) {
		for _, c := range r.Classifiers {
			if !yield(tableRow{c, Of(footer, c)}) {
				return
			}
		}
	})
}
