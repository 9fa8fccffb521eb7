package modelfile

import (
	"slices"
	"sort"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/model/tablefile"
	"plabatch/internal/perceptron"
)

var (
	witnessCodec = tablefile.StructOf([]tablefile.Field[model.WitnessRow]{
		tablefile.FieldOf("file", tablefile.Text[string](), func(w *model.WitnessRow) *string { return &w.File }),
		tablefile.FieldOf("row", tablefile.Int64, func(w *model.WitnessRow) *int64 { return &w.Row }),
		tablefile.FieldOf("id", tablefile.NullableText[string](), func(w *model.WitnessRow) *string { return &w.ID }),
	})
	planeCodec = tablefile.StructOf([]tablefile.Field[dataset.Plane]{
		tablefile.FieldOf("weights", tablefile.NumbersOf(tablefile.Float64), func(p *dataset.Plane) *[]float64 { return &p.W }),
		tablefile.FieldOf("bias", tablefile.Float64, func(p *dataset.Plane) *float64 { return &p.Bias }),
	})
	calibrationCodec = tablefile.StructOf([]tablefile.Field[model.Calibration]{
		tablefile.FieldOf("slope", tablefile.Float64, func(c *model.Calibration) *float64 { return &c.Slope }),
		tablefile.FieldOf("intercept", tablefile.Float64, func(c *model.Calibration) *float64 { return &c.Intercept }),
	})
	standardCodec = tablefile.StructOf([]tablefile.Field[feature.Standard]{
		tablefile.FieldOf("mean", tablefile.NumbersOf(tablefile.Float64), func(s *feature.Standard) *[]float64 { return &s.Mean }),
		tablefile.FieldOf("scale", tablefile.NumbersOf(tablefile.Float64), func(s *feature.Standard) *[]float64 { return &s.Scale }),
		tablefile.FieldOf("limit", tablefile.Float64, func(s *feature.Standard) *float64 { return &s.Limit }),
	})
	effectCodec = tablefile.StructOf([]tablefile.Field[model.Effect]{
		tablefile.FieldOf("mean", tablefile.Float64, func(e *model.Effect) *float64 { return &e.Mean }),
		tablefile.FieldOf("deviation", tablefile.Float64, func(e *model.Effect) *float64 { return &e.Deviation }),
	})
	cellCodec = tablefile.StructOf([]tablefile.Field[model.Cell]{
		tablefile.FieldOf("true", tablefile.Int64, func(c *model.Cell) *int64 { return &c.True }),
		tablefile.FieldOf("predicted", tablefile.Int64, func(c *model.Cell) *int64 { return &c.Predicted }),
		tablefile.FieldOf("weight", tablefile.Float64, func(c *model.Cell) *float64 { return &c.Weight }),
	})
	staleCodec = tablefile.StructOf([]tablefile.Field[Stale]{
		tablefile.FieldOf("reason", tablefile.Text[string](), func(s *Stale) *string { return &s.Reason }),
		tablefile.FieldOf("runs", tablefile.Int64, func(s *Stale) *int64 { return &s.Runs }),
		tablefile.FieldOf("generation", tablefile.Int64, func(s *Stale) *int64 { return &s.Generation }),
	})
	missingCodec = tablefile.StructOf([]tablefile.Field[model.MissingCount]{
		tablefile.FieldOf("column", tablefile.Text[string](), func(g *model.MissingCount) *string { return &g.Column }),
		tablefile.FieldOf("rows", tablefile.Int64, func(g *model.MissingCount) *int64 { return &g.Rows }),
	})
	leakCodec = tablefile.StructOf([]tablefile.Field[model.Leak]{
		tablefile.FieldOf("kind", tablefile.Text[model.LeakKind](), func(l *model.Leak) *model.LeakKind { return &l.Kind }),
		tablefile.FieldOf("column", tablefile.Text[string](), func(l *model.Leak) *string { return &l.Column }),
		tablefile.FieldOf("rule", tablefile.Text[string](), func(l *model.Leak) *string { return &l.Rule }),
		tablefile.FieldOf("class", tablefile.Int64, func(l *model.Leak) *int64 { return &l.Class }),
		tablefile.FieldOf("rows", tablefile.Int64, func(l *model.Leak) *int64 { return &l.Rows }),
		tablefile.FieldOf("hits", tablefile.Int64, func(l *model.Leak) *int64 { return &l.Hits }),
		tablefile.FieldOf("other_rows", tablefile.Int64, func(l *model.Leak) *int64 { return &l.OtherRows }),
		tablefile.FieldOf("other_hits", tablefile.Int64, func(l *model.Leak) *int64 { return &l.OtherHits }),
		tablefile.FieldOf("alike", tablefile.Int64, func(l *model.Leak) *int64 { return &l.Alike }),
	})
)

