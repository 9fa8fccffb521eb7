package ingest

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/store"
	"plabatch/internal/work"
)

// KeptFields returns the fields of Batch.Kept for the given names and globs. A scalar's type is
// widened to hold every file's, and has no dictionary or view.
func KeptFields(ctx context.Context, pool *work.Pool, files []store.File, keep []string) ([]arrow.Field, error) {
	if len(keep) == 0 {
		return nil, nil
	}
	in, err := newInput(ctx, pool, files, Request{})
	if err != nil {
		return nil, err
	}
	return in.keptFields(keep)
}

func (in *Input) keptFields(keep []string) ([]arrow.Field, error) {
	if len(in.sources) == 0 {
		_, err := in.usable()
		return nil, err
	}
	sources := slices.DeleteFunc(slices.Clone(in.sources), func(s *source) bool { return !s.usable() })
	if len(sources) == 0 {
		sources = in.sources[:1]
	}
	names, err := sources[0].expand(keep, func(string) bool { return true })
	if err != nil {
		return nil, &BadFile{sources[0].Path, fmt.Errorf("--keep: %w", err)}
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

func widenKept(t arrow.DataType, field columnar.Field) (arrow.DataType, error) {
	if wide, ok := scalar.Widen(scalar.Of(t), field.Type); ok && field.Shape == columnar.Scalar {
		return wide.Arrow(), nil
	}
	switch {
	case t.ID() == arrow.NULL:
		return field.Arrow, nil
	case allNull(field), alike(t, field.Arrow):
		return t, nil
	}
	return nil, fmt.Errorf("its type is %s, but %s in other files", field.Arrow, t)
}

// alike reports whether two types differ at most in what they call a list's elements.
func alike(a, b arrow.DataType) bool {
	return a.Fingerprint() == b.Fingerprint() && a.Fingerprint() != "" || arrow.TypeEqual(a, b)
}

// openKept returns a function that reads the next n rows of a kept column.
func openKept(ctx context.Context, s *source, reader *columnar.Reader, part int, field arrow.Field) (func(n int) (arrow.Array, error), error) {
	column := s.column(field.Name)
	value, isPartition := s.partition(column)
	switch {
	case value.Null, allNull(s.field(column)):
		return func(n int) (arrow.Array, error) {
			return array.MakeArrayOfNull(memory.DefaultAllocator, field.Type, n), nil
		}, nil
	case isPartition:
		return func(n int) (arrow.Array, error) {
			return scalar.Of(field.Type).Array(slices.Repeat([]string{value.Text}, n))
		}, nil
	}
	arrays, err := reader.Arrays(ctx, part, column)
	if err != nil {
		return nil, err
	}
	return func(n int) (arrow.Array, error) {
		values, err := arrays.Next(n)
		if err != nil {
			return nil, err
		}
		return conform(ctx, values, field.Type)
	}, nil
}

// conform returns values as the given type, which must hold them.
func conform(ctx context.Context, values arrow.Array, t arrow.DataType) (arrow.Array, error) {
	if arrow.TypeEqual(values.DataType(), t) {
		return values, nil
	}
	switch values := values.(type) {
	case array.ExtensionArray:
		return conform(ctx, values.Storage(), t)
	case *array.Dictionary:
		entries, err := conform(ctx, values.Dictionary(), t)
		if err != nil {
			return nil, err
		}
		return compute.TakeArray(ctx, entries, values.Indices())
	}
	if scalar.Of(t).Kind == scalar.Other {
		data := values.Data()
		return array.MakeFromData(array.NewData(t, data.Len(), data.Buffers(), data.Children(), data.NullN(), data.Offset())), nil
	}
	options := compute.SafeCastOptions(t)
	options.AllowFloatTruncate = true // a file's integers may have widened to another's floats
	return compute.CastArray(ctx, values, options)
}
