// Package ingest turns Parquet, Arrow and CSV files into matrices, labels and groups.
//
// Training takes two steps. InferSchema settles the columns' roles and types, and reads labels and
// categories to learn their values. Load or LoadFile then sorts the rows into groups, and decodes each
// feature straight into its place in the matrix. Where a models file has settled the columns already,
// Reopen stands in for InferSchema, or StreamBatches yields the rows a batch at a time.
//
// A file's row groups or record batches are its parts, and a worker takes a span of them. A vocabulary
// gives each distinct value of a column a number, its code, and an encoder turns stored values into codes.
package ingest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/sched/arena"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

// The limits.
const (
	MaxClasses   = 4096
	MaxRows      = columnar.MaxRows // of one file, or of all when they are pooled
	MaxPageBytes = columnar.MaxPageBytes
)

// Request gives columns their roles, in the user's words.
type Request struct {
	Labels, Features, Exclude, Categorical, By, Classes []string
	ID, Weight                                          string
	// Where and HoldoutWhere are conditions of the form COL OP VALUE.
	Where, HoldoutWhere []string
	PerFile             bool
	FlagMissing         bool // add a 0/1 feature for each column that has gaps
	// Disjoint says that other runs have the other groups, and must get the same features.
	Disjoint bool
	// Sparse lets columns go to the sparse part of the matrix where that pays. Without it all are dense.
	Sparse bool
	// Scratch, if set, holds what InferSchema caches of the features. Load frees it.
	Scratch *arena.Arena
	// Keep, if set, picks the groups to load. Its file is the zero File when files are pooled.
	Keep func(file store.File, key []dataset.Value) bool
	// Keys is for Reopen. It lists the keys of the models, so that a key whose type has changed is found by value.
	Keys iter.Seq[[]dataset.Value]

	verbatim      []string            // the names and globs of StreamOptions.Keep
	conditions    []feature.Condition // of the models, for Reopen
	skipEmptyRows bool                // of CSV files
}

// Input is a set of files whose columns have been settled.
type Input struct {
	Columns  feature.Columns
	Files    []store.File      // the data files
	Skipped  []feature.Ignored // the others
	Warnings []string          // about columns that the user named

	sources []*source // one for each of Files
	perFile bool
	keep    func(store.File, []dataset.Value) bool
	// classes and levels have an entry for each label and feature column. It is nil if that has no Values to look up.
	classes, levels     []*vocabulary
	plainText           map[string]bool // as in roles
	flags               []missingFlag
	trainedOnCSV        bool
	keyMatchers         []*Matcher // for each --by column, if the columns were settled earlier
	where, holdoutWhere filter
	// What InferSchema read of pooled files.
	pooled        *extent
	cachedLabels  [][]uint16                // by position; nil for a label that it did not read
	cachedEntries map[string]*cachedEntries // by the column's name
	scratch       *arena.Arena              // holds cachedEntries, unless it is nil
}

// Rows returns the number of rows in all files, with those that fail --where.
func (in *Input) Rows() (rows int64) {
	for i := range in.sources {
		rows += in.FileRows(i)
	}
	return rows
}

// FileRows returns the number of rows in a file, or 0 if it is known to be bad.
func (in *Input) FileRows(i int) int64 {
	if in.sources[i].err != nil {
		return 0
	}
	return in.sources[i].layout.Rows
}

// fitFloat32 reports whether the features of some files load as float32.
func fitFloat32(sources []*source) bool {
	return !slices.ContainsFunc(sources, func(s *source) bool { return s.usable() && !s.isFloat32 })
}

// BadFile is an error in the content of a file, as opposed to a failure to read it.
type BadFile struct {
	Path string
	Err  error
}

func (e *BadFile) Error() string { return fmt.Sprintf("%q: %v", e.Path, e.Err) }
func (e *BadFile) Unwrap() error { return e.Err }

// UnseenClass is a label that is none of the classes. It comes inside a BadFile.
type UnseenClass struct {
	Column, Value string
	Row           int64
}

func (e *UnseenClass) Error() string {
	return fmt.Sprintf("row %d, column %q: the label %q is not one of the classes", e.Row, e.Column, e.Value)
}

// allocationError marks a lack of memory or disk that was met while reading a file.
type allocationError struct{ error }

func (e allocationError) Unwrap() error { return e.error }

// wrapFileError makes a BadFile of an error that is the fault of the file at path.
func wrapFileError(ctx context.Context, path string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.As(err, new(*store.ReadError)), errors.As(err, new(allocationError)), errors.As(err, new(*BadFile)):
		return err
	}
	return &BadFile{path, err}
}

func inColumn(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("column %q: %w", name, err)
}

// each is pool.Each, but its error is that of the lowest i, however the calls race.
func each(ctx context.Context, pool *work.Pool, n int, do func(i int) error) error {
	var (
		mu     sync.Mutex
		failed = n
		first  error
	)
	err := pool.Each(ctx, n, func(_ context.Context, i int) error {
		mu.Lock()
		pointless := failed < i
		mu.Unlock()
		if pointless {
			return nil
		}
		if err := do(i); err != nil {
			mu.Lock()
			defer mu.Unlock()
			if i < failed {
				failed, first = i, err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return first
}

// FindClass returns the class of c that equals a value as the user typed it.
func FindClass(c feature.Column, typed string) (int, bool) {
	t, err := scalar.Parse(c.Type)
	if err != nil {
		return 0, false
	}
	text, ok := t.Canonical(typed)
	for i, class := range c.Values {
		if class == typed || ok && class == text {
			return i, true
		}
	}
	return 0, false
}

// Values returns c.Values in the column's own type.
func Values(c feature.Column) (arrow.Array, error) {
	t, err := scalar.Parse(c.Type)
	if err != nil {
		return nil, inColumn(c.Name, err)
	}
	builder := t.NewBuilder(len(c.Values))
	for _, text := range c.Values {
		if err := builder.AppendText(text); err != nil {
			return nil, inColumn(c.Name, err)
		}
	}
	return builder.Array()
}
