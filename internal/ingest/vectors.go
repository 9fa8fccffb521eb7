package ingest

import (
	"context"
	"fmt"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/numeric/exact"
)

// vectorLength returns the length of a column's first vector. With --per-file, the next two files can outvote the first.
func (in *Input) vectorLength(ctx context.Context, name string) (int, error) {
	var lengths []int
	for _, s := range in.sources {
		if len(lengths) == 3 || len(lengths) == 1 && !in.perFile {
			break
		}
		if !s.usable() || allNull(s.field(s.column(name))) {
			continue
		}
		length, err := in.firstLength(ctx, s, name)
		if length > 0 {
			lengths = append(lengths, length)
		}
		if err := in.tolerate(s, err); err != nil {
			return 0, err
		}
	}
	if len(lengths) == 0 && len(in.where.conditions) > 0 {
		return 0, fmt.Errorf("%w and have a vector in the column %q", in.where.errNoRows(), name)
	}
	if len(lengths) == 0 {
		return 0, finding.BadColumn.Errorf("every vector in the column %q is null or empty; leave it out with --exclude", name)
	}
	if len(lengths) == 3 && lengths[1] == lengths[2] {
		return lengths[1], nil
	}
	return lengths[0], nil
}

// firstLength returns the length of a file's first selected vector that has elements, or 0.
func (in *Input) firstLength(ctx context.Context, s *source, name string) (length int, err error) {
	e, err := in.extentOf(ctx, nil, dataset.Heap{}, []*source{s})
	if err != nil {
		return 0, err
	}
	err = s.read(ctx, func(file *openFile) (err error) {
		length, err = file.reader().Length(s.column(name), e.selected)
		return inColumn(name, err)
	})
	return length, err
}

func errLength(got, want int) error {
	return fmt.Errorf("the vector has length %d, and the others %d; a list that is no vector can be "+
		"a bag of values with --categorical, or be left out with --exclude", got, want)
}

// vectorsTask calls visit with each vector of a column, and its position.
func vectorsTask[T exact.Float](name string, length int, visit func(position int, v *columnar.Vector[T]) error) task {
	return task{step: entryRows, open: func(p part) (decoder, error) {
		row, end := p.First+int64(p.from), p.First+int64(p.Rows)
		vectors, err := columnar.OpenVectors[T](p.reader, p.index, p.column(name), p.from, length)
		if err != nil {
			return decoder{}, inColumn(name, err)
		}
		return decoder{func(position, n int) error {
			for i := range n {
				v, err := vectors.Next()
				if err == nil && v == nil {
					err = columnar.ErrShort
				} else if err == nil {
					err = visit(position+i, v)
				}
				if err != nil {
					return inCell(row+int64(i), name, err)
				}
			}
			if row += int64(n); row < end {
				return nil
			}
			v, err := vectors.Next()
			if err == nil && v != nil {
				err = columnar.ErrLong
			}
			return inColumn(name, err)
		}, vectors.Close}, nil
	}}
}
