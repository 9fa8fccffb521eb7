package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/modelfile"
)

func show(ctx context.Context, c console, args []string) error {
	flags := newFlags("show MODELS [MODEL]",
		"Prints the table of models, or one model with its weights and witness rows. MODEL is a name\n"+
			"from the table, a part of one such as store=7, or a pattern with * and ?.",
		"  plabatch show models.parquet --verdict non-separable\n"+
			"  plabatch show models.parquet store=7/churned=true")
	names := flags.StringSlice("verdict", nil, "only the models with one of these `VERDICTS`: "+verdictChoices())
	asJSON := flags.Bool("json", false, "print every column as JSON: an object for a MODEL's whole name, and otherwise an array")
	args, err := flags.parse(c, args, 1, 2)
	if err != nil {
		return err
	}
	verdicts := make([]model.Verdict, len(*names))
	for i, name := range *names {
		if verdicts[i] = model.Verdict(name); !slices.Contains(model.Verdicts, verdicts[i]) {
			return usagef("--verdict is %q, but must be one of %s", name, verdictChoices())
		}
	}
	file, err := modelfile.Open(ctx, args[0])
	if err != nil {
		return err
	}
	models, named := file.Models, len(args) == 2
	if named {
		if models, err = file.Select(args[1]); err != nil {
			return badPick(err)
		}
	}
	if len(verdicts) > 0 {
		models = withVerdicts(models, verdicts...)
	}

	out := bufio.NewWriter(c.out)
	switch one := named && len(models) == 1; {
	case *asJSON:
		err = showJSON(out, file.Footer, models, one && models[0].Name == args[1])
	case one:
		showModel(out, file.Footer, models[0])
	default:
		showTable(out, file, models)
	}
	if err = cmp.Or(err, out.Flush()); errors.Is(err, syscall.EPIPE) {
		return nil // the reader has seen enough, as head does
	}
	return err
}

func verdictChoices() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(model.Verdicts), "[]"), " ", ", ")
}

func withVerdicts(models []*model.Model, verdicts ...model.Verdict) []*model.Model {
	return slices.DeleteFunc(slices.Clone(models), func(m *model.Model) bool { return !slices.Contains(verdicts, m.Verdict) })
}

func showJSON(out io.Writer, footer *model.Footer, models []*model.Model, alone bool) error {
	before, end := "[\n", "\n]"
	if alone {
		before, end = "", ""
	} else if len(models) == 0 {
		end = "[]"
	}
	for object, err := range modelfile.JSON(footer, models) {
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(out, "%s%s", before, object); err != nil {
			return err
		}
		before = ",\n"
	}
	_, err := fmt.Fprintln(out, end)
	return err
}

// showColumns prints rows of cells in aligned columns. The caller's buffer keeps any error.
func showColumns(out io.Writer, indent string, rows [][]string) {
	aligned := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for i, cell := range cells {
			cells[i] = printable(cell)
		}
		fmt.Fprintln(aligned, indent+strings.Join(cells, "\t"))
	}
	_ = aligned.Flush()
}

