package csvfile

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// missingWords are what programs write for a missing number, date or boolean. Among text they are text.
var missingWords = map[string]bool{
	"NA": true, "N/A": true, "n/a": true, "na": true, "<NA>": true, "NaT": true, "?": true, ".": true, `\N`: true,
	"NaN": true, "nan": true, "NAN": true, "-nan": true, "-NaN": true, "NULL": true, "null": true, "Null": true, "None": true,
	"#N/A": true, "#NA": true, "#DIV/0!": true, "#VALUE!": true, "#NUM!": true, "#REF!": true, "#NULL!": true, "#NAME?": true,
}

// booleanWords has false and true, also as Excel spells them in German, French, Spanish and Italian.
var booleanWords = map[string]uint64{
	"false": 0, "False": 0, "FALSE": 0, "true": 1, "True": 1, "TRUE": 1,
	"FALSCH": 0, "WAHR": 1, "FAUX": 0, "VRAI": 1, "FALSO": 0, "VERDADERO": 1, "VERO": 1,
}

func parseBoolean(cell string) (uint64, bool) {
	truth, ok := booleanWords[cell]
	return truth, ok
}

func isDigit(b byte) bool { return b-'0' < 10 }

func countDigits(text string) (n int) {
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

// cutSign needs a cell that is not empty.
func cutSign(cell string) (rest string, negative bool) {
	const typographicMinus = "\u2212"
	switch cell[0] {
	case '-', '+':
		return cell[1:], cell[0] == '-'
	case typographicMinus[0]:
		return strings.CutPrefix(cell, typographicMinus)
	}
	return cell, false
}

// isCode reports whether a cell is digits that a number would not keep: after a zero, or too many.
func isCode(cell string) bool {
	if len(cell) < 2 || countDigits(cell) != len(cell) {
		return false
	}
	_, err := strconv.ParseInt(cell, 10, 64)
	return cell[0] == '0' || err != nil
}

// safeDigits is how many digits always fit an int64, and exactDigits a float64.
const safeDigits, exactDigits = 18, 15

func parseInteger(cell string) (uint64, bool) {
	digits, negative := cutSign(cell)
	if len(digits) == 0 || len(digits) > 1 && digits[0] == '0' {
		return 0, false
	}
	var x uint64
	for i := range len(digits) {
		if !isDigit(digits[i]) {
			return 0, false
		}
		x = 10*x + uint64(digits[i]-'0')
	}
	fits := len(digits) <= safeDigits || len(digits) == safeDigits+1 && (x < 1<<63 || negative && x == 1<<63)
	if negative {
		x = -x
	}
	return x, fits
}

// parseDecimal returns the bits of the nearest float64, given the marks of the fraction and of thousands.
func parseDecimal(cell string, point, thousands byte) (uint64, bool) {
	if cell == "" {
		return 0, false
	}
	text, negative := cutSign(cell)
	x, ok := shortDecimal(text, point)
	if !ok {
		x, ok = longDecimal(text, point, thousands)
	}
	if negative {
		x = -x
	}
	return math.Float64bits(x), ok
}

// shortDecimal takes the common case, in which the digits and their power of ten are both exact, so
// that their quotient is rounded once.
func shortDecimal(text string, point byte) (float64, bool) {
	if len(text) > exactDigits || len(text) == 0 || len(text) > 1 && text[0] == '0' && text[1] != point {
		return 0, false
	}
	digits, at := int64(0), -1
	for i := range len(text) {
		switch b := text[i]; {
		case isDigit(b):
			digits = 10*digits + int64(b-'0')
		case b != point || at >= 0 || len(text) == 1:
			return 0, false
		default:
			at = i
		}
	}
	if at < 0 {
		return float64(digits), true
	}
	return float64(digits) / math.Pow10(len(text)-1-at), true
}

func longDecimal(text string, point, thousands byte) (float64, bool) {
	whole := countDigits(text)
	switch {
	case whole == len(text) && (whole == 0 || isCode(text)), whole > 1 && text[0] == '0':
		return 0, false
	case whole == 0 && text[0] != point:
		return math.Inf(1), strings.EqualFold(text, "inf") || strings.EqualFold(text, "infinity")
	case whole < len(text) && text[whole]|0x20 != 'e' && (point != '.' || text[whole] != '.'):
		var room [64]byte
		plain, ok := appendPlain(room[:0], text, whole, point, thousands)
		if !ok {
			return 0, false
		}
		return parseFloat(string(plain))
	}
	return parseFloat(text)
}

func parseFloat(text string) (float64, bool) {
	x, err := strconv.ParseFloat(text, 64)
	return x, (err == nil || errors.Is(err, strconv.ErrRange)) && strings.IndexByte(text, '_') < 0
}

// appendPlain respells a number that starts with so many digits, without groups and with a point.
func appendPlain(to []byte, text string, whole int, point, thousands byte) ([]byte, bool) {
	to, rest := append(to, text[:whole]...), text[whole:]
	for _, mark := range []string{string(rune(thousands)), " ", "\u00a0", "\u202f", "'", "\u2019"} {
		if whole == 0 || whole > 3 || text[0] == '0' || !strings.HasPrefix(rest, mark) {
			continue
		}
		for strings.HasPrefix(rest, mark) && countDigits(rest[len(mark):]) == 3 {
			to, rest = append(to, rest[len(mark):][:3]...), rest[len(mark)+3:]
		}
		break
	}
	if rest == "" {
		return to, true
	}
	return append(append(to, '.'), rest[1:]...), rest[0] == point
}
