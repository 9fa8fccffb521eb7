package csvfile

import (
	"fmt"
	"slices"
	"strings"
)

// checkStrayLine refuses a file in which one line keeps many of the columns of numbers from being so.
func checkStrayLine(found []evidence) error {
	numeric, strays := 0, map[int]int{}
	for i := range found {
		if _, ok := found[i].nearest(); ok {
			numeric++
		}
	}
	for i := range found {
		if doubt, misfit, count := found[i].stray(); count == 1 {
			strays[misfit.line]++
			if strays[misfit.line] >= max(2, (numeric+1)/2) {
				return fmt.Errorf("%s, and text in other such columns: remove the line if it holds units, notes or a second header", doubt.why)
			}
		}
	}
	return nil
}

// totalWords are what spreadsheets put at the start of a row of totals.
var totalWords = []string{"total", "totals", "grand total", "sum", "summe", "gesamt", "ergebnis", "gesamtergebnis", "totale"}

// totalsRow finds a last row whose first cell, alone in its column, is one of totalWords.
type totalsRow struct {
	example
	count, lastLine int
}

// look takes the rows of a chunk.
func (t *totalsRow) look(e *encoder) {
	first := &e.columns[0]
	for row, at := range first.spans {
		cell := strings.TrimSuffix(at.in(first.text), ":")
		if _, empty := slices.BinarySearch(e.emptyRows, row); !empty {
			t.lastLine = max(t.lastLine, e.lines[row])
		}
		isCell := func(word string) bool { return len(word) == len(cell) && strings.EqualFold(word, cell) }
		if cell != "" && !isDigit(cell[len(cell)-1]) && slices.ContainsFunc(totalWords, isCell) {
			t.example, t.count = example{e.lines[row], strings.Clone(cell)}, t.count+1
		}
	}
}

// check lets the word pass if it is one of the column's known values.
func (t *totalsRow) check(known []string) error {
	if t.count == 1 && t.line == t.lastLine && !slices.Contains(known, t.cell) {
		return fmt.Errorf("%s, so it seems to hold totals and not data: remove it", t.example)
	}
	return nil
}
