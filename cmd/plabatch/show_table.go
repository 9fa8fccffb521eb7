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
// Their figures and concerns follow.
func showTable(out io.Writer, file *model.File, models []*model.Model) {
	rows, whole := tableRows(file, models)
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
	if len(whole) == 1 && len(whole[0]) == len(models) {
		fmt.Fprintln(out)
		showQuality(out, file.Footer, whole[0])
		return
	}
	var totals []metrics.Metrics
	if evaluated && len(models) == len(file.Models) {
		totals = metrics.Stored(file)
	}
	concerns := concernsOf(file.Footer, whole, totals)
	if totals != nil || concerns.Count > 0 {
		fmt.Fprintln(out)
	}
	printQuality(out, totals, shownFindings)
	printAttention(out, concerns, shownModels)
}

// tableRows returns the table's heading and rows, and the classifiers of which every model is picked.
func tableRows(file *model.File, models []*model.Model) (rows [][]string, whole []model.Records) {
	picked := make(map[*model.Model]bool, len(models))
	for _, m := range models {
		picked[m] = true
	}
	rows = [][]string{{"MODEL", "VERDICT", "ROWS", "ERRORS", "EPOCHS", "ACCURACY", "BASELINE"}}
	indices := file.ClassIndices()
	for records := range file.Classifiers() {
		if !slices.ContainsFunc(records, func(m *model.Model) bool { return !picked[m] }) {
			whole = append(whole, records)
			rows = append(rows, classifierCells(file.Footer, indices, records))
			continue
		}
		for _, m := range records {
			if picked[m] {
				rows = append(rows, append(modelCells(file.Footer, m), "-", "-"))
			}
		}
	}
	return rows, whole
}

func isEvaluated(records model.Records) bool {
	e := records.Lead().Evaluation
	return e != nil && e.Rows > 0
}

func showCounts(out io.Writer, file *model.File, models []*model.Model) {
	if len(models) < len(file.Models) {
		fmt.Fprintf(out, "%s of ", humanize.Comma(int64(len(models))))
	}
	fmt.Fprint(out, count(len(file.Models), "model"))
	if file.Shard.Count > 1 {
		fmt.Fprintf(out, " in shard %s", file.Shard)
	}
	fmt.Fprintln(out, strings.TrimSuffix(": "+verdictCounts(models), ": "))
}

// concernsOf lists the classifiers that failed, and then those that need attention.
func concernsOf(footer *model.Footer, classifiers []model.Records, totals []metrics.Metrics) (concerns finding.List) {
	var attention metrics.Attention
	for _, records := range classifiers {
		name := footer.ClassifierName(records.Lead())
		if failed := records.Failed(); failed != nil {
			concerns.AddGradedf(math.Inf(1), name, "%s", failed.Message)
		}
		attention.Add(footer, name, records)
	}
	attention.AddTo(&concerns, totals)
	return concerns
}

func classifierCells(footer *model.Footer, indices []model.ClassIndices, records model.Records) []string {
	lead := records.Lead()
	cells := modelCells(footer, lead)
	if best := records.Best(); len(best) > 1 {
		training := records.TrainingRows(indices[footer.LabelIndex(lead.Label)])
		cells = []string{footer.ClassifierName(lead), verdictCounts(best), humanize.Comma(training), "-", "-"}
	}
	if !isEvaluated(records) {
		return append(cells, "-", "-")
	}
	return append(cells, percent(lead.Evaluation.Accuracy()), percent(lead.Evaluation.Baseline()))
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
