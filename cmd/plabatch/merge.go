package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
	"plabatch/internal/store"
)

func mergeCommand(ctx context.Context, c console, args []string) (err error) {
	flags := newFlags("merge MODELS... --out FILE",
		"Joins the shards of one run into the models file that a single run writes. It refuses missing,\n"+
			"repeated and mismatched shards.",
		"  plabatch merge shard-*.parquet --out models.parquet\n"+
			"  plabatch merge --disjoint north.parquet south.parquet --out models.parquet")
	out := flags.String("out", "", "the models `FILE` to write")
	disjoint := flags.Bool("disjoint", false, "join whole runs, or their streams, that have the same flags and different groups")
	quiet := flags.Bool("quiet", false, "print nothing but errors")
	paths, err := flags.parse(c, args, 1, many)
	if err != nil {
		return err
	}
	output, err := claimOutFile(ctx, *out, store.ModelsKey)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, output.Close()) }()

	parts, err := readParts(ctx, paths)
	if err != nil {
		return err
	}
	join := modelfile.MergeShards
	if *disjoint {
		join = modelfile.MergeDisjoint
	}
	merged, err := join(parts)
	if err != nil {
		return err
	}
	if len(merged.Classifiers) == 0 {
		return finding.BadModels.Errorf("none of the files holds a model")
	}
	draft, err := output.Create()
	if err != nil {
		return err
	}
	if err := modelfile.WriteFile(draft, merged); err != nil {
		return err
	}
	if failed := slices.DeleteFunc(merged.Models(), func(m *model.Model) bool { return m.Verdict != model.Failed }); len(failed) > 0 {
		if err := draft.Reject(ctx); err != nil {
			return err
		}
		return codedError{exitSomeFailed, finding.FailedModel.Errorf("%s failed, so %q is as it was and the results are in %q",
			count(len(failed), "model"), *out, *out+".rejected")}
	}
	if err := draft.Publish(ctx); err != nil {
		return err
	}
	if !*quiet {
		fmt.Fprintf(c.err, "wrote %s from %s to %s\n", count(len(merged.Models()), "model"), count(len(parts), "file"), printable(*out))
	}
	return nil
}

// readParts lists each path alone, so that a file named twice is found to be repeated.
func readParts(ctx context.Context, paths []string) ([]modelfile.Part, error) {
	var parts []modelfile.Part
	for _, path := range paths {
		files, err := store.ListOutputs(ctx, []string{path})
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			models, err := modelfile.Read(ctx, file)
			if err != nil {
				return nil, err
			}
			parts = append(parts, modelfile.Part{File: models, Path: file.Path})
		}
	}
	return parts, nil
}
