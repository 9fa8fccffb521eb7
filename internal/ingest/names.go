package ingest

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
)

// fold removes what a loose match of names ignores.
func fold(name string) string { return feature.Fold(name) }

// nameIndex finds the fields of a schema.
type nameIndex struct{ exact, folded map[string][]int }

func newNameIndex(fields []columnar.Field) *nameIndex {
	index := &nameIndex{make(map[string][]int, len(fields)), make(map[string][]int, len(fields))}
	for i, field := range fields {
		index.exact[field.Name] = append(index.exact[field.Name], i)
		index.folded[fold(field.Name)] = append(index.folded[fold(field.Name)], i)
	}
	return index
}

// A source's columns are numbered: its fields, then its partitions.

// field describes a column.
func (s *source) field(column int) columnar.Field {
	if fields := s.layout.Fields; column >= len(fields) {
		name := s.Partitions[column-len(fields)].Column
		return columnar.Field{Name: name, Arrow: scalar.String.Arrow(), Shape: columnar.Scalar, Type: scalar.String}
	}
	return s.layout.Fields[column]
}

// partition returns a column's value, if it is a partition.
func (s *source) partition(column int) (dataset.Value, bool) {
	if column < len(s.layout.Fields) {
		return dataset.Value{}, false
	}
	return s.Partitions[column-len(s.layout.Fields)].Value, true
}

// partitionNamed returns the value of the column that a name means, if it is a partition.
func (s *source) partitionNamed(name string) (dataset.Value, bool) {
	switch found := s.matches(name); {
	case len(found) != 1:
		return dataset.Value{}, false
	case found[0] < len(s.layout.Fields):
		return s.loggedValue(s.layout.Fields[found[0]])
	default:
		return s.partition(found[0])
	}
}

// columnNames leaves out the partitions that a field of the same name hides.
func (s *source) columnNames() (names []string) {
	for i := range len(s.layout.Fields) + len(s.Partitions) {
		if name := s.field(i).Name; i < len(s.layout.Fields) || s.names.exact[name] == nil {
			names = append(names, name)
		}
	}
	return names
}

// matches returns the columns that have a name exactly or, failing that, loosely.
func (s *source) matches(name string) []int {
	partitions := func(is func(string) bool) (found []int) {
		for i, partition := range s.Partitions {
			if is(partition.Column) {
				found = append(found, len(s.layout.Fields)+i)
			}
		}
		return found
	}
	if found := s.names.exact[name]; found != nil {
		return found
	}
	if found := partitions(func(column string) bool { return column == name }); found != nil {
		return found
	}
	if found := s.names.folded[fold(name)]; found != nil {
		return found
	}
	return partitions(func(column string) bool { return fold(column) == fold(name) })
}

// column returns the column of a name that is known to have one.
func (s *source) column(name string) int { return s.matches(name)[0] }

// find returns the one column that a name means.
func (s *source) find(name string) (int, error) {
	switch found := s.matches(name); len(found) {
	case 0:
		names := s.columnNames()
		if near := finding.Nearest(name, names); len(near) > 0 {
			return 0, finding.BadColumn.Errorf("there is no column %q; did you mean %s?", name, quoted(near, " or "))
		}
		return 0, finding.BadColumn.Errorf("there is no column %q; the columns are %s", name, quoted(names, ", "))
	case 1:
		return found[0], nil
	default:
		return 0, finding.BadColumn.Errorf("the name %q fits more than one column: %q and %q", name, s.field(found[0]).Name, s.field(found[1]).Name)
	}
}

// expand returns the names of the columns that some names and globs mean, without repeats. A glob
// passes over the columns that wanted rejects.
func (s *source) expand(patterns []string, wanted func(name string) bool) (names []string, err error) {
	seen := map[string]bool{}
	for _, pattern := range patterns {
		var found []string
		if strings.ContainsAny(pattern, "*?[") && s.matches(pattern) == nil {
			found = s.glob(pattern, wanted)
			if len(found) == 0 && s.glob(pattern, func(string) bool { return true }) != nil {
				return nil, finding.BadColumn.Errorf("%q fits only columns that have another role, or that a glob does not take for this one: name them one by one", pattern)
			}
		}
		if len(found) == 0 {
			column, err := s.find(pattern)
			if err != nil {
				return nil, err
			}
			found = []string{s.field(column).Name}
		}
		for _, name := range found {
			if !seen[name] {
				seen[name], names = true, append(names, name)
			}
		}
	}
	return names, nil
}

func globMatches(pattern, name string) bool {
	// A slash means nothing in a column's name.
	ok, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return ok
}

func (s *source) glob(pattern string, wanted func(string) bool) (found []string) {
	for _, format := range []func(string) string{func(name string) string { return name }, fold} {
		for _, name := range s.columnNames() {
			if globMatches(format(pattern), format(name)) && wanted(name) {
				found = append(found, name)
			}
		}
		if len(found) > 0 {
			break
		}
	}
	return found
}

// quoted lists the first few names.
func quoted(names []string, separator string) string {
	const maxListed = 12
	var texts []string
	for _, name := range names[:min(maxListed, len(names))] {
		texts = append(texts, strconv.Quote(name))
	}
	if len(names) > maxListed {
		texts = append(texts, fmt.Sprintf("and %d more", len(names)-maxListed))
	}
	return strings.Join(texts, separator)
}
