package feature

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/sched/arena"
)

// Compare orders two values of the column by value, not as text. Nulls come last, after NaN.
func (c Column) Compare(a, b dataset.Value) int {
	if a.Null || b.Null {
		return dataset.OneIf(a.Null) - dataset.OneIf(b.Null)
	}
	var order int
	is := func(prefix string) bool { return strings.HasPrefix(c.Type, prefix) }
	switch x, y := a.Text, b.Text; {
	case is("int"), is("uint"), is("decimal"):
		order = compareDecimals(x, y)
	case is("duration"):
		order = compareDecimals(strings.TrimSuffix(x, "s"), strings.TrimSuffix(y, "s"))
	case is("float"):
		order = compareFloats(x, y)
	case is("date"), is("timestamp"):
		order = compareDates(x, y)
	case is("binary"), is("large_binary"), is("fixed_size_binary"):
		order = strings.Compare(scalar.Unescape(x), scalar.Unescape(y))
	}
	if order != 0 {
		return order
	}
	return strings.Compare(a.Text, b.Text)
}

// compareDecimals orders numbers of any length that have no exponent and no leading zeros.
func compareDecimals(a, b string) int {
	a, aNegative := strings.CutPrefix(a, "-")
	b, bNegative := strings.CutPrefix(b, "-")
	if aNegative != bNegative {
		return dataset.OneIf(bNegative) - dataset.OneIf(aNegative)
	}
	if aNegative {
		a, b = b, a
	}
	aWhole, _, _ := strings.Cut(a, ".")
	bWhole, _, _ := strings.Cut(b, ".")
	return cmp.Or(cmp.Compare(len(aWhole), len(bWhole)), strings.Compare(a, b))
}

func compareFloats(a, b string) int {
	if a == "NaN" || b == "NaN" {
		return dataset.OneIf(a == "NaN") - dataset.OneIf(b == "NaN")
	}
	x, _ := strconv.ParseFloat(a, 64)
	y, _ := strconv.ParseFloat(b, 64)
	return cmp.Compare(x, y)
}

// compareDates allows for years that are negative or have over four digits.
func compareDates(a, b string) int {
	split := func(date string) (int, string) {
		sign := min(1, len(date))
		end := sign + max(0, strings.IndexByte(date[sign:], '-'))
		year, _ := strconv.Atoi(date[:end])
		return year, strings.TrimSuffix(date[end:], "Z")
	}
	aYear, aRest := split(a)
	bYear, bRest := split(b)
	return cmp.Or(cmp.Compare(aYear, bYear), strings.Compare(aRest, bRest))
}

// sortKey is a code with a number that orders its value. Values with equal numbers need Compare.
type sortKey struct {
	prefix uint64
	code   uint32
}

// checkEvery is how many comparisons a sort makes between checks of its context.
const checkEvery = 1 << 14

// Order returns the codes in order of value.
func (v *Vocabulary) Order(ctx context.Context) ([]uint32, error) {
	values := v.Values()
	keys, skip := arena.MakeLarge[sortKey](v.Len()), 0
	if v.Type.Kind == scalar.Text {
		skip = commonPrefix(&values)
	}
	for code := range keys {
		keys[code] = sortKey{sortPrefix(v.Type, values.At(code), skip), uint32(code)}
	}
	keys = radixSort(keys)

	compared := 0
	compare := func(a, b sortKey) int {
		// Once cancelled, everything is equal, which ends the sort quickly.
		if compared%checkEvery == 0 && ctx.Err() != nil {
			return 0
		}
		compared++
		return v.Column.Compare(values.At(int(a.code)), values.At(int(b.code)))
	}
	order := make([]uint32, len(keys))
	for from, to := 0, 0; from < len(keys); from = to {
		for to < len(keys) && keys[to].prefix == keys[from].prefix {
			to++
		}
		slices.SortFunc(keys[from:to], compare)
		for i := from; i < to; i++ {
			order[i] = keys[i].code
		}
	}
	return order, context.Cause(ctx)
}

// commonPrefix returns how many bytes all the values start with.
func commonPrefix(values *dataset.KeyColumn) int {
	prefix, first := "", true
	for code := range values.Values.Ends {
		value := values.At(code)
		if first && !value.Null {
			prefix, first = value.Text, false
		}
		for !value.Null && !strings.HasPrefix(value.Text, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	return len(prefix)
}

// sortPrefix never contradicts Compare. It skips the first bytes of a text.
func sortPrefix(t scalar.Type, value dataset.Value, skip int) uint64 {
	switch {
	case value.Null:
		return math.MaxUint64
	case t.Kind == scalar.Text, t.Kind == scalar.UUID:
		var first [8]byte
		copy(first[:], value.Text[skip:])
		return binary.BigEndian.Uint64(first[:])
	case t.Numeric():
		if x, err := strconv.ParseFloat(value.Text, 64); err == nil {
			bits := math.Float64bits(x)
			return bits ^ (uint64(int64(bits)>>63) | 1<<63)
		}
	}
	return 0
}

// radixSort sorts by prefix, a byte at a time, and skips the bytes that all share. Over a comparison sort, it
// saves about 4% of a job with 50,000 words.
func radixSort(keys []sortKey) []sortKey {
	var differs uint64
	for _, key := range keys {
		differs |= key.prefix ^ keys[0].prefix
	}
	spare := arena.MakeLarge[sortKey](len(keys))
	for shift := 0; shift < 64; shift += 8 {
		if byte(differs>>shift) == 0 {
			continue
		}
		var next [256]int
		for _, key := range keys {
			next[byte(key.prefix>>shift)]++
		}
		start := 0
		for digit, count := range next {
			next[digit], start = start, start+count
		}
		for _, key := range keys {
			spare[next[byte(key.prefix>>shift)]] = key
			next[byte(key.prefix>>shift)]++
		}
		keys, spare = spare, keys
	}
	return keys
}
