package ingest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
)

// role is what a column is used as. Its text is for messages.
type role string

const (
	asFeature  role = "a feature"
	asCategory role = "a category"
	asLabel    role = "a label"
	asKey      role = "a group's key"
	asID       role = "an ID"
	asWeight   role = "a weight"
)

// accepts reports whether a field can have the role.
func (r role) accepts(field columnar.Field) bool {
	numeric := field.Type.Numeric() || field.Type.Kind == scalar.Null
	switch field.Shape {
	case columnar.Scalar:
		return numeric || r != asFeature && r != asWeight
	case columnar.List:
		return r == asCategory || numeric && (r == asFeature || r == asLabel)
	case columnar.Spark, columnar.Map:
		return r == asFeature
	default:
		return false
	}
}

// use is a column with a role, and what the files hold in it.
type use struct {
	*feature.Column
	role  role
	typed bool           // some file has given it a shape
	shape columnar.Shape // Spark vectors count as lists
	scalar.Type
}

// usesOf lists the input columns that must be read.
func usesOf(c *feature.Columns) (uses []use) {
	for i := range c.Features {
		if column := &c.Features[i]; column.Categorical {
			uses = append(uses, use{Column: column, role: asCategory})
		} else if column.Form != feature.MissingFlag {
			uses = append(uses, use{Column: column, role: asFeature})
		}
	}
	for i := range c.Labels {
		if i == 0 || c.Labels[i].InputName() != c.Labels[i-1].InputName() {
			uses = append(uses, use{Column: &c.Labels[i], role: asLabel})
		}
	}
	for i := range c.By {
		uses = append(uses, use{Column: &c.By[i], role: asKey})
	}
	if c.ID != nil {
		uses = append(uses, use{Column: c.ID, role: asID})
	}
	if c.Weight != nil {
		uses = append(uses, use{Column: c.Weight, role: asWeight})
	}
	return uses
}

// bind checks that the file has a fit column for each use, and calls accept with each.
func (s *source) bind(uses []use, accept func(u *use, field columnar.Field) error) error {
	taken := make(map[int]string, len(uses))
	for i := range uses {
		u, name := &uses[i], uses[i].InputName()
		column, err := s.findAs(name, u.role)
		if err != nil {
			return &BadFile{s.Path, err}
		}
		if other, ok := taken[column]; ok && other != name {
			return &BadFile{s.Path, fmt.Errorf("there is only one column for both %q and %q", other, name)}
		}
		taken[column] = name
		if field := s.field(column); !allNull(field) {
			if u.typed && u.shape != shapeOf(field) {
				err = errShapes(u.shape, shapeOf(field))
			} else {
				err = accept(u, field)
			}
		}
		if err != nil {
			return &BadFile{s.Path, inColumn(name, err)}
		}
	}
	return nil
}

func shapeOf(field columnar.Field) columnar.Shape {
	if field.Shape == columnar.Spark {
		return columnar.List
	}
	return field.Shape
}

func errShapes(a, b columnar.Shape) error {
	if a == columnar.Map || b == columnar.Map {
		return errors.New("it holds maps in some data and not in other data")
	}
	return errors.New("it holds vectors in some data and single values in other data")
}

// valuesType returns the type that a field gives a feature.Column.
func valuesType(field columnar.Field) scalar.Type {
	if field.Shape == columnar.Map {
		return field.Key
	}
	return field.Type
}

// findAs returns the column of a name, if its type can have the role.
func (s *source) findAs(name string, r role) (int, error) {
	column, err := s.find(name)
	if err != nil {
		return 0, err
	}
	switch field := s.field(column); {
	case r.accepts(field):
	case field.Unreadable != "":
		err = fmt.Errorf("it cannot be read: %s", field.Unreadable)
	case field.Doubt != "":
		err = fmt.Errorf("it cannot be %s: %s; mend the file, or see --categorical and --exclude", r, field.Doubt)
	case r == asFeature && asCategory.accepts(field):
		err = fmt.Errorf("its type, %s, cannot be %s; see --categorical and --exclude", typeName(field), r)
	default:
		err = fmt.Errorf("its type, %s, cannot be %s", typeName(field), r)
	}
	return column, inColumn(name, err)
}

// allNull reports whether a column has no type, as when pandas writes one that has no values.
func allNull(field columnar.Field) bool {
	return field.Shape == columnar.Scalar && field.Type.Kind == scalar.Null
}

