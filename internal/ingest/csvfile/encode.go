package csvfile

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
)

// encoder turns a chunk into segments. Its memory is reused from one chunk to the next.
type encoder struct {
	memory    []byte // of the chunk
	columns   []cells
	lines     []int // of each row
	emptyRows []int

	states []columnar.State
	values []uint64
	ends   []uint32
	texts  []byte
	out    []byte
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// parse sets e.states and e.values, or returns the first cell that the format does not fit.
func (e *encoder) parse(c *cells, f format) (misfit example) {
	states := scalar.Resize(e.states, len(c.spans))
	values := scalar.Resize(e.values, len(c.spans))
	text, parse, present := c.text, formats[f].parse, 0
	for row, at := range c.spans {
		states[row] = columnar.Null
		if at.isEmpty() {
			continue
		}
		cell, value, ok := at.in(text), uint64(0), false
		if f == integer || f == decimalPoint {
			value, ok = shortNumber(text[at.from:], len(cell), f)
		}
		if !ok {
			value, ok = parse(cell)
		}
		if !ok && at.isQuoted(text) { // quotes may hold spaces
			if cell = strings.TrimSpace(cell); cell == "" {
				continue
			}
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
	found = evidence{fits: 1 << text, blank: c.isBlank()}
	s.format = text
	for f := range text {
		if found.fits.has(f) {
			continue
		}
		if found.misfits[f] = e.parse(c, f); found.misfits[f].line > 0 {
			continue
		}
		found.fits |= 1<<f | formats[f].implies
		if s.format == text {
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
		found.points, found.commas = c.contain('.'), c.contain(',')
	}
	s.blank = found.blank
	return s, found
}

// survive reports whether each cell that is a number is written as its value would be, with or without ".0".
func (c *cells) survive() bool {
	var capacity [32]byte
	return !slices.ContainsFunc(c.spans, func(at span) bool {
		cell := at.in(c.text)
		if cell == "" || countDigits(cell) == len(cell) || missingWords[cell] {
			return false
		}
		if n, whole := parseInteger(cell); whole {
			return cell != string(strconv.AppendInt(capacity[:0], int64(n), 10))
		}
		bits, _ := parseDecimal(cell, '.', ',')
		x := math.Float64frombits(bits)
		return strings.TrimSuffix(cell, ".0") != string(strconv.AppendFloat(capacity[:0], x, 'f', -1, 64)) &&
			cell != string(strconv.AppendFloat(capacity[:0], x, 'e', -1, 64))
	})
}

// variants is a set of cells that end in a fraction that is not zero. It stops growing past maxSpellings.
type variants map[string]bool

const maxVariants = 4096

func (s variants) add(cell string) {
	_, digits, _ := strings.Cut(cell, ".")
	if len(s) <= maxVariants && !s[cell] && countDigits(digits) == len(digits) && strings.Trim(digits, "0") != "" {
		s[strings.Clone(cell)] = true
	}
}

// collide reports whether two cells differ only in final zeros. A full set never does, as its cells vary between runs.
func (s variants) collide() bool {
	values := map[string]bool{}
	for cell := range s {
		values[strings.TrimRight(cell, "0")] = true
	}
	return len(values) < len(s) && len(s) <= maxVariants
}

// countFits counts the cells of a column of text that are numbers or dates. It gives up on a format
// that fits few of the first.
func (e *evidence) countFits(c *cells) {
	const trial = 64
	hopeful := formatSet(1<<decimalPoint | 1<<decimalComma | 1<<isoTimestamp | 1<<dayFirstTimestamp | 1<<monthFirstTimestamp | 1<<zonedTimestamp)
	for _, at := range c.spans {
		cell := at.in(c.text)
		if hopeful != 0 {
			cell = strings.TrimSpace(cell)
		}
		if cell == "" || hopeful != 0 && missingWords[cell] {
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
