package feature

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"plabatch/internal/diagnose/finding"
)

// The limits on the number of features.
const (
	MaxFeatures      = 1 << 24
	MaxDenseFeatures = 1 << 16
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
	// Suits is the kind that text could be in place of a category, and Subject marks values that may name a row's subject.
	Suits   Form `json:"-"`
	Subject bool `json:"-"`
}

// LeftOut returns a Notable column.
func LeftOut(name, why, remedy string) *Ignored {
	return &Ignored{Name: name, Why: why, Remedy: remedy, Notable: true}
}

// LikeID is LeftOut for a column with so many values that they may name subjects.
func LikeID(name, why, remedy string) *Ignored {
	return &Ignored{Name: name, Why: why, Remedy: remedy, Notable: true, Subject: true}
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
	Null         []string    `json:"null,omitempty"` // more spellings of a missing value
	CSV          *CSV        `json:"csv,omitempty"`  // nil unless training read a CSV file
}

// CSV is how training read its CSV files, as far as they agreed. Later commands read theirs in the same way.
type CSV struct {
	Separator string `json:"separator,omitempty"`
	// Formats has the decimal mark or the order of the dates, by column. It is empty where the files differed.
	Formats map[string]string `json:"formats,omitempty"`
	// Units has the currency or percent sign of each column that had one.
	Units map[string]string `json:"units,omitempty"`
}

// Join returns what two runs' files do not disagree on. Either may be nil.
func (c *CSV) Join(other *CSV) *CSV {
	if c == nil || other == nil {
		return cmp.Or(c, other)
	}
	joined := &CSV{Formats: map[string]string{}, Units: map[string]string{}}
	if c.Separator == other.Separator {
		joined.Separator = c.Separator
	}
	maps.Copy(joined.Units, c.Units)
	maps.Copy(joined.Units, other.Units)
	maps.Copy(joined.Formats, c.Formats)
	for name, format := range other.Formats {
		if known, seen := c.Formats[name]; seen && known != format {
			format = ""
		}
		joined.Formats[name] = format
	}
	return joined
}

// Check returns an error unless the columns describe a matrix within the limits. They may be from a damaged file.
func (c *Columns) Check() error {
	_, valid := c.flagCells()
	firstSparse := c.FirstSparse()
	for i := range c.Features {
		valid = valid && c.Features[i].Sparse == (i >= firstSparse) && c.Features[i].isValidFeature()
	}
	switch dense, sparse := c.Widths(); {
	case !valid || slices.ContainsFunc(c.Labels, isInvalidLabel):
		return finding.BadModels.Errorf("the models file is damaged: its columns contradict each other")
	case dense+sparse == 0:
		return c.NoFeaturesError()
	default:
		return cmp.Or(CheckWidth(dense, MaxDenseFeatures), CheckWidth(dense+sparse, MaxFeatures))
	}
}

// CheckWidth returns an error if there are more features than one of the two limits.
func CheckWidth(width, limit int) error {
	if width <= limit {
		return nil
	}
	return finding.PastLimit.Errorf("there are %d features, which is more than %s", width, describeLimit(limit))
}

func describeLimit(limit int) string {
	if limit == MaxDenseFeatures {
		return fmt.Sprintf("the limit of %d dense features (vectors are dense, and with --basis poly2, poly3 or relu or --init random every column is)", limit)
	}
	return fmt.Sprintf("the limit of %d features", limit)
}

// NoFeaturesError names the ignored columns that a user may have taken for features.
func (c *Columns) NoFeaturesError() error {
	const maxListed = 5
	text := "there are no features: no other column holds numbers, booleans, vectors, categories or free text"
	notable := slices.DeleteFunc(slices.Clone(c.Ignored), func(column Ignored) bool { return column.Remedy == "" })
	for _, column := range notable[:min(maxListed, len(notable))] {
		text += fmt.Sprintf("; %q was left out (%s: %s)", column.Name, column.Why, column.Remedy)
	}
	return finding.BadColumn.Errorf("%s", text)
}

// LeaveOut moves to Ignored each feature column for which reason is not nil.
func (c *Columns) LeaveOut(reason func(*Column) *Ignored) {
	var kept []Column
	for i, column := range c.Features {
		if ignored := reason(&c.Features[i]); ignored != nil {
			c.Ignored = append(c.Ignored, *ignored)
		} else {
			kept = append(kept, column)
		}
	}
	c.Features = kept
}

// FirstSparse returns the index of the first sparse feature column, or the number of columns.
func (c *Columns) FirstSparse() int {
	first := len(c.Features)
	for first > 0 && c.Features[first-1].Sparse {
		first--
	}
	return first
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

// Span is a feature column whose features are From..To among those of all the columns.
type Span struct {
	*Column
	From, To int
}

// Spans yields each feature column, with its index.
func (c *Columns) Spans(yield func(int, Span) bool) {
	var span Span
	for i := range c.Features {
		if span = (Span{&c.Features[i], span.To, span.To + c.Features[i].Width()}); !yield(i, span) {
			return
		}
	}
}

// Locate returns the column that a feature comes from, and its index among the column's features.
// Past the last feature, it returns nil.
func (c *Columns) Locate(feature int) (column *Column, index int) {
	for _, span := range c.Spans {
		if feature < span.To {
			return span.Column, feature - span.From
		}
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
	for _, column := range c.Spans {
		if column.Traits().IsOneHot() && column.Width() > to-from {
			from, to = column.From, column.To
		}
	}
	return from, to
}

// FeatureName returns the name of one feature, in time linear in the number of columns.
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
