package dataset

import "sort"

// NoClass is the class of a row whose label is null.
const NoClass = 1<<16 - 1

// UnseenClass is the class of a new row whose label training never saw.
const UnseenClass = NoClass - 1

// Value is a scalar of any type in its canonical text, or null.
type Value struct {
	Text string
	Null bool
}

// OrNil returns the text, or nil for null.
func (v Value) OrNil() *string {
	if v.Null {
		return nil
	}
	return &v.Text
}

// Source is a file whose rows are in a table.
type Source struct {
	Name  string // within its input, as the models file records it
	Path  string // as the user would open it, for messages
	First int64  // the position of its first row when the table's files are concatenated
}

// Table is decoded input. Rows are sorted by group, and within a group keep the input's order.
type Table struct {
	X Matrix // a missing value is NaN or infinite
	// Incomplete lists the rows that have a missing feature, ascending.
	Incomplete []int32
	Labels     [][]uint16 // for each label column, each row's index into its classes, or NoClass
	Weights    []float64  // finite and not negative; nil without --weight
	IDs        *Texts     // by position, not by row; nil without --id
	HeldOut    []bool     // whether each row meets --holdout-where; nil without it
	Filtered   int64      // how many rows of the sources failed --where, and are not in the table
	Groups     Groups
	Sources    []Source
	// Positions gives each row's position among the sources' rows. It is nil if rows kept theirs.
	Positions []uint32
}

// Position returns the index of a row when the table's files are concatenated.
func (t *Table) Position(row int) int64 {
	if t.Positions == nil {
		return int64(row)
	}
	return int64(t.Positions[row])
}

// Origin returns the file that a row came from, and its number there, counting from 0.
func (t *Table) Origin(row int) (Source, int64) {
	position := t.Position(row)
	after := sort.Search(len(t.Sources), func(i int) bool { return t.Sources[i].First > position })
	return t.Sources[after-1], position - t.Sources[after-1].First
}

// Texts is a column of values in canonical text, packed so that the garbage collector has no pointers to scan.
type Texts struct {
	Bytes []byte
	Ends  []int64 // value i is Bytes[Ends[i-1]:Ends[i]]; a null is empty
}

// At returns value i. The bytes must not be changed.
func (t *Texts) At(i int64) []byte {
	if i == 0 {
		return t.Bytes[:t.Ends[0]]
	}
	return t.Bytes[t.Ends[i-1]:t.Ends[i]]
}
