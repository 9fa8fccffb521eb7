// Package feature turns input columns into features, and features into the terms that a model has weights for.
package feature

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The limits on the number of features.
const (
	MaxFeatures      = 1 << 24
	MaxDenseFeatures = 1 << 16
)

// Column is an input column with a role.
type Column struct {
	Name string `json:"name"`
	// Type is the column's logical type as Arrow spells it, such as int64 or utf8. For a list
	// it is the type of the elements, and for a map that of the keys.
	Type string `json:"type"`
	// Length is the number of elements of a vector, and 0 for a scalar.
	Length int `json:"length,omitempty"`
	// Categorical marks a feature column that becomes a 0/1 feature for each of Values.
	Categorical bool `json:"categorical,omitempty"`
	// Values holds a label's classes, a categorical column's levels or a map's keys, sorted by value.
	Values []string `json:"values,omitempty"`
	Form   Form     `json:"form,omitempty"`
	Nulls  NullRule `json:"nulls,omitempty"`
	// Of names the input column that a MissingFlag or a ListElement comes from. Element is the latter's index.
	Of      string `json:"of,omitempty"`
	Element int    `json:"element,omitempty"`
	// Sparse marks a feature column that is held in Matrix.Sparse. These follow all the others.
	Sparse bool `json:"sparse,omitempty"`
	// Automatic marks a feature column that the user did not name.
	Automatic bool `json:"automatic,omitempty"`
	// Partition marks a column whose values came from folder names, which each writer spells its own way.
	Partition bool `json:"partition,omitempty"`
}

// Form tells apart the columns that are not a plain scalar, vector or category, whose Form is empty.
type Form string

// The forms.
const (
	Bag          Form = "bag"           // a categorical list: a feature is 1 if the list holds its value
	Map          Form = "map"           // of keys to numbers: a feature is 0 if its key is absent
	SparseVector Form = "sparse vector" // a vector that is mostly zeros
	MissingFlag  Form = "missing flag"  // a feature that is 1 where another column has a gap
	ListElement  Form = "list element"  // a label that is one element of a list of 0s and 1s
)

// NullRule says what a null is in a categorical column of single values.
type NullRule string

// The rules.
const (
	NullIsMissing NullRule = ""       // in models files of version 1
	NullIsLevel   NullRule = "level"  // it has a feature, after those of Values
	NullIsUnseen  NullRule = "unseen" // training met none
)

// Condition compares a column with a value. A null matches none.
type Condition struct {
	Column string `json:"column"`
	Op     string `json:"op"`    // one of = != < <= > >=
	Value  string `json:"value"` // as typed; each file reads it in the column's type
}

func (c Condition) String() string { return c.Column + " " + c.Op + " " + c.Value }

// Ignored is a column or file that has no role, and the reason.
type Ignored struct {
	Name string `json:"name"`
	Why  string `json:"why"`
	// Remedy says how to make a column a feature.
	Remedy string `json:"remedy,omitempty"`
	// Notable marks a column that a user may well take to be a feature, so a summary must always show it.
	Notable bool `json:"notable,omitempty"`
}

// The reasons for ignoring a column that are the user's own choice.
const (
	Excluded     = "excluded"
	PicksHoldout = "it picks the holdout"
)

// Columns gives the role of every input column. It is part of the models file's format.
type Columns struct {
	Features []Column  `json:"features"`
	Labels   []Column  `json:"labels"`
	By       []Column  `json:"by,omitempty"`
	ID       *Column   `json:"id,omitempty"`
	Weight   *Column   `json:"weight,omitempty"`
	Ignored  []Ignored `json:"ignored,omitempty"`
	// A row is loaded if it meets all of Where, and held out if it meets all of HoldoutWhere.
	Where        []Condition `json:"where,omitempty"`
	HoldoutWhere []Condition `json:"holdout_where,omitempty"`
	CSV          *CSV        `json:"csv,omitempty"` // nil unless training read a CSV file
}

// CSV is how training read its CSV files, as far as they agreed. Later commands read theirs in the same way.
type CSV struct {
	Separator string `json:"separator,omitempty"`
	// Formats has the decimal mark or the order of the dates, by column. It is empty where the files differed.
	Formats map[string]string `json:"formats,omitempty"`
}

// Join returns what two runs' files do not disagree on. Either may be nil.
func (c *CSV) Join(other *CSV) *CSV {
	if c == nil || other == nil {
		return cmp.Or(c, other)
	}
	joined := &CSV{Formats: map[string]string{}}
	if c.Separator == other.Separator {
		joined.Separator = c.Separator
	}
	maps.Copy(joined.Formats, c.Formats)
	for name, format := range other.Formats {
		if known, seen := c.Formats[name]; seen && known != format {
			format = ""
		}
		joined.Formats[name] = format
	}
	return joined
}