func evaluationCodec(version int) tablefile.Codec[model.Evaluation] {
	fields := []tablefile.Field[model.Evaluation]{
		tablefile.FieldOf("on", tablefile.Text[model.On](), func(e *model.Evaluation) *model.On { return &e.On }),
		tablefile.FieldOf("rows", tablefile.Int64, func(e *model.Evaluation) *int64 { return &e.Rows }),
		tablefile.FieldOf("squared_weights", tablefile.Float64, func(e *model.Evaluation) *float64 { return &e.SquaredWeights }),
		tablefile.FieldOf("confusion", tablefile.ListOf(cellCodec), func(e *model.Evaluation) *[]model.Cell { return &e.Confusion }),
		tablefile.FieldOf("commonest", tablefile.Int64, func(e *model.Evaluation) *int64 { return &e.Majority }),
		tablefile.FieldOf("auc", tablefile.Float64, func(e *model.Evaluation) *float64 { return &e.AUC }),
		tablefile.FieldOf("log_loss", tablefile.Float64, func(e *model.Evaluation) *float64 { return &e.LogLoss }),
	}
	if version >= 3 {
		fields = append(fields, tablefile.FieldOf("average_precision", tablefile.Float64, func(e *model.Evaluation) *float64 { return &e.AveragePrecision }))
	}
	return tablefile.StructOf(fields)
}

func profileCodec(version int) tablefile.Codec[model.Profile] {
	fields := []tablefile.Field[model.Profile]{
		tablefile.FieldOf("rows", tablefile.Int64, func(p *model.Profile) *int64 { return &p.Rows }),
		tablefile.FieldOf("gaps", tablefile.ListOf(missingCodec), func(p *model.Profile) *[]model.MissingCount { return &p.Missing }),
		tablefile.FieldOf("leaks", tablefile.ListOf(leakCodec), func(p *model.Profile) *[]model.Leak { return &p.Leaks }),
	}
	if version >= 3 {
		fields = append(fields,
			tablefile.FieldOf("sample", tablefile.NumbersOf(tablefile.Int64), func(p *model.Profile) *[]int64 { return &p.Sample }),
			tablefile.FieldOf("mean", tablefile.NumbersOf(tablefile.Float64), func(p *model.Profile) *[]float64 { return &p.Centre }),
			tablefile.FieldOf("deviation", tablefile.NumbersOf(tablefile.Float64), func(p *model.Profile) *[]float64 { return &p.Deviation }),
			tablefile.FieldOf("low", tablefile.NumbersOf(tablefile.Float64), func(p *model.Profile) *[]float64 { return &p.Low }),
			tablefile.FieldOf("high", tablefile.NumbersOf(tablefile.Float64), func(p *model.Profile) *[]float64 { return &p.High }),
			tablefile.FieldOf("spread", tablefile.NumbersOf(tablefile.Float64), func(p *model.Profile) *[]float64 { return &p.Spread }),
			tablefile.FieldOf("dispersion", tablefile.NumbersOf(tablefile.Float64), func(p *model.Profile) *[]float64 { return &p.Dispersion }),
		)
	}
	return tablefile.StructOf(fields)
}

// layout is the Arrow schema and the codecs of one run's models.
type layout struct {
	fields []tablefile.Field[Row]
	schema *arrow.Schema
	tablefile.Codec[Row]
}

