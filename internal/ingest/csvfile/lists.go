package csvfile

import (
	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
)

// lists is the evidence that a column's cells are lists, such as [0.1, 0.2].
type lists struct {
	count             int
	shortest, longest int
	words             bool // the first list of some chunk has an element that is not a number
}

func (l *lists) add(more lists) {
	if l.count == 0 {
		*l = more
	} else if more.count > 0 {
		*l = lists{l.count + more.count, min(l.shortest, more.shortest), max(l.longest, more.longest), l.words || more.words}
	}
}

// findLists counts the cells that are lists, up to the first that is not.
func findLists(c *cells) (found lists) {
	var elements [][]byte
	for _, at := range c.spans {
		var isList bool
		if at.isEmpty() {
			continue
		} else if elements, isList = columnar.SplitList(elements[:0], c.text[at.from:at.to]); !isList {
			break
		}
		one := lists{1, len(elements), len(elements), false}
		for i := 0; i < len(elements) && found.longest == 0; i++ {
			_, isNumber := columnar.ParseElement(elements[i], 64)
			one.words = one.words || !isNumber
		}
		found.add(one)
	}
	return found
}

// elementType returns the type of a text column's elements if it is a vector, a label's tags or a list to the models.
// Any other list stays text.
func (l lists) elementType(values int, hint Hint) (t scalar.Type, isList bool) {
	switch {
	case hint.List && hint.Type == float32Type, hint.List && hint.Type.Kind == scalar.Text:
		return hint.Type, true
	case hint.List:
		return floatType, true
	case hint.Verbatim || hint.Type.Kind != scalar.Other || l.count == 0 || l.count < values:
		return t, false
	case !l.words && l.shortest == l.longest && l.shortest > 0:
		return floatType, true
	}
	return scalar.String, hint.Label
}
