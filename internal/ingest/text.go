package ingest

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/csvfile"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/store"
	"plabatch/internal/work"
)

// textNames holds the folded names of columns that are text in the models, or in files that state their types.
type textNames map[string]bool

func textNamesOf(trained *dataset.Columns, sources []*source) textNames {
	names, seen := textNames{}, map[*columnar.Schema]bool{}
	if trained != nil {
		for _, u := range usesOf(trained) {
			if t, err := scalar.Parse(u.Column.Type); err == nil && t.Kind == scalar.Text {
				names[fold(u.InputName())] = true
			}
		}
	}
	for _, s := range sources {
		if s.layout == nil || seen[s.layout.Schema] {
			continue
		}
		seen[s.layout.Schema] = true
		for _, field := range s.layout.Fields {
			if field.Type.Kind == scalar.Text {
				names[fold(field.Name)] = true
			}
		}
	}
	return names
}

func (names textNames) has(name string) bool { return names[fold(name)] }

// parseText gives a layout to each source that is neither Parquet nor Arrow, by reading it as CSV.
func (in *Input) parseText(ctx context.Context, pool *work.Pool, trained *dataset.Columns) error {
	texts := slices.DeleteFunc(slices.Clone(in.sources), func(s *source) bool { return s.layout != nil || s.err != nil })
	if len(texts) == 0 {
		return nil
	}
	isText := textNamesOf(trained, in.sources).has
	converter := csvfile.NewConverter(pool, isText)
	tables := make([]*csvfile.Table, len(texts))
	listed := slices.IndexFunc(in.sources, func(s *source) bool { return s.layout != nil && !s.Named })
	eachText := func(do func(i int, file *opened) error) error {
		return each(ctx, waiters(pool, in.Files), len(texts), func(i int) error {
			s := texts[i]
			err := s.err
			if err == nil {
				err = s.read(ctx, func(file *opened) error { return in.explain(file.File, do(i, file)) })
			}
			if !in.perFile {
				return err
			}
			return s.fail(err)
		})
	}
	err := eachText(func(i int, file *opened) (err error) {
		if listed >= 0 && !file.Named && !in.perFile { // it may well be the same rows again, or no data at all
			return fmt.Errorf("it is not Parquet or Arrow, as %q is: move it, or name CSV files themselves to read them with those", in.sources[listed].Path)
		}
		tables[i], err = converter.Parse(ctx, file.Name, file)
		return err
	})
	if err != nil {
		return err
	}
	csvfile.Reconcile(slices.DeleteFunc(slices.Clone(tables), func(t *csvfile.Table) bool { return t == nil }), isText, in.perFile)
	return eachText(func(i int, file *opened) (err error) {
		file.layout, err = tables[i].Layout(ctx, file)
		return err
	})
}

// explain says what to do about a file that is JSON, and keeps a full disk from being blamed on the file.
func (in *Input) explain(f store.File, err error) error {
	if errors.As(err, new(csvfile.ScratchError)) {
		return allocationError{err}
	}
	if !errors.Is(err, csvfile.ErrJSON) {
		return err
	}
	if in.perFile {
		f.Path = f.Name // the advice goes into a failed model, which holds no full path
	}
	from, name := f.Path, strings.TrimSuffix(strings.TrimSuffix(f.Path, ".gz"), ".zst")
	to := strings.TrimSuffix(name, path.Ext(name))
	// The name goes into SQL inside a shell's quotes, so one that either would interpret is left out.
	if strings.ContainsFunc(from, func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune("'\"`$\\!", r) }) {
		from, to = "IN.json", "OUT"
	}
	return fmt.Errorf("%w; convert it with: duckdb -c \"COPY (FROM read_json('%s')) TO '%s.parquet'\"", err, from, to)
}
