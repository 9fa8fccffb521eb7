package csvfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// sampleRecords is how many records show a file's separator.
const sampleRecords = 20

// dialect is how a file spells its records.
type dialect struct {
	separator byte
	padded    bool // spaces come between a separator and a quote
	// quoted is set if the header is all in quotes. R then quotes all text, so a bare NA is missing.
	quoted bool
}

// reader is lenient about quotes, so that 5" can stand in a cell. wholeRecords finds the quotes that are wrong.
func (d dialect) reader(text []byte) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(text))
	r.Comma = rune(d.separator)
	r.TrimLeadingSpace = d.padded
	r.LazyQuotes = true
	r.FieldsPerRecord = -1
	return r
}

// record is a line of the sample, or several if a cell has line breaks.
type record struct {
	cells     []string
	line, end int
}

func isEmpty(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

// sample returns the first records that are not empty.
func (d dialect) sample(text []byte) (records []record) {
	for r := d.reader(text); len(records) < sampleRecords; {
		cells, err := r.Read()
		if err != nil {
			break
		}
		if line, _ := r.FieldPos(0); !isEmpty(cells) {
			records = append(records, record{cells, line, int(r.InputOffset())})
		}
	}
	return records
}

// commonestWidth returns the number of cells that most records have, and how many have it.
func commonestWidth(records []record) (width, count int) {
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

// detect picks the separator that cuts the header and the most rows into one number of cells.
func detect(text []byte, separators string) (best dialect, records []record) {
	var bestScore []int
	for _, separator := range []byte(separators) {
		d := dialect{separator: separator, padded: separator != '\t' && bytes.Contains(text, []byte{separator, ' ', '"'})}
		sample := d.sample(text)
		width, count := commonestWidth(sample)
		score := []int{0, 0, 0}
		if width > 1 {
			score = []int{min(len(sample[0].cells), 2), count, width}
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
	names []string // empty for a column that has none
	// repeated is what a line holds if it repeats the header, as when files are joined with cat.
	repeated []string
	size     int // in bytes, with any lines above it
	line     int
}

// readHeader is given whole lines from the start of a file.
func readHeader(text []byte) (h header, err error) {
	separators, skipped := "\t;,|", 0
	line, _, _ := bytes.Cut(text, []byte("\n"))
	named, isSep := bytes.CutPrefix(bytes.TrimSuffix(line, []byte("\r")), []byte("sep=")) // Excel's way to name the separator
	if isSep && len(named) == 1 && strings.Contains(separators, string(named)) {
		separators, skipped = string(named), len(line)
	}
	var records []record
	if h.dialect, records = detect(text[skipped:], separators); len(records) == 0 {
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
	for _, cell := range first.cells {
		h.names = append(h.names, strings.TrimSpace(cell))
	}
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
	width, _ := commonestWidth(records)
	if next := records[1].cells; h.quoted && width == len(h.names)+1 && len(next) == width && strings.TrimSpace(next[width-1]) != "" {
		h.names = append([]string{""}, h.names...)
	}
	return h, h.checkNames(records, width)
}

// areNumbers also reports whether the numbers ascend, as do the names that pandas makes up.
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
		for column, cell := range r.cells {
			switch {
			case strings.TrimSpace(cell) == "" || column < leading:
			case column >= len(h.names) && len(r.cells) == width:
				return fmt.Errorf("line %d has %s, but line %d has %d: %s", h.line, cellCount(len(h.names)), r.line, len(r.cells), remedy)
			case column < len(h.names) && h.names[column] == "":
				return fmt.Errorf("line %d has no name for column %d, where line %d has %s: %s", h.line, column+1, r.line, quote(cell), remedy)
			}
		}
	}
	return nil
}

func cellCount(n int) string {
	if n == 1 {
		return "1 cell"
	}
	return fmt.Sprint(n, " cells")
}

// quote shows a cell in a message.
func quote(cell string) string {
	const longest = 40
	if len([]rune(cell)) > longest {
		return fmt.Sprintf("%.*q…", longest, cell)
	}
	return fmt.Sprintf("%q", cell)
}
