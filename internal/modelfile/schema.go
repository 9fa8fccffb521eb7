package modelfile

import (
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/relu"
	"plabatch/internal/store"
)

var (
	witnessCodec = recordOf([]field[model.WitnessRow]{
		fieldOf("file", textCodec[string](), func(w *model.WitnessRow) *string { return &w.File }),
		fieldOf("row", intCodec, func(w *model.WitnessRow) *int64 { return &w.Row }),
		fieldOf("id", nullableTextCodec[string](), func(w *model.WitnessRow) *string { return &w.ID }),
	})
	planeCodec = recordOf([]field[dataset.Plane]{
		fieldOf("weights", numbersOf(floatCodec), func(p *dataset.Plane) *[]float64 { return &p.W }),
		fieldOf("bias", floatCodec, func(p *dataset.Plane) *float64 { return &p.Bias }),
	})
	calibrationCodec = recordOf([]field[model.Calibration]{
		fieldOf("slope", floatCodec, func(c *model.Calibration) *float64 { return &c.Slope }),
		fieldOf("intercept", floatCodec, func(c *model.Calibration) *float64 { return &c.Intercept }),
	})
	standardCodec = recordOf([]field[relu.Standard]{
		fieldOf("mean", numbersOf(floatCodec), func(s *relu.Standard) *[]float64 { return &s.Mean }),
		fieldOf("scale", numbersOf(floatCodec), func(s *relu.Standard) *[]float64 { return &s.Scale }),
		fieldOf("limit", floatCodec, func(s *relu.Standard) *float64 { return &s.Limit }),
	})
	cellCodec = recordOf([]field[model.Cell]{
		fieldOf("true", intCodec, func(c *model.Cell) *int64 { return &c.True }),
		fieldOf("predicted", intCodec, func(c *model.Cell) *int64 { return &c.Predicted }),
		fieldOf("weight", floatCodec, func(c *model.Cell) *float64 { return &c.Weight }),
	})
	evaluationCodec = recordOf([]field[model.Evaluation]{
		fieldOf("on", textCodec[model.On](), func(e *model.Evaluation) *model.On { return &e.On }),
		fieldOf("rows", intCodec, func(e *model.Evaluation) *int64 { return &e.Rows }),
		fieldOf("squared_weights", floatCodec, func(e *model.Evaluation) *float64 { return &e.SquaredWeights }),
		fieldOf("confusion", listOf(cellCodec), func(e *model.Evaluation) *[]model.Cell { return &e.Confusion }),
		fieldOf("commonest", intCodec, func(e *model.Evaluation) *int64 { return &e.Commonest }),
		fieldOf("auc", floatCodec, func(e *model.Evaluation) *float64 { return &e.AUC }),
		fieldOf("log_loss", floatCodec, func(e *model.Evaluation) *float64 { return &e.LogLoss }),
	})
	gapCodec = recordOf([]field[model.Gap]{
		fieldOf("column", textCodec[string](), func(g *model.Gap) *string { return &g.Column }),
		fieldOf("rows", intCodec, func(g *model.Gap) *int64 { return &g.Rows }),
	})
	leakCodec = recordOf([]field[model.Leak]{
		fieldOf("kind", textCodec[model.LeakKind](), func(l *model.Leak) *model.LeakKind { return &l.Kind }),
		fieldOf("column", textCodec[string](), func(l *model.Leak) *string { return &l.Column }),
		fieldOf("rule", textCodec[string](), func(l *model.Leak) *string { return &l.Rule }),
		fieldOf("class", intCodec, func(l *model.Leak) *int64 { return &l.Class }),
		fieldOf("rows", intCodec, func(l *model.Leak) *int64 { return &l.Rows }),
		fieldOf("hits", intCodec, func(l *model.Leak) *int64 { return &l.Hits }),
		fieldOf("other_rows", intCodec, func(l *model.Leak) *int64 { return &l.OtherRows }),
		fieldOf("other_hits", intCodec, func(l *model.Leak) *int64 { return &l.OtherHits }),
		fieldOf("alike", intCodec, func(l *model.Leak) *int64 { return &l.Alike }),
	})
	profileCodec = recordOf([]field[model.Profile]{
		fieldOf("rows", intCodec, func(p *model.Profile) *int64 { return &p.Rows }),
		fieldOf("gaps", listOf(gapCodec), func(p *model.Profile) *[]model.Gap { return &p.Gaps }),
		fieldOf("leaks", listOf(leakCodec), func(p *model.Profile) *[]model.Leak { return &p.Leaks }),
	})
)

func keyField(by []dataset.Column) field[model.Model] {
	parts := make([]field[[]dataset.Value], len(by))
	for k, column := range by {
		parts[k] = fieldOf(column.Name, valueCodec, func(key *[]dataset.Value) *dataset.Value {
			if *key == nil {
				*key = make([]dataset.Value, len(by))
			}
			return &(*key)[k]
		})
	}
	return fieldOf("key", recordOf(parts), func(m *model.Model) *[]dataset.Value { return &m.Key })
}

// table is the layout of one run's models in Arrow.
type table struct {
	fields []field[model.Model]
	schema *arrow.Schema
	codec[model.Model]
}

