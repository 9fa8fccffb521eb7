package csvfile

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"
)

// missingWords are what programs write for a missing number, date or boolean. In a text column they stay text.
var missingWords = map[string]bool{
	"NA": true, "N/A": true, "n/a": true, "na": true, "<NA>": true, "NaT": true, "?": true, ".": true, `\N`: true,
	"NaN": true, "nan": true, "NAN": true, "-nan": true, "-NaN": true, "NULL": true, "null": true, "Null": true, "None": true,
	"#N/A": true, "#NA": true, "#DIV/0!": true, "#VALUE!": true, "#NUM!": true, "#REF!": true, "#NULL!": true, "#NAME?": true,
	"#NV": true, "#WERT!": true, "#ZAHL!": true, "#BEZUG!": true, "#N/D": true, "#N/B": true,
}

// booleanWords has false and true, also as Excel writes them in German, French, Spanish and Italian.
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

// isCode reports whether a cell is digits that an int64 cannot preserve: with a leading zero, or too many.
func isCode(cell string) bool {
	if len(cell) < 2 || countDigits(cell) != len(cell) {
		return false
	}
	_, err := strconv.ParseInt(cell, 10, 64)
	return cell[0] == '0' || err != nil
}

// safeDigits is how many digits always fit an int64. One more fits a uint64.
const safeDigits = 18

func parseInteger(cell string) (uint64, bool) {
	digits, negative := cutSign(cell)
	x, n := takeDigits(0, digits)
	if n == 0 || n < len(digits) || n > 1 && digits[0] == '0' {
		return 0, false
	}
	fits := n <= safeDigits || n == safeDigits+1 && (x < 1<<63 || negative && x == 1<<63)
	if negative {
		x = -x
	}
	return x, fits
}

// parseDecimal returns the bits of the nearest float64, given the decimal and thousands separators.
func parseDecimal(cell string, point, thousands byte) (uint64, bool) {
	if cell == "" {
		return 0, false
	}
	text, negative := cutSign(cell)
	x, ok := plainDecimal(text, point)
	if !ok {
		x, ok = otherDecimal(text, point, thousands)
	}
	if negative {
		return math.Float64bits(-x), ok
	}
	return math.Float64bits(x), ok
}

// shortInteger reads the first 1 to 8 bytes of a word as digits, without a branch for each.
func shortInteger(word uint64, length int) (_ uint64, ok bool) {
	word = (word - '0'*eachByte) << (uint(64-8*length) & 63)
	ok = (word|(word+(0x80-10)*eachByte))&(0x80*eachByte) == 0
	// Neighbours are joined into numbers of two digits, then of four, then of eight.
	word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
	word = (word*100 + word>>16) & 0x0000ffff0000ffff
	return (word*10000 + word>>32) & 0xffffffff, ok
}

// minOfLength is the smallest integer without a leading zero, by its number of digits.
var minOfLength = [...]uint64{0, 0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7}

// shortNumber is the fast path for integer and decimalPoint: an optional minus, and up to eight bytes of
// digits and a point. It reads past the cell, into the padding of its chunk.
func shortNumber(text []byte, length int, f format) (_ uint64, ok bool) {
	minus := int((uint64(text[0]^'-') - 1) >> 63) // 1 or 0, without a branch, since signs are often random
	length -= minus
	if length < 1 || length > 8 {
		return 0, false
	}
	word := binary.LittleEndian.Uint64(text[minus:])
	if f == integer {
		x, ok := shortInteger(word, length)
		return x * uint64(1-2*minus), ok && x >= minOfLength[length]
	}
	marks := word ^ '.'*eachByte
	whole := min(length, bits.TrailingZeros64((marks-eachByte)&^marks&(0x80*eachByte))/8)
	places := 0
	if whole == 0 || whole > 1 && byte(word) == '0' {
		return 0, false
	}
	if whole < length {
		before := uint64(1)<<(8*whole&63) - 1
		word, places = word&before|word>>8&^before, length-whole-1
	}
	x, ok := shortInteger(word, whole+places)
	// Both operands are exact, so the quotient is rounded once.
	return math.Float64bits(float64(int64(x))/powersOfTen[places]) | uint64(minus)<<63, ok
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7}

// takeDigits appends the digits that text starts with to x, which may wrap around, and counts them.
func takeDigits(x uint64, text string) (_ uint64, n int) {
	for ; n+8 <= len(text); n += 8 {
		eight, ok := shortInteger(binary.LittleEndian.Uint64([]byte(text[n:n+8])), 8)
		if !ok {
			break
		}
		x = x*1e8 + eight
	}
	for ; n < len(text) && isDigit(text[n]); n++ {
		x = 10*x + uint64(text[n]-'0')
	}
	return x, n
}

// powersOfFive has those that fit a uint64.
var powersOfFive = func() (powers [28]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 5 * powers[i-1]
	}
	return powers
}()

// plainDecimal parses up to 19 digits with an optional point, three times as fast as strconv.
func plainDecimal(text string, point byte) (float64, bool) {
	digits, whole := takeDigits(0, text)
	switch {
	case whole == 0 || whole > safeDigits || whole > 1 && text[0] == '0':
		return 0, false
	case whole == len(text):
		return float64(int64(digits)), true
	case text[whole] != point:
		return 0, false
	}
	fraction := text[whole+1:]
	digits, places := takeDigits(digits, fraction)
	significant := whole + places
	if text[0] == '0' && significant > safeDigits+1 {
		significant = len(strings.TrimLeft(fraction, "0"))
	}
	if places < len(fraction) || places >= len(powersOfFive) || significant > safeDigits+1 {
		return 0, false
	}
	return divideByTens(digits, places), true
}

// divideByTens returns the float64 nearest to x / 10^places.
func divideByTens(x uint64, places int) float64 {
	// With both operands normalised, the quotient has 62 or 63 bits. Its last is a sticky bit for the
	// remainder, so the conversion rounds as the exact quotient would.
	xShift, divisorShift := bits.LeadingZeros64(x), bits.LeadingZeros64(powersOfFive[places])
	x <<= xShift
	quotient, remainder := bits.Div64(x>>2, x<<62, powersOfFive[places]<<divisorShift)
	const exponentBias = 1023
	scale := math.Float64frombits(uint64(exponentBias-62-xShift+divisorShift-places) << 52)
	return float64(int64(quotient|min(remainder, 1))) * scale
}

func otherDecimal(text string, point, thousands byte) (float64, bool) {
	whole := countDigits(text)
	switch {
	case whole == len(text) && (whole == 0 || isCode(text)), whole > 1 && text[0] == '0':
		return 0, false
	case whole == 0 && text[0] != point:
		return math.Inf(1), strings.EqualFold(text, "inf") || strings.EqualFold(text, "infinity")
	case whole < len(text) && text[whole]|0x20 != 'e' && (point != '.' || text[whole] != '.'):
		var buffer [64]byte
		plain, ok := appendPlain(buffer[:0], text, whole, point, thousands)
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

// appendPlain rewrites a number that has whole leading digits, without digit grouping and with a point.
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
