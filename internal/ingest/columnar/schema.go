package columnar

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"

	"plabatch/internal/ingest/scalar"
)

// Shape says how a field holds its values.
type Shape uint8

// The shapes.
const (
	Nested Shape = iota // none of the others
	Scalar
	List  // of scalars
	Spark // a Spark ML vector, dense or sparse
)

// Schema describes a file's columns.
type Schema struct {
	Fields []Field
	Keys   []string // of the file's metadata

	flat         []bool  // Parquet: whether each leaf column has one slot a row
	dictionaries []int64 // Arrow: the ID of each dictionary type, depth first
}

// Field is a top-level column.
type Field struct {
	Name  string
	Arrow arrow.DataType
	Shape Shape
	Type  scalar.Type // of the scalar or the elements
	Index bool        // part of a pandas index

	leaves []leaf // Parquet only
}

// leaf is a Parquet column.
type leaf struct {
	column    int
	physical  parquet.Type
	width     int // in bytes; 0 for byte arrays
	bigEndian bool
	// The definition levels of a value, and of an element of a list. The latter is 0 outside lists.
	present, element uint32
}

// The fields of a Spark ML vector.
const (
	sparkKind = iota
	sparkSize
	sparkIndices
	sparkValues
)

func newField(name string, t arrow.DataType) Field {
	field := Field{Name: name, Arrow: t, Type: scalar.Of(t)}
	if field.Type.Kind != scalar.Other {
		field.Shape = Scalar
		return field
	}
	switch t := storageOf(t).(type) {
	case arrow.ListLikeType:
		if field.Type = scalar.Of(t.Elem()); field.Type.Kind != scalar.Other {
			field.Shape = List
		}
	case *arrow.StructType:
		if isSparkVector(t) {
			field.Shape, field.Type = Spark, scalar.Of(arrow.PrimitiveTypes.Float64)
		}
	}
	return field
}

func storageOf(t arrow.DataType) arrow.DataType {
	if extension, ok := t.(arrow.ExtensionType); ok {
		return extension.StorageType()
	}
	return t
}

func isSparkVector(t *arrow.StructType) bool {
	names, shapes := []string{"type", "size", "indices", "values"}, []Shape{Scalar, Scalar, List, List}
	if t.NumFields() != len(names) {
		return false
	}
	for i, child := range t.Fields() {
		if field := newField(child.Name, child.Type); field.Name != names[i] || field.Shape != shapes[i] || !field.Type.Numeric() {
			return false
		}
	}
	return true
}

// markIndex marks the columns that pandas wrote for an index, given its metadata.
func (s *Schema) markIndex(pandas string) {
	var described struct {
		// An entry is a column's name, or an object for a range that has no column.
		Index []json.RawMessage `json:"index_columns"`
	}
	var names []string
	if json.Unmarshal([]byte(pandas), &described) == nil {
		for _, entry := range described.Index {
			var name string
			if json.Unmarshal(entry, &name) == nil {
				names = append(names, name)
			}
		}
	}
	for i := range s.Fields {
		// Other tools pass these columns on without the metadata.
		name := s.Fields[i].Name
		s.Fields[i].Index = slices.Contains(names, name) || strings.HasPrefix(name, "__index_level_") || name == "__null_dask_index__"
	}
}

func (s *Schema) equal(other *Schema) bool {
	return slices.Equal(s.Keys, other.Keys) && slices.Equal(s.flat, other.flat) && slices.Equal(s.dictionaries, other.dictionaries) &&
		slices.EqualFunc(s.Fields, other.Fields, func(a, b Field) bool {
			return a.Name == b.Name && a.Type == b.Type && a.Index == b.Index && slices.Equal(a.leaves, b.leaves) && arrow.TypeEqual(a.Arrow, b.Arrow)
		})
}
