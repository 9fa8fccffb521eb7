package columnar

import (
	"slices"

	"plabatch/internal/ingest/scalar"
)

// constantCursor reads a field that the file does not store.
type constantCursor struct {
	value *scalar.Values // nil for null
	left  int
	block Block
}

var (
	nullStates  = slices.Repeat([]State{Null}, BlockSlots)
	zeroIndices = make([]uint32, BlockSlots)
)

func (c *constantCursor) Next(n int) (*Block, error) {
	n = min(n, c.left, BlockSlots)
	c.left, c.block = c.left-n, Block{Slots: n, States: nullStates[:n]}
	if c.value != nil {
		c.block = Block{Slots: n, Dictionary: c.value, Indices: zeroIndices[:n]}
	}
	return &c.block, nil
}

func (c *constantCursor) Close() {}
