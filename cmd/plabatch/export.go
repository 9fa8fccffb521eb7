package main

import (
	"context"
	"fmt"
	"path/filepath"

	"plabatch/internal/classify"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model/modelfile"
	"plabatch/internal/onnx"
	"plabatch/internal/store"
)

func exportCommand(ctx context.Context, c console, args []string) error {
	flags := newFlags("export MODELS --out DIR",
		"Writes an ONNX file for each label of each group, in double precision, and lists them in\n"+
			onnx.IndexName+". With categories, bags, maps or --missing flag, a second file takes the raw columns.\n"+
			"It removes the outdated files of an earlier export there, and no others.",
		"  plabatch export models.parquet --out onnx/\n"+
			"  plabatch export models.parquet --model store=7 --out onnx/")
	out := flags.String("out", "", "the local folder `DIR` to write in")
	patterns := modelFlag(flags)
	quiet := flags.Bool("quiet", false, "print nothing but errors")
	paths, err := flags.parse(c, args, 1, 1)
	if err != nil {
		return err
	}
	if *out == "" || *out == "-" || store.IsURL(*out) {
		return usagef("name a local folder to write in with --out DIR")
	}
	models, err := modelfile.Open(ctx, paths[0])
	if err != nil {
		return err
	}
	classifiers, err := classify.Rules(models, *patterns...)
	if err != nil {
		return badPick(err)
	}
	var usable, failed []*classify.Rule
	for _, classifier := range classifiers {
		if classifier.Failed == nil {
			usable = append(usable, classifier)
		} else {
			failed = append(failed, classifier)
		}
	}
	if len(usable) == 0 {
		return finding.FailedModel.Errorf("there is nothing to export: every classifier has a model that failed")
	}
	files, err := onnx.Export(ctx, *out, models.Footer, usable)
	if err != nil || *quiet {
		return err
	}
	fmt.Fprintf(c.err, "wrote %s, listed in %s\n", count(files.Written, "ONNX file"), printable(filepath.Join(*out, onnx.IndexName)))
	if names := onnx.Unencodable(models.Columns.Features); names != nil {
		fmt.Fprintf(c.err, "ONNX cannot tokenise text or read a calendar as plabatch does, so no file takes the raw column %s: "+
			"the files take features, which your own code must compute\n", printable(finding.Quoted(names)))
	}
	if null := models.Columns.Null; null != nil {
		fmt.Fprintf(c.err, "the files do not apply --null: give them NaN, or an input's null, in place of %s\n", printable(finding.Quoted(null)))
	}
	if files.Removed > 0 {
		fmt.Fprintf(c.err, "removed %s of an earlier export\n", count(files.Removed, "outdated file"))
	}
	if len(failed) > 0 {
		fmt.Fprintf(c.err, "left out %s with a failed model, such as %s\n", count(len(failed), "classifier"), printable(failed[0].Failed.Name))
	}
	return nil
}
