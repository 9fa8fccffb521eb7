package ingest

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/sched/work"
)

// fixClasses sets a label's classes to those that the user typed.
func fixClasses(ctx context.Context, label *feature.Column, typed []string) error {
	if label.Form == feature.ListElement {
		return fmt.Errorf("--classes cannot apply to the label %q: it is a list, whose classes are 0 and 1", label.Of)
	}
	v := newVocabulary(label, labelClasses, MaxClasses)
	for _, class := range typed {
		text, ok := v.as.Canonical(class)
		if !ok || v.as.Numeric() && text == "NaN" {
			return fmt.Errorf("--classes: %q is not a value of the label %q, whose type is %s", class, label.Name, label.Type)
		}
		if _, err := v.code([]byte(text)); err != nil {
			return err
		}
	}
	_, err := v.sortValues(ctx)
	return err
}

const (
	notClasses = "it looks like a measurement or an ID, and a perceptron needs classes; bin it, or name another column with --label"
	// manyClasses is more than grades or ratings usually have.
	manyClasses = 20
)

// checkClasses refuses labels that are probably not what the user meant.
func checkClasses(v *vocabulary, rows int64) error {
	name, found := v.column.Name, v.column.Values
	if len(found) == 0 {
		return fmt.Errorf("the label %q is null in every row, or marked as having no label", name)
	}
	if one, other, ok := lookalikes(found); ok && v.as.Kind == scalar.Text {
		return fmt.Errorf("the label %q has the classes %q and %q, which differ only in case, spaces, a final full stop or Unicode form; "+
			"spell them alike, or list every class with --classes if they are meant to differ", name, one, other)
	}
	fractions := v.as.Numeric() && slices.ContainsFunc(found, func(class string) bool { return strings.Contains(class, ".") })
	many, thin := len(found) > manyClasses, len(found) > 2 && 2*int64(len(found)) > rows
	if many && thin || fractions && (many || thin) {
		return fmt.Errorf("the label %q has %d different values in %d rows: %s (if they are classes, list them with --classes)",
			name, len(found), rows, notClasses)
	}
	return nil
}

// meansNoLabel reports whether a field's writer uses a text for rows without a label.
func meansNoLabel(field *columnar.Field, text []byte) bool {
	trimmed := strings.TrimSpace(string(text))
	return trimmed == "" || field.ClassLabel && trimmed == "-1" || field.Inferred && slices.Contains(nullWords, trimmed)
}

// warnOfNA speaks of a label whose NA may be a class, since its others are codes in capitals too.
func warnOfNA(v *vocabulary) []string {
	isWord := func(class string) bool { return len(class) < 2 || len(class) > 5 || class != strings.ToUpper(class) }
	if v == nil || !v.metNA.Load() || slices.ContainsFunc(v.column.Values, isWord) {
		return nil
	}
	return []string{fmt.Sprintf("rows whose %q is NA are dropped as having no label; if NA is a class, list every class with --classes", v.column.Name)}
}

// splitLabelLists replaces each label that is a list with one for each of its elements.
func splitLabelLists(labels []feature.Column) (split []feature.Column, err error) {
	var names []string
	for _, label := range labels {
		if label.Length == 0 {
			split, names = append(split, label), append(names, label.Name)
		}
		if label.Length > MaxClasses {
			return nil, fmt.Errorf("the label %q is a list of %d, and the limit is %d", label.Name, label.Length, MaxClasses)
		}
		classes := []string{"0", "1"}
		if t, _ := scalar.Parse(label.Type); t.Kind == scalar.Bool {
			classes = []string{"false", "true"}
		}
		for i := range label.Length {
			element := label
			element.Name, element.Values = label.Name+"["+strconv.Itoa(i)+"]", classes
			element.Form, element.Of, element.Element = feature.ListElement, label.Name, i
			split, names = append(split, element), append(names, element.Name)
		}
	}
	if name, found := feature.Repeated(names); found {
		return nil, fmt.Errorf("two labels have the name %q: rename a column", name)
	}
	return split, nil
}

// labelList is the labels that are elements of one list, which is decoded once for them all.
type labelList struct {
	name   string
	length int
	// Label labels[i] of the run is element elements[i] of the list.
	labels, elements []int
}

func labelLists(labels []feature.Column) (lists []labelList) {
	for i, label := range labels {
		if label.Form != feature.ListElement {
			continue
		}
		if last := len(lists) - 1; last < 0 || lists[last].name != label.Of || lists[last].length != label.Length {
			lists = append(lists, labelList{name: label.Of, length: label.Length})
		}
		list := &lists[len(lists)-1]
		list.labels, list.elements = append(list.labels, i), append(list.elements, label.Element)
	}
	return lists
}

// labelListReader reads a labelList from one part of a file.
type labelListReader struct {
	*labelList
	vectorReader[float64]
}

func (l *labelList) open(s *source, reader *columnar.Reader, part int) (*labelListReader, error) {
	vectors, err := openVectorReader[float64](s, reader, part, 0, l.name, l.length)
	return &labelListReader{l, vectors}, err
}

const notLabelList = "a label that is a list must have one length, and hold a 0 or 1 for each tag"

// read sets the labels' classes at the next n positions.
func (r *labelListReader) read(classes [][]uint16, position, n int, selected rowMask) error {
	return r.each(n, func(i int, v *columnar.Vector[float64]) error {
		skip := v.Null || !selected.has(position+i)
		if !skip && len(v.Values) != r.length {
			return fmt.Errorf("the list has length %d, and the others %d: %s", len(v.Values), r.length, notLabelList)
		}
		for j, label := range r.labels {
			class := uint16(dataset.NoClass)
			if !skip && !math.IsNaN(v.Values[r.elements[j]]) {
				x := v.Values[r.elements[j]]
				class = uint16(x)
				if x != 0 && x != 1 {
					return fmt.Errorf("the list holds %v: %s", x, notLabelList)
				}
			}
			classes[label][position+i] = class
		}
		return nil
	})
}

// scanLabels returns each label's classes by position. It reads those that InferSchema did not keep.
func (l *loading) scanLabels(ctx context.Context, pool *work.Pool) ([][]uint16, error) {
	unread := slices.Clone(l.classes)
	for i, cached := range l.cachedLabels {
		if cached != nil {
			unread[i] = nil
		}
	}
	classes, err := scanAll[uint16](ctx, pool, l.mem, l.extent, unread)
	for i := 0; i < len(classes) && err == nil; i++ {
		if l.classes[i] == nil {
			classes[i], err = dataset.Make[uint16](l.mem, l.positions)
		} else if unread[i] == nil {
			classes[i] = l.cachedLabels[i]
		}
	}
	if err != nil {
		return nil, err
	}
	lists := labelLists(l.Columns.Labels)
	return classes, eachColumn(ctx, pool, l.spans, len(lists), func(s span, file *opened, i int) error {
		reader := file.reader()
		for part, positions := range s.parts() {
			r, err := lists[i].open(s.source, reader, part)
			if err != nil {
				return err
			}
			err = positions.inSteps(ctx, entryRows, func(position, n int) error { return r.read(classes, position, n, l.selected) })
			r.close()
			if err != nil {
				return err
			}
		}
		return nil
	})
}
