package scalar

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	clockLayout   = "15:04:05.999999999"
	instantLayout = time.DateOnly + "T" + clockLayout
	daySeconds    = 24 * 60 * 60
	julianEpoch   = 2440588 // 1970-01-01
)

// AppendText appends the canonical text of v's value i, which has type t and belongs to a column
// that was widened to as. Equal values have equal texts, whatever their width, scale or unit.
func (t Type) AppendText(to []byte, v *Values, i int, as Type) []byte {
	raw := v.At(i)
	switch t.Kind {
	case Bool:
		if as.Kind != Bool && as.Numeric() {
			return append(to, '0'+min(raw[0], 1))
		}
		return strconv.AppendBool(to, raw[0] != 0)
	case Uint:
		var word [8]byte
		copy(word[:], raw)
		return strconv.AppendUint(to, binary.LittleEndian.Uint64(word[:]), 10)
	case Int, Decimal:
		return insertPoint(appendDigits(to, raw, v.BigEndian), len(to), t.Scale)
	case Duration:
		return append(insertPoint(appendDigits(to, raw, false), len(to), t.Scale), 's')
	case Float:
		return appendFloat(to, floatOf(raw), as)
	case UUID:
		if as.Kind != Binary {
			return fmt.Appendf(to, "%x-%x-%x-%x-%x", raw[:4], raw[4:6], raw[6:8], raw[8:10], raw[10:])
		}
	case Date, Time, Timestamp:
		if t.Kind == Date && as.Kind == Timestamp {
			return as.appendTime(to, t.TimeOf(raw))
		}
		return t.appendTime(to, t.TimeOf(raw))
	}
	if as.Kind == Binary {
		quoted := strconv.Quote(string(raw))
		return append(to, quoted[1:len(quoted)-1]...)
	}
	return append(to, raw...)
}

// insertPoint divides the integer text[from:] by 10^scale.
func insertPoint(text []byte, from, scale int) []byte {
	if text[from] == '-' {
		from++
	}
	if scale == 0 || text[from] == '0' {
		return text
	}
	for ; scale < 0; scale++ {
		text = append(text, '0')
	}
	for len(text)-from <= scale {
		text = slices.Insert(text, from, '0')
	}
	text = slices.Insert(text, len(text)-scale, '.')
	return bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
}

func appendFloat(to []byte, x float64, as Type) []byte {
	bits, size := 64, math.Abs(x)
	if as.Kind == Float && as.IsFloat32() && float64(float32(x)) == x {
		bits = 32
	}
	switch {
	case x == 0:
		return append(to, '0')
	case size < 1e-6 || size >= 1e21:
		return strconv.AppendFloat(to, x, 'g', -1, bits)
	case x == math.Trunc(x): // every digit, to match an integer column
		return strconv.AppendFloat(to, x, 'f', 0, bits)
	}
	return strconv.AppendFloat(to, x, 'f', -1, bits)
}

const int96Bytes = 12

// splitInt96 returns the days from 1970 and the time of day of Parquet's old timestamp.
func splitInt96(raw []byte) (day, nanoseconds int64) {
	return int64(int32(binary.LittleEndian.Uint32(raw[8:]))) - julianEpoch, int64(binary.LittleEndian.Uint64(raw))
}

// TimeOf returns a stored date, time or timestamp.
func (t Type) TimeOf(raw []byte) time.Time {
	if len(raw) == int96Bytes {
		day, nanoseconds := splitInt96(raw)
		return time.Unix(day*daySeconds, nanoseconds)
	}
	count, _ := integerOf(raw, false)
	switch {
	case t.Kind == Date && t.Bits == 32:
		return time.Unix(count*daySeconds, 0)
	case t.Kind == Date:
		return time.UnixMilli(count)
	}
	perSecond := int64(math.Pow10(t.Scale))
	return time.Unix(count/perSecond, count%perSecond*(1e9/perSecond))
}

func (t Type) appendTime(to []byte, at time.Time) []byte {
	at = at.UTC()
	switch {
	case t.Kind == Date:
		return at.AppendFormat(to, time.DateOnly)
	case t.Kind == Time && at.Unix() == daySeconds:
		return append(to, "24:00:00"...)
	case t.Kind == Time:
		return at.AppendFormat(to, clockLayout)
	case t.Zone == "":
		return at.AppendFormat(to, instantLayout)
	}
	return append(at.AppendFormat(to, instantLayout), 'Z')
}

// number excludes the fractions, bases and huge exponents that big.Rat also accepts.
var number = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)

// Canonical returns the canonical text of a value that a user typed, and whether it is valid for the type.
func (t Type) Canonical(typed string) (string, bool) {
	if t.Kind == Text || t.Kind == Binary || t.Kind == Null {
		return typed, true
	}
	typed = strings.TrimSpace(typed)
	switch t.Kind {
	case Bool:
		truth, err := strconv.ParseBool(strings.ToLower(typed))
		return strconv.FormatBool(truth), err == nil
	case Float:
		x, err := strconv.ParseFloat(typed, max(32, t.Bits))
		return string(appendFloat(nil, x, t)), err == nil
	case Int, Uint, Decimal:
		digits, ok := t.unscaled(typed)
		if !ok {
			return "", false
		}
		return string(insertPoint(digits.Append(nil, 10), 0, t.Scale)), true
	case Duration:
		seconds, ok := Type{Kind: Decimal, Scale: t.Scale}.Canonical(strings.TrimSuffix(typed, "s"))
		return seconds + "s", ok
	case UUID:
		return strings.ToLower(typed), true
	}
	at, ok := parseTime(typed)
	return string(t.appendTime(nil, at)), ok
}

// unscaled returns a typed number times 10^t.Scale, if that is whole and in range.
func (t Type) unscaled(typed string) (*big.Int, bool) {
	if !number.MatchString(typed) {
		return nil, false
	}
	x, ok := new(big.Rat).SetString(typed)
	if !ok {
		return nil, false
	}
	power, _ := new(big.Rat).SetString("1e" + strconv.Itoa(t.Scale))
	whole := x.Mul(x, power).Num()
	switch t.Kind {
	case Int:
		ok = whole.IsInt64() && (whole.Int64()>>(t.Bits-1) == 0 || whole.Int64()>>(t.Bits-1) == -1)
	case Uint:
		ok = whole.Sign() >= 0 && whole.BitLen() <= t.Bits
	}
	return whole, ok && x.IsInt()
}

func parseTime(typed string) (time.Time, bool) {
	typed = strings.Replace(typed, " ", "T", 1)
	for _, layout := range []string{time.RFC3339Nano, instantLayout, time.DateOnly} {
		if at, err := time.Parse(layout, typed); err == nil {
			return at, true
		}
	}
	at, err := time.Parse(instantLayout, "1970-01-01T"+typed)
	return at, err == nil
}

// Unescape returns the bytes of a binary value, whose canonical text is a Go string without quotes.
func Unescape(text string) string {
	if strings.Contains(text, `\`) {
		if raw, err := strconv.Unquote(`"` + text + `"`); err == nil {
			return raw
		}
	}
	return text
}
