package feature

import (
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/numeric/exact"
)

// MissingFlag is the Form of a missing-value indicator.
const MissingFlag Form = "missing flag"

// missingFlag is a feature that is 1 where the dense column Of has a missing value.
type missingFlag Column

// NewMissingFlag returns the missing-value indicator of a column.
func NewMissingFlag(of string) Column {
	return Column{Name: of + " is missing", Type: scalar.Type{Kind: scalar.Bool, Bits: 1}.String(), Form: MissingFlag, Of: of}
}

func (c *missingFlag) isValid() bool                        { return c.Length == 0 }
func (*missingFlag) Traits() Traits                         { return Traits{Shape: ScalarShape, Derived: true} }
func (*missingFlag) Width() int                             { return 1 }
func (*missingFlag) AppendSuffix(name []byte, _ int) []byte { return name }

// flagCell is the cell of a row that says whether any of the cells from..to is missing.
type flagCell struct{ cell, from, to int }

// flagCells reports false if some flag does not follow the dense column that it is of.
func (c *Columns) flagCells() (flags []flagCell, ok bool) {
	dense := map[string]Span{}
	for _, column := range c.Spans {
		if column.Form == MissingFlag {
			of, found := dense[column.Of]
			if !found {
				return nil, false
			}
			flags = append(flags, flagCell{column.From, of.From, of.To})
		} else if !column.Sparse {
			dense[column.Name] = column
		}
	}
	return flags, true
}

// Deriver returns a function that sets the Derived features of a matrix from the others. It is given the rows
// that have a missing value.
func (c *Columns) Deriver() func(x *dataset.Matrix, incomplete []int32) {
	flags, _ := c.flagCells()
	return func(x *dataset.Matrix, incomplete []int32) {
		switch {
		case len(flags) == 0:
		case x.IsFloat32():
			setFlags(x.F32, x.Width, flags, incomplete)
		default:
			setFlags(x.F64, x.Width, flags, incomplete)
		}
	}
}

func setFlags[T exact.Float](cells []T, width int, flags []flagCell, incomplete []int32) {
	for row := range slices.Chunk(cells, width) {
		for _, flag := range flags {
			row[flag.cell] = 0
		}
	}
	for _, i := range incomplete {
		row := cells[int(i)*width:][:width]
		for _, flag := range flags {
			if slices.ContainsFunc(row[flag.from:flag.to], dataset.NotFinite) {
				row[flag.cell] = 1
			}
		}
	}
}