func newLayout(footer *model.Footer) *layout {
	text := tablefile.Text[string]()
	nullable := tablefile.NullableText[string]()
	floats := tablefile.NumbersOf(tablefile.Float64)
	fields := []tablefile.Field[Row]{
		tablefile.FieldOf("model", text, func(m *Row) *string { return &m.Name }),
		tablefile.FieldOf("file", tablefile.Value, func(m *Row) *dataset.Value { return &m.File }),
		tablefile.FieldOf("label", text, func(m *Row) *string { return &m.Label }),
		tablefile.FieldOf("positive", text, func(m *Row) *string { return &m.Positive }),
		tablefile.FieldOf("negative", tablefile.Value, func(m *Row) *dataset.Value { return &m.Negative }),
		tablefile.FieldOf("seed", tablefile.Int64, func(m *Row) *int64 { return &m.Seed }),
		tablefile.FieldOf("eta", tablefile.Float64, func(m *Row) *float64 { return &m.Eta }),
		tablefile.FieldOf("margin", tablefile.Float64, func(m *Row) *float64 { return &m.Margin }),
		tablefile.FieldOf("best", tablefile.Bool, func(m *Row) *bool { return &m.Best }),
		featuresField(footer),
		tablefile.FieldOf("weights", floats, func(m *Row) *[]float64 { return &m.W }),
		tablefile.FieldOf("bias", tablefile.Float64, func(m *Row) *float64 { return &m.Bias }),
		tablefile.FieldOf("fill", floats, func(m *Row) *[]float64 { return &m.Fill }),
		tablefile.FieldOf("fingerprint", nullable, func(m *Row) *string { return &m.Fingerprint }),
		tablefile.FieldOf("mistakes", tablefile.NumbersOf(tablefile.Int64), func(m *Row) *[]int64 { return &m.Mistakes }),
		tablefile.FieldOf("rows", tablefile.Int64, func(m *Row) *int64 { return &m.Rows }),
		tablefile.FieldOf("positives", tablefile.Int64, func(m *Row) *int64 { return &m.Positives }),
		tablefile.FieldOf("dropped", tablefile.Int64, func(m *Row) *int64 { return &m.Dropped }),
		tablefile.FieldOf("epochs", tablefile.Int64, func(m *Row) *int64 { return &m.Epochs }),
		tablefile.FieldOf("updates", tablefile.Int64, func(m *Row) *int64 { return &m.Updates }),
		tablefile.FieldOf("stop", tablefile.NullableText[perceptron.Stop](), func(m *Row) *perceptron.Stop { return &m.Stop }),
		tablefile.FieldOf("source", tablefile.NullableText[model.Source](), func(m *Row) *model.Source { return &m.Source }),
		tablefile.FieldOf("verdict", tablefile.Text[model.Verdict](), func(m *Row) *model.Verdict { return &m.Verdict }),
		tablefile.FieldOf("errors", tablefile.Int64, func(m *Row) *int64 { return &m.Errors }),
		tablefile.FieldOf("message", nullable, func(m *Row) *string { return &m.Message }),
		tablefile.FieldOf("loss", tablefile.Float64, func(m *Row) *float64 { return &m.Loss }),
		tablefile.FieldOf("min_margin", tablefile.Float64, func(m *Row) *float64 { return &m.MinMargin }),
		tablefile.FieldOf("margin_bound", tablefile.Float64, func(m *Row) *float64 { return &m.MarginBound }),
		tablefile.FieldOf("witness", tablefile.ListOf(witnessCodec), func(m *Row) *[]model.WitnessRow { return &m.Witness }),
		tablefile.FieldOf("holdout_rows", tablefile.Int64, func(m *Row) *int64 { return &m.HoldoutRows }),
		tablefile.FieldOf("holdout_errors", tablefile.Int64, func(m *Row) *int64 { return &m.HoldoutErrors }),
		tablefile.FieldOf("witness_places", tablefile.NumbersOf(tablefile.Int64), func(m *Row) *[]int64 { return &m.WitnessIndices }),
		tablefile.FieldOf("separating_feature", nullable, func(m *Row) *string { return &m.SeparatingFeature }),
	}
	if footer.Version >= 2 {
		fields = append(fields,
			tablefile.FieldOf("predictor", tablefile.Optional(planeCodec), func(m *Row) **dataset.Plane { return &m.Predictor }),
			tablefile.FieldOf("sparse_indices", tablefile.NumbersOf(tablefile.Index), func(m *Row) *[]uint32 { return &m.Sparse }),
			tablefile.FieldOf("calibration", tablefile.Optional(calibrationCodec), func(m *Row) **model.Calibration { return &m.Calibration }),
			tablefile.FieldOf("fallback", tablefile.Bool, func(m *Row) *bool { return &m.Fallback }),
			tablefile.FieldOf("evaluation", tablefile.Optional(evaluationCodec(footer.Version)), func(m *Row) **model.Evaluation { return &m.Evaluation }),
			tablefile.FieldOf("profile", tablefile.Optional(profileCodec(footer.Version)), func(m *Row) **model.Profile { return &m.Profile }),
		)
	}
	if footer.Version >= 3 {
		fields = append(fields,
			tablefile.FieldOf("bias_shift", tablefile.Float64, func(m *Row) *float64 { return &m.BiasShift }),
			tablefile.FieldOf("effects", tablefile.ListOf(effectCodec), func(m *Row) *[]model.Effect { return &m.Effects }),
			tablefile.FieldOf("stale", tablefile.Optional(staleCodec), func(m *Row) **Stale { return &m.Stale }),
		)
	}
	if footer.Settings.Basis == feature.Spline {
		fields = append(fields, tablefile.FieldOf("knots", floats, func(m *Row) *[]float64 { return &m.Knots }))
	}
	if footer.Units != nil {
		fields = append(fields, tablefile.FieldOf("standard", tablefile.Optional(standardCodec), func(m *Row) **feature.Standard { return &m.Standard }))
	}
	fields = append(fields, checksumField(footer.Version))
	if len(footer.Columns.By) > 0 {
		fields = slices.Insert(fields, 2, tablefile.FieldOf("key", tablefile.Key(footer.Columns.By), func(m *Row) *[]dataset.Value { return &m.Key }))
	}
	row := tablefile.StructOf(fields)
	return &layout{fields, tablefile.Schema(row), row}
}

