package csvfile

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// example is a cell, for messages.
type example struct {
	line int // 0 if there is none
	cell string
}

func (e example) String() string { return fmt.Sprintf("line %d has %s", e.line, quote(e.cell)) }

// evidence is the statistics of some cells from which a column's type is inferred.
type evidence struct {
	fits   formatSet
	values int // the cells that are not missing
	// For each format: roughly how many cells it fits, and the first that it does not.
	counts     [text]int
	mismatches [text]example
	long       bool // some number is too long for a grade or a small count
	fractions  bool // some number has a point or a comma
	unit       unit
	lists      lists
	notation
}

// notation is how a column's cells are written. It is kept until all files have been read.
type notation struct {
	points, commas bool     // where both decimal formats fit: whether some cell has each mark
	blank          bool     // all cells are empty
	rewritten      bool     // some cell would not round-trip as a number
	variants       variants // nil unless the column is Verbatim or a Label
}

// add merges the evidence of another chunk. It copies examples, since the chunk's memory will be reused.
func (e *evidence) add(more *evidence) {
	e.fits &= more.fits
	e.values += more.values
	e.blank = e.blank && more.blank
	e.fractions = e.fractions || more.fractions
	e.points = e.points || more.points
	e.commas = e.commas || more.commas
	e.rewritten = e.rewritten || more.rewritten
	e.long = e.long || more.long
	e.lists.add(more.lists)
	e.unit.add(more.unit)
	for f, mismatch := range more.mismatches {
		e.counts[f] += more.counts[f]
		if mismatch.line > 0 && (e.mismatches[f].line == 0 || mismatch.line < e.mismatches[f].line) {
			e.mismatches[f] = example{mismatch.line, strings.Clone(mismatch.cell[:min(len(mismatch.cell), 200)])}
		}
	}
}

// nearest returns the format of numbers or dates that fits most cells, if that is at least half of them.
func (e *evidence) nearest() (best format, found bool) {
	best = decimalPoint
	for f := best; f < text; f++ {
		if e.counts[f] > e.counts[best] {
			best = f
		}
	}
	return best, e.counts[best] > 0 && 2*e.counts[best] >= e.values
}

// doubt says why a text column may have been meant as numbers or dates.
type doubt struct {
	why     string
	numbers bool // it is almost certainly numeric
}

// stray returns the first cell that keeps a column from being numbers or dates, and the count of such cells,
// if they look like mistakes. Keys such as 007 do not, nor do categories such as 1, 2, 3+.
func (e *evidence) stray() (_ doubt, mismatch example, count int) {
	f, found := e.nearest()
	mismatch, count = e.mismatches[f], e.values-e.counts[f]
	_, isAmount := parseDecimal(strings.Trim(mismatch.cell, "()-%$€£¥ \u00a0"), '.', ',')
	switch rare := count == 1 || rareStrays*count <= e.values; {
	case e.fits.best() != text || !found || isCode(mismatch.cell):
	case f > decimalComma:
		return doubt{why: fmt.Sprint(mismatch, " among dates")}, mismatch, count
	case rare || e.long || isAmount:
		return doubt{fmt.Sprint(mismatch, " among numbers"), rare || e.fractions || isAmount}, mismatch, count
	}
	return doubt{}, example{}, 0
}

// rareStrays makes stray cells count as mistakes if at most one cell in this many is one.
const rareStrays = 50

// roundTrip reports whether formatting each number gives back its cell, apart from a final ".0".
func (c *cells) roundTrip() bool {
	var buffer [32]byte
	return !slices.ContainsFunc(c.spans, func(at span) bool {
		cell := at.in(c.text)
		if cell == "" || countDigits(cell) == len(cell) || c.isMissing(cell) {
			return false
		}
		if n, whole := parseInteger(cell); whole {
			return cell != string(strconv.AppendInt(buffer[:0], int64(n), 10))
		}
		bits, _ := parseDecimal(cell, '.', ',')
		x := math.Float64frombits(bits)
		return strings.TrimSuffix(cell, ".0") != string(strconv.AppendFloat(buffer[:0], x, 'f', -1, 64)) &&
			cell != string(strconv.AppendFloat(buffer[:0], x, 'e', -1, 64))
	})
}

// variants is a set of cells with a non-zero fraction. It stops growing past maxVariants.
type variants map[string]bool

const maxVariants = 4096

func (s variants) add(cell string) {
	_, digits, _ := strings.Cut(cell, ".")
	if len(s) <= maxVariants && !s[cell] && countDigits(digits) == len(digits) && strings.Trim(digits, "0") != "" {
		s[strings.Clone(cell)] = true
	}
}

