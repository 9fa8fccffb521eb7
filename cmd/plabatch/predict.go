package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/dustin/go-humanize"

	"plabatch/internal/classify"
	"plabatch/internal/classify/predict"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model/modelfile"
	"plabatch/internal/model/tablefile"
	"plabatch/internal/store"
)

func predictCommand(ctx context.Context, c console, args []string) (err error) {
	flags := newFlags("predict MODELS INPUT... --out FILE",
		"Writes <label>_prediction and <label>_score for each row, in the input's order, and after\n"+
			"train --folds also <label>_probability. Each row goes to the models of its own group and file.\n"+
			"A row that has none gets null.",
		"  plabatch predict models.parquet new/ --keep customer --out predictions.parquet\n"+
			"  plabatch predict models.parquet new/ --model store=7 --ignore-key --out predictions.parquet")
	var to predict.Output
	out := flags.String("out", "", "the Parquet or .csv `FILE` to write, which can replace only earlier predictions; - writes an Arrow stream")
	flags.StringSliceVar(&to.Keep, "keep", nil, "copy the input's columns `COL,...` to the output, beside that of train --id; globs allowed")
	flags.BoolVar(&to.AllClasses, "all-classes", false, "add <label>_probabilities, a map from each class to its probability")
	flags.IntVar(&to.Explain, "explain", 0, "add <label>_reasons: the `N` columns that move the score furthest from the mean training row's")
	patterns := modelFlag(flags)
	ignoreKey := flags.Bool("ignore-key", false, "apply the one group that --model picks to every row, and read no --by column")
	var inputs store.Inputs
	flags.encodingFlag(&inputs)
	workers := workersFlag(flags)
	asJSON := flags.Bool("json", false, "print the counts of rows as JSON on standard output")
	quiet := flags.Bool("quiet", false, "print nothing but errors on standard error")
	if args, err = flags.parse(c, args, 2, many); err != nil {
		return err
	}
	if flags.Changed("explain") && to.Explain < 1 {
		return usagef("--explain must be at least 1")
	}
	pool, err := newPool(*workers)
	if err != nil {
		return err
	}
	asStream := *out == "-"
	if asStream && (*asJSON || isTerminal(c.out)) {
		return errStreamNeedsOutput
	}
	var output *store.Output
	if !asStream {
		if output, err = claimOutFile(ctx, *out, store.PredictionsKey); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, output.Close()) }()
	}
	options := predict.Options{Patterns: *patterns, IgnoreKey: *ignoreKey, Want: classify.Want{Scores: true, Probabilities: true}}
	predictor, files, err := openPredictor(ctx, args, inputs, options)
	if err != nil {
		return err
	}
	var summary *predict.Summary
	write := func(w io.Writer) (err error) {
		if to.Parquet = w; asStream {
			to.Parquet, to.Open = nil, func(schema *arrow.Schema) predict.Sink { return ipc.NewWriter(w, ipc.WithSchema(schema)) }
		} else if isCSVName(*out) {
			to.Parquet, to.Open = nil, func(schema *arrow.Schema) predict.Sink { return tablefile.NewCSVWriter(w, schema) }
		}
		if summary, err = predictor.Run(ctx, pool, files, to); err != nil {
			return badPick(err)
		} else if summary.Rows > 0 && !slices.ContainsFunc(summary.Labels, func(t predict.Counts) bool { return t.Predicted+t.Rest > 0 }) {
			var causes strings.Builder
			describeCounts(&causes, predictor, summary, "null for")
			return finding.NoRows.Errorf("no row can be predicted\n%s", strings.TrimSpace(causes.String()))
		}
		return err
	}
	destination := *out
	if asStream {
		destination = "standard output"
		err = write(impatientWriter{ctx, c.out})
	} else {
		err = publishAfter(ctx, output, write, func() error {
			if !*asJSON {
				return nil
			}
			return printJSON(c.out, summary)
		})
	}
	if err == nil && !*quiet {
		describePredictions(c.err, predictor, summary, destination)
	}
	return err
}

func describePredictions(to io.Writer, predictor *predict.Predictor, summary *predict.Summary, destination string) {
	fmt.Fprintf(to, "wrote %s to %s\n", count(summary.Rows, "row"), printable(destination))
	describeCounts(to, predictor, summary, "null for")
	for i, counts := range summary.Labels {
		class := "the predicted class"
		if counts.Positive != nil {
			class = "the class " + strconv.Quote(shortened(*counts.Positive))
		}
		if i < shownFindings && predictor.Settings.Folds > 0 {
			fmt.Fprintf(to, "%s: scores and probabilities are for %s\n", printable(counts.Label), class)
		} else if i < shownFindings {
			fmt.Fprintf(to, "%s: scores are for %s\n", printable(counts.Label), class)
		}
		if counts.Rest > 0 {
			fmt.Fprintf(to, "%s: null for %s outside the one class that the model knows\n", printable(counts.Label), count(counts.Rest, "row"))
		}
	}
}

// openPredictor opens the MODELS and lists the INPUTs of a command line.
func openPredictor(ctx context.Context, args []string, inputs store.Inputs, options predict.Options) (*predict.Predictor, []store.File, error) {
	models, err := modelfile.Open(ctx, args[0])
	if err != nil {
		return nil, nil, err
	}
	predictor, err := predict.New(models, options)
	if err != nil {
		return nil, nil, badPick(err)
	}
	inputs.Paths = args[1:]
	files, err := inputs.List(ctx)
	return predictor, files, err
}

// describeCounts says what became of the rows without a prediction, and how the rows differ from those of training.
func describeCounts(to io.Writer, predictor *predict.Predictor, summary *predict.Summary, fate string) {
	for _, counts := range summary.Labels {
		say := func(fate string, rows int64, why string) {
			if rows > 0 {
				fmt.Fprintf(to, "%s: %s %s %s\n", printable(counts.Label), fate, count(rows, "row"), why)
			}
		}
		say(fate, counts.NoModel, whyNoModel(predictor))
		say(fate, counts.Failed, "whose model failed")
		say(fate, counts.Missing, "with a missing feature")
		say(fate, counts.Overflow, "whose basis or score overflows")
		say("the fallback predicted", counts.ByFallback, "of small or unseen groups")
	}
	printByColumn(to, "values that training never saw", summary.Unseen)
	printByColumn(to, "missing values that were filled", summary.Filled)
	printByColumn(to, "numbers far outside training's range, as after a change of units", summary.OutOfRange)
}

func printByColumn(to io.Writer, heading string, counts map[string]int64) {
	if len(counts) > 0 {
		fmt.Fprintf(to, "%s: %s\n", heading, printable(byColumn(counts)))
	}
}

// byColumn lists the columns with the highest counts.
func byColumn(counts map[string]int64) string {
	columns := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	var parts []string
	for _, column := range columns {
		parts = append(parts, fmt.Sprintf("%s (%s)", column, humanize.Comma(counts[column])))
	}
	return listed(parts, 10)
}

func whyNoModel(predictor *predict.Predictor) string {
	switch footer := predictor.Footer; {
	case footer.Shard.Count > 1:
		return "of a group that is not in shard " + footer.Shard.String()
	case len(predictor.Patterns) > 0 && len(footer.Columns.By) > 0 && !predictor.IgnoreKey:
		return "of a group that --model did not pick (--ignore-key applies one group's models to every row)"
	case footer.Settings.PerFile:
		return "of an unseen group or file (--model applies one file's models to every input)"
	}
	return "of an unseen group (train --fallback covers those)"
}
