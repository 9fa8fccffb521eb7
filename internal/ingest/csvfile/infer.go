package csvfile

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"plabatch/internal/ingest/scalar"
)

// format is a way to read cells.
type format uint8

// The formats, in order of preference. Each timestamp follows its date.
const (
	null format = iota
	boolean
	integer
	decimalPoint
	decimalComma
	isoDate
	isoTimestamp
	dayFirstDate
	dayFirstTimestamp
	monthFirstDate
	monthFirstTimestamp
	zonedTimestamp
	text
)

func (f format) isNumber() bool { return integer <= f && f <= decimalComma }

// reformat is columnar.Field.Number for a format of numbers.
func (f format) reformat(cell string) string {
	x, ok := formats[f].parse(cmp.Or(strings.TrimSpace(cell), "NA"))
	switch {
	case !ok:
		return ""
	case f == integer:
		return strconv.FormatInt(int64(x), 10)
	}
	return strconv.FormatFloat(math.Float64frombits(x), 'g', -1, 64)
}

// formatSet has a bit for each format that fits some cells. Text always does.
type formatSet uint16

const allFormats formatSet = 1<<(text+1) - 1

func (s formatSet) has(f format) bool { return s>>f&1 != 0 }
func (s formatSet) best() format      { return format(bits.TrailingZeros16(uint16(s))) }

// only reports whether the set has a format and not its rival.
func (s formatSet) only(f format) bool { return s.has(f) && s&rivalries[f].rival == 0 }

// rivalries has the formats that read some cells, such as 1,234 and 01/02/2024, as other values than a
// rival does. Their names are stored in models files.
var rivalries = [text + 1]struct {
	name  string
	rival formatSet
}{
	decimalPoint:        {"decimal point", 1 << decimalComma},
	decimalComma:        {"decimal comma", 1 << decimalPoint},
	dayFirstDate:        {"day first", 1<<monthFirstDate | 1<<monthFirstTimestamp},
	dayFirstTimestamp:   {"day first", 1<<monthFirstDate | 1<<monthFirstTimestamp},
	monthFirstDate:      {"month first", 1<<dayFirstDate | 1<<dayFirstTimestamp},
	monthFirstTimestamp: {"month first", 1<<dayFirstDate | 1<<dayFirstTimestamp},
}

// rivalFormats has one format for each name in rivalries. It fits whatever the others of that name fit.
var rivalFormats = []format{decimalPoint, decimalComma, dayFirstTimestamp, monthFirstTimestamp}

// parser returns the eight bytes of a cell's value. The cell is not empty.
type parser func(cell string) (uint64, bool)

var (
	floatType     = scalar.Type{Kind: scalar.Float, Bits: 64}
	float32Type   = scalar.Type{Kind: scalar.Float, Bits: 32}
	dateType      = scalar.Type{Kind: scalar.Date, Bits: 32}
	timestampType = scalar.Type{Kind: scalar.Timestamp, Scale: 6}
)

var formats = [...]struct {
	scalar.Type
	parse   parser
	implies formatSet // these fit whatever it fits
}{
	null:                {scalar.Type{Kind: scalar.Null}, func(string) (uint64, bool) { return 0, false }, allFormats},
	boolean:             {scalar.Type{Kind: scalar.Bool, Bits: 1}, parseBoolean, 0},
	integer:             {scalar.Type{Kind: scalar.Int, Bits: 64}, parseInteger, 1<<decimalPoint | 1<<decimalComma},
	decimalPoint:        {floatType, func(cell string) (uint64, bool) { return parseDecimal(cell, '.', ',') }, 0},
	decimalComma:        {floatType, func(cell string) (uint64, bool) { return parseDecimal(cell, ',', '.') }, 0},
	isoDate:             {dateType, dateParser(yearFirst), 1 << isoTimestamp},
	isoTimestamp:        {timestampType, timestampParser(yearFirst, false), 0},
	dayFirstDate:        {dateType, dateParser(dayFirst), 1 << dayFirstTimestamp},
	dayFirstTimestamp:   {timestampType, timestampParser(dayFirst, false), 0},
	monthFirstDate:      {dateType, dateParser(monthFirst), 1 << monthFirstTimestamp},
	monthFirstTimestamp: {timestampType, timestampParser(monthFirst, false), 0},
	zonedTimestamp:      {scalar.Type{Kind: scalar.Timestamp, Scale: 6, Zone: "UTC"}, timestampParser(yearFirst, true), 0},
	text:                {Type: scalar.String},
}

// example is a cell, for messages.
type example struct {
	line int // 0 if there is none
	cell string
}

func (e example) String() string { return fmt.Sprintf("line %d has %s", e.line, quote(e.cell)) }

