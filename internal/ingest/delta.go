package ingest

import (
	"cmp"
	"fmt"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/store/delta"
)

// applyTableSchemas gives each file of a Delta table the columns of the table's schema. Unless perFile is
// set, it returns the error of the first bad file.
func applyTableSchemas(sources []*source, perFile bool) error {
	type pair struct {
		table *delta.Schema
		file  *columnar.Schema
	}
	projections := map[pair]*columnar.Schema{}
	for _, s := range sources {
		if s.Schema == nil || s.layout == nil || s.err != nil {
			continue
		}
		key := pair{s.Schema, s.layout.Schema}
		if projections[key] == nil {
			projected := *key.file
			projected.Fields = project(key.table, key.file.Fields)
			projections[key] = &projected
		}
		s.layout.Schema = projections[key]
		if s.err = s.parsePartitions(); s.err != nil && !perFile {
			return s.err
		}
	}
	return nil
}

// project returns a file's fields in the order of its table's schema. A column that the file lacks is null,
// and a partition has the log's value even if the file stores it.
func project(table *delta.Schema, stored []columnar.Field) (fields []columnar.Field) {
	index := newNameIndex(stored)
	var add func(prefix string, columns []delta.Field)
	add = func(prefix string, columns []delta.Field) {
		for _, column := range columns {
			name, member := prefix+column.Name, prefix != ""
			field := columnar.Field{Shape: columnar.Scalar, Type: scalar.Type{Kind: scalar.Null}, Member: member, Constant: true}
			if found := slices.Concat(index.exact[name], index.folded[fold(name)]); column.Partition {
				field.Type = partitionType(column.Type.Name)
			} else if found != nil {
				field = stored[found[0]]
			}
			if field.Name = name; field.Constant {
				field.Arrow = field.Type.Arrow()
			}
			if field.Member == member { // or else a column has the name of a member
				fields = append(fields, field)
			}
			if field.Shape == columnar.Struct || field.Constant {
				add(name+".", column.Type.Fields)
			}
		}
	}
	add("", table.Fields)
	return fields
}

// arrowNames translates the names of Delta's primitive types.
var arrowNames = map[string]string{
	"boolean": "bool", "byte": "int8", "short": "int16", "integer": "int32", "long": "int64", "float": "float32", "double": "float64",
	"date": "date32", "timestamp": "timestamp[us, tz=UTC]", "timestamp_ntz": "timestamp[us]",
}

// partitionType takes binary for text, since writers escape it in different ways.
func partitionType(name string) scalar.Type {
	decimal := scalar.Type{Kind: scalar.Decimal}
	_, _ = fmt.Sscanf(name, "decimal(%d,%d)", &decimal.Precision, &decimal.Scale)
	if t, err := scalar.Parse(cmp.Or(arrowNames[name], decimal.String())); err == nil {
		return t
	}
	return scalar.String
}

// parsePartitions sets the values of the fields that are partitions.
func (s *source) parsePartitions() (err error) {
	s.layout.Constants = map[string]*scalar.Values{}
	for _, field := range s.layout.Fields {
		if value, ok := s.loggedValue(field); ok && !value.Null {
			if s.layout.Constants[field.Name], err = field.Type.ValueOf(value.Text); err != nil {
				return &BadFile{s.Path, inColumn(field.Name, err)}
			}
		}
	}
	return nil
}

// loggedValue returns what the log has for a field, if that is a partition of a Delta table.
func (s *source) loggedValue(field columnar.Field) (dataset.Value, bool) {
	if field.Constant && !allNull(field) {
		for _, partition := range slices.Backward(s.Partitions) {
			if fold(partition.Column) == fold(field.Name) {
				return partition.Value, true
			}
		}
	}
	return dataset.Value{}, false
}
