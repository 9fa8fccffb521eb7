package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"

	"plabatch/internal/predict"
	"plabatch/internal/store"
	"plabatch/internal/work"
)

func predictCommand(ctx context.Context, c console, args []string) (err error) {
	flags := newFlags("predict MODELS INPUT... --out FILE",
		"Writes <label>_prediction and <label>_score for each row, in the input's order, as Parquet. Each\n"+
			"row goes to the models of its own group and file. A row that has none gets null.",
		"  plabatch predict models.parquet new/ --keep customer --out predictions.parquet\n"+
			"  plabatch predict models.parquet new/ --model store=7 --ignore-key --out predictions.parquet")
	var job predict.Job
	out := flags.String("out", "", "the Parquet `FILE` to write; it can replace only earlier predictions")
	flags.StringSliceVar(&job.Keep, "keep", nil, "copy the input's columns `COL,...` to the output; globs allowed")
	patterns := flags.StringArray("model", nil, modelFlagUsage)
	flags.BoolVar(&job.IgnoreKey, "ignore-key", false, "apply the one group that --model picks to every row, and read no --by column")
	workers := flags.Int("workers", runtime.GOMAXPROCS(0), "how many CPUs to use")
	asJSON := flags.Bool("json", false, "print the counts of rows as JSON on standard output")
	quiet := flags.Bool("quiet", false, "print nothing but errors on standard error")
	if args, err = flags.parse(c, args, 2, many); err != nil {
		return err
	}
	if *workers < 1 || *workers > maxWorkers {
		return usagef("--workers must be from 1 to %d", maxWorkers)
	}
	output, err := claimOutFile(ctx, *out, store.PredictionsKey)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, output.Close()) }()

	models, classifiers, err := openClassifiers(ctx, args[0], *patterns)
	if err != nil {
		return err
	}
	job.Footer, job.Classifiers, job.Picked = models.Footer, classifiers, len(*patterns) > 0
	if job.Files, err = store.List(ctx, args[1:]); err != nil {
		return err
	}
	summary, err := publishPredictions(ctx, work.NewPool(*workers), &job, output)
	if err != nil {
		return err
	}
	if !*quiet {
		describePredictions(c.err, &job, summary, *out)
	}
	if *asJSON {
		_ = json.NewEncoder(c.out).Encode(summary) // the output is replaced, so this must not change the exit code
	}
	return nil
}

func publishPredictions(ctx context.Context, pool *work.Pool, job *predict.Job, output *store.Output) (*predict.Summary, error) {
	draft, err := output.Create()
	if err != nil {
		return nil, err
	}
	summary, err := predict.Run(ctx, pool, job, draft)
	if errors.Is(err, predict.ErrChoice) {
		return nil, badPick(err)
	} else if err != nil {
		return nil, err
	}
	return summary, draft.Publish(ctx)
}

func describePredictions(to io.Writer, job *predict.Job, summary *predict.Summary, out string) {
	fmt.Fprintf(to, "wrote %s to %s\n", count(summary.Rows, "row"), printable(out))
	for _, tally := range summary.Labels {
		nulls := func(rows int64, why string) {
			if rows > 0 {
				fmt.Fprintf(to, "%s: null for %s %s\n", printable(tally.Label), count(rows, "row"), why)
			}
		}
		nulls(tally.NoModel, whyNoModel(job))
		nulls(tally.Failed, "whose model failed")
		nulls(tally.Missing, "with a missing feature (--missing drop)")
		nulls(tally.Overflow, "whose basis or score overflows")
		nulls(tally.Rest, "outside the one class that the model knows")
	}
}

func whyNoModel(job *predict.Job) string {
	switch footer := job.Footer; {
	case footer.Shard.Count > 1:
		return "of a group that is not in shard " + footer.Shard.String()
	case job.Picked && len(footer.Columns.By) > 0 && !job.IgnoreKey:
		return "of a group that --model did not pick (--ignore-key applies one group's models to every row)"
	case footer.Settings.PerFile:
		return "of an unseen group or file (--model applies one file's models to every input)"
	}
	return "of an unseen group"
}
