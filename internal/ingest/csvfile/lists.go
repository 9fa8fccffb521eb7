package csvfile

import (
	"fmt"
	"math"

	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
)

// lists is the evidence that a column's cells are lists, such as [0.1, 0.2].
type lists struct {
	count, strays int // the cells that are, and those that are neither that nor missing
	length        int // of the first
	// These are the first list, the first of another length and the first stray.
	first, uneven, stray place
	// These say whether some element is no number, has a fraction, or is neither 0 nor 1.
	words, fractions, others bool
}

func (l *lists) add(more lists) {
	if l.count == 0 || more.count > 0 && more.first.line < l.first.line {
		*l, more = more, *l
	}
	if l.uneven = earlier(l.uneven, more.uneven); more.length != l.length {
		l.uneven = earlier(l.uneven, more.first)
	}
	l.count, l.strays, l.stray = l.count+more.count, l.strays+more.strays, earlier(l.stray, more.stray)
	l.words, l.fractions, l.others = l.words || more.words, l.fractions || more.fractions, l.others || more.others
}

// findLists describes some cells. It stops looking at the elements once one has a fraction.
func findLists(c *cells, lines []int) (found lists) {
	const maxLeadingStrays = 8
	var elements [][]byte
	for row, at := range c.spans {
		cell, isList := example{lines[row], at.in(c.text)}, false
		if cell.cell == "" || c.isMissing(cell.cell) {
			continue
		} else if elements, isList = columnar.SplitList(elements[:0], c.text[at.from:at.to]); !isList {
			if found.add(lists{strays: 1, stray: cell.place()}); found.strays > found.count+maxLeadingStrays {
				found.strays = len(c.spans) - found.count
				break
			}
			continue
		}
		one := lists{count: 1, length: len(elements), first: place{line: cell.line}}
		if found.count == 0 || one.length != found.length && found.uneven.line == 0 {
			one.first = cell.place()
		}
		for i := 0; i < len(elements) && !found.fractions; i++ {
			x, isNumber := columnar.ParseElement(elements[i], 64)
			one.words, one.fractions, one.others = one.words || !isNumber, one.fractions || x > math.Floor(x), one.others || x > 1 || x < 0
		}
		found.add(one)
	}
	return found
}

// elementType returns the type of a text column's elements if it is a vector, a label's tags or a list to the models.
// Any other list stays text.
func (l *lists) elementType(hint Hint) (t scalar.Type, isList bool) {
	switch even := l.uneven.line == 0; {
	case hint.List && hint.Type == float32Type, hint.List && hint.Type.Kind == scalar.Text:
		return hint.Type, true
	case hint.List:
		return floatType, true
	case hint.Verbatim || hint.Type.Kind != scalar.Other || l.count == 0 || l.strays > 0:
		return t, false
	case !hint.Label:
		return floatType, !l.words && even && l.length > 0
	case !even || l.length == 0 || l.words && l.length > 1:
		return scalar.String, true
	}
	return floatType, !l.words && !l.fractions && !l.others && l.length > 1 // or else classes, such as [0, 10]
}

// doubt names the cell that keeps a column of vectors from being one.
func (l *lists) doubt() doubt {
	switch {
	case l.words || !l.fractions || l.count < l.strays:
	case l.strays > 0:
		return doubt{l.stray.text + " among vectors", true}
	case l.uneven.line > 0:
		return doubt{fmt.Sprintf("%s among vectors of length %d", l.uneven.text, l.length), true}
	}
	return doubt{}
}
