package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"plabatch/internal/store"
)

// claimOutFile claims the file that --out names. It may replace only an earlier one of the kind that the key marks.
func claimOutFile(ctx context.Context, path, key string) (*store.Output, error) {
	if path == "" || path == "-" {
		return nil, usagef("name the file to write with --out FILE")
	} else if isCSVName(path) && key != store.ModelsKey {
		return store.Claim(ctx, path, func(r store.Reader) bool { return store.HasHeader(r, key) })
	} else if err := checkParquetName(path); err != nil {
		return nil, err
	}
	return store.Claim(ctx, path, func(r store.Reader) bool { return store.HasKey(r, key) })
}

func isCSVName(path string) bool { return strings.EqualFold(filepath.Ext(path), ".csv") }

// checkParquetName refuses an --out whose name asks for text, since whatever opens it would find Parquet.
func checkParquetName(path string) error {
	name := strings.TrimSuffix(strings.ToLower(path), ".gz")
	if slices.Contains([]string{".csv", ".tsv", ".json", ".jsonl", ".xlsx"}, filepath.Ext(name)) {
		return usagef("--out cannot write the format that %q is named for; end the name in .parquet, or for predict, evaluate and suspects in .csv", path)
	}
	return nil
}

// publish replaces the output with what write writes, unless that fails.
func publish(ctx context.Context, output *store.Output, write func(io.Writer) error) error {
	draft, err := output.Create()
	if err != nil {
		return err
	}
	if err := write(draft); err != nil {
		return err
	}
	return draft.Publish(ctx)
}

// publishAfter writes the output, if there is one, and replaces the old file only if the command has
// then printed its results. A command that fails to print thus changes nothing.
func publishAfter(ctx context.Context, output *store.Output, write func(io.Writer) error, printResults func() error) error {
	if output == nil {
		return printResults()
	}
	return publish(ctx, output, func(to io.Writer) error {
		if err := write(to); err != nil {
			return err
		}
		return printResults()
	})
}

// printJSON prints a result on one line.
func printJSON[T any](to io.Writer, result T) error {
	if err := json.NewEncoder(to).Encode(result); err != nil {
		return fmt.Errorf("cannot print the JSON: %w", err)
	}
	return nil
}

var errStreamNeedsOutput = usagef("--out - needs standard output to itself, and not a terminal")

// impatientWriter abandons a write when its context ends, so that a reader who has stalled cannot
// outlast --timeout or a signal.
type impatientWriter struct {
	ctx context.Context
	to  io.Writer
}

func (w impatientWriter) Write(p []byte) (int, error) {
	done, own := make(chan error, 1), slices.Clone(p)
	go func() {
		_, err := w.to.Write(own)
		done <- err
	}()
	select {
	case <-w.ctx.Done():
		return 0, context.Cause(w.ctx)
	case err := <-done:
		if err != nil {
			return 0, fmt.Errorf("cannot write to standard output: %w", err)
		}
		return len(p), nil
	}
}
