package modelfile

import (
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/store"
)

// codec moves one Go value in and out of an Arrow array. get needs an array of the sameShape.
type codec[T any] struct {
	kind arrow.DataType
	put  func(b array.Builder, value T)
	get  func(a arrow.Array, i int) T
}

// texts is any of Arrow's string arrays.
type texts interface{ Value(i int) string }

var (
	valueCodec = codec[dataset.Value]{
		arrow.BinaryTypes.String,
		func(b array.Builder, v dataset.Value) {
			if v.Null {
				b.AppendNull()
			} else {
				b.(*array.StringBuilder).Append(v.Text)
			}
		},
		func(a arrow.Array, i int) dataset.Value {
			return dataset.Value{Text: strings.Clone(a.(texts).Value(i)), Null: a.IsNull(i)}
		},
	}
	intCodec = codec[int64]{
		arrow.PrimitiveTypes.Int64,
		func(b array.Builder, v int64) { b.(*array.Int64Builder).Append(v) },
		func(a arrow.Array, i int) int64 { return a.(*array.Int64).Value(i) },
	}
	boolCodec = codec[bool]{
		arrow.FixedWidthTypes.Boolean,
		func(b array.Builder, v bool) { b.(*array.BooleanBuilder).Append(v) },
		func(a arrow.Array, i int) bool { return a.(*array.Boolean).Value(i) },
	}
	floatCodec = codec[float64]{
		arrow.PrimitiveTypes.Float64,
		func(b array.Builder, v float64) {
			if math.IsNaN(v) {
				b.AppendNull()
			} else {
				b.(*array.Float64Builder).Append(v)
			}
		},
		func(a arrow.Array, i int) float64 {
			if a.IsNull(i) {
				return math.NaN()
			}
			return a.(*array.Float64).Value(i)
		},
	}
	witnessCodec = recordOf([]field[model.WitnessRow]{
		fieldOf("file", textCodec[string](false), func(w *model.WitnessRow) *string { return &w.File }),
		fieldOf("row", intCodec, func(w *model.WitnessRow) *int64 { return &w.Row }),
		fieldOf("id", textCodec[string](true), func(w *model.WitnessRow) *string { return &w.ID }),
	})
)

func textCodec[T ~string](emptyIsNull bool) codec[T] {
	return codec[T]{
		arrow.BinaryTypes.String,
		func(b array.Builder, v T) {
			valueCodec.put(b, dataset.Value{Text: string(v), Null: emptyIsNull && v == ""})
		},
		func(a arrow.Array, i int) T { return T(valueCodec.get(a, i).Text) },
	}
}

// listOf stores a nil slice as null.
func listOf[T any](element codec[T]) codec[[]T] {
	return codec[[]T]{
		arrow.ListOf(element.kind),
		func(b array.Builder, values []T) {
			list := b.(*array.ListBuilder)
			list.Append(values != nil)
			for _, value := range values {
				element.put(list.ValueBuilder(), value)
			}
		},
		func(a arrow.Array, i int) []T {
			list := a.(array.ListLike)
			from, to := list.ValueOffsets(i)
			if a.IsNull(i) {
				return nil
			}
			values := make([]T, to-from)
			for k := range values {
				values[k] = element.get(list.ListValues(), int(from)+k)
			}
			return values
		},
	}
}

// numbersOf is listOf for numbers that are never null, which it appends all at once.
func numbersOf[T int64 | float64](element codec[T]) codec[[]T] {
	numbers := listOf(element)
	numbers.put = func(b array.Builder, values []T) {
		list := b.(*array.ListBuilder)
		list.Append(values != nil)
		list.ValueBuilder().(interface{ AppendValues([]T, []bool) }).AppendValues(values, nil)
	}
	return numbers
}

// field is a named part of a record of type R.
type field[R any] struct {
	arrow.Field
	put func(b array.Builder, record *R)
	get func(a arrow.Array, i int, record *R)
}

func fieldOf[R, T any](name string, c codec[T], at func(*R) *T) field[R] {
	return field[R]{
		arrow.Field{Name: name, Type: c.kind, Nullable: true},
		func(b array.Builder, record *R) { c.put(b, *at(record)) },
		func(a arrow.Array, i int, record *R) { *at(record) = c.get(a, i) },
	}
}

func arrowFields[R any](fields []field[R]) []arrow.Field {
	described := make([]arrow.Field, len(fields))
	for i, f := range fields {
		described[i] = f.Field
	}
	return described
}

