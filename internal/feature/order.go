package feature

import (
	"cmp"
	"strconv"
	"strings"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest/scalar"
)

// Compare orders two values of the column by value, not by spelling. Nulls come last, after NaN.
func (c Column) Compare(a, b dataset.Value) int {
	if a.Null || b.Null {
		return falseFirst(a.Null, b.Null)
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

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// compareDecimals orders numbers of any length that have no exponent and no idle zeros.
func compareDecimals(a, b string) int {
	a, aNegative := strings.CutPrefix(a, "-")
	b, bNegative := strings.CutPrefix(b, "-")
	if aNegative != bNegative {
		return falseFirst(bNegative, aNegative)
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
		return falseFirst(a == "NaN", b == "NaN")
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
