package ingest

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/store"
)

// cellsFile is a CSV file of the column v and a label.
func cellsFile(t *testing.T, cells ...string) []store.File {
	content := "v,label\n"
	for i, cell := range cells {
		if cell != "" {
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
		content += fmt.Sprint(cell, ",", i%2, "\n")
	}
	return folder(t, map[string][]byte{"a.csv": []byte(content)})
}

// spelt gives each row's features that are not 0, with the value unless it is 1.
func spelt(t *testing.T, columns *feature.Columns, x *dataset.Matrix) string {
	rows := make([]string, x.Rows)
	for row := range rows {
		found := nonZeros(t, columns, x, row)
		for _, name := range slices.Sorted(maps.Keys(found)) {
			rows[row] += strings.TrimSuffix(fmt.Sprint(" ", name, ":", found[name]), ":1")
		}
		rows[row] = strings.TrimSpace(rows[row])
	}
	return strings.Join(rows, "|")
}

func streamedFeatures(t *testing.T, files []store.File, columns feature.Columns) (got string, err error) {
	err = streamBatches(t.Context(), pool, files, columns, StreamOptions{Fills: true}, func(b *Batch) error {
		got += spelt(t, &columns, &b.X)
		return nil
	})
	return got, err
}

// wantFeatures checks the rows as training and prediction read them, both dense and sparse.
func wantFeatures(t *testing.T, files []store.File, r Request, want string) (columns feature.Columns) {
	t.Helper()
	r.Fills = true
	for _, r.Sparse = range []bool{false, true} {
		in, loaded, err := tryLoad(t, files, r)
		if err != nil {
			t.Errorf("got %v, want %s", err, want)
			break
		}
		columns = in.Columns
		wantEqual(t, spelt(t, &columns, &loaded.X), want)
		wantEqual(t, must(streamedFeatures(t, files, columns)), want)
	}
	return columns
}

func TestATokenIsTheRootOfItsShare(t *testing.T) {
	const third, half = ":0.5773502588272095", ":0.7071067690849304" // as float32
	r := Request{Text: names("v"), Null: names("unknown")}
	columns := wantFeatures(t, cellsFile(t, "A b", "", "b B", "unknown", "c"), r,
		"v=a"+third+" v=a b"+third+" v=b"+third+"||v=b:0.8164966106414795 v=b b"+third+"||v=c")
	wantEqual(t, must(streamedFeatures(t, cellsFile(t, "z a", "?"), columns)), "v=a"+third+"|") // unknown tokens count too
	wantFeatures(t, cellsFile(t, strings.Repeat("cat dog ", 50), strings.Repeat("1.5 ", 100)), r, "v=cat"+half+" v=dog"+half+"|v=0.0")
}

func TestCalendarFeatures(t *testing.T) {
	const sunday, monday = "v hour=23 v month=3 v weekday=Sunday", "v hour=8 v month=4 v weekday=Monday"
	const instant = `["2024-03-31T23:30:00Z", null]`
	r, zoned := Request{Features: names("v"), Null: names("1900-01-01", "never")}, func(zone string) arrow.DataType {
		return &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: zone}
	}
	file := func(kind arrow.DataType, cells string) []store.File {
		return single(t, asFeather()(record(col("v", kind, cells), col("label", i8, `[0, 1]`))))
	}
	wantFeatures(t, file(zoned("UTC"), instant), r, sunday+"|")
	wantFeatures(t, file(zoned("+09:00"), instant), r, monday+"|")
	wantFeatures(t, file(zoned(""), `["2024-03-31T23:30:00", "1969-12-31T00:59:59"]`), r, sunday+"|v hour=0 v month=12 v weekday=Wednesday")
	wantFeatures(t, file(arrow.FixedWidthTypes.Date32, `["2024-02-29", "1900-01-01"]`), r, "v month=2 v weekday=Thursday|")
	wantFeatures(t, file(arrow.FixedWidthTypes.Time32s, `["06:59:59", "00:00:00"]`), r, "v hour=6|v hour=0")
	wantFeatures(t, file(text, `["2024-03-31 23:30:00", "2024-04-01T08:00:00Z"]`), r, sunday+"|"+monday)
	wantFeatures(t, cellsFile(t, "2024-03-31 23:30", "", "never", "NA"), r, sunday+"|||")
	wantFeatures(t, cellsFile(t, "31/03/2024", "01/04/2024"), r, "v month=3 v weekday=Sunday|v month=4 v weekday=Monday")

	// The zone is training's, however the new rows store the moment.
	tokyo := wantFeatures(t, file(zoned("Asia/Tokyo"), instant), r, monday+"|")
	for _, files := range [][]store.File{
		file(zoned("America/New_York"), instant), file(text, instant), file(text, `["2024-04-01 08:30:00", "never"]`),
		cellsFile(t, "2024-04-01T01:30:00+02:00", ""),
	} {
		wantEqual(t, must(streamedFeatures(t, files, tokyo)), monday+"|")
	}
	_, err := streamedFeatures(t, file(text, `["2024-04-01", "soon"]`), tokyo)
	wantError(t, err, finding.BadValue, `row 1, column "v"`, `"soon"`, "--null")
	_, err = streamedFeatures(t, cellsFile(t, "2024-04-01 08:30:00"), tokyo)
	wantError(t, err, finding.BadColumn, `"v"`, "Asia/Tokyo")
}

