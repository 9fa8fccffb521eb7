package feature

import (
	"context"
	"slices"
	"time"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/scalar"
)

// Encoder is a kind of feature column. Unless it is also an EntryEncoder or Derived, its features are the
// stored numbers, which are decoded straight into the matrix.
type Encoder interface {
	Traits() Traits
	// Width returns the number of features.
	Width() int
	// AppendSuffix appends what follows the column's name in the name of feature i.
	AppendSuffix(name []byte, i int) []byte
	// isValid checks the stored fields, which may come from a damaged file.
	isValid() bool
}

// candidate is a kind that is read from an input column.
type candidate interface {
	// accepts is given the type of a scalar, of a list's elements or of a map's values.
	accepts(shape Shape, t scalar.Type) bool
	// init sets the stored fields that follow from the input's schema.
	init(in Stored) error
}

// EntryEncoder is a kind that is fitted to the training rows, and then encodes each row as entries.
type EntryEncoder interface {
	Encoder
	// Fit starts learning from the training rows.
	Fit(limits Limits) *Fitter
	// Encode opens a chunk. The vocabulary is the Fitter's during fitting, and nil for a kind without Levels.
	Encode(chunk Chunk, levels *Vocabulary) (EntryReader, error)
}

// Screener is a kind that decides something from a column's first rows. Ruling it out there saves a full scan.
type Screener interface {
	// Screen reads so many of all the rows, and returns why to leave the column out, or nil.
	Screen(ctx context.Context, chunk Chunk, rows int, selected dataset.Mask, allRows int64) (*Ignored, error)
}

// Traits are the properties of a kind of column that other code depends on.
type Traits struct {
	Shape      Shape  // of the input column; Spark vectors count as lists
	Unit       string // what a summary calls each feature, if they are Levels
	Levels     bool   // there is a feature for each of Column.Values
	Indicators bool   // every feature is 0 or 1, and its name is the condition for 1
	Tokens     bool   // the features are the frequencies of a text's tokens
	NullLevel  bool   // the last feature indicates null
	// KeepsZeros marks a column that may be held as sparse. Scaling must keep its zeros zero even if it is
	// dense, so that the choice changes no weight.
	KeepsZeros bool
	Ragged     bool // a row has any number of entries, rather than one
	Derived    bool // it is computed from other features, and not read
}

// IsNumber reports whether the column is one numeric feature.
func (t Traits) IsNumber() bool { return t.Shape == ScalarShape && !t.KeepsZeros && !t.Derived }

// IsOneHot reports whether each row sets at most one of the column's features, to 1.
func (t Traits) IsOneHot() bool { return t.Indicators && !t.Ragged }

// Shape says how an input column holds a row's values.
type Shape uint8

// The shapes.
const (
	OtherShape Shape = iota // no kind accepts it
	ScalarShape
	ListShape  // of scalars
	SparkShape // a Spark ML vector, dense or sparse
	MapShape   // from scalars to numbers
)

// Stored describes how the training files hold a column.
type Stored struct {
	Shape Shape
	Type  scalar.Type
	// Length reads the length of the first vector.
	Length func() (int, error)
	// Disjoint says that other runs must get the same features, so no choice may depend on the rows.
	Disjoint bool
}

// Chunk is one column of one row group or record batch, in any file format. Each method opens it at its first row.
type Chunk interface {
	// Values reads a scalar column as it is stored.
	Values() (ValueReader, error)
	// Codes reads a scalar column as an entry a row.
	Codes(levels *Vocabulary) (EntryReader, error)
	// Elements reads a list as an entry for each element, or a map as one for each key, with its value.
	Elements(levels *Vocabulary) (EntryReader, error)
	// NonZeros reads vectors, which must have the given length, as their indices and values.
	NonZeros(length int) (EntryReader, error)
	// Times reads dates and times. Instants are given in the zone of the type that was trained on, or else in UTC.
	Times(trained scalar.Type) (TimeReader, error)
	// IsNull reports whether --null has a text.
	IsNull(text []byte) bool
}

// TimeReader reads the dates and times of a Chunk.
type TimeReader interface {
	// Read visits the next n rows. One that is null or not selected is not present.
	Read(n int, selected dataset.Mask, visit func(at time.Time, present bool)) error
	Close()
}

// ValueReader reads the stored values of a Chunk.
type ValueReader interface {
	Type() scalar.Type
	// Read calls present for each run of values among the next n rows, and null for each null.
	Read(n int, present func(v *scalar.Values, from, to int) error, null func() error) error
	Close()
}

// EntryReader reads the entries of a Chunk.
type EntryReader interface {
	// Read returns the next n rows, which are valid until the next call. The mask starts at the first of them.
	// A row that is not selected adds nothing to a vocabulary, and its entries are arbitrary.
	Read(n int, selected dataset.Mask) (*Entries, error)
	Close()
}

// Entries is the features of some consecutive rows, as compressed sparse rows.
type Entries struct {
	Rows int
	// Row i has the entries Starts[i] to Starts[i+1], in any order. If Starts is nil, each row has one.
	Starts []int64
	Codes  []uint32  // indices among the column's features, or else NullCode or UnseenCode
	Values []float64 // nil if all are 1; one that is missing stands for 0
}

// Bounds returns the entries of a row.
func (e *Entries) Bounds(row int) (from, to int) {
	if e.Starts == nil {
		return row, row + 1
	}
	return int(e.Starts[row]), int(e.Starts[row+1])
}

// CountUnseen returns how many entries are of values that training never saw.
func (e *Entries) CountUnseen() (count int64) {
	for _, code := range e.Codes {
		if code == UnseenCode {
			count++
		}
	}
	return count
}

// CountIncomplete returns how many selected rows have an entry whose value is missing.
func (e *Entries) CountIncomplete(selected dataset.Mask) (count int64) {
	for row := 0; row < e.Rows && e.Values != nil; row++ {
		if from, to := e.Bounds(row); selected.Has(row) && slices.ContainsFunc(e.Values[from:to], dataset.NotFinite) {
			count++
		}
	}
	return count
}
