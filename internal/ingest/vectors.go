package ingest

import (
	"context"
	"fmt"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/numeric/exact"
)

// measure sets a vector column's length to that of its first vector. When files fail one by one, the
// next two can outvote the first.
func (in *Input) measure(ctx context.Context, column *feature.Column) error {
	var lengths []int
	for _, s := range in.sources {
		if len(lengths) == 3 || len(lengths) == 1 && !in.perFile {
			break
		}
		if !s.usable() || allNull(s.field(s.column(column.Name))) {
			continue
		}
		length, err := in.firstLength(ctx, s, column.Name)
		if length > 0 {
			lengths = append(lengths, length)
		}
		if err := in.tolerate(s, err); err != nil {
			return err
		}
	}
	if len(lengths) == 0 && len(in.where.conditions) > 0 {
		return fmt.Errorf("%w and have a vector in the column %q", in.where.errNoRows(), column.Name)
	}
	if len(lengths) == 0 {
		return fmt.Errorf("every vector in the column %q is null or empty; leave it out with --exclude", column.Name)
	}
	column.Length = lengths[0]
	if len(lengths) == 3 && lengths[1] == lengths[2] {
		column.Length = lengths[1]
	}
	return nil
}

// firstLength returns the length of a file's first selected vector that has elements, or 0.
func (in *Input) firstLength(ctx context.Context, s *source, name string) (length int, err error) {
	e, err := in.extentOf(ctx, nil, dataset.Heap{}, []*source{s})
	if err != nil {
		return 0, err
	}
	err = s.read(ctx, func(file *opened) (err error) {
		reader, column := file.reader(), s.column(name)
		if e.selected == nil {
			length, err = reader.Length(column)
		}
		for part := 0; e.selected != nil && part < len(s.layout.Parts) && length == 0 && err == nil; part++ {
			at := s.layout.Parts[part]
			length, err = firstSelectedLength(reader, part, column, e.selected[at.First:][:at.Rows])
		}
		return inColumn(name, err)
	})
	return length, err
}

func firstSelectedLength(reader *columnar.Reader, part, column int, selected rowMask) (int, error) {
	if !slices.Contains(selected, true) {
		return 0, nil
	}
	vectors, err := columnar.OpenVectors[float64](reader, part, column, 0, 0)
	if err != nil {
		return 0, err
	}
	defer vectors.Close()
	for _, isSelected := range selected {
		v, err := vectors.Next()
		if v == nil || err != nil {
			return 0, err
		}
		if isSelected && len(v.Values) > 0 {
			return len(v.Values), nil
		}
	}
	return 0, nil
}

func errLength(got, want int) error {
	return fmt.Errorf("the vector has length %d, and the others %d; a list that is no vector can be "+
		"a bag of values with --categorical, or be left out with --exclude", got, want)
}

// vectorReader reads the vectors of one part of a file.
type vectorReader[T exact.Float] struct {
	column    string
	vectors   columnar.Vectors[T] // nil if the column has no type, and so only nulls
	next, end int64               // rows of the file
}

func openVectorReader[T exact.Float](s *source, reader *columnar.Reader, part, row int, column string, length int) (r vectorReader[T], err error) {
	at := s.layout.Parts[part]
	r = vectorReader[T]{column: column, next: at.First + int64(row), end: at.First + int64(at.Rows)}
	if field := s.column(column); !allNull(s.field(field)) {
		r.vectors, err = columnar.OpenVectors[T](reader, part, field, row, length)
	}
	return r, inColumn(column, err)
}

func (r *vectorReader[T]) close() {
	if r.vectors != nil {
		r.vectors.Close()
	}
}

// each calls visit with the next n vectors.
func (r *vectorReader[T]) each(n int, visit func(i int, v *columnar.Vector[T]) error) error {
	null := &columnar.Vector[T]{Null: true}
	for i := range n {
		v, err := null, error(nil)
		if r.vectors != nil {
			v, err = r.vectors.Next()
		}
		switch {
		case err != nil:
		case v == nil:
			err = columnar.ErrShort
		default:
			err = visit(i, v)
		}
		if err != nil {
			return inCell(r.next, r.column, err)
		}
		r.next++
	}
	if r.next < r.end || r.vectors == nil {
		return nil
	}
	v, err := r.vectors.Next()
	if v != nil && err == nil {
		err = columnar.ErrLong
	}
	return inColumn(r.column, err)
}

type vectorFiller[T exact.Float] struct {
	cells[T]
	vectorReader[T]
}

func (f *vectorFiller[T]) fill(position, n int) error {
	return f.each(n, func(i int, v *columnar.Vector[T]) error { return f.put(f.row(position+i), v) })
}

func (f *vectorFiller[T]) put(row uint32, v *columnar.Vector[T]) error {
	switch {
	case row == noRow:
		return nil
	case v.Null:
		f.blank(row)
		return nil
	case len(v.Values) != f.width:
		return errLength(len(v.Values), f.width)
	}
	cells := f.of(row)
	copy(cells, v.Values)
	if !v.Finite && !columnar.Finite(cells) {
		for i, x := range cells {
			if missing(x) {
				cells[i] = T(math.NaN())
				f.markIncomplete(row)
			}
		}
	}
	if len(v.Rests) == 0 {
		return nil
	}
	return f.setResiduals(row, f.offset, v.Rests)
}
