// Package ingest turns Parquet, Arrow and CSV files into matrices, labels and groups.
//
// Training takes two steps. InferSchema infers the columns' roles and types, and reads labels and
// categories to learn their values. Load or LoadFile then sorts the rows into groups, and decodes each
// feature straight into its cell of the matrix. With the columns of a models file, Reopen stands in for
// InferSchema, or a Reader streams the rows in batches.
//
// A file's row groups or record batches are its parts, and a worker takes a span of them. A task decodes
// some columns, and part.decode is the one loop that runs tasks. Package feature says how each kind of
// column is encoded.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/sched/arena"
	"plabatch/internal/store"
)

// maxRows is the limit on the rows of one file, or of all when they are pooled.
const maxRows = columnar.MaxRows

// Request gives columns their roles, in the user's words.
type Request struct {
	Labels, Features, Exclude, Categorical, Text, By, Classes, Null []string
	ID, Weight                                                      string
	// Where and HoldoutWhere are conditions of the form COL OP VALUE.
	Where, HoldoutWhere []string
	PerFile             bool
	Fills               bool // missing values will be imputed
	// Splits says that rows will be held out or put in folds at random.
	Splits      bool
	FlagMissing bool // add a 0/1 feature for each column that has missing values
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

// Input is a set of files, and the roles of their columns.
type Input struct {
	Columns  feature.Columns
	Files    []store.File      // the data files
	Skipped  []feature.Ignored // the others
	Zeroed   map[string]int64  // as in Batch, by column
	Warnings []string          // about columns that the user named

	sources             []*source // one for each of Files
	perFile             bool
	keep                func(store.File, []dataset.Value) bool
	setAside            []feature.Column // categories that were left out, and suit another kind
	where, holdoutWhere filter
	reader              *Reader
	matchers            map[*feature.Column]*Matcher // which its sources share

	// What InferSchema read of pooled files.
	pooled        *extent
	cachedLabels  [][]uint16             // by position; nil for a label that it did not read
	cachedEntries map[string]*entryCache // by the column's name
	scratch       *arena.Arena           // holds cachedEntries, unless it is nil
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

// BadFile is an error in the content of a file, as opposed to a failure to read it.
type BadFile struct {
	Path string
	Err  error
}

func (e *BadFile) Error() string { return fmt.Sprintf("%q: %v", e.Path, e.Err) }
func (e *BadFile) Unwrap() error { return finding.BadFile.Errorf("%w", e.Err) }

// UnseenClass is a label that is none of the classes. It comes inside a BadFile.
type UnseenClass struct {
	Column, Value string
	Row           int64
}

func (e *UnseenClass) Error() string {
	return fmt.Sprintf("row %d, column %q: the label %q is not one of the classes", e.Row, e.Column, e.Value)
}

func (*UnseenClass) Unwrap() error { return finding.BadLabel }

// allocationError marks a lack of memory or disk that was met while reading a file.
type allocationError struct{ error }

func (e allocationError) Unwrap() error { return e.error }

// taggedAllocator makes its errors allocationErrors.
type taggedAllocator struct{ dataset.Allocator }

func (a taggedAllocator) Alloc(size int) ([]byte, error) {
	memory, err := a.Allocator.Alloc(size)
	if err != nil {
		return nil, allocationError{err}
	}
	return memory, nil
}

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

// together lists the errors of several columns as one. Any may be nil.
func together(problems []error) error {
	const maxListed = 50
	if problems = slices.DeleteFunc(problems, func(err error) bool { return err == nil }); len(problems) <= 1 {
		return cmp.Or(problems...)
	}
	all := fmt.Errorf("%d columns cannot be used:", len(problems)) //nolint:staticcheck,revive // the list follows
	for _, problem := range problems[:min(len(problems), maxListed)] {
		all = fmt.Errorf("%w\n  %w", all, problem)
	}
	return all
}

func inColumn(name string, err error) error {
	if err == nil {
		return nil
	}
	return finding.BadColumn.Errorf("column %q: %w", name, err)
}

// inCell adds the row and column at which an error was met.
func inCell(row int64, column string, err error) error {
	if unseen, ok := errors.AsType[*UnseenClass](err); ok {
		return &UnseenClass{unseen.Column, unseen.Value, row}
	}
	if err == nil || errors.As(err, new(feature.LimitError)) {
		return err
	}
	return finding.BadValue.Errorf("row %d, column %q: %w", row, column, err)
}
