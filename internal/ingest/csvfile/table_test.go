package csvfile

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"plabatch/internal/ingest/columnar"
	"plabatch/internal/ingest/scalar"
	"plabatch/internal/sched/work"
)

// layouts reads files together. The column "code" is text in the models.
func layouts(t *testing.T, perFile bool, contents ...string) (files []*columnar.File, err error) {
	hint := func(name string) Hint { return map[string]Hint{"code": {Type: scalar.String}}[name] }
	converter, tables := NewConverter(work.NewPool(3), Options{Hint: hint}), make([]*Table, len(contents))
	for i, content := range contents {
		if tables[i], err = converter.Parse(t.Context(), fmt.Sprint(i), "", strings.NewReader(content)); err != nil {
			return nil, err
		}
	}
	Reconcile(tables, perFile)
	for i, table := range tables {
		f, err := table.Layout(t.Context(), strings.NewReader(contents[i]))
		if files = append(files, f); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func textsOf(t *testing.T, f *columnar.File, field int) (texts []string) {
	as := f.Fields[field].Type
	for part := range f.Parts {
		cursor, err := f.Reader(nil, false).Cursor(part, field, 0)
		if err == nil {
			err = columnar.Each(cursor, f.Parts[part].Rows, func(v *scalar.Values, from, to int) error {
				for i := from; i < to; i++ {
					texts = append(texts, string(as.AppendText(nil, v, i, as)))
				}
				return nil
			}, func() error { texts = append(texts, "∅"); return nil })
			cursor.Close()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return texts
}

// describe spells the columns of files, or the error in them.
func describe(t *testing.T, perFile bool, contents ...string) string {
	files, err := layouts(t, perFile, contents...)
	if err != nil {
		return err.Error()
	}
	var columns []string
	for _, f := range files {
		for i, field := range f.Fields {
			text := fmt.Sprintf("%s %s %s", field.Name, field.Type, strings.Join(textsOf(t, f, i), "|"))
			if field.Index {
				text += " (index)"
			} else if field.Doubt != "" {
				text += fmt.Sprintf(" (%s%s)", field.Doubt, map[bool]string{true: "!"}[field.MeantNumeric])
			}
			columns = append(columns, text)
		}
	}
	return strings.Join(columns, "; ")
}

const plain = "x,town,n\n1.5,Köln,1200\n,\"a;b, \"\"c\"\"\",-3\n"

func compressed(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(content))
	_ = w.Close()
	return out.String()
}

func TestWaysToSaveOneTable(t *testing.T) {
	utf16 := func(order unicode.Endianness) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(plain)
		return encoded
	}
	const want = `x float64 1.5|∅; town utf8 Köln|a;b, "c"; n int64 1200|-3`
	for _, content := range []string{
		plain, "\ufeff" + plain, utf16(unicode.LittleEndian), compressed(utf16(unicode.BigEndian)), string(zstd.EncodeTo(nil, []byte(plain))),
		strings.ReplaceAll(plain, "\n", "\r\n"), strings.ReplaceAll(plain, "\n", "\r"), strings.ReplaceAll(plain, "\n", "\r\r\n"), strings.TrimSpace(plain),
		strings.ReplaceAll(plain, "\n", ",\n"), "\n" + strings.ReplaceAll(plain, "\n", "\n \n"), "sep=,\r\n" + plain,
		strings.Replace(plain, "n\n", "n,\n", 1), strings.Replace(plain, "1200\n", "1200,\n\ufeffx,town,n\n", 1),
		"x;town;n\n1,5;Köln;1200\nNA;\"a;b, \"\"c\"\"\";-3\n",
		"x\ttown\tn\n1.5\tKöln\t1200\n#N/A\ta;b, \"c\"\t\u22123\n",
		"x|town|n\n15e-1|Köln|+1200\nnan|a;b, \"c\"|-3\n",
		"x , town, n\n1.50 , Köln , 1200\n?, \"a;b, \"\"c\"\"\", -3\n",
	} {
		if got := describe(t, false, content); got != want {
			t.Errorf("%q gives %s", content, got)
		}
	}
}

func TestTypes(t *testing.T) {
	for content, want := range map[string]string{
		"k,b\n007,TRUE\n12,False\nNA,NA":                "k utf8 007|12|NA; b bool true|false|∅",
		"a,b\nNA,\n,":                                   "a null ∅|∅; b null ∅|∅",
		"n\n-9223372036854775808\n9223372036854775807":  "n int64 -9223372036854775808|9223372036854775807",
		"a,b\n0,07\n12345678,1\n-40,2\n9,345678901":     "a int64 0|12345678|-40|9; b utf8 07|1|2|345678901",
		"n\n1\n18446744073709551615":                    "n utf8 1|18446744073709551615",
		"code,x\n1.50,-inf\nTRUE,1":                     "code utf8 1.50|TRUE; x float64 -Inf|1",
		"children\n0\n1\n2\n3+\n3+":                     "children utf8 0|1|2|3+|3+",
		"size,t\n5\" disk,\"two\nlines\"\n3,\\N\nbig,x": "size utf8 5\" disk|3|big; t utf8 two\nlines|∅|x",

		",x\n0,1":           "Unnamed: 0 int64 0 (index); x int64 1",
		"Unnamed: 0,x\n0,1": "Unnamed: 0 int64 0 (index); x int64 1",
		"\"a\"\t\"b\"\n\"1\"\t\"NA\"\t2\n\"2\"\tNA\t3\n\"3\"\t\"x\"\t4": "Unnamed: 0 int64 1|2|3 (index); a utf8 NA|∅|x; b int64 2|3|4",
		"0,1,2\n0,1,2":   "0 int64 0; 1 int64 1; 2 int64 2",
		"x,\n1,\n2,note": "x int64 1|2; Unnamed: 1 utf8 ∅|note (the header gives it no name)",

		"a;b\n1.234;0,5\n12;1 234,5":  "a float64 1234|12; b float64 0.5|1234.5",
		"a;b\n1.234;0.5":              "a float64 1.234; b float64 0.5",
		"a;b\n1,234;1":                "a float64 1.234; b int64 1",
		"a,b\n\"1,234\",0.5":          "a float64 1234; b float64 0.5",
		"a,b\n\"1,234\",\"0,5\"":      "a float64 1.234; b float64 0.5",
		"a;b\n1.234;1":                `a utf8 1.234 (line 2 has "1.234", and nothing shows whether such a mark is for decimals or thousands!); b int64 1`,
		"a,b\n\"1,2\",0.5":            `a utf8 1,2 (line 2 has "1,2", but other columns have decimal points); b float64 0.5`,
		"a\n1.5\n2.5\n\n\"3,5\"":      `a utf8 1.5|2.5|∅|3,5 (line 5 has "3,5" among numbers!)`,
		"a\n1\n2\n(3)\n(4)":           `a utf8 1|2|(3)|(4) (line 4 has "(3)" among numbers!)`,
		"a\n1601\n347\nPC 17\nA/5 21": `a utf8 1601|347|PC 17|A/5 21 (line 4 has "PC 17" among numbers)`,

		"a,b\n2024-01-31,2024-01-31 09:30+01:00\n2024-02-01 12:00,": "a timestamp[us] 2024-01-31T00:00:00|2024-02-01T12:00:00; b timestamp[us, tz=UTC] 2024-01-31T08:30:00Z|∅",
		"a,b\n01/02/2024,1/31/2024":                                 "a date32 2024-01-02; b date32 2024-01-31",
		"a\n01/02/2024":                                             `a utf8 01/02/2024 (line 2 has "01/02/2024", and nothing shows whether the day or the month is first)`,
		"a\n31.01.2024\nsoon":                                       `a utf8 31.01.2024|soon (line 3 has "soon" among dates)`,
	} {
		if got := describe(t, false, content); got != want {
			t.Errorf("%q gives\n%s, want\n%s", content, got, want)
		}
	}
}

func TestRefusalsNameTheLineAndTheCause(t *testing.T) {
	for content, want := range map[string]string{
		"Sales 2024\n\n" + plain:                     "line 1 has 1 cell, but line 3 has 3: remove any title",
		"Sales 2024,,\n" + plain:                     `line 1 has no name for column 2, where line 2 has "town"`,
		"Exported;today\nBy;me\na;b;c\n1;2;3\n4;5;6": "line 1 has 2 cells, but line 3 has 3",
		"5,0,0\n1,2,3":                               "line 1 has only numbers",
		"a,b\nkg,cm\n1,2\n3,4":                       `line 2 has "cm" among numbers, and text in other such columns`,
		"a,b\nx,1\ny,2\nTotal,3":                     `line 4 has "Total", so it seems to hold totals`,
		plain + "1,2\n":                              "line 4 has 2 cells, but the header has 3",
		plain + "1,Bath, Avon,2\n":                   "line 4 has 4 cells, but the header has 3: a cell that holds ','",
		plain + "1,\"Bath,2\n3,York,4\n":             "line 4 opens a quote that is never closed",
		plain + "1,\"Bath,2\n3,\"York\",4\n":         "line 4 opens a quote, and text follows",
		plain + "1,K\xf6ln,2\n":                      "line 4 has the byte 0xf6, which is not UTF-8",
		"a\x00,\x00b\x00\n\x00":                      "UTF-16",
		compressed(plain)[:40]:                       "cut short",
		"PK\x03\x04 sheet":                           "workbook",
		"[\n {\"a\": 1}]":                            "JSON",
		"\n \n":                                      "empty",
	} {
		if got := describe(t, false, content); !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", content, got, want)
		}
	}
}

func TestTypesAcrossFiles(t *testing.T) {
	for _, c := range []struct {
		perFile bool
		files   []string
		want    string
	}{
		{false, []string{"k\n1.50", "k\nA", "k\nNA"}, "k utf8 1.50; k utf8 A; k utf8 NA"},
		{false, []string{"x\n1", "x\n2\nabout 3"}, `x utf8 1 (in "1", line 3 has "about 3" among numbers!); x utf8 2|about 3 (line 3 has "about 3" among numbers!)`},
		{false, []string{"d\n01/02/2024", "d\n13/02/2024 10:00"}, "d timestamp[us] 2024-02-01T00:00:00; d timestamp[us] 2024-02-13T10:00:00"},
		{false, []string{"x;y\n1,5;1", "x,y\n2.5,0.5"}, "x float64 1.5; y int64 1; x float64 2.5; y float64 0.5"},
		{true, []string{"x\n1", "x\nA"}, "x int64 1; x utf8 A"},
		{true, []string{"k\n1", "k\n2", "k\n007"}, "k utf8 1; k utf8 2; k utf8 007"},
	} {
		if got := describe(t, c.perFile, c.files...); got != c.want {
			t.Errorf("%q give\n%s, want\n%s", c.files, got, c.want)
		}
	}
}

// TestTypesAreSettledOverAllChunks has columns that change near the end, and quotes across the cuts.
func TestTypesAreSettledOverAllChunks(t *testing.T) {
	const rows = 12_000
	random, names := rand.New(rand.NewPCG(5, 6)), []string{"widens", "key", "late", "thousands", "note"}
	var content strings.Builder
	w, want := csv.NewWriter(&content), make([][]string, len(names))
	w.Comma = ';'
	_ = w.Write(names)
	for row := range rows {
		n := fmt.Sprint(random.Int64() >> (12 + random.IntN(52)) * int64(1-row%2*2))
		note := "." + strings.Repeat([]string{"a;", "\"\n", "é "}[row%3], random.IntN(200)) + "."
		cells, values := []string{n, "1.50", "NA", "1.234", note}, []string{n, "1.50", "∅", "1234", note}
		if row == rows-2 {
			cells, values = []string{"0,5", "007", "true", "", "x"}, []string{"0.5", "007", "true", "∅", "x"}
		}
		_ = w.Write(cells)
		for i := range want {
			want[i] = append(want[i], values[i])
		}
	}
	w.Flush()
	files, err := layouts(t, false, content.String())
	if err != nil || len(files[0].Parts) < 3 {
		t.Fatalf("got %v and %v, want several parts", files, err)
	}
	for i := range names {
		if !slices.Equal(textsOf(t, files[0], i), want[i]) {
			t.Errorf("the column %s is misread", names[i])
		}
	}
	line := fmt.Sprintf("line %d has 2 cells", strings.Count(content.String(), "\n")+1)
	if got := describe(t, false, content.String()+"1;2\n"+content.String()+"\"\n"); !strings.Contains(got, line) {
		t.Errorf("got %.200s, want %s", got, line)
	}
}

func FuzzText(f *testing.F) {
	for _, content := range []string{plain, "\"a\";\"b\"\r\n\"1\";NA;1.234,5\r\n", "d\te\n1/2/2024 3:04 PM\t2024-01-31T09:30Z\n", "sep=|\n|a, \"b\"\n"} {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		files, err := layouts(t, false, content)
		for i := 0; err == nil && i < len(files[0].Fields); i++ {
			if got := len(textsOf(t, files[0], i)); int64(got) != files[0].Rows {
				t.Errorf("column %d has %d of %d rows", i, got, files[0].Rows)
			}
		}
	})
}