// featureNames maps a term's index to its name. The index is also its dictionary code.
type featureNames struct {
	dense []string
	terms int
	// sparse has the sparse columns, and starts the index of each one's first term.
	sparse []*feature.Column
	starts []uint32
	last   int // the sparse column of the last lookup, which the next usually shares
	buffer []byte
}

func newFeatureNames(footer *model.Footer) *featureNames {
	n := &featureNames{dense: footer.DenseTerms(), terms: footer.DenseWidth()}
	for i := range footer.Columns.Features {
		if column := &footer.Columns.Features[i]; column.Sparse {
			n.sparse, n.starts, n.terms = append(n.sparse, column), append(n.starts, uint32(n.terms)), n.terms+column.Width()
		}
	}
	n.starts = append(n.starts, uint32(n.terms))
	return n
}

// of returns a term's name, which is valid until the next call.
func (n *featureNames) of(term uint32) string {
	if int(term) < len(n.dense) {
		return n.dense[term]
	}
	if term < n.starts[n.last] || term >= n.starts[n.last+1] {
		n.last = sort.Search(len(n.starts), func(i int) bool { return n.starts[i] > term }) - 1
	}
	n.buffer = n.sparse[n.last].AppendFeatureName(n.buffer[:0], int(term-n.starts[n.last]))
	return unsafe.String(unsafe.SliceData(n.buffer), len(n.buffer))
}

// featuresField names the features in each row, so that a row can be used on its own.
func featuresField(footer *model.Footer) tablefile.Field[Row] {
	// The terms of each generation follow those of the one before.
	var generations []*featureNames
	firsts := []int{0}
	for i, g := range footer.Generations() {
		generations, firsts = append(generations, newFeatureNames(g)), append(firsts, firsts[i]+g.Terms())
	}
	indexed := &tablefile.Names{Count: firsts[len(generations)], At: func(term uint32) string {
		at := len(generations) - 1
		for int(term) < firsts[at] {
			at--
		}
		return generations[at].of(term - uint32(firsts[at]))
	}}
	termOf := func(m *Row, k, dense int) uint32 {
		if k < dense {
			return uint32(k)
		}
		return uint32(dense) + m.Sparse[k-dense]
	}
	return tablefile.Field[Row]{Name: "features", Codec: tablefile.Codec[Row]{
		Type: arrow.ListOf(arrow.BinaryTypes.String),
		Put: func(to *tablefile.Column, m *Row) {
			added := to.AddNames(indexed, len(m.W))
			first, dense := uint32(firsts[m.generation()]), len(generations[m.generation()].dense)
			for k := range added {
				added[k] = first + termOf(m, k, dense)
			}
		},
		Open: func(from arrow.Array) tablefile.Getter[Row] {
			list := from.(array.ListLike)
			stored := list.ListValues().(tablefile.Strings)
			return func(i int, m *Row) {
				first, end := list.ValueOffsets(i)
				names := generations[min(uint64(m.generation()), uint64(len(generations)-1))] // rowReaders rejects one out of range
				dense := len(names.dense)
				same := int(end-first) == dense+len(m.Sparse) && ascendsBelow(m.Sparse, names.terms-dense)
				for k := 0; k < int(end-first) && same; k++ {
					same = stored.Value(int(first)+k) == names.of(termOf(m, k, dense))
				}
				if !same {
					m.W = nil // so that rowReader rejects the row
				}
			}
		},
	}}
}

func ascendsBelow(values []uint32, limit int) bool {
	for i, value := range values {
		if int(value) >= limit || i > 0 && value <= values[i-1] {
			return false
		}
	}
	return true
}
