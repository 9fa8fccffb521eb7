package csvfile

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func randomText(random *rand.Rand, most int, pieces ...string) string {
	var text strings.Builder
	for range random.IntN(most + 1) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func TestRecordsAreCutAsTheStandardLibraryCutsThem(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 30_000 {
		text := randomText(random, 12, ",", ",", `"`, `""`, `,"`, `",`, "\n", "\r\n", "\r", " ", "\u00a0", "a", "é", "0123456789")
		d := dialect{separator: ',', padded: random.IntN(2) == 0}
		if _, err := d.wholeRecords(chunk{text: []byte(text)}, true); err != nil {
			continue
		}
		var got []record
		s := scanner{dialect: d, text: []byte(text + padding), line: 1}
		for line := s.line; s.scan(); line = s.line {
			r := record{line: line}
			for _, cell := range s.record {
				r.cells = append(r.cells, cell.in(s.text))
			}
			if !allEmpty(s.record) {
				got = append(got, r)
			}
		}
		if want := d.sample([]byte(text)); !slices.EqualFunc(got, want, func(got, want record) bool {
			return got.line == want.line && slices.EqualFunc(got.cells, want.cells, func(got, want string) bool { return got == strings.TrimSpace(want) })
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
