package columnar

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/ingest/scalar"
)

// WithAbsent returns a schema that also has the names of some fields, as columns of nothing but nulls.
func (s *Schema) WithAbsent(fields []Field) *Schema {
	wider := *s
	wider.Fields = slices.Clip(s.Fields)
	for _, field := range fields {
		wider.Fields = append(wider.Fields, Field{
			Name: field.Name, Arrow: arrow.Null, Shape: Scalar, Type: scalar.Of(arrow.Null), Member: field.Member, Index: field.Index, absent: true,
		})
	}
	return &wider
}

// nullCursor reads a field that the file does not store.
type nullCursor struct {
	left  int
	block Block
}

var nullStates = slices.Repeat([]State{Null}, BlockSlots)

func (c *nullCursor) Next(n int) (*Block, error) {
	n = min(n, c.left, BlockSlots)
	c.left, c.block = c.left-n, Block{Slots: n, States: nullStates[:n]}
	return &c.block, nil
}

func (c *nullCursor) Close() {}
