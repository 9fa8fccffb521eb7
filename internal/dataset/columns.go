package dataset

import "strconv"

// Column is an input column with a role.
type Column struct {
	Name string `json:"name"`
	// Type is the column's logical type as Arrow spells it, such as int64 or utf8. For a vector
	// it is the type of the elements.
	Type string `json:"type"`
	// Length is the number of elements of a vector, and 0 for a scalar.
	Length int `json:"length,omitempty"`
	// Categorical marks a feature column that becomes one feature for each of Values.
	Categorical bool `json:"categorical,omitempty"`
	// Values holds a label's classes or a categorical column's levels, sorted by value.
	Values []string `json:"values,omitempty"`
	// Partition marks a column whose values came from folder names, which each writer spells its own way.
	Partition bool `json:"partition,omitempty"`
}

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
}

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
}

// ColumnOf returns the name of the input column that a column of the matrix comes from.
func (c *Columns) ColumnOf(feature int) string {
	for _, column := range c.Features {
		if feature -= column.Width(); feature < 0 {
			return column.Name
		}
	}
	return ""
}

// Width returns how many columns of the matrix a feature column makes.
func (c Column) Width() int {
	if c.Categorical {
		return len(c.Values)
	}
	return max(c.Length, 1)
}

// FeatureNames returns the name of each column of the matrix: COL, COL[i] or COL=value.
func (c *Columns) FeatureNames() []string {
	var names []string
	for _, column := range c.Features {
		switch {
		case column.Categorical:
			for _, level := range column.Values {
				names = append(names, column.Name+"="+level)
			}
		case column.Length > 0:
			for i := range column.Length {
				names = append(names, column.Name+"["+strconv.Itoa(i)+"]")
			}
		default:
			names = append(names, column.Name)
		}
	}
	return names
}
