package feature

import "plabatch/internal/ingest/scalar"

// number is a numeric or boolean scalar, which is one feature.
type number Column

func (*number) accepts(shape Shape, t scalar.Type) bool { return shape == ScalarShape && IsNumeric(t) }
func (*number) init(Stored) error                       { return nil }
func (c *number) isValid() bool                         { return c.Form == "" }
func (*number) Traits() Traits                          { return Traits{Shape: ScalarShape} }
func (*number) Width() int                              { return 1 }
func (*number) AppendSuffix(name []byte, _ int) []byte  { return name }

// IsNumeric reports whether values of a type can be read as numbers. A column of only nulls has the type Null.
func IsNumeric(t scalar.Type) bool { return t.Numeric() || t.Kind == scalar.Null }
