package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"sort"
	"strconv"

	"github.com/dustin/go-humanize"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/model"
)

// showModel prints the page of one model of a classifier.
func showModel(out io.Writer, footer *model.Footer, c *model.Classifier, m *model.Model) {
	footer = footer.Of(c)
	fmt.Fprintf(out, "%s: %s\n\n%s\n\n", shortened(printable(m.Name)), m.Verdict, verdictMeaning(m))
	showImportances(out, footer, c, []*model.Model{m})
	printColumns(out, "  ", modelFacts(footer, c, m))
	if m.Best && m.Verdict != model.Failed && len(c.Best()) == 1 {
		fmt.Fprintln(out)
		showQuality(out, footer, c)
	}
	if m.Verdict != model.Failed {
		fmt.Fprint(out, "\nWeights, in the input's units; --json has every digit\n\n")
		shown := shownTerms(footer, m)
		printColumns(out, "  ", weightRows(footer, &c.Transform, m, shown))
		if more := len(m.W) - len(shown); more > 0 {
			fmt.Fprintf(out, "\nand %s; --json has them all\n", count(more, "smaller weight"))
		}
	}
	if len(m.Witness) > 0 {
		fmt.Fprintf(out, "\nWitness\n\nNo plane separates these %s, even with all other rows left out, and the set is\n"+
			"minimal. They are a proof, and other rows may conflict too: to find wrong labels, run plabatch\n"+
			"suspects. Rows count from 0 in their file.\n\n", count(len(m.Witness), "row"))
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
		printColumns(out, "  ", rows)
	}
}

func verdictMeaning(m *model.Model) string {
	switch m.Verdict {
	case model.Separable:
		meaning := "These weights put every training row on its own side, in exact arithmetic."
		if m.Underdetermined() {
			meaning += fmt.Sprintf("\nThat means little here: with %s, almost any labels of %s can be separated.",
				count(m.Nonzero(), "weight"), count(m.Rows, "row"))
		}
		if m.SeparatingFeature != "" {
			meaning += fmt.Sprintf("\nThe feature %q separates its rows alone.", m.SeparatingFeature)
		}
		return meaning
	case model.NonSeparable:
		return "No plane puts every training row on its own side, so more epochs cannot remove every error.\nThe witness rows prove it."
	case model.LikelyNonSeparable:
		return "These weights leave errors, but neither a separating plane nor a proof that there is none was\n" +
			"found. No plane has a wider margin than the margin bound. Train with --prove full to decide it."
	case model.SingleClass:
		return "The training rows hold one class, so this model predicts the same class for every row."
	}
	return "This model has no weights: " + printable(m.Message)
}

func modelFacts(footer *model.Footer, c *model.Classifier, m *model.Model) [][]string {
	var facts [][]string
	add := func(known bool, name, format string, args ...any) {
		if known {
			facts = append(facts, []string{name, fmt.Sprintf(format, args...)})
		}
	}
	add(!c.File.Null, "file", "%s", c.File.Text)
	add(c.Fallback, "group", "every group that has no classifier of its own")
	add(len(c.Key) > 0 && !c.Fallback, "group", "%s", footer.GroupName(dataset.Value{Null: true}, c.Key))
	label, negative := footer.Columns.Labels[c.Label], "any other class"
	if m.Negative != dataset.Rest {
		negative = label.Values[m.Negative]
	}
	add(true, "label", "%s", label.Name)
	add(true, "positive", "%s (a score of 0 or more)", label.Values[m.Positive])
	add(true, "negative", "%s", negative)
	add(true, "rows", "%s, of which %s positive", humanize.Comma(m.Rows), humanize.Comma(m.Positives))
	add(m.Dropped > 0, "dropped", "%s", count(m.Dropped, "row"))
	if m.Verdict == model.Failed {
		return facts
	}
	add(true, "errors", "%s of the training rows", humanize.Comma(m.Errors))
	add(m.Stop != "", "training", "%s after %s and %s", m.Stop, count(m.Epochs, "epoch"), count(m.Updates, "update"))
	if last := len(m.Mistakes) - 1; last >= 0 {
		add(true, "mistakes", "%s in the first epoch, %s in the last", humanize.Comma(m.Mistakes[0]), humanize.Comma(m.Mistakes[last]))
	}
	add(m.Predictor != nil, "predictor", "predict uses the PREDICTOR weights below, and not the audited ones")
	add(footer.Settings.Threshold != "", "threshold", "%s", footer.Settings.Threshold)
	add(m.Source != "", "source", "%s", m.Source)
	add(true, "settings", "seed %d, eta %v, margin %v", m.Seed, m.Eta, m.Margin)
	add(m.Best && footer.Settings.Swept(), "sweep", "the best, which predict uses")
	add(!math.IsNaN(m.Loss), "loss", "%.6g", m.Loss)
	add(!math.IsNaN(m.MinMargin), "min margin", "%.6g", m.MinMargin)
	add(!math.IsNaN(m.MarginBound), "margin bound", "%v", m.MarginBound) // fewer digits could round it inward
	add(m.Message != "", "note", "%s", m.Message)
	return facts
}

// shownTerms returns the indices of the weights to print. A vocabulary or random units can make a great
// many, and of those it then takes the largest that predict uses.
func shownTerms(footer *model.Footer, m *model.Model) []int {
	const most, largest = 200, 30
	indices := make([]int, len(m.W))
	for j := range indices {
		indices[j] = j
	}
	made := indices[len(m.W)-len(m.Sparse)-footer.Settings.Units:]
	if len(made) <= most {
		return indices
	}
	weights := m.Predicting().W
	slices.SortStableFunc(made, func(a, b int) int { return cmp.Compare(math.Abs(weights[b]), math.Abs(weights[a])) })
	return indices[:len(indices)-len(made)+largest]
}

func weightRows(footer *model.Footer, t *feature.Transform, m *model.Model, indices []int) [][]string {
	// A space in place of a plus keeps the digits in line.
	number := func(x float64) string { return fmt.Sprintf("% .5g", x) }
	rows := [][]string{{"FEATURE", " WEIGHT"}}
	if m.Predictor != nil {
		rows[0] = append(rows[0], " PREDICTOR")
	}
	if t.Starts != nil {
		rows[0] = append(rows[0], "RAMP")
	} else if len(t.Fill) > 0 {
		rows[0] = append(rows[0], " IF MISSING")
	}
	dense := footer.DenseTerms()
	for _, j := range indices {
		cells := []string{footer.TermName(dense, m, j), number(m.W[j])}
		if m.Predictor != nil {
			cells = append(cells, number(m.Predictor.W[j]))
		}
		if feature := sort.SearchInts(t.Starts, j+1) - 1; t.Starts != nil && t.KnotsOf(feature) != nil {
			knots := t.KnotsOf(feature)[j-t.Starts[feature]:]
			cells = append(cells, fmt.Sprintf("%.5g to %.5g", knots[0], knots[1]))
		} else if t.Starts == nil && j < len(t.Fill) {
			cells = append(cells, number(t.Fill[j]))
		}
		rows = append(rows, cells)
	}
	bias := []string{"(bias)", number(m.Bias)}
	if m.Predictor != nil {
		bias = append(bias, number(m.Predictor.Bias))
	}
	return append(rows, bias)
}