// collide reports whether two cells differ only in trailing zeros. A full set reports false, since its content
// depends on the order of chunks.
func (s variants) collide() bool {
	values := map[string]bool{}
	for cell := range s {
		values[strings.TrimRight(cell, "0")] = true
	}
	return len(values) < len(s) && len(s) <= maxVariants
}

// countFits counts the cells of a text column that parse as numbers or dates. It drops a format that fits few
// of the first cells.
func (e *evidence) countFits(c *cells) {
	const trial = 64
	candidates := formatSet(1<<decimalPoint | 1<<decimalComma | 1<<isoTimestamp | 1<<dayFirstTimestamp | 1<<monthFirstTimestamp | 1<<zonedTimestamp)
	for _, at := range c.spans {
		cell := at.in(c.text)
		if candidates != 0 {
			cell = strings.TrimSpace(cell)
		}
		if cell == "" || candidates != 0 && c.isMissing(cell) {
			continue
		}
		e.values++
		for rest := candidates; rest != 0; rest &= rest - 1 {
			f := rest.best()
			if _, ok := formats[f].parse(cell); ok {
				e.counts[f], e.long = e.counts[f]+1, e.long || len(cell) > 2
				e.fractions = e.fractions || f <= decimalComma && strings.ContainsAny(cell, ".,")
			} else if e.values >= trial && 4*e.counts[f] < e.values {
				candidates &^= 1 << f
			}
		}
	}
}

// checkStrayLine rejects a file in which one line is the only text in many numeric columns, as a line of units
// is.
func checkStrayLine(found []evidence) error {
	numeric, strays := 0, map[int]int{}
	for i := range found {
		if _, ok := found[i].nearest(); ok {
			numeric++
		}
	}
	for i := range found {
		if doubt, mismatch, count := found[i].stray(); count == 1 {
			strays[mismatch.line]++
			if strays[mismatch.line] >= max(2, (numeric+1)/2) {
				return fmt.Errorf("%s, and text in other such columns: remove the line if it holds units, notes or a second header", doubt.why)
			}
		}
	}
	return nil
}

// totalWords are what spreadsheets put at the start of a row of totals.
var totalWords = []string{"total", "totals", "grand total", "sum", "summe", "gesamt", "ergebnis", "gesamtergebnis", "totale"}

// totalsRow finds a last row whose first cell, alone in its column, is one of totalWords.
type totalsRow struct {
	example
	count, lastLine int
}

// observe scans the rows of a chunk.
func (t *totalsRow) observe(e *encoder) {
	first := &e.columns[0]
	for row, at := range first.spans {
		cell := strings.TrimSuffix(at.in(first.text), ":")
		if _, empty := slices.BinarySearch(e.emptyRows, row); !empty {
			t.lastLine = max(t.lastLine, e.lines[row])
		}
		isCell := func(word string) bool { return len(word) == len(cell) && strings.EqualFold(word, cell) }
		if cell != "" && !isDigit(cell[len(cell)-1]) && slices.ContainsFunc(totalWords, isCell) {
			t.example, t.count = example{e.lines[row], strings.Clone(cell)}, t.count+1
		}
	}
}

// check accepts the word if it is one of the column's known values.
func (t *totalsRow) check(known []string) error {
	if t.count == 1 && t.line == t.lastLine && !slices.Contains(known, t.cell) {
		return fmt.Errorf("%s, so it seems to hold totals and not data: remove it", t.example)
	}
	return nil
}

// infer finds the formats that fit a column of a chunk, and encodes it in the preferred one.
func (e *encoder) infer(c *cells) (s segment, found evidence) {
	found = evidence{fits: 1 << text, notation: notation{blank: c.isBlank()}}
	s.format = text
	for f := range text {
		if found.fits.has(f) {
			continue
		}
		if found.mismatches[f] = e.parse(c, f); found.mismatches[f].line > 0 {
			continue
		}
		found.fits |= 1<<f | formats[f].implies
		if s.format == text {
			s, found.values, found.long = e.writeValues(f), len(e.values), f != null
			found.fractions, found.unit = f == decimalPoint || f == decimalComma, e.unit
		}
	}
	if s.format == text {
		found.countFits(c)
		found.lists = findLists(c, e.lines)
		return e.writeText(c), found
	}
	for f := range text {
		if found.fits.has(f) {
			found.counts[f] = found.values
		}
	}
	if s.format == decimalPoint && found.fits.has(decimalComma) {
		found.points, found.commas = c.contains('.'), c.contains(',')
	}
	s.blank = found.blank
	if found.values > 0 {
		found.lists = lists{strays: found.values, stray: place{e.lines[0], fmt.Sprint("the lines from ", e.lines[0], " have single values")}}
	}
	return s, found
}
