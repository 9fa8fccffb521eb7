package ingest

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/sched/work"
)

// labelTasks reads the class of each label into classes, by position. It skips the labels that skip has classes for.
func (r *Reader) labelTasks(selected dataset.Mask, classes, skip [][]uint16) (tasks []task) {
	labels := r.columns.Labels
	for i, v := range r.classes {
		if v != nil && (skip == nil || skip[i] == nil) {
			tasks = append(tasks, codesTask(v, selected, classes[i]))
		}
	}
	// The elements of one list are consecutive, and the list is decoded once for them all.
	for from, to := 0, 0; from < len(labels); from = to {
		for to < len(labels) && labels[to].Of == labels[from].Of && labels[to].Length == labels[from].Length {
			to++
		}
		if labels[from].Tag != "" {
			tasks = append(tasks, tagsTask(labels[from:to], classes[from:to]))
		} else if labels[from].IsListElement() {
			tasks = append(tasks, labelListTask(labels[from:to], selected, classes[from:to]))
		}
	}
	return tasks
}

// splitLabels learns the tags of each label that is a list of texts, splits the lists, and applies --classes.
func (in *Input) splitLabels(ctx context.Context, pool *work.Pool, typed []string) (err error) {
	labels := in.Columns.Labels
	for i := 0; i < len(labels) && err == nil; i++ {
		if len(typed) > 0 {
			err = labels[i].SetClasses(ctx, typed)
		} else if labels[i].IsListElement() {
			err = in.learnTags(ctx, pool, &labels[i])
		}
	}
	if err == nil {
		in.Columns.Labels, err = feature.SplitLabelLists(labels)
	}
	return err
}

func (in *Input) learnTags(ctx context.Context, pool *work.Pool, label *feature.Column) error {
	tags := feature.NewVocabulary(label, feature.OfClasses, feature.MaxClasses)
	err := in.eachExtent(ctx, pool, func(ctx context.Context, pool *work.Pool, e extent) error {
		return runTasks(ctx, pool, e.spans, elementsOf(tags).task(e.selected, entryRows, func(int, *feature.Entries) error { return nil }))
	})
	if err == nil {
		_, err = tags.Sort(ctx)
	}
	return err
}

func elementsOf(v *feature.Vocabulary) entrySource {
	return entrySource{v.Column.Name, func(c feature.Chunk) (feature.EntryReader, error) { return c.Elements(v) }}
}

// tagsTask sets each tag's class to whether a row's list has it. A null list has no label.
func tagsTask(labels []feature.Column, classes [][]uint16) task {
	list := &feature.Column{Name: labels[0].Of, Type: scalar.String.String()}
	for _, label := range labels {
		list.Values = append(list.Values, label.Tag)
	}
	return elementsOf(feature.FixedVocabulary(list, feature.OfLevels)).task(nil, entryRows, func(position int, e *feature.Entries) error {
		for row := range e.Rows {
			codes, absent := e.Codes[e.Starts[row]:e.Starts[row+1]], uint16(0)
			if len(codes) == 0 || codes[0] == feature.NullListCode { // a column without a type has no entries
				absent = dataset.NoClass
			}
			for tag := range classes {
				classes[tag][position+row] = absent
			}
			for _, tag := range codes {
				if int(tag) < len(classes) {
					classes[tag][position+row] = 1
				}
			}
		}
		return nil
	})
}

func labelListTask(labels []feature.Column, selected dataset.Mask, classes [][]uint16) task {
	const advice = "a label that is a list must have one length, and hold a 0 or 1 for each tag"
	length := labels[0].Length
	return vectorsTask(labels[0].Of, length, func(position int, v *columnar.Vector[float64]) error {
		skip := v.Null || !selected.Has(position)
		if !skip && len(v.Values) != length {
			return fmt.Errorf("the list has length %d, and the others %d: %s", len(v.Values), length, advice)
		}
		for i := range labels {
			classes[i][position] = dataset.NoClass
			if skip {
				continue
			}
			if x := v.Values[labels[i].Element]; x == 0 || x == 1 {
				classes[i][position] = uint16(x)
			} else if !math.IsNaN(x) {
				return fmt.Errorf("the list holds %v: %s", x, advice)
			}
		}
		return nil
	})
}

// weightsTask reads a weight column into a matrix of its own.
func weightsTask(column *feature.Column, to *denseBuilder) task {
	return denseGroup{columns: []feature.Column{{Name: column.Name}}, width: 1}.task(to)
}

// checkWeights refuses the first weight that is negative or not finite. It is given the file and row of each.
func checkWeights(column *feature.Column, weights []float64, origin func(i int) (path string, row int64)) error {
	i := slices.IndexFunc(weights, func(weight float64) bool { return !(weight >= 0 && weight <= math.MaxFloat64) })
	if i < 0 {
		return nil
	}
	what := fmt.Sprint(weights[i])
	if math.IsNaN(weights[i]) {
		what = "null or NaN"
	}
	path, row := origin(i)
	return &BadFile{path, inCell(row, column.Name, fmt.Errorf("the weight is %s, and must be finite and not negative", what))}
}

// FindClass returns the class of c that equals a value as the user typed it.
func FindClass(c feature.Column, typed string) (int, bool) {
	text, ok := c.ValueType().Canonical(typed)
	i := slices.IndexFunc(c.Values, func(class string) bool { return class == typed || ok && class == text })
	return max(i, 0), i >= 0
}

// Values returns c.Values in the column's own type.
func Values(c feature.Column) (arrow.Array, error) {
	t, err := scalar.Parse(c.Type)
	if err != nil {
		return nil, finding.BadModels.Errorf("the models file is damaged: column %q: %w", c.Name, err)
	}
	builder := t.NewBuilder(len(c.Values))
	for _, text := range c.Values {
		if err := builder.AppendText(text); err != nil {
			return nil, inColumn(c.Name, err)
		}
	}
	return builder.Array()
}
