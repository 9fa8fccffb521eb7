package ingest

import (
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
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
		if labels[from].IsListElement() {
			tasks = append(tasks, labelListTask(labels[from:to], selected, classes[from:to]))
		}
	}
	return tasks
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
