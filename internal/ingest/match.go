package ingest

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/scalar"
)

// Matcher finds values among those of a trained column when the column's type, or the format of its
// partitions, has changed since. It may be used concurrently.
type Matcher struct {
	trained     scalar.Type
	isPartition bool
	// variants gives the known texts of each value. It is built only if some type differs.
	variants func() map[valueKey][]string
	// partitions does the same for today's partitions, if they are known.
	partitions func() map[valueKey][]string

	// These are for text that has been through a CSV file, in training or today.
	trainedOnCSV, exact bool
	isKey, hasNull      bool
}

// NewMatcher returns a matcher of a trained column's known values: its classes, its levels, or its part
// of the models' keys. They may repeat.
func NewMatcher(trained feature.Column, known iter.Seq[string]) *Matcher {
	return &Matcher{trained: trained.ValueType(), isPartition: trained.Partition, variants: variantsOf(known)}
}

// withPartitions returns a matcher that also knows the column's partitions among some files.
func (m Matcher) withPartitions(name string, sources []*source) *Matcher {
	m.partitions = variantsOf(func(yield func(string) bool) {
		for _, s := range sources {
			if !s.usable() {
				continue
			}
			if value, ok := s.partitionNamed(name); ok && !value.Null && !yield(value.Text) {
				return
			}
		}
	})
	return &m
}

// hasEmpty reports whether the empty text is a known value.
func (m *Matcher) hasEmpty() bool { return slices.Contains(m.variants()[valueKey{}], "") }

func variantsOf(texts iter.Seq[string]) func() map[valueKey][]string {
	return sync.OnceValue(func() map[valueKey][]string {
		variants := map[valueKey][]string{}
		for text := range texts {
			if key := trimmedKey(text); !slices.Contains(variants[key], text) {
				variants[key] = append(variants[key], text)
			}
		}
		return variants
	})
}

// trim removes what CSV files may add to a text: outer spaces, and a CR before each LF.
func trim(text string) string { return strings.ReplaceAll(strings.TrimSpace(text), "\r\n", "\n") }

func trimmedKey(text string) valueKey { return valueOf(trim(text)).key() }

// KeyParts lists part i of each key, except nulls. Nil keys have none.
func KeyParts(keys iter.Seq[[]dataset.Value], i int) iter.Seq[string] {
	return func(yield func(string) bool) {
		if keys != nil {
			keys(func(key []dataset.Value) bool { return key[i].Null || yield(key[i].Text) })
		}
	}
}

// Match returns the trained column's text for a value of today's column. It is false if the value fits
// several known ones, or is not of the trained type.
func (m *Matcher) Match(today feature.Column, text string) (string, bool) {
	t := today.ValueType()
	if m.formatsAlike(t, today.Partition) {
		return text, true
	}
	text, err := m.match(t, text)
	return text, err == nil
}

// formatsAlike reports whether equal values of a type have the trained column's texts.
func (m *Matcher) formatsAlike(t scalar.Type, isPartition bool) bool {
	integer := func(t scalar.Type) bool { return t.Kind == scalar.Int || t.Kind == scalar.Uint }
	switch {
	case t.Kind == scalar.Text && m.trained.Kind == scalar.Text:
		return !isPartition || !m.isPartition
	case t.Kind == scalar.Float:
		return t == m.trained
	}
	return t.Kind == m.trained.Kind || integer(t) && integer(m.trained) || m.trained.Kind == scalar.Binary
}

// match takes the canonical text of a value of type t.
func (m *Matcher) match(t scalar.Type, text string) (string, error) {
	// Partitions that hold both 7 and 007 are text, and neither stands for the other.
	if t.Kind == scalar.Text && m.trained.Kind == scalar.Text && m.partitions != nil && len(m.partitions()[trimmedKey(text)]) > 1 {
		return text, nil
	}
	texts := []string{text}
	if t.Kind == scalar.Float && t.IsFloat32() {
		// A float32 is 0.1 to a person, but 0.10000000149011612 once it has been widened.
		x, _ := strconv.ParseFloat(text, 32)
		texts = []string{strconv.FormatFloat(x, 'g', -1, 64), text}
	}
	for _, text := range texts {
		switch known := m.variants()[trimmedKey(text)]; {
		case t.Kind == scalar.Text && slices.Contains(known, text):
			return text, nil
		case len(known) == 1:
			return known[0], nil
		case len(known) > 1 && t.Kind != scalar.Text:
			return "", fmt.Errorf("the value %s could be any of %s, which training told apart: store the column as text",
				text, quoted(slices.Sorted(slices.Values(known)), ", "))
		}
	}
	return m.reformat(t, text)
}

