// Package feature turns input columns into features, and features into the terms that a model has weights for.
//
// Each kind of column has a file, kind_*.go, which implements Encoder, and column.go lists the kinds. Other code
// asks for a column's Traits, and never for its kind.
package feature

import (
	"cmp"
	"slices"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest/scalar"
)

// Column is an input column with a role, and what training learnt about it. It is part of the models file's format.
type Column struct {
	Name string `json:"name"`
	// Type is the name of the column's Arrow type, such as int64 or utf8. For a list it is the type of the
	// elements, and for a map that of the keys.
	Type string `json:"type"`
	// Length is the number of elements of a vector, and 0 for a scalar.
	Length int `json:"length,omitempty"`
	// Categorical marks a feature column whose values are not read as numbers.
	Categorical bool `json:"categorical,omitempty"`
	// Values holds a label's classes, a categorical column's levels, a text's tokens or a map's keys, sorted by value.
	Values []string `json:"values,omitempty"`
	Form   Form     `json:"form,omitempty"`
	Nulls  NullRule `json:"nulls,omitempty"`
	// Of names the input column that a MissingFlag or a ListElement comes from. Element is the latter's index.
	Of      string `json:"of,omitempty"`
	Element int    `json:"element,omitempty"`
	// Tag is what a ListElement of a list of texts looks for.
	Tag string `json:"tag,omitempty"`
	// Ngrams gives Text word pairs and trigrams. OneIn says that its Values are from a sample of one row in so many.
	Ngrams bool   `json:"ngrams,omitempty"`
	OneIn  uint64 `json:"one_in,omitempty"`
	// Sparse marks a feature column that is held in Matrix.Sparse. These follow all the others.
	Sparse bool `json:"sparse,omitempty"`
	// Automatic marks a feature column that the user did not name.
	Automatic bool `json:"automatic,omitempty"`
	// Undecided marks, until it is fitted, text that is in --features but not in --categorical. It is a category unless
	// it holds prose or dates.
	Undecided bool `json:"-"`
	// Partition marks a column whose values came from folder names, which each writer formats differently.
	Partition bool `json:"partition,omitempty"`
}

// Form is the stored name of a kind of column. It is empty for a number, a vector and a category.
type Form string

// Encoder returns the column as its kind.
func (c *Column) Encoder() Encoder {
	switch {
	case c.Form == Bag:
		return (*bag)(c)
	case c.Form == Map:
		return (*numberMap)(c)
	case c.Form == Text:
		return (*text)(c)
	case c.Form == Calendar:
		return (*calendar)(c)
	case c.Form == SparseVector:
		return (*sparseVector)(c)
	case c.Form == MissingFlag:
		return (*missingFlag)(c)
	case c.Categorical:
		return (*category)(c)
	case c.Length > 0:
		return (*vector)(c)
	}
	return (*number)(c)
}

// candidates lists the kinds that an input column can be, in order of preference.
func (c *Column) candidates() []candidate {
	if c.Form == Text {
		return []candidate{(*text)(c)}
	} else if c.Categorical {
		return []candidate{(*category)(c), (*bag)(c)}
	}
	return []candidate{(*number)(c), (*sparseVector)(c), (*vector)(c), (*numberMap)(c), (*calendar)(c)}
}

// Accepts reports whether some kind takes values of a shape and type, as categories or else as numbers.
func Accepts(shape Shape, t scalar.Type, categorical bool) bool {
	c := Column{Categorical: categorical}
	return slices.ContainsFunc(c.candidates(), func(kind candidate) bool { return kind.accepts(shape, t) })
}

// ChooseKind makes a feature column the first kind that accepts what the input holds.
func (c *Column) ChooseKind(in Stored) error {
	for _, kind := range c.candidates() {
		if kind.accepts(in.Shape, in.Type) {
			return kind.init(in)
		}
	}
	return finding.BadColumn.Errorf("the column %q holds lists, so it cannot be text: name it in --categorical to make a bag of its values", c.Name)
}

// Traits returns the properties of a feature column's kind.
func (c *Column) Traits() Traits { return c.Encoder().Traits() }

// IsMeasurement reports a number or a vector, which is always dense and can have missing values.
func (c *Column) IsMeasurement() bool {
	traits := c.Traits()
	return !traits.KeepsZeros && !traits.Derived
}

// Width returns how many features a feature column makes.
func (c *Column) Width() int { return c.Encoder().Width() }

// FeatureName returns the name of the column's feature i, such as COL, COL[i] or COL=value.
func (c *Column) FeatureName(i int) string {
	return string(c.AppendFeatureName(make([]byte, 0, 64), i))
}

// AppendFeatureName appends FeatureName.
func (c *Column) AppendFeatureName(name []byte, i int) []byte {
	return c.Encoder().AppendSuffix(append(name, c.Name...), i)
}

// InputName returns the name of the input column that c is read from.
func (c *Column) InputName() string { return cmp.Or(c.Of, c.Name) }

// ValueType returns Type, or the zero type if that is not valid.
func (c *Column) ValueType() scalar.Type {
	t, _ := scalar.Parse(c.Type)
	return t
}

// isValidFeature reports whether training could have made the column.
func (c *Column) isValidFeature() bool {
	traits := c.Traits()
	return c.Encoder().isValid() && c.Categorical == (traits.Indicators || traits.Tokens) && (!c.Sparse || traits.KeepsZeros) && (c.Nulls == "" || traits.IsOneHot())
}
