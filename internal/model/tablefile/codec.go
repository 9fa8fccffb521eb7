package tablefile

import (
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
)

// Codec encodes Go values into a column, and decodes them from an Arrow array of its Type.
type Codec[T any] struct {
	Type arrow.DataType
	Put  func(to *Column, value *T)
	Open func(from arrow.Array) Getter[T]
}

// Getter decodes entry i of an array into a zero value.
type Getter[T any] func(i int, value *T)

// Strings is any of Arrow's string arrays.
type Strings interface{ Value(i int) string }

// The codecs of single values.
var (
	Value = Codec[dataset.Value]{
		arrow.BinaryTypes.String,
		func(to *Column, v *dataset.Value) { to.addNullableText(v.Text, v.Null) },
		func(from arrow.Array) Getter[dataset.Value] {
			text := openTexts[string](from)
			return func(i int, v *dataset.Value) {
				text(i, &v.Text)
				v.Null = from.IsNull(i)
			}
		},
	}
	Int64 = Codec[int64]{arrow.PrimitiveTypes.Int64, func(to *Column, v *int64) { to.addWord(uint64(*v)) }, openNumbers[int64]}
	Index = Codec[uint32]{arrow.PrimitiveTypes.Int32, func(to *Column, v *uint32) { addNumbers(to, *v) }, openNumbers[uint32]}
	Bool  = Codec[bool]{
		arrow.FixedWidthTypes.Boolean,
		func(to *Column, v *bool) { addNumbers(to, uint8(dataset.OneIf(*v))) },
		func(from arrow.Array) Getter[bool] {
			return func(i int, v *bool) { *v = from.(*array.Boolean).Value(i) }
		},
	}
	// Float64 stores NaN as null.
	Float64 = Codec[float64]{
		arrow.PrimitiveTypes.Float64,
		func(to *Column, v *float64) {
			if math.IsNaN(*v) {
				to.AddNull()
			} else {
				to.addWord(math.Float64bits(*v))
			}
		},
		func(from arrow.Array) Getter[float64] {
			floats := from.(*array.Float64)
			return func(i int, v *float64) {
				*v = floats.Value(i)
				if floats.IsNull(i) {
					*v = math.NaN()
				}
			}
		},
	}
)

func openNumbers[T int64 | uint32](from arrow.Array) Getter[T] {
	values := arrow.GetValues[T](from.Data(), 1)
	return func(i int, v *T) { *v = values[i] }
}

// Text stores any string.
func Text[T ~string]() Codec[T] {
	return Codec[T]{arrow.BinaryTypes.String, func(to *Column, v *T) { to.AddText(string(*v)) }, openTexts[T]}
}

// NullableText stores empty text as null.
func NullableText[T ~string]() Codec[T] {
	return Codec[T]{arrow.BinaryTypes.String, func(to *Column, v *T) { to.addNullableText(string(*v), *v == "") }, openTexts[T]}
}

// openTexts copies a string only if it differs from the last, since most columns repeat a few.
func openTexts[T ~string](from arrow.Array) Getter[T] {
	stored, last := from.(Strings), ""
	return func(i int, v *T) {
		if text := stored.Value(i); text != last {
			last = strings.Clone(text)
		}
		*v = T(last)
	}
}

// ListOf stores a nil slice as null.
func ListOf[T any](element Codec[T]) Codec[[]T] {
	return lists(element.Type,
		func(to *Column, values []T) {
			for k := range values {
				element.Put(to, &values[k])
			}
		},
		func(from arrow.Array) func(int, []T) {
			get := element.Open(from)
			return func(first int, values []T) {
				for k := range values {
					get(first+k, &values[k])
				}
			}
		})
}

// NumbersOf is ListOf for numbers that are never null, which it copies in bulk.
func NumbersOf[T int64 | uint32 | float64](element Codec[T]) Codec[[]T] {
	numbers := lists(element.Type,
		func(to *Column, values []T) { addNumbers(to, values...) },
		func(from arrow.Array) func(int, []T) {
			stored := arrow.GetValues[T](from.Data(), 1)
			return func(first int, values []T) { copy(values, stored[first:]) }
		})
	return Codec[[]T]{numbers.Type, numbers.Put, func(from arrow.Array) Getter[[]T] {
		if from.(array.ListLike).ListValues().NullN() > 0 { // another tool has edited the file
			return ListOf(element).Open(from)
		}
		return numbers.Open(from)
	}}
}

func lists[T any](element arrow.DataType, put func(*Column, []T), open func(arrow.Array) func(first int, values []T)) Codec[[]T] {
	return Codec[[]T]{
		arrow.ListOf(element),
		func(to *Column, values *[]T) {
			if *values == nil {
				to.AddNull()
				return
			}
			put(to.children[0], *values)
			to.endList()
		},
		func(from arrow.Array) Getter[[]T] {
			list := from.(array.ListLike)
			get := open(list.ListValues())
			return func(i int, values *[]T) {
				if first, end := list.ValueOffsets(i); !list.IsNull(i) {
					*values = make([]T, end-first)
					get(int(first), *values)
				}
			}
		},
	}
}

// Field is a named part of a record of type R.
type Field[R any] struct {
	Name string
	Codec[R]
}

// FieldOf returns the field that stores the value at which at points.
func FieldOf[R, T any](name string, c Codec[T], at func(*R) *T) Field[R] {
	return Field[R]{name, Codec[R]{
		c.Type,
		func(to *Column, record *R) { c.Put(to, at(record)) },
		func(from arrow.Array) Getter[R] {
			get := c.Open(from)
			return func(i int, record *R) { get(i, at(record)) }
		},
	}}
}

// StructOf stores a record as a struct of its fields.
func StructOf[R any](fields []Field[R]) Codec[R] {
	members := make([]arrow.Field, len(fields))
	for k, f := range fields {
		members[k] = arrow.Field{Name: f.Name, Type: f.Type, Nullable: true}
	}
	return Codec[R]{
		arrow.StructOf(members...),
		func(to *Column, record *R) {
			to.length++
			for k := range fields {
				fields[k].Put(to.children[k], record)
			}
		},
		func(from arrow.Array) Getter[R] {
			parts := make([]Getter[R], len(fields))
			for k, f := range fields {
				parts[k] = f.Open(from.(*array.Struct).Field(k))
			}
			return func(i int, record *R) {
				for _, get := range parts {
					get(i, record)
				}
			}
		},
	}
}

// Optional stores a nil pointer as null.
func Optional[T any](value Codec[T]) Codec[*T] {
	return Codec[*T]{
		value.Type,
		func(to *Column, v **T) {
			if *v == nil {
				to.AddNull()
			} else {
				value.Put(to, *v)
			}
		},
		func(from arrow.Array) Getter[*T] {
			get := value.Open(from)
			return func(i int, v **T) {
				if !from.IsNull(i) {
					*v = new(T)
					get(i, *v)
				}
			}
		},
	}
}

// Key stores a group's key as a struct with a field for each of its columns.
func Key(by []feature.Column) Codec[[]dataset.Value] {
	parts := make([]Field[[]dataset.Value], len(by))
	for k, column := range by {
		parts[k] = FieldOf(column.Name, Value, func(key *[]dataset.Value) *dataset.Value {
			if *key == nil {
				*key = make([]dataset.Value, len(by))
			}
			return &(*key)[k]
		})
	}
	return StructOf(parts)
}
