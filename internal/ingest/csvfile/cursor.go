package csvfile

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/store"
)

// cursor reads a segment.
type cursor struct {
	segment
	widen     bool // its integers are wanted as floats
	narrow    bool // its floats are wanted as float32
	row, rows int
	value     int // the next that is present

	states []columnar.State // empty if there are no nulls
	stored []byte
	block  columnar.Block

	memory  []byte
	numbers []uint64
	floats  []float32
	texts   [][]byte
}

var cursors = sync.Pool{New: func() any { return new(cursor) }}

// open implements columnar.Opener.
func (t *Table) open(part, field, row int) (columnar.Cursor, error) {
	p, c := &t.parts[part], cursors.Get().(*cursor)
	column := t.shown[field]
	s := p.segments[column.index]
	*c = cursor{segment: s, row: row, rows: p.rows, value: row, memory: c.memory, numbers: c.numbers, floats: c.floats, texts: c.texts}
	c.widen, c.narrow = s.format == integer && t.formats[column.index] != integer, column.isFloat32
	if s.present == 0 {
		c.memory = append(c.memory[:0], slices.Repeat([]byte{byte(columnar.Null)}, p.rows)...)
	} else {
		c.memory = scalar.Resize(c.memory, int(s.size))
		if _, err := t.scratch.ReadAt(c.memory, s.offset); err != nil {
			c.Close()
			return nil, &store.ReadError{Path: "a temporary file", Err: err}
		}
	}
	c.stored = c.memory
	if int(s.present) < p.rows {
		c.states = scalar.View[columnar.State](c.memory)[:p.rows]
		c.stored = c.memory[min(aligned(p.rows), len(c.memory)):]
		c.value = countPresent(c.states[:row])
	}
	return c, nil
}

func countPresent(states []columnar.State) (count int) {
	for _, state := range states {
		if state == columnar.Present {
			count++
		}
	}
	return count
}

func (c *cursor) Close() { cursors.Put(c) }

func (c *cursor) Next(n int) (*columnar.Block, error) {
	n = min(n, c.rows-c.row)
	b, present := &c.block, n
	*b = (columnar.Block{Slots: n})
	if len(c.states) > 0 {
		if present = countPresent(c.states[c.row:][:n]); present < n {
			b.States = c.states[c.row:][:n]
		}
	}
	if c.format == text {
		b.Values.Texts = c.nextTexts(present)
	} else {
		b.Values.Width, b.Values.Data = 8, c.nextNumbers(present)
	}
	if c.narrow {
		c.floats = scalar.Resize(c.floats, present)
		for i := range c.floats {
			c.floats[i] = float32(math.Float64frombits(binary.LittleEndian.Uint64(b.Values.Data[8*i:])))
		}
		b.Values.Width, b.Values.Data = 4, dataset.Bytes(c.floats)
	}
	c.row, c.value = c.row+n, c.value+present
	return b, nil
}

func (c *cursor) nextTexts(n int) [][]byte {
	ends, all := scalar.View[uint32](c.stored)[:c.present], c.stored[4*c.present:]
	var start uint32
	if c.value > 0 {
		start = ends[c.value-1]
	}
	c.texts = scalar.Resize(c.texts, n)
	for i, end := range ends[c.value:][:n] {
		c.texts[i], start = all[start:end], end
	}
	return c.texts
}

func (c *cursor) nextNumbers(n int) []byte {
	width := int(c.width)
	stored := c.stored[c.value*width:]
	if width == 8 && !c.widen {
		return stored[:8*n]
	}
	c.numbers = scalar.Resize(c.numbers, n)
	for i := range c.numbers {
		x := int64(binary.LittleEndian.Uint64(stored[i*width:])) << (64 - 8*width) >> (64 - 8*width)
		c.numbers[i] = uint64(x)
		if c.widen {
			c.numbers[i] = math.Float64bits(float64(x))
		}
	}
	return dataset.Bytes(c.numbers)
}
