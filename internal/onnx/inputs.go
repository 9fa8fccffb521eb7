package onnx

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"plabatch/internal/feature"
)

// input describes an input of the graph that takes raw columns.
type input struct {
	Name   string `json:"name"`
	Column string `json:"column"`
	Holds  holds  `json:"holds"`
	Type   string `json:"type"`
	// Null is the value that stands for a null, and that pads a short row. Numbers have none.
	Null json.RawMessage `json:"null,omitempty"`

	kind  elementType
	sizes []int // after the rows
}

// holds says what an input has for each row.
type holds string

const (
	holdsNumber   holds = "number"
	holdsVector   holds = "vector"
	holdsCategory holds = "category"
	holdsBag      holds = "bag"
	holdsKeys     holds = "keys"
	holdsValues   holds = "values"
)

// source is a feature column, and the inputs through which the raw graph gets it.
type source struct {
	feature.Span
	// inputs is empty for a missing flag, and has keys and values for a map or a sparse vector.
	inputs []input
	// levels has the key of each feature of a column that has entries, and then that of null.
	levels levels
	// nullIsMissing marks a category whose features are all NaN for a null.
	nullIsMissing bool
}

// levels is a list of either texts or integers.
type levels struct {
	texts    []string
	integers []int64
}

// sourcesOf returns nil if the columns are only numbers and vectors, which are already features, or if ONNX cannot encode one.
func sourcesOf(columns *feature.Columns) (sources []source) {
	if !slices.ContainsFunc(columns.Features, func(c feature.Column) bool { return c.Traits().KeepsZeros || c.Traits().Derived }) || Unencodable(columns.Features) != nil {
		return nil
	}
	taken := map[string]bool{"": true, labelPort: true, scorePort: true, probabilityPort: true, probabilitiesPort: true}
	for _, span := range columns.Spans {
		s := newSource(span)
		for k := range s.inputs {
			in := &s.inputs[k]
			for taken[in.Name] {
				in.Name += "_"
			}
			taken[in.Name] = true
		}
		sources = append(sources, s)
	}
	return sources
}

// Unencodable names the columns of free text and of times. ONNX has no Unicode word boundaries and no calendar.
func Unencodable(columns []feature.Column) (names []string) {
	for _, column := range columns {
		if column.Form == feature.Text || column.Form == feature.Calendar {
			names = append(names, column.Name)
		}
	}
	return names
}

// newSource chooses the inputs for each kind of column.
func newSource(span feature.Span) source {
	s, column := source{Span: span}, span.Column
	numbers := func(name string, h holds, sizes ...int) input {
		return input{Name: name, Column: column.Name, Holds: h, Type: "double", kind: typeDouble, sizes: sizes}
	}
	switch {
	case column.Form == feature.MissingFlag:
	case column.Form == feature.Bag:
		s.levels = levelsOf(column)
		s.inputs = []input{s.keys(holdsBag, anySize)}
	case column.Form == feature.Map, column.Form == feature.SparseVector:
		s.levels = levelsOf(column)
		s.inputs = []input{s.keys(holdsKeys, anySize), numbers(column.Name+" values", holdsValues, anySize)}
	case column.Categorical:
		s.levels, s.nullIsMissing = levelsOf(column), column.Nulls == feature.NullIsMissing
		s.inputs = []input{s.keys(holdsCategory)}
	case column.Length > 0:
		s.inputs = []input{numbers(column.Name, holdsVector, column.Length)}
	default:
		s.inputs = []input{numbers(column.Name, holdsNumber)}
	}
	return s
}

// keys returns the input that holds the column's levels.
func (s *source) keys(h holds, sizes ...int) input {
	in := input{Name: s.Name, Column: s.Name, Holds: h, sizes: sizes}
	if s.levels.texts == nil {
		in.Type, in.kind, in.Null = "int64", typeInt64, strconv.AppendInt(nil, nullInteger, 10)
	} else {
		in.Type, in.kind, in.Null = "string", typeString, strconv.AppendQuote(nil, s.levels.texts[s.levels.null()])
	}
	return in
}

// ONNX has no null, so these stand for it.
const (
	nullInteger = math.MinInt64
	nullText    = "(null)"
)

// levelsOf takes integers and booleans as integers, since as text 7.0 or True would silently be unseen.
func levelsOf(column *feature.Column) (l levels) {
	if column.Form == feature.SparseVector {
		for i := range column.Length {
			l.integers = append(l.integers, int64(i))
		}
		return levels{integers: append(l.integers, nullInteger)}
	}
	isInteger := strings.HasPrefix(strings.TrimPrefix(column.Type, "u"), "int")
	for _, text := range column.Values {
		if value, err := strconv.ParseInt(text, 10, 64); isInteger && err == nil && value != nullInteger {
			l.integers = append(l.integers, value)
		} else if column.Type == "bool" {
			l.integers = append(l.integers, int64(slices.Index([]string{"false", "true"}, text)))
		}
	}
	if (isInteger || column.Type == "bool") && len(l.integers) == len(column.Values) {
		return levels{integers: append(l.integers, nullInteger)}
	}
	null := nullText
	for slices.Contains(column.Values, null) {
		null = "(" + null + ")"
	}
	return levels{texts: append(slices.Clone(column.Values), null)}
}

// null returns the index of null.
func (l levels) null() int { return len(l.texts) + len(l.integers) - 1 }

// keys returns the levels at some indices, as an attribute of LabelEncoder.
func (l levels) keys(indices []int) message {
	if l.texts != nil {
		return texts("keys_strings", pick(l.texts, indices))
	}
	return integers("keys_int64s", pick(l.integers, indices))
}

func pick[T string | int64](values []T, indices []int) []T {
	picked := make([]T, len(indices))
	for i, index := range indices {
		picked[i] = values[index]
	}
	return picked
}
