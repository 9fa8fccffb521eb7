package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"plabatch/internal/evaluate"
	"plabatch/internal/finding"
	"plabatch/internal/model"
)

// showColumns prints rows of cells in aligned columns. The caller's buffer keeps any error.
func showColumns(out io.Writer, indent string, rows [][]string) {
	aligned := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for i, cell := range cells {
			cells[i] = shortened(printable(cell)) // every row is padded to the longest
		}
		fmt.Fprintln(aligned, indent+strings.Join(cells, "\t"))
	}
	_ = aligned.Flush()
}

// showTable prints a row for each classifier that is picked whole, and for each other model picked.
// Their figures and concerns follow.
func showTable(out io.Writer, file *model.File, models []*model.Model) {
	picked := make(map[*model.Model]bool, len(models))
	for _, m := range models {
		picked[m] = true
	}
	rows := [][]string{{"MODEL", "VERDICT", "ROWS", "ERRORS", "EPOCHS", "ACCURACY", "BASELINE"}}
	places, judged := file.ClassPlaces(), false
	var attention evaluate.Attention
	var concerns finding.List
	var whole []model.Records
	for records := range file.Classifiers() {
		if slices.ContainsFunc(records, func(m *model.Model) bool { return !picked[m] }) {
			for _, m := range records {
				if picked[m] {
					rows = append(rows, append(modelCells(file.Footer, m), "-", "-"))
				}
			}
			continue
		}
		lead := records.Lead()
		whole = append(whole, records)
		if failed := records.Failed(); failed != nil {
			concerns.AddGradedf(math.Inf(1), file.ClassifierName(lead), "%s", failed.Message)
		}
		attention.Add(file.Footer, file.ClassifierName(lead), records)
		cells := modelCells(file.Footer, lead)
		if best := records.Best(); len(best) > 1 {
			training := records.TrainingRows(places[file.LabelIndex(lead.Label)])
			cells = []string{file.ClassifierName(lead), verdictCounts(best), humanize.Comma(training), "-", "-"}
		}
		if e := lead.Evaluation; e != nil && e.Rows > 0 {
			cells, judged = append(cells, percent(e.Accuracy()), percent(e.Baseline())), true
		} else {
			cells = append(cells, "-", "-")
		}
		rows = append(rows, cells)
	}
	if len(models) > 0 {
		for i := 0; i < len(rows) && !judged; i++ {
			rows[i] = rows[i][:len(rows[i])-2]
		}
		showColumns(out, "", rows)
		fmt.Fprintln(out)
	}
	if len(models) < len(file.Models) {
		fmt.Fprintf(out, "%s of ", humanize.Comma(int64(len(models))))
	}
	fmt.Fprint(out, count(len(file.Models), "model"))
	if file.Shard.Count > 1 {
		fmt.Fprintf(out, " in shard %s", file.Shard)
	}
	fmt.Fprintln(out, strings.TrimSuffix(": "+verdictCounts(models), ": "))
	if judged {
		fmt.Fprintf(out, "ROWS and ERRORS are of training, and ACCURACY and BASELINE are on %s.\n", file.On().Rows())
	}
	if len(whole) == 1 && len(rows) == 2 {
		fmt.Fprintln(out)
		showQuality(out, file.Footer, whole[0])
		return
	}
	attention.AddTo(&concerns)
	totals := judged && len(models) == len(file.Models)
	if totals || concerns.Count > 0 {
		fmt.Fprintln(out)
	}
	if totals {
		printQuality(out, evaluate.Stored(file), shownFindings)
	}
	printAttention(out, concerns, shownModels)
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
	return spellVerdicts(counts)
}

func spellVerdicts(counts map[model.Verdict]int64) string {
	var parts []string
	for _, verdict := range model.Verdicts {
		if counts[verdict] > 0 {
			parts = append(parts, humanize.Comma(counts[verdict])+" "+string(verdict))
		}
	}
	return strings.Join(parts, ", ")
}