func TestAmountsAreExact(t *testing.T) {
	nan := math.NaN()
	for cells, want := range map[string][]float64{
		"$1,234.50|-$5|$-6|($7.25)|$ -|8|-|#NV": {1234.5, -5, -6, -7.25, 0, 8, nan, nan},
		"1.234,5 €|-2,25 €|3€":                  {1234.5, -2.25, 3},
		"£1,234|£5":                             {1234, 5},
		"12.5%|0.7%|1.1 %|-57%|0|0%|":           {0.125, 0.007, 0.011, -0.57, 0, 0, nan},
		"12,5%|100%":                            {0.125, 1},
	} {
		in, got := load(t, cellsFile(t, strings.Split(cells, "|")...), Request{})
		wantEqual(t, in.Columns.Features[0].Categorical, false)
		wantCells(t, got.X, want...)
	}
	for cells, facts := range map[string][]string{
		"$5|$6|7 €":  {`line 2 has "$5"`, `line 4 has "7 €"`, "another unit"},
		"$5|6%":      {"another unit"},
		"5%|0.06|7%": {`line 2 has "5%"`, "no percent sign"},
	} {
		_, _, err := tryLoad(t, cellsFile(t, strings.Split(cells, "|")...), Request{})
		wantError(t, err, finding.BadColumn, append(facts, `"v"`)...)
	}
	in, _ := load(t, cellsFile(t, "$5", "$10", "$5"), Request{Labels: names("v"), Features: names("label")})
	wantEqual(t, fmt.Sprint(in.Columns.Labels[0].Values), "[$10 $5]")
	wantFeatures(t, cellsFile(t, "$5", "$10"), Request{Categorical: names("v")}, "v=$5|v=$10")
}

func TestListsInCSVAreVectors(t *testing.T) {
	columns := wantFeatures(t, cellsFile(t, "[0.1, 2]", "[-3e-2 4.]", " [ 5,None ] ", "", "[ 0.5\n  0.25]"), Request{},
		"v[0]:0.1 v[1]:2|v[0]:-0.03 v[1]:4|v[0]:5 v[1]:NaN|v[0]:NaN v[1]:NaN|v[0]:0.5 v[1]:0.25")
	for cell, fact := range map[string]string{"[1, two]": `"two"`, "1, 2": "square brackets", "[1, 2, 3]": "3"} {
		_, err := streamedFeatures(t, cellsFile(t, "[1, 2]", "[3, 4]", cell), columns)
		wantError(t, err, finding.BadValue, `row 2, column "v"`, fact)
	}
}

func TestOneBadCellMakesNoCategoryOfVectors(t *testing.T) {
	cells := make([]string, 100)
	for i := range cells {
		cells[i] = fmt.Sprintf("[%d, 0.5]", i)
	}
	for _, cells[70] = range []string{"[1, two]", "[1, 2", "[1, 2, 3]"} {
		_, _, err := tryLoad(t, cellsFile(t, cells...), Request{Features: names("v")})
		if said := fmt.Sprint(err); !strings.Contains(said, `"v"`) || !strings.Contains(said, "row 70") && !strings.Contains(said, "line 72") {
			t.Errorf("%q gives the error %v", cells[70], err)
		}
	}
}

