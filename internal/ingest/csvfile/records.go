package csvfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"unicode"
	"unsafe"

	"plabatch/internal/ingest/scalar"
)

// padding follows a chunk's text. It ends the last line, and lets eight bytes be loaded from any cell.
const padding = "\n\x00\x00\x00\x00\x00\x00\x00\x00"

// eachByte times a byte fills a word with that byte.
const eachByte = 0x0101010101010101

// span locates a cell's text in its chunk, without its quotes or the spaces outside them.
type span struct{ from, to uint32 }

func (s span) isEmpty() bool { return s.from == s.to }

// in returns the cell's text, which is valid until the chunk's memory is reused.
func (s span) in(text []byte) string {
	cell := text[s.from:s.to]
	return unsafe.String(unsafe.SliceData(cell), len(cell))
}

func (s span) isQuoted(text []byte) bool { return s.from > 0 && text[s.from-1] == '"' }

// isNull reports whether a cell has neither text nor quotes.
func (s span) isNull(text []byte) bool { return s.isEmpty() && !s.isQuoted(text) }

// scanner cuts a chunk into the cells that encoding/csv would give, but in place and several times
// as fast. It relies on wholeRecords to have checked the quotes.
type scanner struct {
	dialect
	text     []byte // with padding
	at, line int
	record   []span
}

// indexEither returns the index of the next newline or byte a. The argument has a in each of its bytes.
func indexEither(text []byte, at int, a uint64) int {
	for ; ; at += 8 {
		word := binary.LittleEndian.Uint64(text[at:])
		x, y := word^a, word^'\n'*eachByte
		if zeros := ((x-eachByte)&^x | (y-eachByte)&^y) & (0x80 * eachByte); zeros != 0 {
			return at + bits.TrailingZeros64(zeros)/8
		}
	}
}

// scan reads the next record, and reports whether there was one.
func (s *scanner) scan() bool {
	text, at, record, separators := s.text, s.at, s.record[:0], uint64(s.separator)*eachByte
	if at >= len(text)-len(padding) {
		return false
	}
	for more := true; more; at++ {
		from := at
		first := text[from]
		for ; first == ' ' && s.separator != '\t'; first = text[from] {
			from++
		}
		var to int
		if first == '"' {
			from++
			to, at = s.unquote(from)
			at = indexEither(text, at, separators)
		} else {
			at = indexEither(text, from, separators)
			to = at
			if from < to && (!isGraphic(first) || !isGraphic(text[to-1])) {
				from = to - len(bytes.TrimLeftFunc(text[from:to], unicode.IsSpace))
				to = from + len(bytes.TrimSpace(text[from:to]))
			}
		}
		record, more = append(record, span{uint32(from), uint32(to)}), text[at] != '\n'
	}
	s.at, s.record = at, record
	s.line++
	return true
}

// isGraphic reports whether a byte is an ASCII character that is no space.
func isGraphic(b byte) bool { return b-'!' <= '~'-'!' }

// unquote unescapes, in place, the cell that starts at from, after its opening quote. It returns the end of
// its text, and the index of its closing quote.
func (s *scanner) unquote(from int) (to, closing int) {
	text, end := s.text, len(s.text)-len(padding)
	for to, at := from, from; ; {
		stop := indexEither(text, at, '"'*eachByte)
		if to < at {
			copy(text[to:], text[at:stop])
		}
		to += stop - at
		switch {
		case stop >= end, text[stop] == '"' && text[stop+1] != '"':
			return to, stop
		case text[stop] == '"':
			text[to], at = '"', stop+2
		default:
			text[to], at = '\n', stop+1
			s.line++
		}
		to++
	}
}

func allEmpty(record []span) bool {
	return !slices.ContainsFunc(record, func(cell span) bool { return !cell.isEmpty() })
}

// isRepeat reports whether a record is the header again, perhaps after a byte-order mark.
func (h header) isRepeat(text []byte, record []span) bool {
	return len(record) == len(h.repeated) &&
		slices.EqualFunc(record[1:], h.repeated[1:], func(cell span, name string) bool { return strings.TrimSpace(cell.in(text)) == name }) &&
		strings.Trim(record[0].in(text), "\ufeff\" ") == h.repeated[0]
}