func showTable(out io.Writer, file *model.File, models []*model.Model) {
	held, swept := file.Settings.Holdout > 0, len(file.Settings.Sweeps()) > 1
	rows := [][]string{{"MODEL", "VERDICT", "ROWS", "ERRORS", "ACCURACY", "BASELINE", "EPOCHS"}}
	if held {
		rows[0] = append(rows[0], "HELD OUT")
	}
	if swept {
		rows[0] = append(rows[0], "BEST")
	}
	tally := map[model.Verdict]int64{}
	for _, m := range models {
		tally[m.Verdict]++
		cells := []string{m.Name, string(m.Verdict), humanize.Comma(m.Rows), "-", "-", "-", "-"}
		if m.Verdict != model.Failed {
			copy(cells[3:], []string{humanize.Comma(m.Errors), shareRight(m.Errors, m.Rows), percent(m.Baseline()), humanize.Comma(m.Epochs)})
		}
		if held {
			cells = append(cells, shareRight(m.HoldoutErrors, m.HoldoutRows))
		}
		if swept && m.Best {
			cells = append(cells, "best")
		} else if swept {
			cells = append(cells, "-")
		}
		rows = append(rows, cells)
	}
	if len(models) > 0 {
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
	separator := ":"
	for _, verdict := range model.Verdicts {
		if tally[verdict] > 0 {
			fmt.Fprintf(out, "%s %s %s", separator, humanize.Comma(tally[verdict]), verdict)
			separator = ","
		}
	}
	fmt.Fprintln(out)
}

func shareRight(errors, rows int64) string {
	if rows <= 0 {
		return "-"
	}
	return percent(float64(rows-errors) / float64(rows))
}

func showModel(out io.Writer, footer *model.Footer, m *model.Model) {
	fmt.Fprintf(out, "%s: %s\n\n%s\n\n", printable(m.Name), m.Verdict, verdictMeaning(m))
	showColumns(out, "  ", modelFacts(footer, m))
	if len(m.Witness) > 0 {
		fmt.Fprintf(out, "\nWitness\n\nNo plane separates these %s, even with all other rows left out, and none of them can be\n"+
			"spared. If you expected a clean split, look among them for a wrong label, a repeated row or a\n"+
			"feature that the data lacks. Other rows may conflict too. Rows count from 0 in their file.\n\n", count(len(m.Witness), "row"))
		rows := [][]string{{"FILE", "ROW"}}
		for _, w := range m.Witness {
			rows = append(rows, []string{w.File, strconv.FormatInt(w.Row, 10)})
		}
		if id := footer.Columns.ID; id != nil {
			rows[0] = append(rows[0], "ID ("+id.Name+")")
			for i, w := range m.Witness {
				rows[i+1] = append(rows[i+1], w.ID)
			}
		}
		showColumns(out, "  ", rows)
	}
	if m.Verdict != model.Failed {
		fmt.Fprint(out, "\nWeights, in the input's units\n\n")
		showColumns(out, "  ", weightRows(footer, m))
	}
}

func verdictMeaning(m *model.Model) string {
	switch m.Verdict {
	case model.Separable:
		meaning := "These weights put every training row on its own side, in exact arithmetic."
		if m.Underdetermined() {
			meaning += fmt.Sprintf("\nThat means little here: with %s, almost any labels of %s can be separated.",
				count(len(m.W), "feature"), count(m.Rows, "row"))
		}
		if m.SeparatingFeature != "" {
			meaning += fmt.Sprintf("\nThe feature %q separates the classes alone, which is usually a leak.", m.SeparatingFeature)
		}
		return meaning
	case model.NonSeparable:
		return "No plane puts every training row on its own side, so more epochs cannot remove every error.\nThe witness rows prove it."
	case model.LikelyNonSeparable:
		return "These weights leave errors, but neither a separating plane nor a proof that there is none was\n" +
			"found. No plane has a wider margin than the margin bound. Train with --prove full to settle it."
	case model.SingleClass:
		return "The training rows hold one class, so this model gives the same answer for every row."
	}
	return "This model has no weights: " + printable(m.Message)
}

func modelFacts(footer *model.Footer, m *model.Model) [][]string {
	var facts [][]string
	add := func(known bool, name, format string, args ...any) {
		if known {
			facts = append(facts, []string{name, fmt.Sprintf(format, args...)})
		}
	}
	add(!m.File.Null, "file", "%s", m.File.Text)
	add(len(m.Key) > 0, "group", "%s", footer.GroupName(dataset.Value{Null: true}, m.Key))
	add(true, "label", "%s", m.Label)
	add(true, "positive", "%s (a score of 0 or more)", m.Positive)
	add(!m.Negative.Null, "negative", "%s", m.Negative.Text)
	add(m.Negative.Null, "negative", "any other class")
	add(true, "rows", "%s, of which %s positive", humanize.Comma(m.Rows), humanize.Comma(m.Positives))
	add(m.Dropped > 0, "dropped", "%s", count(m.Dropped, "row"))
	if m.Verdict == model.Failed {
		return facts
	}
	add(true, "errors", "%s (%s right; the larger class is %s)", humanize.Comma(m.Errors), shareRight(m.Errors, m.Rows), percent(m.Baseline()))
	add(m.HoldoutRows > 0, "held out", "%s in %s (%s right)",
		count(m.HoldoutErrors, "error"), count(m.HoldoutRows, "row"), shareRight(m.HoldoutErrors, m.HoldoutRows))
	add(m.Stop != "", "training", "%s after %s and %s", m.Stop, count(m.Epochs, "epoch"), count(m.Updates, "update"))
	add(len(m.Mistakes) > 0, "mistakes", "%s", mistakesInBrief(m))
	add(m.Source != "", "source", "%s", m.Source)
	add(true, "settings", "seed %d, eta %v, margin %v", m.Seed, m.Eta, m.Margin)
	add(m.Best && len(footer.Settings.Sweeps()) > 1, "sweep", "the best, which predict uses")
	add(!math.IsNaN(m.Loss), "loss", "%.6g", m.Loss)
	add(!math.IsNaN(m.MinMargin), "least margin", "%.6g", m.MinMargin)
	add(!math.IsNaN(m.MarginBound), "margin bound", "%v", m.MarginBound) // fewer digits could round it inward
	add(m.Message != "", "note", "%s", m.Message)
	return facts
}

func mistakesInBrief(m *model.Model) string {
	return fmt.Sprintf("%s in the first epoch, %s in the last", humanize.Comma(m.Mistakes[0]), humanize.Comma(m.Mistakes[len(m.Mistakes)-1]))
}

func weightRows(footer *model.Footer, m *model.Model) [][]string {
	// A space in place of a plus keeps the digits in line.
	number := func(x float64) string { return fmt.Sprintf("% v", x) }
	rows := [][]string{{"FEATURE", " WEIGHT"}}
	if len(m.Fill) > 0 {
		rows[0] = append(rows[0], " IF MISSING")
	}
	for j, name := range footer.Features() {
		cells := []string{name, number(m.W[j])}
		if j < len(m.Fill) {
			cells = append(cells, number(m.Fill[j]))
		}
		rows = append(rows, cells)
	}
	return append(rows, []string{"(bias)", number(m.Bias)})
}