// nullWords are how databases, R and pandas write a null among text.
var nullWords = []string{"NA", "NULL", "NaN", "nan", "<NA>", "#N/A", `\N`}

// restore undoes what a CSV file does to text, if training never saw the text as it is: the file drops outer
// spaces, has no standard text for a null, and may hold 01234 as the number 1234.
func (m *Matcher) restore(text string, inCSV bool) dataset.Value {
	trimmed := trim(text)
	v := valueOf(trimmed)
	known := m.variants()[v.key()]
	padded := slices.DeleteFunc(slices.Clone(known), func(other string) bool { return trim(other) != trimmed })
	switch {
	case slices.Contains(known, text):
	case len(padded) == 1:
		text = padded[0]
	case m.hasNull && (trimmed == "" || inCSV && slices.Contains(nullWords, text)):
		return dataset.Value{Null: true}
	case !inCSV || len(known) != 1 || v.kind != numberValue:
	case m.isKey && strings.Contains(text, "."),
		strings.TrimSuffix(text, ".0") == v.plain(), trimmed[0] > '9': // a number or a boolean, as programs write them
		text = known[0]
	}
	return dataset.Value{Text: text}
}

// reformat returns the trained type's text for a value that is not known to be among the column's.
func (m *Matcher) reformat(t scalar.Type, text string) (string, error) {
	v := valueOf(text)
	for _, candidate := range []string{text, v.plain()} {
		// Canonical drops what a type lacks, such as the hours of a date. Only a float may be rounded.
		canonical, ok := m.trained.Canonical(candidate)
		if ok && (m.trained.Numeric() || valueOf(canonical).key() == v.key() || v.kind == textValue) {
			return canonical, nil
		}
	}
	isTime := m.trained.Kind == scalar.Date || m.trained.Kind == scalar.Timestamp
	if t.Kind != scalar.Text || v.kind == numberValue && m.trained.Numeric() || v.kind == instantValue && isTime || strings.TrimSpace(text) == "" {
		return text, nil
	}
	return text, fmt.Errorf("%q is not a value of the type that the models were trained on, %s", text, m.trained)
}

// MatchFeatures returns the index of each of an earlier run's features among today's, or -1.
func MatchFeatures(earlier, today *feature.Columns) (indices []int) {
	columns := map[string]feature.Span{}
	for _, column := range today.Spans {
		columns[column.Name] = column
	}
	for _, column := range earlier.Spans {
		indices = append(indices, slices.Repeat([]int{-1}, column.Width())...)
		if match, found := columns[column.Name]; found {
			matchColumn(indices[column.From:], column.Column, match.Column, match.From)
		}
	}
	return indices
}

// matchColumn sets the indices of an earlier column's features, given the offset of today's.
func matchColumn(indices []int, earlier, today *feature.Column, offset int) {
	before, now := earlier.Traits(), today.Traits()
	if before.Indicators != now.Indicators || before.Levels != now.Levels || before.Tokens != now.Tokens || (earlier.Length > 0) != (today.Length > 0) {
		return
	}
	if !before.Levels {
		for i := range min(len(indices), today.Width()) {
			indices[i] = offset + i
		}
		return
	}
	if before.NullLevel && now.NullLevel {
		indices[len(earlier.Values)] = offset + len(today.Values)
	}
	levels, matcher := feature.FixedVocabulary(earlier, feature.OfLevels), NewMatcher(*earlier, slices.Values(earlier.Values))
	t, code := today.ValueType(), []uint32{0}
	for i, text := range today.Values {
		if !matcher.formatsAlike(t, today.Partition) {
			text, _ = matcher.match(t, text)
		}
		if levels.FindAll([][]byte{[]byte(text)}, code) && (indices[code[0]] < 0 || text == today.Values[i]) {
			indices[code[0]] = offset + i
		}
	}
}
