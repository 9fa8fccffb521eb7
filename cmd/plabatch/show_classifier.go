package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"

	"plabatch/internal/dataset"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
)

// A classifier's page lists up to these many models, and gives the confusion matrix of up to these many classes.
const shownModels, shownConfusion = 20, 12

// showClassifier prints the page of a classifier that has several models.
func showClassifier(out io.Writer, footer *model.Footer, c *model.Classifier) {
	best := c.Best()
	made := "a model for each class"
	switch {
	case len(best) == 1:
		made = "the best model of a sweep"
	case c.Lead().Negative != dataset.Rest:
		made = "a model for each pair of classes"
	}
	fmt.Fprintf(out, "%s: one classifier, with %s\n\n", shortened(printable(c.Name)), made)
	showImportances(out, footer, c, best)
	printRow(out, "models", "%s: %s", humanize.Comma(int64(len(best))), verdictCounts(best))
	if conflicts := footer.Conflicts(c); conflicts != nil {
		printRow(out, "conflicts", "%s", listed(conflicts, shownFindings))
	}
	replaced := slices.DeleteFunc(slices.Clone(best), func(m *model.Model) bool { return m.Predictor == nil })
	if len(replaced) > 0 {
		printRow(out, "predictor", "predict uses other weights than the audited ones for %s, since they do better on new rows",
			count(len(replaced), "model"))
	}
	showQuality(out, footer, c)

	shown := c.Models
	if len(c.Models) > shownModels {
		shown = slices.SortedStableFunc(slices.Values(best), func(a, b *model.Model) int { return cmp.Compare(b.Errors, a.Errors) })
		shown = shown[:min(len(shown), shownModels)]
	}
	rows := [][]string{{"MODEL", "VERDICT", "ROWS", "ERRORS", "EPOCHS"}}
	for _, m := range shown {
		rows = append(rows, modelCells(footer, m))
	}
	fmt.Fprintln(out)
	printColumns(out, "", rows)
	if more := len(c.Models) - len(shown); more > 0 {
		fmt.Fprintf(out, "and %s more, which --verdict or a pattern lists\n", humanize.Comma(int64(more)))
	}
}

// showQuality prints a classifier's metrics and concerns.
func showQuality(out io.Writer, footer *model.Footer, c *model.Classifier) {
	var all metrics.Metrics
	if c.Evaluation != nil {
		all = metrics.Of(footer, c)
		printQuality(out, []metrics.Metrics{all}, 1)
	} else if c.Failed() == nil {
		printRow(out, "accuracy", "not in this file; plabatch evaluate gives it")
	}
	for _, concern := range metrics.Concerns(footer, c) {
		printRow(out, "attention", "%s", concern.Reason)
	}
	if all.Accuracy == nil || len(all.Classes) > model.MaxPairClasses {
		return
	}
	confusion := all.Confusion.Dense()
	rows := [][]string{{"CLASS", "PRECISION", "RECALL"}}
	for class, name := range all.Classes {
		cells := []string{name, percent(all.Precision[class]), percent(all.Recall[class])}
		if len(all.Classes) <= shownConfusion {
			rows[0] = append(rows[0], "AS "+name)
			for _, weight := range confusion[class] {
				cells = append(cells, weighed(weight))
			}
		}
		rows = append(rows, cells)
	}
	fmt.Fprintln(out)
	printColumns(out, "", rows)
}