// InputName returns the name of the input column that c is read from.
func (c Column) InputName() string {
	if c.Of != "" {
		return c.Of
	}
	return c.Name
}

// HasLevels reports whether a feature column makes a feature for each of Values.
func (c Column) HasLevels() bool { return c.Categorical || c.Form == Map }

// KeepsZeros reports whether a feature column is of a kind that may be held as sparse. Scaling must keep
// its zeros zero in either part of the matrix, so that the choice changes no weight.
func (c Column) KeepsZeros() bool { return c.HasLevels() || c.Form == SparseVector }

// Width returns how many features a feature column makes.
func (c Column) Width() int {
	switch {
	case c.Nulls == NullIsLevel:
		return len(c.Values) + 1
	case c.HasLevels():
		return len(c.Values)
	}
	return max(c.Length, 1)
}

// FeatureName returns the name of the column's feature i: COL, COL[i], COL[key], COL=value or COL is null.
func (c Column) FeatureName(i int) string { return string(c.AppendFeatureName(make([]byte, 0, 64), i)) }

// AppendFeatureName appends FeatureName.
func (c *Column) AppendFeatureName(name []byte, i int) []byte {
	name = append(name, c.Name...)
	switch {
	case c.Categorical && i == len(c.Values):
		return append(name, " is null"...)
	case c.Categorical:
		return append(append(name, '='), c.Values[i]...)
	case c.Form == Map:
		return append(append(append(name, '['), c.Values[i]...), ']')
	case c.Length > 0:
		return append(strconv.AppendInt(append(name, '['), int64(i), 10), ']')
	}
	return name
}

// Widths returns how many features the dense and the sparse part of the matrix have.
func (c *Columns) Widths() (dense, sparse int) {
	for i := range c.Features {
		// A damaged models file can claim any length, and the sums must not overflow.
		if width := min(c.Features[i].Width(), 1<<31); c.Features[i].Sparse {
			sparse += width
		} else {
			dense += width
		}
	}
	return dense, sparse
}

// Locate returns the column that a feature comes from, and its place among the column's features.
// Past the last feature, it returns nil.
func (c *Columns) Locate(feature int) (column *Column, index int) {
	for i := range c.Features {
		width := c.Features[i].Width()
		if feature < width {
			return &c.Features[i], feature
		}
		feature -= width
	}
	return nil, 0
}

// LeftOutByFlags returns the names of the columns that --exclude or --holdout-where ignores, or that are a key, id or weight.
func (c *Columns) LeftOutByFlags() map[string]bool {
	names := map[string]bool{}
	for _, column := range c.Ignored {
		names[column.Name] = column.Why == Excluded || column.Why == PicksHoldout
	}
	for _, column := range c.By {
		names[column.Name] = true
	}
	for _, column := range []*Column{c.ID, c.Weight} {
		if column != nil {
			names[column.Name] = true
		}
	}
	return names
}

// WidestCategory returns the features from..to of the category with the most levels. There are none without one.
func (c *Columns) WidestCategory() (from, to int) {
	first := 0
	for _, column := range c.Features {
		if column.Categorical && column.Form != Bag && column.Width() > to-from {
			from, to = first, first+column.Width()
		}
		first += column.Width()
	}
	return from, to
}

// FeatureName returns the name of one feature, in time that follows the count of columns.
func (c *Columns) FeatureName(feature int) string {
	column, index := c.Locate(feature)
	return column.FeatureName(index)
}

// FeatureNames returns the name of every feature.
func (c *Columns) FeatureNames() []string {
	var names []string
	for _, column := range c.Features {
		for i := range column.Width() {
			names = append(names, column.FeatureName(i))
		}
	}
	return names
}

// RepeatedFeature returns a name that two features have, as v[0] may beside a vector v.
func (c *Columns) RepeatedFeature() (string, bool) {
	// Two columns can clash only if the name of one begins the other's, so few names need building.
	sorted := slices.SortedFunc(slices.Values(c.Features), func(a, b Column) int { return strings.Compare(a.Name, b.Name) })
	for from, to := 0, 0; from < len(sorted); from = to {
		for to < len(sorted) && strings.HasPrefix(sorted[to].Name, sorted[from].Name) {
			to++
		}
		related := sorted[from:to]
		if !slices.ContainsFunc(related[1:], func(c Column) bool { return strings.ContainsAny(c.Name, "=[ ") || c.Name == related[0].Name }) {
			continue
		}
		if name, found := Repeated((&Columns{Features: related}).FeatureNames()); found {
			return name, true
		}
	}
	return "", false
}

// Repeated returns the first name that occurs twice.
func Repeated(names []string) (string, bool) {
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if seen[name] {
			return name, true
		}
		seen[name] = true
	}
	return "", false
}
