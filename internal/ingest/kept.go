package ingest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
)

// keptFields returns the fields of Batch.Kept for the given names and globs. A scalar's type is
// widened to hold every file's, and no type has a dictionary or view.
func (in *Input) keptFields(keep []string) ([]arrow.Field, error) {
	if len(in.sources) == 0 {
		return nil, in.checkFiles()
	}
	sources := in.usable()
	if len(sources) == 0 {
		sources = in.sources[:1]
	}
	names, err := sources[0].keptNames(keep)
	if err != nil {
		return nil, &BadFile{sources[0].Path, finding.BadColumn.Errorf("--keep: %w", err)}
	}
	fields := make([]arrow.Field, len(names))
	for i, name := range names {
		fields[i] = arrow.Field{Name: name, Type: arrow.Null, Nullable: true}
		for _, s := range sources {
			column, err := s.find(name)
			if err == nil {
				fields[i].Type, err = widenKept(fields[i].Type, s.field(column))
				err = inColumn(name, err)
			}
			if err != nil {
				return nil, &BadFile{s.Path, err}
			}
		}
	}
	return fields, nil
}

// keptNames expands names and globs. A glob that takes a struct does not take its members again.
func (s *source) keptNames(keep []string) (names []string, err error) {
	seen := map[string]bool{}
	for _, pattern := range keep {
		found, err := s.expand([]string{pattern}, func(string) bool { return true })
		if err != nil {
			return nil, err
		}
		parent := ""
		for _, name := range found {
			field := s.field(s.column(name))
			if field.Member && parent != "" && strings.HasPrefix(name, parent) {
				continue
			}
			if field.Shape == columnar.Struct {
				parent = name + "."
			}
			if !seen[name] {
				seen[name], names = true, append(names, name)
			}
		}
	}
	return names, nil
}

func widenKept(t arrow.DataType, field columnar.Field) (arrow.DataType, error) {
	if field.Unreadable != "" {
		return nil, errors.New(field.Unreadable)
	}
	if wide := widenArrow(t, field.Arrow); wide != nil {
		return wide, nil
	}
	return nil, fmt.Errorf("its type is %s, but %s in other files", field.Arrow, t)
}

// widenArrow returns a type that holds the values of both a and b, or nil. A struct has the members of both.
func widenArrow(a, b arrow.DataType) arrow.DataType {
	switch wide, ok := scalar.Widen(scalar.Of(a), scalar.Of(b)); {
	case ok:
		return wide.Arrow()
	case a.ID() == arrow.NULL:
		return b
	case b.ID() == arrow.NULL, alike(a, b):
		return a
	case a.ID() != b.ID():
		return nil
	}
	switch a := a.(type) {
	case *arrow.ListType:
		if element := widenArrow(a.Elem(), b.(*arrow.ListType).Elem()); element != nil {
			return arrow.ListOf(element)
		}
	case *arrow.MapType:
		if pair, ok := widenArrow(a.Elem(), b.(*arrow.MapType).Elem()).(*arrow.StructType); ok {
			return arrow.MapOf(pair.Field(0).Type, pair.Field(1).Type)
		}
	case *arrow.StructType:
		var members []arrow.Field
		for _, member := range slices.Concat(a.Fields(), b.(*arrow.StructType).Fields()) {
			if i := slices.IndexFunc(members, func(f arrow.Field) bool { return f.Name == member.Name }); i < 0 {
				members = append(members, arrow.Field{Name: member.Name, Type: member.Type, Nullable: true})
			} else if members[i].Type = widenArrow(members[i].Type, member.Type); members[i].Type == nil {
				return nil
			}
		}
		return arrow.StructOf(members...)
	}
	return nil
}

// alike reports whether two types differ at most in what they call a list's elements.
func alike(a, b arrow.DataType) bool {
	return a.Fingerprint() == b.Fingerprint() && a.Fingerprint() != "" || arrow.TypeEqual(a, b)
}

// keptTask reads a column as Arrow arrays of the field's type, and passes each to store.
func keptTask(field arrow.Field, store func(arrow.Array)) task {
	return task{open: func(p part) (decoder, error) {
		next, closer, err := p.chunk(field.Name).arrays(field.Type)
		return decoder{func(_, n int) error {
			values, err := next(n)
			store(values)
			return inColumn(field.Name, err)
		}, closer}, err
	}}
}

// arrays returns a function that reads the next n rows as an array of a type, and one that closes the chunk.
func (c *chunk) arrays(t arrow.DataType) (next func(n int) (arrow.Array, error), closer func(), err error) {
	if allNull(c.stored) {
		return func(n int) (arrow.Array, error) { return array.MakeArrayOfNull(memory.DefaultAllocator, t, n), nil }, func() {}, nil
	}
	if c.stored.Shape != columnar.Scalar && !c.stored.Inferred {
		arrays, err := c.reader.Arrays(c.index, c.column)
		return func(n int) (arrow.Array, error) { return arrays.Next(n, t) }, func() { arrays.Close() }, inColumn(c.name, err)
	}
	r, err := c.Values()
	return func(n int) (arrow.Array, error) {
		builder := scalar.Of(t).NewBuilder(n)
		err := r.Read(n,
			func(v *scalar.Values, from, to int) error { return builder.AppendValues(r.Type(), v, from, to) },
			func() error { builder.AppendNull(); return nil })
		if err != nil {
			return nil, err
		}
		return builder.Array()
	}, func() { r.Close() }, err
}
