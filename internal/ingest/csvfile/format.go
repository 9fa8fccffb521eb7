package csvfile

import (
	"cmp"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
)

// format is a way to read cells.
type format uint8

// The formats, in order of preference. Each timestamp format directly follows its date format.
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

// reformat implements columnar.Field.Number for a numeric format.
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

// only reports whether the set has a format, and none that conflicts with it.
func (s formatSet) only(f format) bool { return s.has(f) && s&conventions[f].conflicts == 0 }

// conventions has the formats that conflict with others, by reading a cell such as 1,234 or 01/02/2024 as a
// different value. Their names are stored in models files.
var conventions = [text + 1]struct {
	name      string
	conflicts formatSet
}{
	decimalPoint:        {"decimal point", 1 << decimalComma},
	decimalComma:        {"decimal comma", 1 << decimalPoint},
	dayFirstDate:        {"day first", 1<<monthFirstDate | 1<<monthFirstTimestamp},
	dayFirstTimestamp:   {"day first", 1<<monthFirstDate | 1<<monthFirstTimestamp},
	monthFirstDate:      {"month first", 1<<dayFirstDate | 1<<dayFirstTimestamp},
	monthFirstTimestamp: {"month first", 1<<dayFirstDate | 1<<dayFirstTimestamp},
}

// conventionFormats has the most general format for each name in conventions.
var conventionFormats = []format{decimalPoint, decimalComma, dayFirstTimestamp, monthFirstTimestamp}

// parser returns the bits of a cell's int64 or float64 value. The cell must not be empty.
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
	implies formatSet // the formats that fit every cell that this one fits
}{
	null:                {scalar.Type{Kind: scalar.Null}, func(string) (uint64, bool) { return 0, false }, allFormats},
	boolean:             {scalar.Type{Kind: scalar.Bool, Bits: 1}, parseBoolean, 0},
	integer:             {scalar.Type{Kind: scalar.Int, Bits: 64}, parseInteger, 1<<decimalPoint | 1<<decimalComma},
	decimalPoint:        {floatType, amountParser('.', ','), 0},
	decimalComma:        {floatType, amountParser(',', '.'), 0},
	isoDate:             {dateType, dateParser(yearFirst), 1 << isoTimestamp},
	isoTimestamp:        {timestampType, timestampParser(yearFirst, false), 0},
	dayFirstDate:        {dateType, dateParser(dayFirst), 1 << dayFirstTimestamp},
	dayFirstTimestamp:   {timestampType, timestampParser(dayFirst, false), 0},
	monthFirstDate:      {dateType, dateParser(monthFirst), 1 << monthFirstTimestamp},
	monthFirstTimestamp: {timestampType, timestampParser(monthFirst, false), 0},
	zonedTimestamp:      {scalar.Type{Kind: scalar.Timestamp, Scale: 6, Zone: "UTC"}, timestampParser(yearFirst, true), 0},
	text:                {Type: scalar.String},
}

// parse sets e.states and e.values, or returns the first cell that does not parse in the format.
func (e *encoder) parse(c *cells, f format) (mismatch example) {
	states := scalar.Resize(e.states, len(c.spans))
	values := scalar.Resize(e.values, len(c.spans))
	text, parse, present := c.text, formats[f].parse, 0
	e.unit = unit{}
	for row, at := range c.spans {
		states[row] = columnar.Null
		if at.isEmpty() {
			continue
		}
		cell, value, ok, sign := at.in(text), uint64(0), false, rune(0)
		if f == integer || f == decimalPoint {
			value, ok = shortNumber(text[at.from:], len(cell), f)
		}
		if !ok {
			if cell = strings.TrimSpace(cell); cell == "" { // quotes may hold spaces
				continue
			}
			value, ok = parse(cell)
			sign = unitOf(cell)
		}
		if ok {
			if sign != 0 || e.unit.plain.line == 0 && value<<1 != 0 {
				e.unit.see(sign, example{e.lines[row], cell})
			}
			states[row], values[present] = columnar.Present, value
			present++
		} else if !c.isMissing(cell) {
			mismatch = example{e.lines[row], cell}
			break
		}
	}
	e.states, e.values = states, values[:present]
	return mismatch
}