// widen makes a use's type hold a field's values too.
func widen(u *use, field columnar.Field) error {
	if !u.typed {
		u.typed, u.shape, u.Type = true, shapeOf(field), valuesType(field)
	}
	wide, ok := scalar.Widen(u.Type, valuesType(field))
	switch {
	case !ok:
		return fmt.Errorf("its type is %s, but %s in other files", valuesType(field), u.Type)
	case field.Temporal != "" && (u.role == asFeature || u.role == asWeight):
		return fmt.Errorf("it holds %s, and times cannot be %s", field.Temporal, u.role)
	}
	u.Type = wide
	return nil
}

// inferTypes widens each column's type to hold every file's, starting from the reference file.
func (in *Input) inferTypes(ctx context.Context, reference *source) error {
	// An automatic column that is not plain numbers is left out if the files disagree on it, and fails none.
	var required, optional []use
	usable, err := in.usable()
	if err != nil {
		return err
	}
	for _, u := range usesOf(&in.Columns) {
		u.Kind = scalar.Null
		if field := reference.fieldAmong(usable, u.Name); u.Automatic && (u.Categorical || field.Member || field.Shape == columnar.Map) {
			optional = append(optional, u)
		} else {
			required = append(required, u)
		}
	}
	for _, s := range slices.Concat([]*source{reference}, usable) {
		widened := slices.Clone(required)
		if s.err = s.bind(widened, widen); s.err == nil {
			required = widened
		} else if !in.perFile {
			return s.err
		}
	}
	if usable, err = in.usable(); err != nil {
		return err
	}
	undecided := map[string]*feature.Ignored{}
	for i, u := range optional {
		if slices.ContainsFunc(usable, func(s *source) bool { return s.bind(optional[i:i+1], widen) != nil }) {
			undecided[u.Name] = leftOut(u.Name, "not in every file, or not of one type", "name it in --features to see which file differs")
		} else {
			required = append(required, optional[i])
		}
	}
	for i := range required {
		if err := in.describe(ctx, &required[i], usable); err != nil {
			return err
		}
	}
	in.leaveOut(undecided)
	return nil
}

// describe records in a use's column what the files hold.
func (in *Input) describe(ctx context.Context, u *use, usable []*source) error {
	var isSpark bool
	for _, s := range usable {
		column := s.column(u.Name)
		_, isPartition := s.partition(column)
		u.Partition = u.Partition || isPartition
		isSpark = isSpark || s.field(column).Shape == columnar.Spark
	}
	u.Column.Type = u.String()
	switch {
	case u.shape == columnar.Map:
		u.Form = feature.Map
	case u.shape == columnar.List && u.Categorical:
		u.Form = feature.Bag
	case u.Categorical:
		u.Nulls = feature.NullIsUnseen
	case u.shape == columnar.List:
		err := in.measure(ctx, u.Column)
		if isSpark && u.Length > minSparseWidth {
			u.Form = feature.SparseVector // until its values show otherwise
		}
		return err
	}
	return nil
}

// bindColumns checks every file against columns that were settled earlier, on the given keys.
func (in *Input) bindColumns(keys iter.Seq[[]dataset.Value]) (err error) {
	uses := usesOf(&in.Columns)
	for i := range uses {
		u := &uses[i]
		if u.Type, err = scalar.Parse(u.Column.Type); err != nil {
			return inColumn(u.Name, err)
		}
		u.typed, u.shape = true, columnar.Scalar
		switch {
		case u.role == asKey || u.role == asID || u.role == asWeight:
		case u.Form == feature.Map:
			u.shape = columnar.Map
		case u.Form == feature.Bag, u.Length > 0 && !u.Categorical && (u.role == asFeature || u.Form == feature.ListElement):
			u.shape = columnar.List
		}
	}
	for _, s := range in.sources {
		if !s.usable() {
			continue
		}
		s.err = s.bind(uses, func(u *use, field columnar.Field) error {
			if field.MeantNumeric && u.Kind != scalar.Text {
				return fmt.Errorf("%s; mend the file", field.Doubt)
			}
			if !canMatch(u.Type, valuesType(field)) {
				return fmt.Errorf("its type is %s, but the models were trained on %s", valuesType(field), u.Type)
			}
			return nil
		})
		if s.err != nil && !in.perFile {
			return s.err
		}
	}
	if err := in.prepare(); err != nil {
		return err
	}
	for _, v := range slices.Concat(in.classes, in.levels) {
		if v != nil {
			v.matcher = in.newMatcher(*v.column, slices.Values(v.column.Values), v.column.Nulls == feature.NullIsLevel)
		}
	}
	for i, column := range in.Columns.By {
		hasNull := false
		if keys != nil {
			keys(func(key []dataset.Value) bool { hasNull = key[i].Null; return !hasNull })
		}
		m := in.newMatcher(column, KeyParts(keys, i), hasNull)
		m.isKey, in.keyMatchers = true, append(in.keyMatchers, m)
	}
	return nil
}
