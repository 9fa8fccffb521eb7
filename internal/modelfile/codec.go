package modelfile

import (
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"plabatch/internal/dataset"
)

// codec moves Go values into a column, and out of an Arrow array of the sameShape.
type codec[T any] struct {
	kind arrow.DataType
	put  func(to *column, value *T)
	open func(from arrow.Array) getter[T]
}

// getter sets a zero value to an array's entry i.
type getter[T any] func(i int, value *T)

// texts is any of Arrow's string arrays.
type texts interface{ Value(i int) string }

var (
	valueCodec = codec[dataset.Value]{
		arrow.BinaryTypes.String,
		func(to *column, v *dataset.Value) {
			if v.Null {
				to.addNull()
			} else {
				to.addText(v.Text)
			}
		},
		func(from arrow.Array) getter[dataset.Value] {
			text := openTexts[string](from)
			return func(i int, v *dataset.Value) {
				text(i, &v.Text)
				v.Null = from.IsNull(i)
			}
		},
	}
	intCodec   = codec[int64]{arrow.PrimitiveTypes.Int64, func(to *column, v *int64) { to.addWord(uint64(*v)) }, openNumbers[int64]}
	indexCodec = codec[uint32]{arrow.PrimitiveTypes.Int32, func(to *column, v *uint32) { addNumbers(to, *v) }, openNumbers[uint32]}
	boolCodec  = codec[bool]{
		arrow.FixedWidthTypes.Boolean,
		func(to *column, v *bool) {
			if *v {
				addNumbers[uint8](to, 1)
			} else {
				addNumbers[uint8](to, 0)
			}
		},
		func(from arrow.Array) getter[bool] {
			return func(i int, v *bool) { *v = from.(*array.Boolean).Value(i) }
		},
	}
	// floatCodec stores NaN as null.
	floatCodec = codec[float64]{
		arrow.PrimitiveTypes.Float64,
		func(to *column, v *float64) {
			if math.IsNaN(*v) {
				to.addNull()
			} else {
				to.addWord(math.Float64bits(*v))
			}
		},
		func(from arrow.Array) getter[float64] {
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

func openNumbers[T int64 | uint32](from arrow.Array) getter[T] {
	values := arrow.GetValues[T](from.Data(), 1)
	return func(i int, v *T) { *v = values[i] }
}

func textCodec[T ~string]() codec[T] {
	return codec[T]{arrow.BinaryTypes.String, func(to *column, v *T) { to.addText(string(*v)) }, openTexts[T]}
}

// nullableTextCodec stores empty text as null.
func nullableTextCodec[T ~string]() codec[T] {
	return codec[T]{
		arrow.BinaryTypes.String,
		func(to *column, v *T) {
			if *v == "" {
				to.addNull()
			} else {
				to.addText(string(*v))
			}
		},
		openTexts[T],
	}
}

// openTexts copies a string only if it differs from the last, since most columns repeat a few.
func openTexts[T ~string](from arrow.Array) getter[T] {
	stored, last := from.(texts), ""
	return func(i int, v *T) {
		if text := stored.Value(i); text != last {
			last = strings.Clone(text)
		}
		*v = T(last)
	}
}

// listOf stores a nil slice as null.
func listOf[T any](element codec[T]) codec[[]T] {
	return lists(element.kind,
		func(to *column, values []T) {
			for k := range values {
				element.put(to, &values[k])
			}
		},
		func(from arrow.Array) func(int, []T) {
			get := element.open(from)
			return func(first int, values []T) {
				for k := range values {
					get(first+k, &values[k])
				}
			}
		})
}

// numbersOf is listOf for numbers that are never null, which it moves all at once.
func numbersOf[T int64 | uint32 | float64](element codec[T]) codec[[]T] {
	numbers := lists(element.kind,
		func(to *column, values []T) { addNumbers(to, values...) },
		func(from arrow.Array) func(int, []T) {
			stored := arrow.GetValues[T](from.Data(), 1)
			return func(first int, values []T) { copy(values, stored[first:]) }
		})
	return codec[[]T]{numbers.kind, numbers.put, func(from arrow.Array) getter[[]T] {
		if from.(array.ListLike).ListValues().NullN() > 0 { // another tool has edited them
			return listOf(element).open(from)
		}
		return numbers.open(from)
	}}
}

func lists[T any](element arrow.DataType, put func(*column, []T), open func(arrow.Array) func(first int, values []T)) codec[[]T] {
	return codec[[]T]{
		arrow.ListOf(element),
		func(to *column, values *[]T) {
			if *values == nil {
				to.addNull()
				return
			}
			put(to.children[0], *values)
			to.endList()
		},
		func(from arrow.Array) getter[[]T] {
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

// field is a named part of a record of type R.
type field[R any] struct {
	name string
	codec[R]
}

func fieldOf[R, T any](name string, c codec[T], at func(*R) *T) field[R] {
	return field[R]{name, codec[R]{
		c.kind,
		func(to *column, record *R) { c.put(to, at(record)) },
		func(from arrow.Array) getter[R] {
			get := c.open(from)
			return func(i int, record *R) { get(i, at(record)) }
		},
	}}
}

func recordOf[R any](fields []field[R]) codec[R] {
	described := make([]arrow.Field, len(fields))
	for k, f := range fields {
		described[k] = arrow.Field{Name: f.name, Type: f.kind, Nullable: true}
	}
	return codec[R]{
		arrow.StructOf(described...),
		func(to *column, record *R) {
			to.length++
			for k := range fields {
				fields[k].put(to.children[k], record)
			}
		},
		func(from arrow.Array) getter[R] {
			parts := make([]getter[R], len(fields))
			for k, f := range fields {
				parts[k] = f.open(from.(*array.Struct).Field(k))
			}
			return func(i int, record *R) {
				for _, get := range parts {
					get(i, record)
				}
			}
		},
	}
}

// optional stores a nil pointer as null.
func optional[T any](value codec[T]) codec[*T] {
	return codec[*T]{
		value.kind,
		func(to *column, v **T) {
			if *v == nil {
				to.addNull()
			} else {
				value.put(to, *v)
			}
		},
		func(from arrow.Array) getter[*T] {
			get := value.open(from)
			return func(i int, v **T) {
				if !from.IsNull(i) {
					*v = new(T)
					get(i, *v)
				}
			}
		},
	}
}
