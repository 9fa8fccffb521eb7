package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"

	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
)

func showCommand(ctx context.Context, c console, args []string) error {
	flags := newFlags("show MODELS [MODEL]",
		"Prints the table of classifiers, one classifier with its metrics and conflicts, or one model with\n"+
			"its weights and witness rows. MODEL is a name from the table, a part of one such as store=7, or a\n"+
			"pattern with * and ?.",
		"  plabatch show models.parquet --verdict non-separable\n"+
			"  plabatch show models.parquet store=7/churned=true")
	names := flags.StringSlice("verdict", nil, "only the models with one of these `VERDICTS`: "+verdictChoices())
	all := flags.Bool("all", false, "print the whole table, and not only its 20 worst rows")
	asJSON := flags.Bool("json", false, "print every column as JSON: an object for a MODEL's whole name, and otherwise an array")
	args, err := flags.parse(c, args, 1, 2)
	if err != nil {
		return err
	}
	verdicts, err := parseVerdicts(*names)
	if err != nil {
		return err
	}
	file, err := modelfile.Open(ctx, args[0])
	if err != nil {
		return err
	}
	picked, err := file.Select(args[1:]...)
	if err != nil {
		return badPick(err)
	}
	if len(verdicts) > 0 {
		picked = model.Filter(picked, func(m *model.Model) bool { return slices.Contains(verdicts, m.Verdict) })
	}
	out := bufio.NewWriter(c.out)
	switch one := len(args) == 2 && len(picked) == 1 && len(picked[0].Selected) == 1; {
	case *asJSON && one && picked[0].Selected[0].Name == args[1]:
		err = showJSON(out, file.Footer, picked, "", "")
	case *asJSON && len(picked) == 0:
		err = showJSON(out, file.Footer, picked, "", "[]")
	case *asJSON:
		err = showJSON(out, file.Footer, picked, "[\n", "\n]")
	case one:
		showModel(out, file.Footer, picked[0].Classifier, picked[0].Selected[0])
	case len(picked) == 1 && picked[0].Whole() && len(picked[0].Models) > 1 && len(verdicts) == 0:
		showClassifier(out, file.Footer, picked[0].Classifier)
	default:
		showTable(out, file, picked, *all)
	}
	if err = cmp.Or(err, out.Flush()); errors.Is(err, syscall.EPIPE) && !*asJSON {
		return nil // the reader has seen enough, as head does
	}
	return err
}

func parseVerdicts(names []string) ([]model.Verdict, error) {
	var verdicts []model.Verdict
	for _, name := range names {
		if !slices.Contains(model.Verdicts, model.Verdict(name)) {
			return nil, usagef("--verdict is %q, but must be one of %s", name, verdictChoices())
		}
		verdicts = append(verdicts, model.Verdict(name))
	}
	return verdicts, nil
}

func verdictChoices() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(model.Verdicts), "[]"), " ", ", ")
}

// showJSON prints an object for each model, with start before the first and end after the last.
func showJSON(out io.Writer, footer *model.Footer, picked []model.Selection, start, end string) error {
	var rows []modelfile.Row
	for _, s := range picked {
		rows = modelfile.AppendRows(rows, footer, s.Classifier, s.Selected)
	}
	before := start
	for object, err := range modelfile.JSON(footer, rows) {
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
