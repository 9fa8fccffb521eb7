package feature

import (
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
)

// Limits bound what fitting may learn.
type Limits struct {
	Rows   int64 // of the input, before --where
	Levels int   // of one column
}

// Training is what a kind may need to know, beyond its own column, to finish fitting.
type Training struct {
	Rows     int64 // that were selected
	Disjoint bool  // as in Stored
	// CopiedLabel returns the label whose classes match the column's levels one to one, or nil.
	CopiedLabel func() (*Column, error)
}

// Fitter learns a column from the training rows. Add and Tolerate may be called concurrently.
type Fitter struct {
	Levels   *Vocabulary // nil for a kind without any
	Warnings []string    // set by Finish
	Sampled  bool        // only some rows are encoded while it learns
	// Finish follows the sorting of Levels. It stores what was learnt, or returns why to leave the column out.
	Finish func(Training) (*Ignored, error)

	// observe returns the number of entries in the selected rows, for count.
	observe  func(e *Entries, levels *Vocabulary, selected dataset.Mask) int64
	count    atomic.Int64
	maxCount int64
	// optional lets too many levels or entries, or a missing value, abandon fitting instead of failing the run.
	optional  bool
	abandoned atomic.Bool
}

func newFitter(levels *Vocabulary, optional bool) *Fitter {
	return &Fitter{Levels: levels, optional: optional, observe: countEntries, maxCount: math.MaxInt64}
}

func countEntries(e *Entries, _ *Vocabulary, selected dataset.Mask) (count int64) {
	for row := range e.Rows {
		if selected.Has(row) {
			count += e.Starts[row+1] - e.Starts[row]
		}
	}
	return count
}

var (
	// ErrMissingEntry is a missing number in a column whose absent entries are zeros.
	ErrMissingEntry = finding.MissingValue.Errorf("a value of a map or a sparse vector is missing: train with --missing mean, which takes it as 0, or --exclude the column")
	errAbandoned    = errors.New("the column need not be read further")
)

// Add takes rows that were encoded with the given vocabulary, which is Levels or is later merged into it.
func (f *Fitter) Add(e *Entries, levels *Vocabulary, selected dataset.Mask) error {
	if f.count.Add(f.observe(e, levels, selected)) > f.maxCount || f.Abandoned() {
		return errAbandoned
	}
	return nil
}

// Tolerate returns an error from encoding or adding rows, unless all that it does is abandon fitting.
func (f *Fitter) Tolerate(err error) error {
	if errors.Is(err, errAbandoned) || f.optional && (errors.As(err, new(LimitError)) || errors.Is(err, ErrMissingEntry)) {
		f.abandoned.Store(true)
		return nil
	}
	return err
}

// Abandoned reports whether more rows are of no use.
func (f *Fitter) Abandoned() bool { return f.abandoned.Load() }

// requireLevels refuses a column that has no levels, or leaves it out if it is automatic.
func requireLevels(c *Column) (*Ignored, error) {
	switch {
	case len(c.Values) > 0:
		return nil, nil
	case c.Automatic:
		return &Ignored{Name: c.Name, Why: "all null or empty"}, nil
	}
	return nil, finding.BadColumn.Errorf("the column %q is null in every row, or empty, so it has no values to make features of", c.Name)
}

const (
	// cellsPerEntry is about how many dense cells cost the trainer as much as one sparse entry.
	cellsPerEntry = 8
	// minSparseWidth is how many features the sparse part needs to repay its slower loops.
	minSparseWidth = 32
)

// Arrange moves the columns that are cheaper as sparse to the end, given their fitters by name. It marks them as
// Sparse only if that is allowed, so the order of the features is the same either way.
func (c *Columns) Arrange(fitters map[string]*Fitter, rows int64, allowSparse bool) {
	var dense, sparse []Column
	sparseWidth := 0
	for _, column := range c.Features {
		traits, width, entries := column.Traits(), column.Width(), rows
		if traits.Ragged {
			entries = fitters[column.Name].count.Load()
		}
		if traits.Tokens { // only sparse features are explained one by one
			width = MaxDenseFeatures + 1
		}
		if traits.KeepsZeros && (width > MaxDenseFeatures || rows*int64(width) >= cellsPerEntry*entries) {
			column.Sparse = allowSparse
			sparse, sparseWidth = append(sparse, column), sparseWidth+width
		} else {
			dense = append(dense, column)
		}
	}
	if sparseWidth > minSparseWidth {
		c.Features = slices.Concat(dense, sparse)
	}
}
