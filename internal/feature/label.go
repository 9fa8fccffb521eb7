package feature

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest/scalar"
)

// MaxClasses is the limit on the classes of a label, and on the length of a label that is a list.
const MaxClasses = 4096

// ListElement is the Form of a label that is one element of a list of 0s and 1s, or one tag of a list of texts.
const ListElement Form = "list element"

// IsListElement reports whether a label is one element of a list.
func (c *Column) IsListElement() bool { return c.Form == ListElement }

func isInvalidLabel(c Column) bool {
	isElement := c.IsListElement() && c.Element >= 0 && c.Element < c.Length && len(c.Values) == 2
	return c.Nulls != "" || c.Form != "" && !isElement
}

// SetClasses sets a label's classes, or its tags, to those that the user typed.
func (c *Column) SetClasses(ctx context.Context, typed []string) error {
	if c.Length > 0 {
		return finding.InvalidOptions.Errorf("--classes cannot apply to the label %q: it is a list, whose classes are 0 and 1", c.Name)
	}
	v := NewVocabulary(c, OfClasses, MaxClasses)
	for _, class := range typed {
		text, ok := v.Type.Canonical(class)
		if !ok || v.Type.Numeric() && text == "NaN" {
			return finding.InvalidOptions.Errorf("--classes: %q is not a value of the label %q, whose type is %s", class, c.Name, c.Type)
		}
		if _, err := v.Code([]byte(text)); err != nil {
			return err
		}
	}
	_, err := v.Sort(ctx)
	return err
}

const (
	notClasses = "it looks like a measurement or an ID, and a perceptron needs classes; bin it, or name another column with --label"
	// manyClasses is more than grades or ratings usually have.
	manyClasses = 20
)

// CheckClasses refuses labels that are probably not what the user meant.
func (v *Vocabulary) CheckClasses(rows int64) error {
	name, found := v.Column.Name, v.Column.Values
	if len(found) == 0 {
		return finding.BadLabel.Errorf("the label %q is null in every row, or marked as having no label", name)
	}
	if one, other, ok := lookalikes(found); ok && v.Type.Kind == scalar.Text {
		return finding.BadLabel.Errorf("the label %q has the classes %q and %q, which differ only in case, spaces, a final full stop or Unicode form; "+
			"write them identically, or list every class with --classes if they are meant to differ", name, one, other)
	}
	fractions := v.Type.Numeric() && slices.ContainsFunc(found, func(class string) bool { return strings.Contains(class, ".") })
	many, rare := len(found) > manyClasses, len(found) > 2 && 2*int64(len(found)) > rows
	if many && rare || fractions && (many || rare) {
		return finding.BadLabel.Errorf("the label %q has %d different values in %d rows: %s (if they are classes, list them with --classes)",
			name, len(found), rows, notClasses)
	}
	return nil
}

// IsUnlabelled is given a text that a file's writer uses for no label. It is false only if that is a fixed class.
func (v *Vocabulary) IsUnlabelled(text []byte) bool {
	if v.fixed {
		_, isClass := v.values.find(text)
		return !isClass
	}
	if string(text) == "NA" {
		v.droppedNA.Store(true)
	}
	return true
}

// ClassWarnings warns that a dropped NA may be a class, if the others are codes in capitals too.
func (v *Vocabulary) ClassWarnings() []string {
	isWord := func(class string) bool { return len(class) < 2 || len(class) > 5 || class != strings.ToUpper(class) }
	if !v.droppedNA.Load() || slices.ContainsFunc(v.Column.Values, isWord) {
		return nil
	}
	return []string{fmt.Sprintf("rows whose %q is NA are dropped as having no label; if NA is a class, list every class with --classes", v.Column.Name)}
}

// SplitLabelLists replaces each label that is a list with one for each of its elements. A list of texts has its tags as Values.
func SplitLabelLists(labels []Column) (split []Column, err error) {
	var names []string
	for _, label := range labels {
		if label.IsListElement() {
			label.Values = slices.DeleteFunc(label.Values, func(tag string) bool { return tag == "" })
			if label.Length, label.Type = len(label.Values), "bool"; label.Length == 0 {
				return nil, finding.BadLabel.Errorf("the label %q has no tag in any row", label.Name)
			}
		} else if label.Length == 0 {
			split, names = append(split, label), append(names, label.Name)
		}
		if label.Length > MaxClasses {
			return nil, finding.PastLimit.Errorf("the label %q is a list of %d, and the limit is %d", label.Name, label.Length, MaxClasses)
		}
		classes := []string{"0", "1"}
		if label.Type == "bool" {
			classes = []string{"false", "true"}
		}
		for i := range label.Length {
			element := label
			if label.Values != nil {
				element.Tag = label.Values[i]
			}
			element.Name, element.Values = label.Name+"["+cmp.Or(element.Tag, strconv.Itoa(i))+"]", classes
			element.Form, element.Of, element.Element = ListElement, label.Name, i
			split, names = append(split, element), append(names, element.Name)
		}
	}
	if name, found := Repeated(names); found {
		return nil, finding.BadColumn.Errorf("two labels have the name %q: rename a column", name)
	}
	return split, nil
}
