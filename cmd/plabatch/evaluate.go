package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"

	"plabatch/internal/classify"
	"plabatch/internal/classify/predict"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
	"plabatch/internal/model/tablefile"
	"plabatch/internal/store"
)

func evaluateCommand(ctx context.Context, c console, args []string) (err error) {
	flags := newFlags("evaluate MODELS INPUT... [flags]",
		"Scores the models on labelled rows, from predict's predictions: for each label over\n"+
			"all its groups, and with --out for each group.",
		"  plabatch evaluate models.parquet november/\n"+
			"  plabatch evaluate models.parquet november/ --json --out by-group.parquet")
	out := flags.String("out", "", "write a row for each classifier to a Parquet or .csv `FILE`; it can replace only an earlier evaluation")
	var inputs store.Inputs
	flags.encodingFlag(&inputs)
	workers := workersFlag(flags)
	asJSON := flags.Bool("json", false, "print the metrics as JSON")
	quiet := flags.Bool("quiet", false, "print nothing but errors on standard error")
	if args, err = flags.parse(c, args, 2, many); err != nil {
		return err
	}
	pool, err := newPool(*workers)
	if err != nil {
		return err
	}
	var output *store.Output
	if flags.Changed("out") {
		if output, err = claimOutFile(ctx, *out, store.EvaluationKey); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, output.Close()) }()
	}
	predictor, files, err := openPredictor(ctx, args, inputs, predict.Options{Want: classify.Want{Probabilities: true}})
	if err != nil {
		return err
	}
	result, err := metrics.Input(ctx, pool, predictor, files)
	if errors.Is(err, predict.ErrChoice) {
		return finding.Mismatch.Errorf("these are models of single files, and no input has the name of one")
	} else if err != nil {
		return err
	}
	if !*quiet {
		describeCounts(c.err, predictor, result.Summary, "left out")
	}
	writeTable := func(to io.Writer) error {
		return result.WriteTable(tablefile.Destination{Writer: to, AsCSV: isCSVName(*out)}, predictor.Footer)
	}
	return publishAfter(ctx, output, writeTable, func() error {
		if *asJSON {
			return printJSON(c.out, result)
		}
		text := bufio.NewWriter(c.out)
		printQuality(text, result.Evaluation, many)
		printWorstGroups(text, result.Classifiers)
		return text.Flush()
	})
}

func hasSeveralGroups(classifiers []*model.Classifier) bool {
	return slices.ContainsFunc(classifiers, func(c *model.Classifier) bool {
		return c.Label == classifiers[0].Label && c.Name != classifiers[0].Name
	})
}

// printWorstGroups lists the classifiers that fall furthest short of their baselines, by the rows that this costs.
func printWorstGroups(to io.Writer, classifiers []*model.Classifier) {
	if !hasSeveralGroups(classifiers) {
		return
	}
	const shown = 10
	gain := func(c *model.Classifier) float64 {
		_, right, baseline := c.Evaluation.Weights()
		return right - baseline
	}
	sorted := slices.Clone(classifiers)
	slices.SortStableFunc(sorted, func(a, b *model.Classifier) int { return cmp.Compare(gain(a), gain(b)) })
	rows := [][]string{{"CLASSIFIER", "INPUT ROWS", "ACCURACY", "BASELINE"}}
	for _, c := range sorted[:min(shown, len(sorted))] {
		e := c.Evaluation
		rows = append(rows, []string{c.Name, humanize.Comma(e.Rows), percent(e.Accuracy()), percent(e.Baseline())})
	}
	fmt.Fprintln(to)
	printColumns(to, "", rows)
	if more := len(sorted) - shown; more > 0 {
		fmt.Fprintf(to, "and %s that gain more over their baselines; --out writes them all\n", count(more, "classifier"))
	}
}
