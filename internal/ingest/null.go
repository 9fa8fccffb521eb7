package ingest

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"plabatch/internal/numeric/exact"
)

// nullValues is the texts of --null, and the values of those that are sentinels. It is nil without that flag.
type nullValues struct {
	texts    map[string]bool
	numbers  []float64
	instants map[int64]bool // in seconds
}

func newNullValues(texts []string) *nullValues {
	if len(texts) == 0 {
		return nil
	}
	n := &nullValues{texts: map[string]bool{}, instants: map[int64]bool{}}
	for _, text := range texts {
		text = strings.TrimSpace(text)
		n.texts[text] = true
		if x, err := strconv.ParseFloat(text, 64); err == nil {
			n.numbers = append(n.numbers, x, float64(float32(x)))
			n.texts[strconv.FormatFloat(x, 'f', -1, 64)] = true // as a numeric label or category has it
		} else if at, ok := parseInstant(text, time.UTC); ok {
			n.instants[at.Unix()] = true
		}
	}
	return n
}

// IsNull implements feature.Chunk.
func (s *source) IsNull(text []byte) bool {
	return s.null != nil && s.null.texts[string(bytes.TrimSpace(text))]
}

// maskSentinels replaces each sentinel by NaN, and reports whether there was one.
func maskSentinels[T exact.Float](n *nullValues, values []T) (found bool) {
	for i := 0; n != nil && len(n.numbers) > 0 && i < len(values); i++ {
		if slices.Contains(n.numbers, float64(values[i])) {
			values[i], found = T(math.NaN()), true
		}
	}
	return found
}