func newTable(footer *model.Footer) *table {
	text := textCodec[string]()
	nullable := nullableTextCodec[string]()
	floats := numbersOf(floatCodec)
	fields := []field[model.Model]{
		fieldOf("model", text, func(m *model.Model) *string { return &m.Name }),
		fieldOf("file", valueCodec, func(m *model.Model) *dataset.Value { return &m.File }),
		fieldOf("label", text, func(m *model.Model) *string { return &m.Label }),
		fieldOf("positive", text, func(m *model.Model) *string { return &m.Positive }),
		fieldOf("negative", valueCodec, func(m *model.Model) *dataset.Value { return &m.Negative }),
		fieldOf("seed", intCodec, func(m *model.Model) *int64 { return &m.Seed }),
		fieldOf("eta", floatCodec, func(m *model.Model) *float64 { return &m.Eta }),
		fieldOf("margin", floatCodec, func(m *model.Model) *float64 { return &m.Margin }),
		fieldOf("best", boolCodec, func(m *model.Model) *bool { return &m.Best }),
		featuresField(footer),
		fieldOf("weights", floats, func(m *model.Model) *[]float64 { return &m.W }),
		fieldOf("bias", floatCodec, func(m *model.Model) *float64 { return &m.Bias }),
		fieldOf("fill", floats, func(m *model.Model) *[]float64 { return &m.Fill }),
		fieldOf("fingerprint", nullable, func(m *model.Model) *string { return &m.Fingerprint }),
		fieldOf("mistakes", numbersOf(intCodec), func(m *model.Model) *[]int64 { return &m.Mistakes }),
		fieldOf("rows", intCodec, func(m *model.Model) *int64 { return &m.Rows }),
		fieldOf("positives", intCodec, func(m *model.Model) *int64 { return &m.Positives }),
		fieldOf("dropped", intCodec, func(m *model.Model) *int64 { return &m.Dropped }),
		fieldOf("epochs", intCodec, func(m *model.Model) *int64 { return &m.Epochs }),
		fieldOf("updates", intCodec, func(m *model.Model) *int64 { return &m.Updates }),
		fieldOf("stop", nullableTextCodec[perceptron.Stop](), func(m *model.Model) *perceptron.Stop { return &m.Stop }),
		fieldOf("source", nullableTextCodec[model.Source](), func(m *model.Model) *model.Source { return &m.Source }),
		fieldOf("verdict", textCodec[model.Verdict](), func(m *model.Model) *model.Verdict { return &m.Verdict }),
		fieldOf("errors", intCodec, func(m *model.Model) *int64 { return &m.Errors }),
		fieldOf("message", nullable, func(m *model.Model) *string { return &m.Message }),
		fieldOf("loss", floatCodec, func(m *model.Model) *float64 { return &m.Loss }),
		fieldOf("min_margin", floatCodec, func(m *model.Model) *float64 { return &m.MinMargin }),
		fieldOf("margin_bound", floatCodec, func(m *model.Model) *float64 { return &m.MarginBound }),
		fieldOf("witness", listOf(witnessCodec), func(m *model.Model) *[]model.WitnessRow { return &m.Witness }),
		fieldOf("holdout_rows", intCodec, func(m *model.Model) *int64 { return &m.HoldoutRows }),
		fieldOf("holdout_errors", intCodec, func(m *model.Model) *int64 { return &m.HoldoutErrors }),
		fieldOf("witness_places", numbersOf(intCodec), func(m *model.Model) *[]int64 { return &m.WitnessPlaces }),
		fieldOf("separating_feature", nullable, func(m *model.Model) *string { return &m.SeparatingFeature }),
	}
	if footer.Version >= 2 {
		fields = append(fields,
			fieldOf("predictor", optional(planeCodec), func(m *model.Model) **dataset.Plane { return &m.Predictor }),
			fieldOf("sparse_indices", numbersOf(indexCodec), func(m *model.Model) *[]uint32 { return &m.Sparse }),
			fieldOf("calibration", optional(calibrationCodec), func(m *model.Model) **model.Calibration { return &m.Calibration }),
			fieldOf("fallback", boolCodec, func(m *model.Model) *bool { return &m.Fallback }),
			fieldOf("evaluation", optional(evaluationCodec), func(m *model.Model) **model.Evaluation { return &m.Evaluation }),
			fieldOf("profile", optional(profileCodec), func(m *model.Model) **model.Profile { return &m.Profile }),
		)
	}
	if footer.Units != nil {
		fields = append(fields, fieldOf("standard", optional(standardCodec), func(m *model.Model) **relu.Standard { return &m.Standard }))
	}
	fields = append(fields, checksumField(footer.Version))
	if len(footer.Columns.By) > 0 {
		fields = slices.Insert(fields, 2, keyField(footer.Columns.By))
	}
	row := recordOf(fields)
	return &table{fields, arrow.NewSchema(row.kind.(*arrow.StructType).Fields(), nil), row}
}

// storeFooter puts the footer in the schema. A vocabulary makes that slow, so only writers do it.
func (t *table) storeFooter(footer *model.Footer) error {
	encoded, err := json.Marshal(footer)
	t.schema = arrow.NewSchema(t.schema.Fields(), new(arrow.NewMetadata([]string{store.ModelsKey}, []string{string(encoded)})))
	return err
}
