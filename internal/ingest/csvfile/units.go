package csvfile

import (
	"fmt"
	"maps"
	"math"
	"slices"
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
		if leads && (unit == "%" && after == "" || point == ',' && strings.Contains("$£¥", unit)) || !leads && strings.Trim(after, ")") != "" {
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

// units is the currency and percent signs of some numbers.
type units struct {
	first    map[rune]example
	percents int // the cells that have a percent sign, and the zeros beside them
}

func (u *units) add(unit rune, cell example) {
	if known, ok := u.first[unit]; !ok || cell.line < known.line {
		if u.first == nil {
			u.first = map[rune]example{}
		}
		u.first[unit] = example{cell.line, strings.Clone(cell.cell)}
	}
}

// doubt says why so many numbers are not in one unit, if they are not.
func (u *units) doubt(values int) string {
	signs := slices.SortedFunc(maps.Keys(u.first), func(a, b rune) int { return u.first[a].line - u.first[b].line })
	switch {
	case len(signs) > 1:
		return fmt.Sprintf("%s, but %s, in another unit", u.first[signs[0]], u.first[signs[1]])
	case u.percents > 0 && u.percents < values:
		return fmt.Sprintf("%s, but other numbers have no percent sign", u.first['%'])
	}
	return ""
}
