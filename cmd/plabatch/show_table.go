package main

import (
	"cmp"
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

// tableRow is a row of show's table. The lower its quality, the sooner it is shown.
type tableRow struct {
	cells   []string
	quality float64
}

// showTable prints a row for each classifier that is picked whole, and for each other model picked. Past a screenful the worst
// come first, and the rest only with all. Their metrics and concerns follow.
func showTable(out io.Writer, file *model.File, picked []model.Selection, all bool) {
	var models []*model.Model
	var whole []*model.Classifier
	var table []tableRow
	for _, s := range picked {
		if models = append(models, s.Selected...); s.Whole() {
			whole, table = append(whole, s.Classifier), append(table, tableRow{classifierCells(file.Footer, s.Classifier), qualityOf(s.Classifier)})
			continue
		}
		for _, m := range s.Selected {
			table = append(table, tableRow{append(modelCells(file.Footer, m), "-", "-"), trainingAccuracy(m)})
		}
	}
	hidden := 0
	if len(table) > shownModels {
		if slices.SortStableFunc(table, func(a, b tableRow) int { return cmp.Compare(a.quality, b.quality) }); !all {
			table, hidden = table[:shownModels], len(table)-shownModels
		}
	}
	rows := [][]string{{"MODEL", "VERDICT", "ROWS", "ERRORS", "EPOCHS", "ACCURACY", "BASELINE"}}
	for _, row := range table {
		rows = append(rows, row.cells)
	}
	evaluated := slices.ContainsFunc(whole, isEvaluated)
	if !evaluated {
		for i, cells := range rows {
			rows[i] = cells[:len(cells)-2] // without ACCURACY and BASELINE
		}
	}
	if len(models) > 0 {
		if printColumns(out, "", rows); hidden > 0 {
			fmt.Fprintf(out, "and %s more; --all prints them\n", humanize.Comma(int64(hidden)))
		}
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
	if all {
		printAttention(out, concerns, many)
	} else {
		printAttention(out, concerns, shownFindings)
	}
}

// qualityOf is a classifier's accuracy, less 1 if it is stale. One that failed has the least.
func qualityOf(c *model.Classifier) float64 {
	quality := trainingAccuracy(c.Lead())
	switch {
	case c.Failed() != nil:
		return math.Inf(-1)
	case isEvaluated(c):
		quality = c.Evaluation.Accuracy()
	case c.Evaluation != nil: // it has no held-out rows
		quality = 1
	}
	if c.Stale != nil {
		quality--
	}
	return quality
}

// trainingAccuracy is NaN, which sorts first, for a model that failed.
func trainingAccuracy(m *model.Model) float64 {
	if m.Verdict == model.Failed {
		return math.NaN()
	}
	return 1 - float64(m.Errors)/float64(m.Rows)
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
