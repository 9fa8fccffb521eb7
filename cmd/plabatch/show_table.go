package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
)

// showTable prints a row for each classifier that is picked whole, and for each other model picked.
// Their metrics and concerns follow.
func showTable(out io.Writer, file *model.File, picked []model.Selection) {
	var models []*model.Model
	var whole []*model.Classifier
	rows := [][]string{{"MODEL", "VERDICT", "ROWS", "ERRORS", "EPOCHS", "ACCURACY", "BASELINE"}}
	for _, s := range picked {
		if models = append(models, s.Selected...); s.Whole() {
			whole, rows = append(whole, s.Classifier), append(rows, classifierCells(file.Footer, s.Classifier))
			continue
		}
		for _, m := range s.Selected {
			rows = append(rows, append(modelCells(file.Footer, m), "-", "-"))
		}
	}
	evaluated := slices.ContainsFunc(whole, isEvaluated)
	if !evaluated {
		for i, cells := range rows {
			rows[i] = cells[:len(cells)-2] // without ACCURACY and BASELINE
		}
	}
	if len(models) > 0 {
		printColumns(out, "", rows)
		fmt.Fprintln(out)
	}
	showCounts(out, file, models)
	if evaluated {
		fmt.Fprintf(out, "ROWS and ERRORS are of training, and ACCURACY and BASELINE are on %s.\n", file.On().Rows())
	}
	if len(whole) == 1 && len(picked) == 1 {
		fmt.Fprintln(out)
		showImportances(out, file.Footer, whole[0], whole[0].Best())
		showQuality(out, file.Footer, whole[0])
		return
	}
	var totals []metrics.Metrics
	if evaluated && len(whole) == len(file.Classifiers) {
		totals = metrics.Stored(file.Footer, whole)
	}
	concerns := concernsOf(file.Footer, whole, totals)
	if totals != nil || concerns.Count > 0 {
		fmt.Fprintln(out)
	}
	printQuality(out, totals, shownFindings)
	printAttention(out, concerns, shownModels)
}

func isEvaluated(c *model.Classifier) bool { return c.Evaluation != nil && c.Evaluation.Rows > 0 }

func showCounts(out io.Writer, file *model.File, models []*model.Model) {
	all := len(file.Models())
	if len(models) < all {
		fmt.Fprintf(out, "%s of ", humanize.Comma(int64(len(models))))
	}
	fmt.Fprint(out, count(all, "model"))
	if file.Shard.Count > 1 {
		fmt.Fprintf(out, " in shard %s", file.Shard)
	}
	fmt.Fprintln(out, strings.TrimSuffix(": "+verdictCounts(models), ": "))
}

// concernsOf lists the classifiers that failed, and then those that need attention.
func concernsOf(footer *model.Footer, classifiers []*model.Classifier, totals []metrics.Metrics) (concerns finding.List) {
	var attention metrics.Attention
	for _, c := range classifiers {
		if failed := c.Failed(); failed != nil {
			concerns.AddGradedf(math.Inf(1), finding.FailedModel, c.Name, "%s", failed.Message)
		}
		attention.Add(footer, c)
	}
	attention.AddTo(&concerns, totals)
	return concerns
}

func classifierCells(footer *model.Footer, c *model.Classifier) []string {
	cells := modelCells(footer, c.Lead())
	if best := c.Best(); len(best) > 1 {
		cells = []string{c.Name, verdictCounts(best), humanize.Comma(footer.TrainingRows(c)), "-", "-"}
	}
	if c.Stale != nil {
		cells[1] += " (stale)"
	}
	if !isEvaluated(c) {
		return append(cells, "-", "-")
	}
	return append(cells, percent(c.Evaluation.Accuracy()), percent(c.Evaluation.Baseline()))
}

func modelCells(footer *model.Footer, m *model.Model) []string {
	cells := []string{m.Name, string(m.Verdict), humanize.Comma(m.Rows), "-", "-"}
	if m.Best && footer.Settings.Swept() {
		cells[1] += " (best)"
	}
	if m.Verdict != model.Failed {
		cells[3], cells[4] = humanize.Comma(m.Errors), humanize.Comma(m.Epochs)
	}
	return cells
}

func verdictCounts(models []*model.Model) string {
	counts := map[model.Verdict]int64{}
	for _, m := range models {
		counts[m.Verdict]++
	}
	return formatVerdicts(counts)
}

func formatVerdicts(counts map[model.Verdict]int64) string {
	var parts []string
	for _, verdict := range model.Verdicts {
		if counts[verdict] > 0 {
			parts = append(parts, humanize.Comma(counts[verdict])+" "+string(verdict))
		}
	}
	return strings.Join(parts, ", ")
}
