package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/csvfile"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

// csvOptions gathers what the models, the request and the files that state their types say of each column.
func (in *Input) csvOptions(r Request, trained *feature.Columns) csvfile.Options {
	options := csvfile.Options{Trained: trained != nil, SkipEmptyRows: r.skipEmptyRows, Null: r.Null}
	exact, folded := map[string]csvfile.Hint{}, map[string]csvfile.Hint{}
	if trained != nil {
		learnt := cmp.Or(trained.CSV, new(feature.CSV))
		options.Separator = learnt.Separator
		for name, format := range learnt.Formats { // a column of a condition may have no role
			folded[fold(name)] = csvfile.Hint{Format: format}
		}
		for name, unit := range learnt.Units {
			folded[fold(name)] = csvfile.Hint{Format: folded[fold(name)].Format, Unit: unit}
		}
		for _, u := range usesOf(trained) {
			name := u.InputName()
			t := u.ValueType()
			if u.role == asID && t.Kind != scalar.Text && r.verbatim != nil { // only --keep reads it
				continue
			}
			// Training compared numbers that it kept as text by value, so they must be recognised again.
			compared := t.Kind == scalar.Text && trained.CSV != nil &&
				slices.ContainsFunc(r.conditions, func(c feature.Condition) bool { return fold(c.Column) == fold(name) })
			kept := t.Numeric() && (u.role == asKey || u.role == asCategory) && anyFits(r.verbatim, name)
			exact[name] = csvfile.Hint{Type: t, Values: u.Values, Format: folded[fold(name)].Format, Unit: folded[fold(name)].Unit, Verbatim: compared || kept}
			if u.Length > 0 || u.Traits().Shape == feature.ListShape {
				if u.Tag != "" {
					t = scalar.String
				}
				exact[name] = csvfile.Hint{Type: t, List: true}
			}
			folded[fold(name)] = exact[name]
		}
	}
	texts, seen := map[string]bool{}, map[*columnar.Schema]bool{}
	for _, s := range in.sources {
		if s.layout != nil && !seen[s.layout.Schema] {
			seen[s.layout.Schema] = true
			for _, field := range s.layout.Fields {
				texts[fold(field.Name)] = texts[fold(field.Name)] || field.Type.Kind == scalar.Text && field.Shape == columnar.Scalar
			}
		}
	}
	patterns := slices.Concat(r.By, []string{r.ID}, r.verbatim)
	options.Hint = func(name string) csvfile.Hint {
		hint, known := exact[name]
		if !known {
			hint, known = folded[fold(name)]
		}
		isName := func(pattern string) bool { return fold(pattern) == fold(name) }
		if slices.ContainsFunc(r.Text, isName) || texts[fold(name)] && !hint.List {
			hint.Type, hint.Verbatim = scalar.String, false
		} else if !known {
			// A glob in --categorical takes only what is text already.
			hint.Verbatim = !isName(r.Weight) && (anyFits(patterns, name) || slices.ContainsFunc(r.Categorical, isName))
			hint.Label = anyFits(r.Labels, name) || len(r.Labels) == 0 && isName("label")
		}
		return hint
	}
	return options
}

// anyFits reports whether one of some names and globs takes a column.
func anyFits(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool { return fold(p) == fold(name) || globMatches(fold(p), fold(name)) })
}

// learnCSV records how the columns that have a role or a condition were read from CSV files.
func (in *Input) learnCSV() {
	c, used := &in.Columns, map[string]bool{}
	for _, u := range usesOf(c) {
		used[fold(u.InputName())] = true
	}
	for _, condition := range slices.Concat(c.Where, c.HoldoutWhere) {
		used[fold(condition.Column)] = true
	}
	for _, s := range in.sources {
		if s.csv != nil && s.usable() {
			c.CSV = c.CSV.Join(s.csv.Learnt(func(name string) bool { return used[fold(name)] }))
		}
	}
}

// parseCSV gives a layout to each source that is neither Parquet nor Arrow, by reading it as CSV.
func (in *Input) parseCSV(ctx context.Context, pool *work.Pool, r Request, trained *feature.Columns) error {
	texts := slices.DeleteFunc(slices.Clone(in.sources), func(s *source) bool { return s.layout != nil || s.err != nil })
	if len(texts) == 0 {
		return nil
	}
	converter := csvfile.NewConverter(pool, in.csvOptions(r, trained))
	tables := make([]*csvfile.Table, len(texts))
	listed := slices.IndexFunc(in.sources, func(s *source) bool { return s.layout != nil && !s.Named })
	eachText := func(do func(i int, file *openFile) error) error {
		return each(ctx, ioPool(pool, in.Files), len(texts), func(i int) error {
			s := texts[i]
			err := s.err
			if err == nil {
				err = s.read(ctx, func(file *openFile) error { return in.explain(file.File, do(i, file)) })
			}
			if !in.perFile {
				return err
			}
			return s.fail(err)
		})
	}
	err := eachText(func(i int, file *openFile) (err error) {
		if listed >= 0 && !file.Named && !in.perFile { // it may well be the same rows again, or no data at all
			return fmt.Errorf("it is not Parquet or Arrow, as %q is: move it, or name CSV files themselves to read them with those", in.sources[listed].Path)
		}
		tables[i], err = converter.Parse(ctx, file.Name, file.Encoding, file)
		return err
	})
	if err != nil {
		return err
	}
	csvfile.Reconcile(slices.DeleteFunc(slices.Clone(tables), func(t *csvfile.Table) bool { return t == nil }), in.perFile)
	return eachText(func(i int, file *openFile) (err error) {
		file.csv = tables[i]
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
