package main

import (
	"context"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/dustin/go-humanize"

	"plabatch/internal/model/modelfile"
	"plabatch/internal/report"
	"plabatch/internal/store"
)

func reportCommand(ctx context.Context, c console, args []string) error {
	flags := newFlags("report MODELS [INPUT...] --out FILE",
		"Writes one HTML page, which needs no network: what needs attention, a table of the classifiers, and\n"+
			"each one's metrics, confusion matrix and models. Given the data that they were trained on, it adds\n"+
			"curves, suspect rows and plots of the rows, and then the page holds some of their values.",
		"  plabatch report models.parquet --out report.html\n"+
			"  plabatch report models.parquet sales/ --out report.html")
	out := flags.String("out", "", "write the page to `FILE`; only an earlier report is replaced")
	patterns := modelFlag(flags)
	quiet := flags.Bool("quiet", false, "print nothing but errors")
	var inputs store.Inputs
	flags.encodingFlag(&inputs)
	resources := resourceFlags(flags)
	args, err := flags.parse(c, args, 1, many)
	if err != nil {
		return err
	}
	if *out == "" || *out == "-" {
		return usagef("name a file for the page, as in --out report.html")
	}
	res, err := resources.open()
	if err != nil {
		return err
	}
	defer res.Memory.Close()
	output, err := store.Claim(ctx, *out, report.IsReport)
	if err != nil {
		return err
	}
	defer output.Close()

	models, err := modelfile.Open(ctx, args[0])
	if err != nil {
		return err
	}
	// The page may be passed on, so it gets the file's name and not its folder.
	title := path.Base(args[0])
	if len(*patterns) > 0 {
		title += ", only " + strings.Join(*patterns, " and ")
	}
	picked, err := models.Select(*patterns...)
	if err != nil {
		return badPick(err)
	}
	page := report.New(models.Footer, picked)
	var mismatch report.Mismatch
	if inputs.Paths = args[1:]; len(inputs.Paths) > 0 {
		if mismatch, err = page.AddData(ctx, res, inputs); err != nil {
			return err
		}
	}
	err = publish(ctx, output, func(to io.Writer) error { return page.Write(to, title) })
	if err != nil || *quiet {
		return err
	}
	all, flagged := page.Classifiers()
	fmt.Fprintf(c.err, "wrote %s: %s, %s for your attention\n",
		printable(*out), count(all, "classifier"), humanize.Comma(int64(flagged)))
	if mismatch.Absent > 0 {
		fmt.Fprintf(c.err, "the data has no usable rows for %s\n", count(mismatch.Absent, "classifier"))
	}
	if mismatch.Different > 0 {
		fmt.Fprintf(c.err, "the data is not what was trained on for %s; the page says where\n", count(mismatch.Different, "classifier"))
	}
	return nil
}
