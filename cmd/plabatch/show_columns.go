package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// showImportances prints the columns that matter most to some models of a classifier, if the file can tell.
func showImportances(out io.Writer, footer *model.Footer, c *model.Classifier, models []*model.Model) {
	const shown, maxModels = 10, 100
	models = slices.DeleteFunc(slices.Clone(models), func(m *model.Model) bool { return !m.HasBoundary() })
	if !footer.Explainable(c) || len(models) == 0 {
		return
	}
	var sample []*model.Model
	for i := range dataset.Sample(len(models), maxModels) {
		sample = append(sample, models[i])
	}
	all, rows := model.NewExplainer(footer.Of(c)).Importances(c, sample), [][]string{{"COLUMN", "EFFECT"}}
	if len(models) == 1 {
		rows[0] = append(rows[0], "FOR "+footer.Classes(c)[models[0].Positive])
	}
	var squares float64
	for _, column := range all {
		squares += column.Effect * column.Effect
	}
	for _, column := range all[:min(shown, len(all))] {
		rows = append(rows, []string{column.Column, fmt.Sprintf("%.2f", column.Effect/cmp.Or(math.Sqrt(squares), 1)), column.Favoured}[:len(rows[0])])
	}
	fmt.Fprint(out, "Columns by effect: how far each moves the score, where all together move it by 1\n\n")
	printColumns(out, "  ", rows)
	if len(all) > shown {
		fmt.Fprintf(out, "  and %s with less\n", count(len(all)-shown, "column"))
	}
	fmt.Fprintln(out)
}
