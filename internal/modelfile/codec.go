package modelfile

import (
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"plabatch/internal/dataset"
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
	indexCodec = codec[uint32]{
		arrow.PrimitiveTypes.Int32,
		func(b array.Builder, v uint32) { b.(*array.Int32Builder).Append(int32(v)) },
		func(a arrow.Array, i int) uint32 { return uint32(a.(*array.Int32).Value(i)) },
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

// optional stores a nil pointer as null.
func optional[T any](value codec[T]) codec[*T] {
	return codec[*T]{
		value.kind,
		func(b array.Builder, v *T) {
			if v == nil {
				b.AppendNull()
			} else {
				value.put(b, *v)
			}
		},
		func(a arrow.Array, i int) *T {
			if a.IsNull(i) {
				return nil
			}
			return new(value.get(a, i))
		},
	}
}
