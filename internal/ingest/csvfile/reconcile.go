package csvfile

import (
	"cmp"
	"fmt"
	"strings"

	"plabatch/internal/ingest/scalar"
)

// column is a column of a file, and what is known of its type.
type column struct {
	name string
	Hint
	fits formatSet
	// elsewhere has the formats that fit the column in training and in every file of the run, whatever its
	// separator.
	elsewhere formatSet
	notation
	ambiguous example // the first cell that is not an integer
	codes     bool    // it is text because of keys such as 007
	asText    bool    // its numbers are kept as they are written
	doubt     doubt
	unit      unit
	element   scalar.Type // if isList
	isList    bool
}

// newColumn restricts the column to the format learnt in training, if the file has training's separator.
func newColumn(name string, e *evidence, hint Hint, sameSeparator bool) column {
	c := column{
		name: name, Hint: hint, fits: e.fits, elsewhere: allFormats, notation: e.notation, unit: e.unit,
		ambiguous: e.mismatches[integer], codes: isCode(e.mismatches[decimalPoint].cell),
	}
	c.doubt, _, _ = e.stray()
	if f, _ := e.nearest(); hint.Type.Numeric() && c.fits.best() > decimalComma && c.doubt.why == "" {
		c.doubt.why = fmt.Sprint(cmp.Or(e.mismatches[min(f, decimalComma)], c.ambiguous), ", which is not a number")
	}
	for _, f := range conventionFormats {
		if conventions[f].name != hint.Format {
			continue
		}
		c.elsewhere &^= conventions[f].conflicts
		if sameSeparator {
			c.fits &= c.elsewhere
		}
		if c.fits.best() == text && e.fits.best() != text {
			c.doubt = doubt{fmt.Sprintf("%s, but in training the column had the %s format", e.mismatches[f], hint.Format), true}
		}
	}
	c.unit.add(trainedUnit(hint))
	if hint.Label && c.unit.sign != 0 { // such as $5 and $10, which are names of classes
		c.fits = 1 << text
	} else if why := c.unit.doubt(); why != "" && c.fits.best().isNumber() {
		c.fits, c.doubt = 1<<text, doubt{why, true}
	}
	if c.element, c.isList = e.lists.elementType(hint); c.isList {
		c.Type, c.doubt = scalar.String, doubt{}
	} else if !hint.Verbatim && !hint.Label {
		c.doubt = cmp.Or(e.lists.doubt(), c.doubt)
	}
	if c.Type == float32Type {
		c.fits &^= 1 << integer
	}
	return c
}

// localeOf returns the conventions that some column shows unambiguously.
func localeOf(columns []column) (locale formatSet) {
	for i := range columns {
		for _, f := range conventionFormats {
			if columns[i].fits.only(f) {
				locale |= 1 << f
			}
		}
	}
	return locale
}

// choose picks one of two conflicting formats that both fit, or null if nothing decides. usual is the default
// for the file's separator, or null.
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
	// A file with another separator may have another writer, so it cannot override this file's default.
	if f := pick(c.elsewhere); f == null || usual == null || f == usual {
		return max(f, usual)
	}
	return null
}

// inferFormat picks the column's format. If two give different values and nothing decides between them, it is
// text.
func (c *column) inferFormat(locale []formatSet, separator byte) (format, doubt) {
	switch best := c.fits.best(); {
	case best == decimalPoint && c.fits.has(decimalComma) && (c.points || c.commas):
		usual, whole := null, c.Type.Kind == scalar.Int || c.Type.Kind == scalar.Uint
		if c.commas && separator == ';' {
			usual = decimalComma
		} else if c.points && separator != ';' && (separator == ',' || !whole) && c.unit.sign != '€' { // 1.234 € is often over a thousand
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

// Reconcile gives columns of the same name one type in all tables, where possible. A column is text in all if
// it is text in one, or its hint says so. With perFile, a minority of text tables does not decide for the
// rest.
func Reconcile(tables []*Table, perFile bool) {
	type tally struct {
		fits             formatSet
		mismatches       [len(separators)]formatSet // in the files of each separator
		typed, texts     int
		codes, rewritten bool
		variants         variants
		collide          bool
		doubt            doubt
	}
	reconcileUnits(tables)
	tallies, locale := map[string]*tally{}, map[byte]formatSet{}
	for _, t := range tables {
		t.locale = []formatSet{localeOf(t.columns)}
		locale[t.separator] |= t.locale[0]
	}
	for _, t := range tables {
		t.locale = append(t.locale, locale[t.separator])
	}
	each := func(do func(t *Table, c *column, all *tally, mismatches *formatSet)) {
		for _, t := range tables {
			for i := range t.columns {
				name := strings.ToLower(t.columns[i].name)
				if tallies[name] == nil {
					tallies[name] = &tally{fits: allFormats, variants: variants{}}
				}
				do(t, &t.columns[i], tallies[name], &tallies[name].mismatches[strings.IndexByte(separators, t.separator)])
			}
		}
	}
	each(func(t *Table, c *column, all *tally, mismatches *formatSet) {
		switch c.fits.best() {
		case null:
		case text:
			all.texts, all.codes = all.texts+1, all.codes || c.codes
			if all.doubt.why == "" && c.doubt.why != "" {
				all.doubt = doubt{fmt.Sprintf("in %q, %s", t.name, c.doubt.why), c.doubt.numbers}
			}
		default:
			all.typed, all.fits, all.rewritten = all.typed+1, all.fits&c.fits, all.rewritten || c.rewritten
			*mismatches |= ^c.fits
			for cell := range c.variants {
				all.variants.add(cell)
			}
		}
	})
	for _, all := range tallies {
		all.collide = all.variants.collide()
	}
	each(func(_ *Table, c *column, all *tally, mismatches *formatSet) {
		best := c.fits.best()
		c.asText = all.rewritten || all.collide || c.Type.Kind == scalar.Text
		if all.collide {
			c.doubt = doubt{why: "it writes one number in two ways, as 1.1 and 1.10 do"}
		}
		switch {
		case c.blank:
		case c.Type.Kind == scalar.Text && !best.isNumber():
			c.fits, c.doubt = 1<<text, doubt{}
		case all.texts > 0 && (!perFile || all.codes || all.texts > all.typed):
			c.fits, c.doubt = 1<<text, cmp.Or(c.doubt, all.doubt)
		case c.asText && !best.isNumber():
			c.fits = 1 << text
		case c.Verbatim && !c.asText && c.Type.Kind == scalar.Other && best.isNumber():
			c.fits &^= 1 << decimalComma
		case best == decimalPoint || best == decimalComma:
			c.elsewhere &= all.fits
			if shared := c.fits &^ *mismatches; shared.best() != text {
				c.fits = shared
			}
		case all.fits.best() != text && best > integer && best != text:
			c.fits = all.fits
		}
	})
}
