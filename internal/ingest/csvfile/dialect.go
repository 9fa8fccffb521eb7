package csvfile

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"

	"plabatch/internal/ingest/scalar"
)

// sampleRecords is how many records are used to detect the separator.
const sampleRecords = 20

// separators are those that a file may have, in order of preference.
const separators = "\t;,|"

// dialect is a file's separator and quoting style.
type dialect struct {
	separator byte
	// quoted is set if the header is all in quotes. R then quotes all text, so a bare NA is missing.
	quoted bool
}

// record is a line of the sample, or several if a cell has line breaks.
type record struct {
	cells     []string
	line, end int
}

func isEmpty(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" })
}

// sample returns the first records that are not empty.
func (d dialect) sample(text []byte) (records []record) {
	s := scanner{dialect: d, text: slices.Concat(text, []byte(padding)), line: 1}
	for line := s.line; len(records) < sampleRecords && s.scan(); line = s.line {
		r := record{line: line, end: min(s.at, len(text))}
		for _, cell := range s.record {
			r.cells = append(r.cells, strings.Clone(strings.TrimSpace(cell.in(s.text))))
		}
		if !isEmpty(r.cells) {
			records = append(records, r)
		}
	}
	return records
}

// modalWidth returns the number of cells that most records have, and how many have it.
func modalWidth(records []record) (width, count int) {
	counts := map[int]int{}
	for _, r := range records {
		n := len(r.cells)
		counts[n]++
		if counts[n] > count || counts[n] == count && n > width {
			width, count = n, counts[n]
		}
	}
	return width, count
}

// detect picks the separator that finds the most known columns in the header, and then the one that gives the
// most rows the same number of cells.
func detect(text []byte, candidates string, hint func(name string) Hint) (best dialect, records []record) {
	var bestScore []int
	for _, separator := range []byte(candidates) {
		d := dialect{separator: separator}
		sample := d.sample(text)
		if len(sample) == 0 {
			continue
		}
		known := 0
		for _, name := range sample[0].cells {
			if hint(name).Type.Kind != scalar.Other {
				known++
			}
		}
		score := []int{known, 0, 0, 0}
		if width, count := modalWidth(sample); width > 1 && (known == 0 || len(sample[0].cells) > 1) {
			score = []int{known, min(len(sample[0].cells), 2), count, width}
		}
		if slices.Compare(score, bestScore) > 0 {
			best, records, bestScore = d, sample, score
		}
	}
	return best, records
}

// header is the start of a file.
type header struct {
	dialect
	encoding string   // that the text was decoded from, if any
	names    []string // empty for a column that has none
	// repeated is what a line holds if it repeats the header, as when files are joined with cat.
	repeated []string
	size     int // in bytes, with any lines above it
	line     int
}

// readHeader parses the header from whole lines at the start of a file.
func readHeader(text []byte, o Options) (h header, err error) {
	candidates, skipped := separators, 0
	line, _, _ := bytes.Cut(text, []byte("\n"))
	named, isSep := bytes.CutPrefix(bytes.TrimSuffix(line, []byte("\r")), []byte("sep=")) // Excel's way to name the separator
	if isSep && len(named) == 1 && strings.Contains(separators, string(named)) {
		candidates, skipped = string(named), len(line)
	}
	var records []record
	if h.dialect, records = detect(text[skipped:], candidates, o.Hint); len(records) == 0 {
		return h, errors.New("the file is empty")
	}
	first := records[0]
	h.size, h.line = skipped+first.end, first.line
	if _, err := h.wholeRecords(chunk{text: text[:h.size], line: 1}, true); err != nil {
		return h, err
	}
	if len(first.cells) > MaxColumns {
		return h, fmt.Errorf("line %d has more than the limit of %d columns", h.line, MaxColumns)
	}
	h.names = first.cells
	h.quoted = bytes.Count(text[:h.size], []byte(`"`)) >= 2*len(h.names)

	switch numbers, ascending := areNumbers(h.names); {
	case numbers && !ascending:
		return h, fmt.Errorf("line %d has only numbers: the first line must name the columns", h.line)
	case !numbers && len(h.names) > 1:
		h.repeated = h.names
	}
	if len(records) == 1 {
		return h, nil
	}
	// R's write.table gives the row names no cell in the header.
	width, _ := modalWidth(records)
	if next := records[1].cells; h.quoted && width == len(h.names)+1 && len(next) == width && next[width-1] != "" {
		h.names = append([]string{""}, h.names...)
	}
	if o.Trained && slices.ContainsFunc(h.names, func(name string) bool { return o.Hint(name).Type.Kind != scalar.Other }) {
		return h, nil
	}
	return h, h.checkNames(records, width)
}

// areNumbers also reports whether the numbers ascend, as pandas' default column names do.
func areNumbers(names []string) (numbers, ascending bool) {
	last, ascending := math.Inf(-1), true
	for _, name := range names {
		bits, ok := parseDecimal(name, '.', ',')
		if !ok {
			return false, false
		}
		x := math.Float64frombits(bits)
		last, ascending = x, ascending && x > last
	}
	return true, ascending
}

// checkNames refuses a first line that does not name the columns of the rows below it.
func (h header) checkNames(records []record, width int) error {
	const remedy = "remove any title or notes above the header, and give each column a name"
	leading := max(0, slices.IndexFunc(h.names, func(name string) bool { return name != "" }))
	for i, r := range records[1:] {
		if i > 0 && len(h.names) >= width {
			break
		}
		if slices.ContainsFunc(r.cells, func(cell string) bool { return strings.HasSuffix(cell, `\`) }) {
			continue // split reports a backslash that has cut a cell in two
		}
		for column, cell := range r.cells {
			switch {
			case cell == "" || column < leading:
			case column >= len(h.names) && len(r.cells) == width:
				return fmt.Errorf("line %d has %s, but line %d has %d: %s", h.line, cellCount(len(h.names)), r.line, len(r.cells), remedy)
			case column < len(h.names) && h.names[column] == "":
				return fmt.Errorf("line %d has no name for column %d, where line %d has %s: %s", h.line, column+1, r.line, quote(cell), remedy)
			}
		}
	}
	return nil
}

func cellCount(n int) string { return fmt.Sprint(n, " ", english.PluralWord(n, "cell", "")) }

// quote formats a cell for a message.
func quote(cell string) string {
	const maxRunes = 40
	if utf8.RuneCountInString(cell) > maxRunes {
		return fmt.Sprintf("%.*q…", maxRunes, cell)
	}
	return fmt.Sprintf("%q", cell)
}