func TestAVectorInCSVMayBeMissingByName(t *testing.T) {
	for _, none := range []string{"NA", "n.d."} {
		wantFeatures(t, cellsFile(t, "[2, 5]", none), Request{Features: names("v"), Null: names("n.d.")}, "v[0]:2 v[1]:5|v[0]:NaN v[1]:NaN")
	}
}

func TestMoreSpellingsOfNull(t *testing.T) {
	r, label := Request{Features: names("v"), Null: names("-999", "n.d.", "0.1")}, col("label", i8, `[0, 1]`)
	wantFeatures(t, cellsFile(t, "2", "n.d.", "-999", "-999.0", "999"), r, "v:2|v:NaN|v:NaN|v:NaN|v:999")
	wantFeatures(t, cellsFile(t, "[2, -999]", "[3, 4]"), r, "v[0]:2 v[1]:NaN|v[0]:3 v[1]:4")
	wantFeatures(t, single(t, table(col("v", i64, `[-999, 2]`), label)), r, "v:NaN|v:2")
	wantFeatures(t, single(t, table(col("v", f32, `[0.1, 2]`), label)), r, "v:NaN|v:2")
	wantFeatures(t, single(t, table(col("v", arrow.MapOf(text, f64), `[[{"key": "a", "value": -999}], [{"key": "a", "value": 2}]]`), label)), r, "|v[a]:2")

	r.Categorical = r.Features
	in, got := load(t, cellsFile(t, "a", "", "b", ""), r)
	wantFeatures(t, cellsFile(t, "a", "n.d.", "b", "-999"), r, spelt(t, &in.Columns, &got.X))
}

func TestAMissingEntryIsZeroAndCounted(t *testing.T) {
	files := single(t, table(col("label", i8, `[0, 1, 0]`),
		col("m", arrow.MapOf(text, f64), `[[{"key": "a", "value": null}, {"key": "b", "value": "NaN"}], [{"key": "a", "value": 2}], null]`),
		col("v", sparkVector, `[{"type": 0, "size": 100000, "indices": [1, 7], "values": [3, "NaN"]}, null, {"type": 0, "size": 100000, "indices": [7], "values": [4]}]`)))
	const want = "v[1]:3|m[a]:2|v[7]:4"
	in, got := load(t, files, Request{Fills: true, Sparse: true})
	wantEqual(t, spelt(t, &in.Columns, &got.X), want)
	check(streamBatches(t.Context(), pool, files, in.Columns, StreamOptions{Fills: true}, func(b *Batch) error {
		wantEqual(t, spelt(t, &in.Columns, &b.X), want)
		wantEqual(t, fmt.Sprint(b.Zeroed), "[1 2]")
		return nil
	}))
}

// Rows that are long enough pass the limit on tokens without being many.
func TestTheVocabularyOfMuchTextIsFromASample(t *testing.T) {
	const rows = 2200
	cells := make([]string, rows)
	for i := range cells {
		cells[i] = fmt.Sprint("all own", i, strings.Repeat(" ", 4000))
	}
	files := cellsFile(t, cells...)
	in, got := load(t, files, Request{Text: names("v"), Sparse: true})
	wantEqual(t, in.Columns.Features[0].OneIn > 1, true)
	known := 0
	for row := range rows {
		found := nonZeros(t, &in.Columns, &got.X, row)
		if found["v=all"] == 0 {
			t.Fatalf("row %d has only %v", row, found)
		} else if found[fmt.Sprint("v=own", row)] > 0 {
			known++
		}
	}
	if want := rows / int(max(in.Columns.Features[0].OneIn, 1)); known < want*8/10 || known > want*12/10 {
		t.Errorf("%d rows gave their own word, want about %d", known, want)
	}
	wantEqual(t, must(streamedFeatures(t, cellsFile(t, cells[:20]...), in.Columns)), strings.Join(strings.Split(spelt(t, &in.Columns, &got.X), "|")[:20], "|"))
}