func recordOf[R any](fields []field[R]) codec[R] {
	return codec[R]{
		arrow.StructOf(arrowFields(fields)...),
		func(b array.Builder, record R) {
			parts := b.(*array.StructBuilder)
			parts.Append(true)
			for k, f := range fields {
				f.put(parts.FieldBuilder(k), &record)
			}
		},
		func(a arrow.Array, i int) (record R) {
			for k, f := range fields {
				f.get(a.(*array.Struct).Field(k), i, &record)
			}
			return record
		},
	}
}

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

// featuresField repeats the footer's features in each row, so that a row can be used on its own.
func featuresField(features []string) field[model.Model] {
	names := listOf(textCodec[string](false))
	return field[model.Model]{
		arrow.Field{Name: "features", Type: names.kind, Nullable: true},
		func(b array.Builder, m *model.Model) { names.put(b, features[:len(m.W)]) },
		func(a arrow.Array, i int, m *model.Model) {
			list := a.(array.ListLike)
			from, to := list.ValueOffsets(i)
			stored := list.ListValues().(texts)
			same := int(to-from) == len(features)
			for k := 0; k < len(features) && same; k++ {
				same = stored.Value(int(from)+k) == features[k]
			}
			if !same {
				m.W = nil // weights of other features are of no use, so the row is refused
			}
		},
	}
}

// table is the layout of one run's models in Arrow.
type table struct {
	fields []field[model.Model]
	schema *arrow.Schema
}

func newTable(footer *model.Footer) (*table, error) {
	text, optional, floats := textCodec[string](false), textCodec[string](true), numbersOf(floatCodec)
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
		featuresField(footer.Features()),
		fieldOf("weights", floats, func(m *model.Model) *[]float64 { return &m.W }),
		fieldOf("bias", floatCodec, func(m *model.Model) *float64 { return &m.Bias }),
		fieldOf("fill", floats, func(m *model.Model) *[]float64 { return &m.Fill }),
		fieldOf("fingerprint", optional, func(m *model.Model) *string { return &m.Fingerprint }),
		fieldOf("mistakes", numbersOf(intCodec), func(m *model.Model) *[]int64 { return &m.Mistakes }),
		fieldOf("rows", intCodec, func(m *model.Model) *int64 { return &m.Rows }),
		fieldOf("positives", intCodec, func(m *model.Model) *int64 { return &m.Positives }),
		fieldOf("dropped", intCodec, func(m *model.Model) *int64 { return &m.Dropped }),
		fieldOf("epochs", intCodec, func(m *model.Model) *int64 { return &m.Epochs }),
		fieldOf("updates", intCodec, func(m *model.Model) *int64 { return &m.Updates }),
		fieldOf("stop", textCodec[perceptron.Stop](true), func(m *model.Model) *perceptron.Stop { return &m.Stop }),
		fieldOf("source", textCodec[model.Source](true), func(m *model.Model) *model.Source { return &m.Source }),
		fieldOf("verdict", textCodec[model.Verdict](false), func(m *model.Model) *model.Verdict { return &m.Verdict }),
		fieldOf("errors", intCodec, func(m *model.Model) *int64 { return &m.Errors }),
		fieldOf("message", optional, func(m *model.Model) *string { return &m.Message }),
		fieldOf("loss", floatCodec, func(m *model.Model) *float64 { return &m.Loss }),
		fieldOf("min_margin", floatCodec, func(m *model.Model) *float64 { return &m.MinMargin }),
		fieldOf("margin_bound", floatCodec, func(m *model.Model) *float64 { return &m.MarginBound }),
		fieldOf("witness", listOf(witnessCodec), func(m *model.Model) *[]model.WitnessRow { return &m.Witness }),
		fieldOf("holdout_rows", intCodec, func(m *model.Model) *int64 { return &m.HoldoutRows }),
		fieldOf("holdout_errors", intCodec, func(m *model.Model) *int64 { return &m.HoldoutErrors }),
		fieldOf("witness_places", numbersOf(intCodec), func(m *model.Model) *[]int64 { return &m.WitnessPlaces }),
		fieldOf("separating_feature", optional, func(m *model.Model) *string { return &m.SeparatingFeature }),
		checksumField(),
	}
	if len(footer.Columns.By) > 0 {
		fields = slices.Insert(fields, 2, keyField(footer.Columns.By))
	}
	encoded, err := json.Marshal(footer)
	metadata := arrow.NewMetadata([]string{store.ModelsKey}, []string{string(encoded)})
	return &table{fields, arrow.NewSchema(arrowFields(fields), &metadata)}, err
}

func (t *table) encode(models []*model.Model) arrow.RecordBatch {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, t.schema)
	builder.Reserve(len(models))
	for k, f := range t.fields {
		for _, m := range models {
			f.put(builder.Field(k), m)
		}
	}
	return builder.NewRecordBatch()
}
