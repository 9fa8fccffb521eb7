package csvfile

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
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
	value     int // the index of the next non-null value

	states []columnar.State // empty if there are no nulls
	stored []byte
	block  columnar.Block

	buffer  []byte
	numbers []uint64
	floats  []float32
	texts   [][]byte
}

var cursors = sync.Pool{New: func() any { return new(cursor) }}

// open implements columnar.Opener.
func (t *Table) open(part, field, row int) (columnar.Cursor, error) {
	p, c := &t.parts[part], cursors.Get().(*cursor)
	column := t.sources[field]
	s := p.segments[column.index]
	*c = cursor{segment: s, row: row, rows: p.rows, value: row, buffer: c.buffer, numbers: c.numbers, floats: c.floats, texts: c.texts}
	c.widen, c.narrow = s.format == integer && t.formats[column.index] != integer, column.isFloat32
	if s.present == 0 {
		c.buffer = append(c.buffer[:0], slices.Repeat([]byte{byte(columnar.Null)}, p.rows)...)
	} else {
		c.buffer = scalar.Resize(c.buffer, int(s.size))
		if _, err := t.scratch.ReadAt(c.buffer, s.offset); err != nil {
			c.Close()
			return nil, &store.ReadError{Path: "a temporary file", Err: err}
		}
	}
	c.stored = c.buffer
	if int(s.present) < p.rows {
		c.states = scalar.View[columnar.State](c.buffer)[:p.rows]
		c.stored = c.buffer[min(aligned(p.rows), len(c.buffer)):]
		c.value = countPresent(c.states[:row])
	}
	return c, nil
}

func countPresent(states []columnar.State) int {
	return bytes.Count(dataset.Bytes(states), []byte{byte(columnar.Present)})
}

func (c *cursor) Close() { cursors.Put(c) }

func (c *cursor) Next(n int) (*columnar.Block, error) {
	n = min(n, c.rows-c.row)
	b, present := &c.block, n
	*b = columnar.Block{Slots: n}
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
		scalar.Convert(c.floats, floatType, &b.Values)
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

// segment is one column of a chunk in the temporary file: a state for each row if any is null, and then the
// values. Text has each value's end offset, and then their bytes.
type segment struct {
	offset        int64
	size, present uint32
	format        format
	width         uint8 // of a value; integers take no more bytes than they need
	blank         bool
}

// convertsTo reports whether the segment can be read in a format without parsing its chunk again.
func (s segment) convertsTo(f format) bool {
	return s.format == f || s.blank || s.format == null && f != text || s.format == integer && formats[integer].implies.has(f)
}

// start writes the states of a new segment.
func (e *encoder) start(f format, present int) segment {
	s := segment{offset: int64(len(e.out)), present: uint32(present), format: f}
	if present > 0 && present < len(e.states) {
		e.out = append(append(e.out, dataset.Bytes(e.states)...), make([]byte, aligned(len(e.states))-len(e.states))...)
	}
	return s
}

func aligned(size int) int { return (size + 7) &^ 7 }

func (e *encoder) finish(s segment) segment {
	s.size = uint32(int64(len(e.out)) - s.offset)
	return s
}

func (e *encoder) writeValues(f format) segment {
	s := e.start(f, len(e.values))
	var magnitudes uint64
	for _, x := range e.values {
		magnitudes |= x ^ uint64(int64(x)>>63)
	}
	s.width = uint8(bits.Len64(magnitudes)/8 + 1)
	at, width := len(e.out), int(s.width)
	e.out = slices.Grow(e.out, width*len(e.values)+8)[:at+width*len(e.values)+8]
	for _, x := range e.values { // each overwrites the high bytes of the one before
		binary.LittleEndian.PutUint64(e.out[at:], x)
		at += width
	}
	return e.finish(s)
}

func (e *encoder) writeText(c *cells) segment {
	states, ends, texts := scalar.Resize(e.states, len(c.spans)), e.ends[:0], e.texts[:0]
	for row, at := range c.spans {
		// Databases export a null as \N.
		if cell := at.in(c.text); at.isNull(c.text) || cell == `\N` && !at.isQuoted(c.text) {
			states[row] = columnar.Null
		} else {
			texts = append(texts, cell...)
			states[row], ends = columnar.Present, append(ends, uint32(len(texts)))
		}
	}
	e.states, e.texts = states, texts
	s := e.start(text, len(ends))
	e.out, e.ends = append(append(e.out, dataset.Bytes(ends)...), e.texts...), ends
	return e.finish(s)
}

// encoder turns a chunk into segments. Its memory is reused from one chunk to the next.
type encoder struct {
	buffer    []byte // of the chunk
	columns   []cells
	lines     []int // of each row
	emptyRows []int

	unit   unit // of the last parse
	states []columnar.State
	values []uint64
	ends   []uint32
	texts  []byte
	out    []byte
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}
