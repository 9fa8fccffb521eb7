package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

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
	switch shape, numeric := shapes[field.Shape], feature.IsNumeric(field.Type); r {
	case asFeature, asCategory:
		return feature.Accepts(shape, field.Type, r == asCategory)
	case asLabel:
		return shape == feature.ScalarShape || shape == feature.ListShape && (numeric || field.Type.Kind == scalar.Text)
	default:
		return shape == feature.ScalarShape && (numeric || r != asWeight)
	}
}

var shapes = map[columnar.Shape]feature.Shape{
	columnar.Scalar: feature.ScalarShape, columnar.List: feature.ListShape, columnar.Spark: feature.SparkShape, columnar.Map: feature.MapShape,
}

// use is a column with a role, and what the files hold in it.
type use struct {
	*feature.Column
	role  role
	shape feature.Shape // as shapeOf gives it, or OtherShape until some file has given it one
	scalar.Type
}

// usesOf lists the input columns that must be read.
func usesOf(c *feature.Columns) (uses []use) {
	for i := range c.Features {
		if column := &c.Features[i]; column.Categorical {
			uses = append(uses, use{Column: column, role: asCategory})
		} else if !column.Traits().Derived {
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

// bind checks that the file has a suitable column for each use, and calls accept with each.
func (s *source) bind(uses []use, accept func(u *use, field columnar.Field) error) error {
	taken := make(map[int]string, len(uses))
	var problems []error
	for i := range uses {
		u, name := &uses[i], uses[i].InputName()
		column, err := s.findAs(name, u.role)
		switch other, isTaken := taken[column]; {
		case err != nil:
			problems = append(problems, err)
			continue
		case isTaken && other != name:
			err = fmt.Errorf("there is only one column for both %q and %q", other, name)
		case allNull(s.field(column)):
		case u.shape != feature.OtherShape && u.shape != shapeOf(s.field(column)):
			err = errShapes(u.shape, shapeOf(s.field(column)))
		default:
			err = accept(u, s.field(column))
		}
		if taken[column] = name; err != nil {
			problems = append(problems, inColumn(name, err))
		}
	}
	if problems != nil {
		return &BadFile{s.Path, together(problems)}
	}
	return nil
}

// shapeOf counts Spark vectors as lists, since files may mix the two.
func shapeOf(field columnar.Field) feature.Shape {
	if field.Shape == columnar.Spark {
		return feature.ListShape
	}
	return shapes[field.Shape]
}

func errShapes(a, b feature.Shape) error {
	if a == feature.MapShape || b == feature.MapShape {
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
		err = fmt.Errorf("it cannot be %s: %s; fix the file, give a text that means none to --null, or use --categorical or --exclude", r, field.Doubt)
	case r == asFeature && asCategory.accepts(field):
		err = fmt.Errorf("its type, %s, cannot be %s; convert it to numbers, or give it to train's --categorical or --exclude", typeName(field), r)
	default:
		err = fmt.Errorf("its type, %s, cannot be %s; name another column in its place", typeName(field), r)
	}
	return column, inColumn(name, err)
}

// allNull reports whether a column has no type, as when pandas writes one that has no values.
func allNull(field columnar.Field) bool {
	return field.Shape == columnar.Scalar && field.Type.Kind == scalar.Null
}

// widen makes a use's type hold a field's values too.
func widen(u *use, field columnar.Field) error {
	if u.shape == feature.OtherShape {
		u.shape, u.Type = shapeOf(field), valuesType(field)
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
func (in *Input) inferTypes(ctx context.Context, reference *source, disjoint bool) error {
	// An automatic column that is not plain numbers is left out if the files disagree on it, which is no error.
	var required, optional []use
	usable := in.usable()
	for _, u := range usesOf(&in.Columns) {
		u.Kind = scalar.Null
		if field := reference.fieldAmong(usable, u.Name); u.Automatic && (u.role == asCategory || field.Member || field.Shape == columnar.Map) {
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
	if err := in.checkFiles(); err != nil {
		return err
	}
	usable = in.usable()
	var undecided []*feature.Ignored
	for i, u := range optional {
		if slices.ContainsFunc(usable, func(s *source) bool { return s.bind(optional[i:i+1], widen) != nil }) {
			undecided = append(undecided, feature.LeftOut(u.Name, "not in every file, or not of one type", "name it in --features to see which file differs"))
		} else {
			required = append(required, optional[i])
		}
	}
	problems := make([]error, len(required))
	for i := range required {
		problems[i] = in.describe(ctx, &required[i], usable, disjoint)
	}
	in.leaveOut(undecided)
	return together(problems)
}

// describe records in a use's column what the files hold, and chooses the kind of a feature.
func (in *Input) describe(ctx context.Context, u *use, usable []*source, disjoint bool) (err error) {
	stored := feature.Stored{Shape: cmp.Or(u.shape, feature.ScalarShape), Type: u.Type, Disjoint: disjoint}
	stored.Length = func() (int, error) { return in.vectorLength(ctx, u.Name) }
	for _, s := range usable {
		column := s.column(u.Name)
		_, isPartition := s.partition(column)
		u.Partition = u.Partition || isPartition
		if s.field(column).Shape == columnar.Spark {
			stored.Shape = feature.SparkShape
		}
	}
	u.Column.Type = u.String()
	if u.role == asFeature || u.role == asCategory {
		return u.ChooseKind(stored)
	}
	if stored.Shape == feature.ListShape && u.Kind == scalar.Text {
		u.Form = feature.ListElement // learnTags gives it a length
	} else if stored.Shape == feature.ListShape {
		u.Length, err = stored.Length()
	}
	return err
}
