package ingest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
)

// use is a column with a role, and what the role asks of it.
type use struct {
	*dataset.Column
	role    string // for messages
	feature bool   // a number or a vector in the matrix
	numeric bool
	vector  bool
	scalar.Type
}

func usesOf(c *dataset.Columns) (uses []use) {
	for i := range c.Features {
		if column := &c.Features[i]; column.Categorical {
			uses = append(uses, use{Column: column, role: "a category"})
		} else {
			uses = append(uses, use{Column: column, role: "a feature", feature: true, numeric: true, vector: column.Length > 0})
		}
	}
	for i := range c.Labels {
		uses = append(uses, use{Column: &c.Labels[i], role: "a label"})
	}
	for i := range c.By {
		uses = append(uses, use{Column: &c.By[i], role: "a group's key"})
	}
	if c.ID != nil {
		uses = append(uses, use{Column: c.ID, role: "an ID"})
	}
	if c.Weight != nil {
		uses = append(uses, use{Column: c.Weight, role: "a weight", numeric: true})
	}
	return uses
}

// bind checks that the file has a fit column for each use, and calls accept with each.
func (s *source) bind(uses []use, accept func(u *use, column int) error) error {
	s.narrow = true
	taken := make(map[int]string, len(uses))
	for i := range uses {
		u := &uses[i]
		column, err := s.check(u)
		if err != nil {
			return &BadFile{s.Path, err}
		}
		if other, ok := taken[column]; ok && other != u.Name {
			return &BadFile{s.Path, fmt.Errorf("there is only one column for both %q and %q", other, u.Name)}
		}
		taken[column] = u.Name
		field := s.field(column)
		if err = accept(u, column); err == nil && u.vector != (field.Shape != columnar.Scalar) && !allNull(field) {
			err = errors.New("it holds vectors in some data and single values in other data")
		}
		if err != nil {
			return &BadFile{s.Path, inColumn(u.Name, err)}
		}
		s.narrow = s.narrow && (!u.feature || field.Type.IsFloat32())
	}
	return nil
}

// check returns the column of a use, if its type can have the role.
func (s *source) check(u *use) (int, error) {
	column, err := s.find(u.Name)
	if err != nil {
		return 0, err
	}
	field := s.field(column)
	isScalar := field.Shape == columnar.Scalar
	if field.Shape == columnar.Nested || field.Shape == columnar.Map || !isScalar && !u.feature || u.numeric && !field.Type.Numeric() && field.Type.Kind != scalar.Null {
		if err = fmt.Errorf("its type, %s, cannot be %s", typeName(field), u.role); isScalar && u.feature {
			err = fmt.Errorf("%w; see --categorical and --exclude", err)
		}
	}
	return column, inColumn(u.Name, err)
}

// allNull reports whether a column has no type, as when pandas writes one that has no values.
func allNull(field columnar.Field) bool {
	return field.Shape == columnar.Scalar && field.Type.Kind == scalar.Null
}

// settleTypes widens each column's type to hold every file's, starting from the reference file.
func (in *Input) settleTypes(ctx context.Context, reference *source, usable []*source) error {
	uses := usesOf(&in.Columns)
	for i := range uses {
		uses[i].Kind = scalar.Null
	}
	for _, s := range slices.Concat([]*source{reference}, usable) {
		widened := slices.Clone(uses)
		s.err = s.bind(widened, func(u *use, column int) error {
			field := s.field(column)
			if u.Kind == scalar.Null && !allNull(field) {
				u.vector = field.Shape != columnar.Scalar
			}
			wide, ok := scalar.Widen(u.Type, field.Type)
			if !ok {
				return fmt.Errorf("its type is %s, but %s in other files", field.Type, u.Type)
			}
			u.Type = wide
			return nil
		})
		if s.err == nil {
			uses = widened
		} else if !in.perFile {
			return s.err
		}
	}
	if _, err := in.usable(); err != nil {
		return err
	}
	for _, u := range uses {
		u.Partition = slices.ContainsFunc(usable, func(s *source) bool { _, ok := s.partitionNamed(u.Name); return ok })
		if u.Column.Type = u.String(); u.vector {
			if err := in.measure(ctx, u.Column); err != nil {
				return err
			}
		}
	}
	return nil
}

// measure sets a vector column's length to that of its first vector. When files fail one by one, the
// next two can outvote the first.
func (in *Input) measure(ctx context.Context, column *dataset.Column) error {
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
		if err = s.fail(err); err == nil && s.err != nil {
			_, err = in.usable()
		}
		if err != nil {
			return err
		}
	}
	if len(lengths) == 0 && len(in.where.conditions) > 0 {
		return fmt.Errorf("%w and have a vector in the column %q", in.where.errNoRows(), column.Name)
	}
	if len(lengths) == 0 {
		return fmt.Errorf("every vector in the column %q is null or empty; leave it out with --exclude", column.Name)
	}
	if column.Length = lengths[0]; len(lengths) == 3 && lengths[1] == lengths[2] {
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

// bindColumns checks every file against columns that were settled earlier, on the given keys.
func (in *Input) bindColumns(keys iter.Seq[[]dataset.Value]) error {
	uses := usesOf(&in.Columns)
	for i := range uses {
		var err error
		if uses[i].Type, err = scalar.Parse(uses[i].Column.Type); err != nil {
			return inColumn(uses[i].Name, err)
		}
	}
	if err := in.checkWidth(); err != nil {
		return err
	}
	for _, s := range in.sources {
		if !s.usable() {
			continue
		}
		s.err = s.bind(uses, func(u *use, column int) error {
			if !canMatch(u.Type, s.field(column).Type) {
				return fmt.Errorf("its type is %s, but the models were trained on %s", s.field(column).Type, u.Type)
			}
			return nil
		})
		if s.err != nil && !in.perFile {
			return s.err
		}
	}
	in.closeVocabularies()
	for _, v := range slices.Concat(in.classes, in.levels) {
		if v != nil {
			v.matcher = NewMatcher(*v.column, slices.Values(v.column.Values))
		}
	}
	for i, column := range in.Columns.By {
		in.keyMatchers = append(in.keyMatchers, NewMatcher(column, KeyParts(keys, i)))
	}
	return nil
}

func (in *Input) width() (width int) {
	for i := range in.Columns.Features {
		width += min(in.Columns.Features[i].Width(), math.MaxInt32)
	}
	return width
}

func (in *Input) checkWidth() error {
	if width := in.width(); width < 1 || width > MaxFeatures {
		return fmt.Errorf("there are %d features, and a model takes from 1 to %d", width, MaxFeatures)
	}
	return nil
}
