package ingest

import (
	"math/big"
	"regexp"
	"strings"
	"time"
)

// valueKind is what a text reads as when it comes without a type.
type valueKind uint8

const (
	textValue    valueKind = iota
	numberValue            // false and true are 0 and 1
	instantValue           // a date is its midnight
	clockValue             // a time of day
)

// value is what a text means, however its writer formatted it: 1, 1.00 and True are one value.
type value struct {
	kind   valueKind
	text   string
	number *big.Rat // of seconds, for an instant or a time of day
}

// maxNumberBytes is enough for any float64 in full, and bounds the work of reading a number.
const maxNumberBytes = 800

var (
	// numberPattern keeps out the fractions, bases and huge exponents that big.Rat would also take.
	numberPattern = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)
	uuidPattern   = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

	// Go's parser also takes a fraction after the seconds.
	instantLayouts = []string{
		time.DateOnly, "2006-01-02T15:04:05", "2006-01-02T15:04",
		time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04Z07:00",
	}
	clockLayouts = []string{time.TimeOnly, "15:04"}
)

// parseValue reads a text. An instant that names no offset is in the given zone.
func parseValue(text string, zone *time.Location) value {
	trimmed := strings.TrimSpace(text)
	switch {
	case strings.EqualFold(trimmed, "false"):
		return value{numberValue, text, new(big.Rat)}
	case strings.EqualFold(trimmed, "true"):
		return value{numberValue, text, big.NewRat(1, 1)}
	case len(trimmed) <= maxNumberBytes && numberPattern.MatchString(trimmed):
		number, _ := new(big.Rat).SetString(trimmed)
		return value{numberValue, text, number}
	case uuidPattern.MatchString(trimmed):
		return value{text: strings.ToLower(trimmed)}
	case trimmed == "" || trimmed[0] < '0' || trimmed[0] > '9':
		return value{text: text}
	}
	if at, ok := parseInstant(trimmed, zone); ok {
		return value{instantValue, text, secondsOf(at)}
	}
	for _, layout := range clockLayouts {
		if at, err := time.Parse(layout, trimmed); err == nil {
			return value{clockValue, text, secondsOf(at.AddDate(1970, 0, 0))}
		}
	}
	return value{text: text}
}

func parseInstant(text string, zone *time.Location) (time.Time, bool) {
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range instantLayouts {
		if at, err := time.ParseInLocation(layout, text, zone); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

func valueOf(text string) value { return parseValue(text, time.UTC) }

func secondsOf(at time.Time) *big.Rat {
	seconds := big.NewRat(int64(at.Nanosecond()), 1e9)
	return seconds.Add(seconds, big.NewRat(at.Unix(), 1))
}

// valueKey is equal for equal values.
type valueKey struct {
	kind valueKind
	text string
}

func (v value) key() valueKey {
	if v.kind == textValue {
		return valueKey{textValue, v.text}
	}
	return valueKey{v.kind, v.number.RatString()}
}

// plain formats the value in the way that most types can read.
func (v value) plain() string {
	switch v.kind {
	case textValue:
		return v.text
	case numberValue:
		digits, _ := v.number.FloatPrec()
		return v.number.FloatString(digits)
	}
	nanoseconds := new(big.Rat).Mul(v.number, big.NewRat(1e9, 1)).Num()
	seconds, fraction := new(big.Int).DivMod(nanoseconds, big.NewInt(1e9), new(big.Int))
	return time.Unix(seconds.Int64(), fraction.Int64()).UTC().Format(time.RFC3339Nano)
}
