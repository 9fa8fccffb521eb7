package columnar

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/ingest/scalar"
)

// arrowCursor reads one leaf of a record batch.
type arrowCursor struct {
	*scratch
	block     Block
	row, rows int
	taken     int // the row's elements that earlier blocks returned

	list, leaf *ipcArray // list is nil for a scalar field
	elements   int       // the length of the list's child
	// The arrays with nulls from the top of the column to the list, and from there to the leaf.
	outer, inner []*ipcArray
}

func (r *Reader) arrowCursor(part int, leaf *node, row int) (Cursor, error) {
	l, err := r.loader(part)
	if err != nil {
		return nil, err
	}
	var path []*node
	for n := leaf; n != nil; n = n.parent {
		path = append(path, n)
	}
	c := &arrowCursor{row: row, rows: r.file.Parts[part].Rows}
	needed, inOrder := c.rows, true
	for _, n := range slices.Backward(path) {
		if c.leaf, err = l.load(n, inOrder); err != nil {
			return nil, err
		}
		if c.list != nil && n.parent == c.list.node {
			c.elements, needed = c.leaf.count, c.leaf.count
		}
		if c.leaf.count < needed {
			c.leaf.stream.close()
			return nil, ErrShort
		}
		if c.leaf.hasNulls {
			c.inner = append(c.inner, c.leaf)
		}
		if n.isList() || n.kind == arrow.MAP {
			// Views may point anywhere in their values, so those cannot be streamed.
			c.list = c.leaf
			c.outer = c.inner
			c.inner = nil
			inOrder = !n.isListView()
		}
	}
	c.scratch = scratches.Get().(*scratch)
	return c, nil
}

func (c *arrowCursor) Close() {
	c.leaf.stream.close()
	c.release()
}

func anyNull(arrays []*ipcArray, i int) bool {
	for _, a := range arrays {
		if a.isNull(i) {
			return true
		}
	}
	return false
}

func (c *arrowCursor) Next(n int) (*Block, error) {
	b := &c.block
	*b = Block{}
	switch {
	case c.row == c.rows:
		return b, nil
	case c.list == nil:
		from := c.row
		c.row = min(c.rows, from+n)
		return b, c.read(from, c.row)
	}
	// A block of a list column is contiguous elements, or one empty or null row.
	var first, end int
	c.starts = c.starts[:0]
	for c.row < c.rows && end-first < n {
		from, to, ok := c.list.span(c.row, c.elements)
		null := anyNull(c.outer, c.row)
		from += c.taken
		if end == first {
			first = from
		} else if null || from == to || from != end {
			break
		}
		if c.taken == 0 {
			c.starts = append(c.starts, int32(from-first))
		}
		b.Starts = c.starts
		switch {
		case null || from == to:
			c.row++
			c.states = append(c.states[:0], EmptyList)
			if null {
				c.states[0] = NullList
			}
			b.Slots, b.States, b.Values.Width = 1, c.states, 8
			return b, nil
		case !ok:
			return nil, errOffsets
		}
		end = min(to, first+n)
		c.taken += end - from
		if end == to {
			c.row, c.taken = c.row+1, 0
		}
	}
	return b, c.read(first, end)
}

// read makes a block of the leaf's values from..to.
func (c *arrowCursor) read(from, to int) (err error) {
	b, leaf := &c.block, c.leaf
	b.Slots = to - from
	switch d := leaf.dictionary; {
	case d != nil && len(c.inner) == 0 && !d.anyNull && leaf.size == 4:
		b.Dictionary, b.Indices = &d.values, scalar.View[uint32](leaf.data[1])[from:to]
		return nil
	case d != nil:
		b.Dictionary = &d.values
	case leaf.kind == arrow.BOOL:
		b.Dictionary = booleans
	default:
		if b.Values, err = leaf.values(from, to, &c.values); err != nil || len(c.inner) == 0 {
			return err
		}
	}

	// picks collects the positions, or the dictionary indices, of the non-null values.
	picks := c.numbers[:0]
	c.states = scalar.Resize(c.states, b.Slots)
	for i := from; i < to; i++ {
		pick := i - from
		switch {
		case anyNull(c.inner, i):
			pick = -1
		case leaf.dictionary != nil:
			if pick, err = leaf.valueIndex(i); err != nil {
				return err
			}
		case leaf.kind == arrow.BOOL:
			pick = int(leaf.data[1][i/8] >> (i % 8) & 1)
		}
		c.states[i-from] = Null
		if pick >= 0 {
			c.states[i-from], picks = Present, append(picks, uint32(pick))
		}
	}
	c.numbers = picks
	if len(picks) < b.Slots {
		b.States = c.states
	}
	if b.Dictionary != nil {
		b.Indices = picks
		return nil
	}
	// Gathering in place is safe, since no pick lies before its own position.
	b.Values.Gather(picks, &c.values)
	b.Values = c.values
	return nil
}
