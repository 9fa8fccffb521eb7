package csvfile

import (
	"encoding/csv"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func randomText(random *rand.Rand, maxDigits int, pieces ...string) string {
	var text strings.Builder
	for range random.IntN(maxDigits + 1) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func TestRecordsAreCutAsTheStandardLibraryCutsThem(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 30_000 {
		text := randomText(random, 12, ",", ",", `"`, `""`, `,"`, `",`, "\n", "\r\n", " ", "a", "é", "0123456789")
		d := dialect{separator: ','}
		if _, err := d.wholeRecords(chunk{text: []byte(text)}, true); err != nil {
			continue
		}
		var want []record
		r := csv.NewReader(strings.NewReader(text))
		r.TrimLeadingSpace, r.LazyQuotes, r.FieldsPerRecord = true, true, -1
		for cells, err := r.Read(); err == nil; cells, err = r.Read() {
			for i := range cells {
				cells[i] = strings.TrimSpace(cells[i])
			}
			if line, _ := r.FieldPos(0); !isEmpty(cells) {
				want = append(want, record{cells: cells, line: line})
			}
		}
		if got := d.sample([]byte(text)); !slices.EqualFunc(got, want, func(got, want record) bool {
			// encoding/csv turns a quoted CR LF into LF.
			return got.line == want.line && slices.EqualFunc(got.cells, want.cells, func(a, b string) bool { return strings.ReplaceAll(a, "\r\n", "\n") == b })
		}) {
			t.Fatalf("%q in %+v is cut into %#v, want %#v", text, d, got, want)
		}
	}
}

func TestShortNumbersAreReadAsLongOnesAre(t *testing.T) {
	random, taken := rand.New(rand.NewPCG(7, 8)), 0
	for range 100_000 {
		cell := randomText(random, 6, "-", ".", ".", "0", "0", "1", "9", "37", "508", "/", ":", ",", "e")
		for _, f := range []format{integer, decimalPoint} {
			got, ok := shortNumber([]byte(cell+".5"+padding), len(cell), f)
			if !ok {
				continue
			}
			taken++
			if want, ok := formats[f].parse(cell); !ok || got != want {
				t.Fatalf("%s as %s is %#x, want %#x, %v", cell, formats[f].Type, got, want, ok)
			}
		}
	}
	if taken < 10_000 {
		t.Errorf("only %d cells were short numbers", taken)
	}
}
