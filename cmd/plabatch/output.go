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

// claimOutFile claims the Parquet file that --out names. It may replace only one with the given key
// in its footer.
func claimOutFile(ctx context.Context, path, key string) (*store.Output, error) {
	if path == "" || path == "-" {
		return nil, usagef("name the file to write with --out FILE")
	}
	if err := checkParquetName(path); err != nil {
		return nil, err
	}
	return store.Claim(ctx, path, func(r store.Reader) bool { return store.HasKey(r, key) })
}

// checkParquetName refuses an --out whose name asks for text, since whatever opens it would find Parquet.
func checkParquetName(path string) error {
	name := strings.TrimSuffix(strings.ToLower(path), ".gz")
	if slices.Contains([]string{".csv", ".tsv", ".json", ".jsonl", ".xlsx"}, filepath.Ext(name)) {
		return usagef("--out writes Parquet, but %q is named as another format; end the name in .parquet, "+
			"and convert the file with DuckDB or pandas", path)
	}
	return nil
}

// publishAfter writes the output, if there is one, and replaces the old file only if the command has
// then printed its results. A command that fails to print thus changes nothing.
func publishAfter(ctx context.Context, output *store.Output, write func(io.Writer) error, printResults func() error) error {
	if output == nil {
		return printResults()
	}
	draft, err := output.Create()
	if err != nil {
		return err
	}
	if err := write(draft); err != nil {
		return err
	}
	if err := printResults(); err != nil {
		return err
	}
	return draft.Publish(ctx)
}

// printJSON prints a result on one line.
func printJSON[T any](to io.Writer, result T) error {
	if err := json.NewEncoder(to).Encode(result); err != nil {
		return fmt.Errorf("cannot print the JSON: %w", err)
	}
	return nil
}
