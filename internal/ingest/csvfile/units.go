package csvfile

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

func isUnit(r rune) bool { return r == '%' || r > '9' && unicode.Is(unicode.Sc, r) || r == '$' }

// unitOf returns the currency or percent sign of a number, or 0.
func unitOf(cell string) rune {
	if isDigit(cell[len(cell)-1]) && (isDigit(cell[0]) || len(cell) > 1 && cell[0] == '-' && isDigit(cell[1])) {
		return 0
	}
	r, _ := utf8.DecodeRuneInString(cell[max(strings.IndexFunc(cell, isUnit), 0):])
	if !isUnit(r) {
		return 0
	}
	return r
}

// amountParser reads a decimal that may be shown as a spreadsheet shows it: $1,234.50, -$5, ($5), $ -, 5 € or 12.5%.
func amountParser(point, thousands byte) parser {
	return func(cell string) (uint64, bool) {
		if bits, ok := parseDecimal(cell, point, thousands); ok || unitOf(cell) == 0 {
			return bits, ok
		}
		unit := string(unitOf(cell))
		before, after, _ := strings.Cut(cell, unit)
		before, after = strings.TrimSpace(before), strings.TrimSpace(after)
		leads := strings.Trim(before, "+-−(") == ""
		if leads && (unit == "%" && after == "" || point == ',' && strings.ContainsAny(unit, "$£¥")) || !leads && strings.Trim(after, ")") != "" {
			return 0, false
		}
		number := before + after
		if inner, ok := strings.CutPrefix(number, "("); ok && strings.HasSuffix(inner, ")") {
			number = "-" + strings.TrimSpace(inner[:len(inner)-1])
		} else if number == "-" { // the accounting format's zero
			number = "0"
		}
		bits, ok := parseDecimal(number, point, thousands)
		if x := math.Float64frombits(bits); ok && unit == "%" { // dividing would round twice
			x, ok = parseFloat(strconv.FormatFloat(x, 'f', -1, 64) + "e-2")
			return math.Float64bits(x), ok
		}
		return bits, ok
	}
}

// ParseAmount reads a number with a decimal point and perhaps a currency or percent sign.
func ParseAmount(text string) (float64, bool) {
	bits, ok := formats[decimalPoint].parse(cmp.Or(text, "NA"))
	return math.Float64frombits(bits), ok
}

// unit is the evidence of the unit that some numbers are in.
type unit struct {
	sign rune // of currency or percent, or 0
	// These say where a number has that sign, where one has another, and where one that is not zero has none.
	signed, other, plain place
}

// place is a cell, or a text that stands for training or another file.
type place struct {
	line int
	text string
}

func (e example) place() place { return place{e.line, e.String()} }

func earlier(a, b place) place {
	if a.text == "" || b.text != "" && b.line < a.line {
		return b
	}
	return a
}

// see adds a number, which is not zero unless it has a sign.
func (u *unit) see(sign rune, cell example) {
	if sign == 0 && u.plain.text == "" {
		u.plain = cell.place()
	} else if sign != 0 && sign != u.sign && u.other.text == "" {
		u.add(unit{sign: sign, signed: cell.place()})
	}
}

func (u *unit) add(more unit) {
	if u.sign == 0 || more.sign != 0 && more.signed.line < u.signed.line {
		*u, more = more, *u
	}
	if u.plain, u.other = earlier(u.plain, more.plain), earlier(u.other, more.other); more.sign != u.sign {
		u.other = earlier(u.other, more.signed)
	}
}

// doubt says why the numbers are not in one unit, if they are not. An amount may go without its currency.
func (u *unit) doubt() string {
	switch {
	case u.other.text != "":
		return fmt.Sprintf("%s, but %s, in another unit", u.signed.text, u.other.text)
	case u.sign == '%' && u.plain.text != "":
		return fmt.Sprintf("%s, but %s, with no percent sign", u.signed.text, u.plain.text)
	}
	return ""
}

// trainedUnit returns the unit of a column in the models.
func trainedUnit(hint Hint) unit {
	if hint.Unit != "" {
		return unit{sign: []rune(hint.Unit)[0], signed: place{text: fmt.Sprintf("training had %q", hint.Unit)}}
	} else if hint.Type.Numeric() {
		return unit{plain: place{text: "training had plain numbers"}}
	}
	return unit{}
}

// reconcileUnits makes text of each column whose unit differs from that of an earlier file.
func reconcileUnits(tables []*Table) {
	known := map[string]unit{}
	for _, t := range tables {
		for i := range t.columns {
			c := &t.columns[i]
			if !c.fits.best().isNumber() {
				continue
			}
			name := strings.ToLower(c.name)
			all := known[name]
			all.add(c.unit)
			if why := all.doubt(); why != "" {
				c.fits, c.doubt = 1<<text, doubt{why, true}
				continue
			}
			for _, at := range []*place{&all.signed, &all.plain} {
				if at.line > 0 {
					*at = place{text: fmt.Sprintf("in %q %s", t.name, at.text)}
				}
			}
			known[name] = all
		}
	}
}