// evidence is what some cells of a column show of its type.
type evidence struct {
	fits   formatSet
	values int // the cells that are not missing
	// For each format: about how many of them it fits, and the first that it does not.
	counts  [text]int
	misfits [text]example
	// Where both kinds of decimal fit: whether some cell has each mark.
	points, commas bool
	long           bool     // some number is too long for a grade or a count of children
	fractions      bool     // some number has a point or a comma
	blank          bool     // all are empty
	rewritten      bool     // a number would not keep some cell as it is written
	variants       variants // nil unless the column is Verbatim or a Label
}

// add takes the evidence of more cells, whose memory is about to be reused.
func (e *evidence) add(more *evidence) {
	e.fits &= more.fits
	e.values += more.values
	e.blank = e.blank && more.blank
	e.fractions = e.fractions || more.fractions
	e.points = e.points || more.points
	e.commas = e.commas || more.commas
	e.rewritten = e.rewritten || more.rewritten
	e.long = e.long || more.long
	for f, misfit := range more.misfits {
		e.counts[f] += more.counts[f]
		if misfit.line > 0 && (e.misfits[f].line == 0 || misfit.line < e.misfits[f].line) {
			e.misfits[f] = example{misfit.line, strings.Clone(misfit.cell[:min(len(misfit.cell), 200)])}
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

// doubt says why a column of text may have been meant as something else.
type doubt struct {
	why     string
	numbers bool // it is all but certainly a measurement
}

// stray returns the first cell that keeps a column from being numbers or dates, if it looks like a
// slip, and how many do. Keys such as 007 do not, nor does a category such as 1, 2, 3+.
func (e *evidence) stray() (_ doubt, misfit example, count int) {
	f, found := e.nearest()
	misfit, count = e.misfits[f], e.values-e.counts[f]
	_, isAmount := parseDecimal(strings.Trim(misfit.cell, "()-%$€£¥ \u00a0"), '.', ',')
	switch rare := count == 1 || rareStrays*count <= e.values; {
	case e.fits.best() != text || !found || isCode(misfit.cell):
	case f > decimalComma:
		return doubt{why: fmt.Sprint(misfit, " among dates")}, misfit, count
	case rare || e.long || isAmount:
		return doubt{fmt.Sprint(misfit, " among numbers"), rare || e.fractions || isAmount}, misfit, count
	}
	return doubt{}, example{}, 0
}

// rareStrays is the number of cells for each stray one at which they count as slips.
const rareStrays = 50

// column is a column of a file, and what is known of its type.
type column struct {
	name string
	Hint
	fits formatSet
	// elsewhere fits the column in training and in all files of the run, whatever their separators.
	elsewhere formatSet
	// If several formats fit, the marks in its cells and the first that is not an integer.
	points, commas bool
	ambiguous      example
	blank, codes   bool // its cells are all empty; are text because of keys such as 007
	rewritten      bool
	variants       variants
	asText         bool // its numbers are kept as they are written
	doubt          doubt
}

// newColumn holds the column to the format that training learnt, if the file has training's separator.
func newColumn(name string, e *evidence, hint Hint, sameSeparator bool) column {
	c := column{
		name: name, Hint: hint, fits: e.fits, elsewhere: allFormats, points: e.points, commas: e.commas,
		ambiguous: e.misfits[integer], blank: e.blank, codes: isCode(e.misfits[decimalPoint].cell), rewritten: e.rewritten, variants: e.variants,
	}
	c.doubt, _, _ = e.stray()
	if f, _ := e.nearest(); hint.Type.Numeric() && c.fits.best() > decimalComma && c.doubt.why == "" {
		c.doubt.why = fmt.Sprint(cmp.Or(e.misfits[min(f, decimalComma)], c.ambiguous), ", which is not a number")
	}
	for _, f := range rivalFormats {
		if rivalries[f].name != hint.Format {
			continue
		}
		c.elsewhere &^= rivalries[f].rival
		if sameSeparator {
			c.fits &= c.elsewhere
		}
		if c.fits.best() == text && e.fits.best() != text {
			c.doubt = doubt{fmt.Sprintf("%s, but in training the column had the %s format", e.misfits[f], hint.Format), true}
		}
	}
	if hint.Type == float32Type {
		c.fits &^= 1 << integer
	}
	return c
}

// localeOf returns the formats that some column fits, and whose rivals it does not.
func localeOf(columns []column) (locale formatSet) {
	for i := range columns {
		for _, f := range rivalFormats {
			if columns[i].fits.only(f) {
				locale |= 1 << f
			}
		}
	}
	return locale
}

// choose picks one of two rival formats that both fit, or null if nothing shows which. The usual one may be null.
func (c *column) choose(locale []formatSet, one, other, usual format) format {
	pick := func(s formatSet) format {
		switch {
		case s.only(one):
			return one
		case s.only(other):
			return other
		}
		return null
	}
	for _, h := range locale {
		if f := pick(h); f != null {
			return f
		}
	}
	// A file with another separator may have another writer, so it must not contradict what is usual for this one.
	if f := pick(c.elsewhere); f == null || usual == null || f == usual {
		return max(f, usual)
	}
	return null
}

// sortValues picks the column's format. If two give different values and nothing tells them apart, it is text.
func (c *column) sortValues(locale []formatSet, separator byte) (format, doubt) {
	switch best := c.fits.best(); {
	case best == decimalPoint && c.fits.has(decimalComma) && (c.points || c.commas):
		usual, whole := null, c.Type.Kind == scalar.Int || c.Type.Kind == scalar.Uint
		if c.commas && separator == ';' {
			usual = decimalComma
		} else if c.points && separator != ';' && (separator == ',' || !whole) {
			usual = decimalPoint
		}
		if f := c.choose(locale, decimalPoint, decimalComma, usual); f != null && c.points != c.commas {
			return f, doubt{}
		}
		return text, doubt{fmt.Sprint(c.ambiguous, ", and nothing shows whether such a mark is for decimals or thousands"), true}
	case best == decimalComma && separator == ',' && locale[0].has(decimalPoint) && c.Format == "":
		return text, doubt{why: fmt.Sprint(c.ambiguous, ", but other columns have decimal points")}
	case (best == dayFirstDate || best == dayFirstTimestamp) && c.fits.has(monthFirstTimestamp):
		if f := c.choose(locale, dayFirstTimestamp, monthFirstTimestamp, null); f != null {
			return f - (dayFirstTimestamp - best), doubt{}
		}
		return text, doubt{why: fmt.Sprint(c.ambiguous, ", and nothing shows whether the day or the month is first")}
	default:
		return best, c.doubt
	}
}

// Reconcile gives the columns of one name the same type in all tables, where they can have one. A column
// is text in all if it is in one, or if its hint says so. With apart, one odd table does not decide for the rest.
func Reconcile(tables []*Table, apart bool) {
	type tally struct {
		fits             formatSet
		misfits          [len(separators)]formatSet // in the files of each separator
		typed, texts     int
		codes, rewritten bool
		variants         variants
		collide          bool
		doubt            doubt
	}
	tallies, locale := map[string]*tally{}, map[byte]formatSet{}
	for _, t := range tables {
		t.locale = []formatSet{localeOf(t.columns)}
		locale[t.separator] |= t.locale[0]
	}
	for _, t := range tables {
		t.locale = append(t.locale, locale[t.separator])
	}
	each := func(do func(t *Table, c *column, all *tally, misfits *formatSet)) {
		for _, t := range tables {
			for i := range t.columns {
				name := strings.ToLower(t.columns[i].name)
				if tallies[name] == nil {
					tallies[name] = &tally{fits: allFormats, variants: variants{}}
				}
				do(t, &t.columns[i], tallies[name], &tallies[name].misfits[strings.IndexByte(separators, t.separator)])
			}
		}
	}
	each(func(t *Table, c *column, all *tally, misfits *formatSet) {
		switch c.fits.best() {
		case null:
		case text:
			all.texts, all.codes = all.texts+1, all.codes || c.codes
			if all.doubt.why == "" && c.doubt.why != "" {
				all.doubt = doubt{fmt.Sprintf("in %q, %s", t.name, c.doubt.why), c.doubt.numbers}
			}
		default:
			all.typed, all.fits, all.rewritten = all.typed+1, all.fits&c.fits, all.rewritten || c.rewritten
			*misfits |= ^c.fits
			for cell := range c.variants {
				all.variants.add(cell)
			}
		}
	})
	for _, all := range tallies {
		all.collide = all.variants.collide()
	}
	each(func(_ *Table, c *column, all *tally, misfits *formatSet) {
		best := c.fits.best()
		c.asText = all.rewritten || all.collide || c.Type.Kind == scalar.Text
		if all.collide {
			c.doubt = doubt{why: "it spells one number in two ways, as 1.1 and 1.10 do"}
		}
		switch {
		case c.blank:
		case c.Type.Kind == scalar.Text && !best.isNumber():
			c.fits, c.doubt = 1<<text, doubt{}
		case all.texts > 0 && (!apart || all.codes || all.texts > all.typed):
			c.fits, c.doubt = 1<<text, cmp.Or(c.doubt, all.doubt)
		case c.asText && !best.isNumber():
			c.fits = 1 << text
		case c.Verbatim && !c.asText && c.Type.Kind == scalar.Other && best.isNumber():
			c.fits &^= 1 << decimalComma
		case best == decimalPoint || best == decimalComma:
			c.elsewhere &= all.fits
			if shared := c.fits &^ *misfits; shared.best() != text {
				c.fits = shared
			}
		case all.fits.best() != text && best > integer && best != text:
			c.fits = all.fits
		}
	})
}
