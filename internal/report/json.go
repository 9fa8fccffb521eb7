package report

import (
	"fmt"
	"strconv"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
)

const (
	maxText     = 400 // characters of a name or message
	shownDigits = 4
)

// number is a float64 that is null in JSON unless it is finite.
type number float64

func (n number) MarshalJSON() ([]byte, error) {
	if !finite(float64(n)) {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, float64(n), 'g', -1, 64), nil
}

func finite(x float64) bool { return !dataset.NotFinite(x) }

// rounded keeps the given number of significant digits, which shortens the JSON.
func rounded(x float64, digits int) number {
	short, err := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64)
	if err != nil { // it rounded up to infinity
		return number(x)
	}
	return number(short)
}

// clip takes the middle out of long text: names differ most at their ends.
func clip(text string) string {
	runes := []rune(text)
	if len(runes) <= maxText {
		return text
	}
	return string(runes[:maxText/2]) + "…" + string(runes[len(runes)-maxText/2:])
}

// clipName is clip for a name that the page's address may hold, and so keeps different names different.
func clipName(name string) string {
	if clipped := clip(name); clipped != name {
		return fmt.Sprintf("%s (%08x)", clipped, uint32(xxh3.HashString(name)))
	}
	return name
}
