package main

import (
	"context"
	"fmt"

	"plabatch/internal/model/modelfile"
	"plabatch/internal/store"
	"plabatch/internal/verify"
)

func auditCommand(ctx context.Context, c console, args []string) error {
	flags := newFlags("audit MODELS INPUT... [flags]",
		"Checks a models file again from the data: counts, errors, verdicts, witnesses and metrics.\n"+
			"The history of training and the results of --folds are not checked. Exits 3 if a\n"+
			"claim is false or the data has changed.",
		"  plabatch audit models.parquet sales/")
	var inputs store.Inputs
	flags.encodingFlag(&inputs)
	resources := resourceFlags(flags)
	asJSON := flags.Bool("json", false, "print the result as JSON on standard output")
	quiet := flags.Bool("quiet", false, "print nothing but errors")
	args, err := flags.parse(c, args, 2, many)
	if err != nil {
		return err
	}
	res, err := resources.open()
	if err != nil {
		return err
	}
	defer res.Memory.Close()
	file, err := modelfile.Find(ctx, args[0])
	if err != nil {
		return err
	}
	models, err := modelfile.ReadAltered(ctx, file) // a row that fails its checksum is a finding
	if err != nil {
		return err
	}
	inputs.Paths = args[1:]
	files, err := inputs.List(ctx)
	if err != nil {
		return err
	}
	result, err := verify.Run(ctx, res, models, files)
	if err != nil {
		return err
	}

	if *asJSON {
		if err := printJSON(c.out, result); err != nil {
			return err
		}
	}
	if result.False.Count > 0 {
		return findingsError(exitRejected, "the audit found "+count(result.False.Count, "false claim"), result.False)
	}
	if !*quiet && !*asJSON {
		fmt.Fprintf(c.out, "every claim holds for %s\n", count(result.Models, "model"))
		if result.Skipped.Count > 0 {
			fmt.Fprintf(c.out, "skipped %s, trained on earlier data\n", count(result.Skipped.Count, "stale classifier"))
			printFindings(c.out, result.Skipped, shownFindings)
		}
	}
	return nil
}