// cells is one column of a chunk.
type cells struct {
	text  []byte // the chunk's, with padding
	spans []span
	null  []string // as in Options
	named bool     // it holds classes, keys or IDs, among which a dash is a name
}

// isMissing reports whether a cell that is no number, date or boolean stands for a missing one.
func (c *cells) isMissing(cell string) bool {
	return missingWords[cell] || !c.named && isDash(cell) || slices.Contains(c.null, cell)
}

func isDash(cell string) bool { return cell == "-" || cell == "--" || cell == "–" || cell == "—" }

func (c *cells) isBlank() bool {
	return !slices.ContainsFunc(c.spans, func(cell span) bool { return !cell.isNull(c.text) })
}

func (c *cells) contains(mark byte) bool {
	return slices.ContainsFunc(c.spans, func(cell span) bool { return strings.IndexByte(cell.in(c.text), mark) >= 0 })
}

// holdsRows reports whether a cell has a whole row's separators for each of its line breaks. Its quotes are
// then literal characters in two different rows.
func (h header) holdsRows(text []byte, record []span) bool {
	return slices.ContainsFunc(record, func(at span) bool {
		separators := strings.Count(at.in(text), string(h.separator))
		return separators > 0 && separators == strings.Count(at.in(text), "\n")*(len(h.names)-1)
	})
}

// errWidth describes the scanner's record, which has too few or too many cells.
func (h header) errWidth(s *scanner, line int, remedy string) error {
	if slices.ContainsFunc(s.record, func(cell span) bool { return cell.isQuoted(s.text) && strings.HasSuffix(cell.in(s.text), `\`) }) {
		remedy += backslashAdvice
	} else if s.line > line+1 {
		remedy += h.quotingAdvice(nil)
	}
	return fmt.Errorf("line %d has %s, but the header has %d: %s", line, cellCount(len(s.record)), len(h.names), remedy)
}

// split reads a chunk's records into columns. It overwrites the chunk's text.
func (e *encoder) split(h header, c chunk, o *Options, hints []Hint) error {
	if err := c.checkEncoding(h.encoding); err != nil {
		return err
	}
	s := scanner{dialect: h.dialect, text: append(c.text, padding...), line: c.line}
	e.columns, e.lines, e.out = scalar.Resize(e.columns, len(h.names)), e.lines[:0], e.out[:0]
	e.emptyRows = nil
	columns := e.columns
	for i := range columns {
		columns[i] = cells{s.text, columns[i].spans[:0], o.Null, i < len(hints) && (hints[i].Label || hints[i].Verbatim)}
	}
	for line := s.line; s.scan(); line = s.line {
		record, empty := s.record, allEmpty(s.record)
		switch {
		case empty && (o.SkipEmptyRows || len(record) == 1 && len(columns) > 1), h.isRepeat(s.text, record):
			continue
		case s.line > line+1 && h.mayBeUnquoted() && h.holdsRows(s.text, record):
			return fmt.Errorf("line %d opens a quote that takes in the rows up to line %d%s", line, s.line-1, unquotedAdvice)
		case len(record) < len(columns) && (empty || isEmpty(h.names[len(record):])): // the header alone may end in a separator
			record = append(record, make([]span, len(columns)-len(record))...)
		case len(record) < len(columns):
			return h.errWidth(&s, line, "complete or remove the line")
		case !allEmpty(record[len(columns):]):
			return h.errWidth(&s, line, fmt.Sprintf("a cell that holds %q must be in quotes", h.separator))
		}
		if empty {
			e.emptyRows = append(e.emptyRows, len(e.lines))
		}
		e.lines = append(e.lines, line)
		for i, cell := range record[:len(columns)] {
			if h.quoted && cell.in(s.text) == "NA" && !cell.isQuoted(s.text) {
				cell = span{}
			}
			columns[i].spans = append(columns[i].spans, cell)
		}
	}
	return nil
}
