package csvfile

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"
	"sync"
	"unsafe"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
)

// cells is the text of one column of a chunk.
type cells struct {
	bytes []byte
	ends  []uint32
}

func (c *cells) add(cell string) {
	// Three bytes cover a short cell whatever its length, which spares a call that mispredicts.
	if n := len(cell); n > 0 && n <= 3 {
		c.bytes = append(c.bytes, cell[0], cell[n/2], cell[n-1])[:len(c.bytes)+n]
	} else {
		c.bytes = append(c.bytes, cell...)
	}
	c.ends = append(c.ends, uint32(len(c.bytes)))
}

// text lasts until the cells are reused.
func (c *cells) text() string { return unsafe.String(unsafe.SliceData(c.bytes), len(c.bytes)) }

// encoder turns a chunk into segments. Its memory is reused from one chunk to the next.
type encoder struct {
	memory  []byte // of the chunk
	columns []cells
	lines   []int // of each row

	states []columnar.State
	values []uint64
	ends   []uint32
	texts  []byte
	out    []byte
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// split reads a chunk's records into columns.
func (e *encoder) split(h header, c chunk) error {
	if err := c.checkEncoding(); err != nil {
		return err
	}
	e.columns, e.lines, e.out = scalar.Resize(e.columns, len(h.names)), e.lines[:0], e.out[:0]
	for i, column := range e.columns {
		e.columns[i] = cells{column.bytes[:0], column.ends[:0]}
	}
	return h.eachRecord(c, func(record []string, line int) {
		e.lines = append(e.lines, line)
		for i, cell := range record {
			e.columns[i].add(trim(cell))
		}
	})
}

// parse sets e.states and e.values, or returns the first cell that the format does not fit.
func (e *encoder) parse(c *cells, f format) (misfit example) {
	states, values := scalar.Resize(e.states, len(c.ends)), scalar.Resize(e.values, len(c.ends))
	all, parse, start, present := c.text(), formats[f].parse, uint32(0), 0
	for row, end := range c.ends {
		cell := all[start:end]
		if start, states[row] = end, columnar.Null; cell == "" {
			continue
		}
		value, ok := uint64(0), false
		if rest := c.bytes[int(end)-len(cell):]; f == integer && len(cell) <= 8 && len(rest) >= 8 {
			value, ok = shortInteger(binary.LittleEndian.Uint64(rest), len(cell))
			ok = ok && value >= leastOfLength[len(cell)]
		}
		if !ok {
			value, ok = parse(cell)
		}
		if ok {
			states[row], values[present] = columnar.Present, value
			present++
		} else if !missingWords[cell] {
			misfit = example{e.lines[row], cell}
			break
		}
	}
	e.states, e.values = states, values[:present]
	return misfit
}

// infer finds the formats that fit a column, and encodes it in the best of them.
func (e *encoder) infer(c *cells) (s segment, found evidence) {
	found = evidence{fits: 1 << text, blank: len(c.bytes) == 0}
	s.format = text
	for f := range text {
		if found.fits.has(f) {
			continue
		}
		if found.misfits[f] = e.parse(c, f); found.misfits[f].line > 0 {
			continue
		}
		if found.fits |= 1<<f | formats[f].implies; s.format == text {
			s, found.values, found.long = e.writeValues(f), len(e.values), f != null
			found.fractions = f == decimalPoint || f == decimalComma
		}
	}
	if s.format == text {
		found.countFits(c)
		return e.writeText(c), found
	}
	for f := range text {
		if found.fits.has(f) {
			found.counts[f] = found.values
		}
	}
	if s.format == decimalPoint && found.fits.has(decimalComma) {
		found.points, found.commas = bytes.IndexByte(c.bytes, '.') >= 0, bytes.IndexByte(c.bytes, ',') >= 0
	}
	s.blank = found.blank
	return s, found
}

// countFits counts the cells of a column of text that are numbers or dates. It gives up on a format
// that fits few of the first.
func (e *evidence) countFits(c *cells) {
	const trial = 64
	hopeful := formatSet(1<<decimalPoint | 1<<decimalComma | 1<<isoTimestamp | 1<<dayFirstTimestamp | 1<<monthFirstTimestamp | 1<<zonedTimestamp)
	all, start := c.text(), uint32(0)
	for _, end := range c.ends {
		cell := all[start:end]
		if start = end; cell == "" || hopeful != 0 && missingWords[cell] {
			continue
		}
		e.values++
		for rest := hopeful; rest != 0; rest &= rest - 1 {
			f := rest.best()
			if _, ok := formats[f].parse(cell); ok {
				e.counts[f], e.long = e.counts[f]+1, e.long || len(cell) > 2
				e.fractions = e.fractions || f <= decimalComma && strings.ContainsAny(cell, ".,")
			} else if e.values >= trial && 4*e.counts[f] < e.values {
				hopeful &^= 1 << f
			}
		}
	}
}

// encode writes a column in a format, and reports whether that fits.
func (e *encoder) encode(c *cells, f format) (segment, bool) {
	if f == text {
		return e.writeText(c), true
	}
	misfit := e.parse(c, f)
	return e.writeValues(f), misfit.line == 0
}

// segment is one column of a chunk in the temporary file: a state for each row if any is null, and then
// the values. Text has the end of each value, and then their bytes.
type segment struct {
	offset        int64
	size, present uint32
	format        format
	width         uint8 // of a value; integers take no more bytes than they need
	blank         bool
}

// serves reports whether the segment can give its column's values in a format.
func (s segment) serves(f format) bool {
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
	e.out = append(e.out, make([]byte, width*len(e.values)+8)...)
	for _, x := range e.values { // each overwrites the high bytes of the one before
		binary.LittleEndian.PutUint64(e.out[at:], x)
		at += width
	}
	return e.finish(s)
}

func (e *encoder) writeText(c *cells) segment {
	e.states = scalar.Resize(e.states, len(c.ends))
	ends, start := scalar.Resize(e.ends, len(c.ends))[:0], uint32(0)
	e.texts = e.texts[:0]
	for row, end := range c.ends {
		// Databases export a null as \N.
		if cell := c.bytes[start:end]; len(cell) == 0 || string(cell) == `\N` {
			e.states[row] = columnar.Null
		} else {
			e.texts = append(e.texts, cell...)
			e.states[row], ends = columnar.Present, append(ends, uint32(len(e.texts)))
		}
		start = end
	}
	s := e.start(text, len(ends))
	e.out, e.ends = append(append(e.out, dataset.Bytes(ends)...), e.texts...), ends
	return e.finish(s)
}
