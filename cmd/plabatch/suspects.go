package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/diagnose/suspect"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
	"plabatch/internal/model/tablefile"
	"plabatch/internal/store"
)

// Without --top a ranking keeps defaultSuspects rows, and prints shownSuspects of them.
const defaultSuspects, maxSuspects, shownSuspects = 100_000, 10_000_000, 10

func suspectsCommand(ctx context.Context, c console, args []string) (err error) {
	flags := newFlags("suspects MODELS INPUT... [flags]",
		"Ranks the rows whose labels are most likely wrong, by models like those of the file that did not\n"+
			"train on them. The score is their probability that such a row has another class.",
		"  plabatch suspects models.parquet sales/\n"+
			"  plabatch suspects models.parquet sales/ --top 500 --out suspects.parquet")
	top := flags.Int("top", 0, "keep the `N` rows with the highest scores (default: those predicted to be of another class, up to "+
		humanize.Comma(defaultSuspects)+")")
	out := flags.String("out", "", "write the rows to a Parquet or .csv `FILE`; it can replace only earlier suspects")
	var inputs store.Inputs
	flags.encodingFlag(&inputs)
	resources := resourceFlags(flags)
	asJSON := flags.Bool("json", false, "print the rows as JSON")
	quiet := flags.Bool("quiet", false, "print nothing but errors, and what --json asks for")
	if args, err = flags.parse(c, args, 2, many); err != nil {
		return err
	}
	limits, shown := suspect.Limits{Top: defaultSuspects}, shownSuspects
	if flags.Changed("top") {
		if *top < 1 || *top > maxSuspects {
			return usagef("--top must be from 1 to %d", maxSuspects)
		}
		limits = suspect.Limits{Top: *top, Agreed: true}
		if !flags.Changed("out") {
			shown = *top
		}
	}
	res, err := resources.open()
	if err != nil {
		return err
	}
	defer res.Memory.Close()
	var output *store.Output
	if flags.Changed("out") {
		if output, err = claimOutFile(ctx, *out, store.SuspectsKey); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, output.Close()) }()
	}
	models, err := modelfile.Open(ctx, args[0])
	if err != nil {
		return err
	}
	inputs.Paths = args[1:]
	files, err := inputs.List(ctx)
	if err != nil {
		return err
	}
	ranking, err := suspect.Rank(ctx, res, models, files, limits)
	switch {
	case err != nil:
		return err
	case ranking.Failed.Count > 0:
		return findingsError(exitSomeFailed, "cannot check the rows of "+count(ranking.Failed.Count, "classifier"), ranking.Failed)
	case ranking.Checked == 0:
		return finding.NoRows.Errorf("there is nothing to check: no labelled row has others in its group to train on")
	}
	write := func(to io.Writer) error {
		return ranking.WriteTable(tablefile.Destination{Writer: to, AsCSV: isCSVName(*out)})
	}
	return publishAfter(ctx, output, write, func() error {
		if *asJSON {
			return printJSON(c.out, ranking)
		}
		if *quiet {
			return nil
		}
		text := bufio.NewWriter(c.out)
		printSuspects(text, models.Footer, ranking, shown, *out)
		return text.Flush()
	})
}

func printSuspects(to io.Writer, footer *model.Footer, ranking *suspect.Ranking, shown int, out string) {
	fmt.Fprintf(to, "models that did not train on them contradict %s of %s (%s)\n",
		humanize.Comma(ranking.Contradicted), count(ranking.Checked, "label"), percent(float64(ranking.Contradicted)/float64(ranking.Checked)))
	if len(ranking.Rows) > 0 {
		fmt.Fprintln(to)
		printColumns(to, "", suspectCells(footer, ranking.Rows[:min(shown, len(ranking.Rows))]))
	}
	if out != "" {
		fmt.Fprintf(to, "wrote %s to %s\n", count(len(ranking.Rows), "row"), printable(out))
	} else if more := len(ranking.Rows) - shown; more > 0 {
		fmt.Fprintf(to, "and %s more; --top prints more, and --out writes them\n", humanize.Comma(int64(more)))
	}
}

func suspectCells(footer *model.Footer, rows []suspect.Row) [][]string {
	const idCell = 2
	cells := [][]string{{"FILE", "ROW", "ID", "CLASSIFIER", "GIVEN", "PREDICTED", "SCORE"}}
	for _, row := range rows {
		predicted := "another class"
		if row.Predicted != nil {
			predicted = *row.Predicted
		}
		score := fmt.Sprintf("%.4f", min(row.Score, 0.9999)) // never rounded up to certainty
		cells = append(cells, []string{row.File, strconv.FormatInt(row.Row, 10), row.ID, row.Classifier, row.Given, predicted, score})
	}
	if footer.Columns.ID == nil {
		for i := range cells {
			cells[i] = slices.Delete(cells[i], idCell, idCell+1)
		}
	}
	return cells
}
