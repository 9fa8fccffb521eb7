// Package ingest turns Parquet and Arrow files into dense matrices, labels and groups.
package ingest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/store"
	"plabatch/internal/work"
)

// The limits.
const (
	MaxFeatures  = columnar.MaxLength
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
	// Keep, if set, picks the groups to load. Its file is the zero File when files are pooled.
	Keep func(file store.File, key []dataset.Value) bool
	// Keys is for Reopen. It lists the keys of the models, so that a key whose type has changed is found by value.
	Keys iter.Seq[[]dataset.Value]
}

// Input is a set of files whose columns have been settled.
type Input struct {
	Columns dataset.Columns
	Files   []store.File      // the data files
	Skipped []dataset.Ignored // the others

	sources []*source // one for each of Files
	perFile bool
	keep    func(store.File, []dataset.Value) bool
	// classes and levels have an entry for each label and feature column. Levels are nil for numbers.
	classes, levels     []*vocabulary
	keyMatchers         []*Matcher // for each --by column, if the columns were settled earlier
	where, holdoutWhere filter
	// What the survey of pooled files read, by position.
	pooled     *extent
	labels     [][]uint16
	categories [][]uint32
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

// IsFloat32 reports whether a file's features load as float32. Pooled files all give the same answer.
func (in *Input) IsFloat32(i int) bool {
	if in.perFile {
		return in.narrow(in.sources[i : i+1])
	}
	return in.narrow(in.sources)
}

func (in *Input) narrow(sources []*source) bool {
	for _, s := range sources {
		if s.usable() && !s.narrow {
			return false
		}
	}
	return true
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

// blame makes a BadFile of an error that is the fault of the file at path.
func blame(ctx context.Context, path string, err error) error {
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
func FindClass(c dataset.Column, typed string) (int, bool) {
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
func Values(c dataset.Column) (arrow.Array, error) {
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
