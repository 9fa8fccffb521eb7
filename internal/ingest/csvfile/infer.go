package csvfile

import (
	"cmp"
	"fmt"
	"math/bits"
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

// formatSet has a bit for each format that fits some cells. Text always does.
type formatSet uint16

const allFormats formatSet = 1<<(text+1) - 1

func (s formatSet) has(f format) bool { return s>>f&1 != 0 }
func (s formatSet) best() format      { return format(bits.TrailingZeros16(uint16(s))) }

// parser returns the eight bytes of a cell's value. The cell is not empty.
type parser func(cell string) (uint64, bool)

var (
	floatType     = scalar.Type{Kind: scalar.Float, Bits: 64}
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
	long           bool // some number is too long for a grade or a count of children
	fractions      bool // some number has a point or a comma
	blank          bool // all are empty
}

// add takes the evidence of more cells, whose memory is about to be reused.
func (e *evidence) add(more *evidence) {
	e.fits &= more.fits
	e.values += more.values
	e.blank = e.blank && more.blank
	e.fractions = e.fractions || more.fractions
	e.points = e.points || more.points
	e.commas = e.commas || more.commas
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
	fits formatSet
	// If several formats fit, the marks in its cells and the first that is not an integer.
	points, commas bool
	ambiguous      example
	blank, codes   bool // its cells are all empty; are text because of keys such as 007
	doubt          doubt
}

func newColumn(name string, e *evidence) column {
	c := column{name: name, fits: e.fits, points: e.points, commas: e.commas, ambiguous: e.misfits[integer], blank: e.blank}
	c.doubt, _, _ = e.stray()
	c.codes = isCode(e.misfits[decimalPoint].cell)
	return c
}

// habits says which of two rival formats a file uses, as far as its unambiguous columns show.
type habits formatSet

func habitsOf(columns []column) (h habits) {
	for _, c := range columns {
		for _, rivals := range [][2]format{{decimalPoint, decimalComma}, {dayFirstTimestamp, monthFirstTimestamp}} {
			if both := formatSet(1<<rivals[0] | 1<<rivals[1]); c.fits&both != both {
				h |= habits(c.fits & both)
			}
		}
	}
	return h
}

func (h habits) only(f, rival format) bool { return formatSet(h).has(f) && !formatSet(h).has(rival) }

// settle picks the column's format. If two give different values and nothing tells them apart, it is text.
func (c *column) settle(h habits, separator byte) (format, doubt) {
	switch best := c.fits.best(); {
	case best == decimalPoint && c.fits.has(decimalComma) && (c.points || c.commas):
		switch {
		case c.points && c.commas:
		case h.only(decimalComma, decimalPoint):
			return decimalComma, doubt{}
		case h.only(decimalPoint, decimalComma), c.points && separator != ';':
			return decimalPoint, doubt{}
		case c.commas && separator == ';':
			return decimalComma, doubt{}
		}
		return text, doubt{fmt.Sprint(c.ambiguous, ", and nothing shows whether such a mark is for decimals or thousands"), true}
	case best == decimalComma && separator == ',' && !h.only(decimalComma, decimalPoint):
		return text, doubt{why: fmt.Sprint(c.ambiguous, ", but other columns have decimal points")}
	case (best == dayFirstDate || best == dayFirstTimestamp) && c.fits.has(monthFirstTimestamp):
		switch {
		case h.only(dayFirstTimestamp, monthFirstTimestamp):
			return best, doubt{}
		case h.only(monthFirstTimestamp, dayFirstTimestamp):
			return best - dayFirstDate + monthFirstDate, doubt{}
		}
		return text, doubt{why: fmt.Sprint(c.ambiguous, ", and nothing shows whether the day or the month is first")}
	default:
		return best, c.doubt
	}
}

// Reconcile gives the columns of one name the same type in all tables, where they can have one. A column
// is text in all if it is in one, or if isText says so. With apart, one odd table does not decide for the rest.
func Reconcile(tables []*Table, isText func(name string) bool, apart bool) {
	type tally struct {
		fits         formatSet
		typed, texts int
		codes        bool
		doubt        doubt
	}
	tallies := map[string]*tally{}
	each := func(do func(*Table, *column, *tally)) {
		for _, t := range tables {
			for i := range t.columns {
				name := strings.ToLower(t.columns[i].name)
				if tallies[name] == nil {
					tallies[name] = &tally{fits: allFormats}
				}
				do(t, &t.columns[i], tallies[name])
			}
		}
	}
	each(func(t *Table, c *column, all *tally) {
		switch c.fits.best() {
		case null:
		case text:
			all.texts, all.codes = all.texts+1, all.codes || c.codes
			if all.doubt.why == "" && c.doubt.why != "" {
				all.doubt = doubt{fmt.Sprintf("in %q, %s", t.name, c.doubt.why), c.doubt.numbers}
			}
		default:
			all.typed, all.fits = all.typed+1, all.fits&c.fits
		}
	})
	each(func(_ *Table, c *column, all *tally) {
		switch {
		case c.blank:
		case isText(c.name):
			c.fits, c.doubt = 1<<text, doubt{}
		case all.texts > 0 && (!apart || all.codes || all.texts > all.typed):
			c.fits, c.doubt = 1<<text, cmp.Or(c.doubt, all.doubt)
		case all.fits.best() != text && c.fits.best() > integer && c.fits.best() != text:
			c.fits = all.fits
		}
	})
}
