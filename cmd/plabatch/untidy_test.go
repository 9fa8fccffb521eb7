package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/text/encoding/charmap"

	"plabatch/internal/classify/predict"
	"plabatch/internal/diagnose/finding"
)

func TestATimeGivesItsWeekdayToEveryCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	at := func(i int) time.Time { return time.Date(2024, 1, 1, 7*i, 0, 0, 0, time.UTC) }
	sunday := func(i int) bool { return at(i).Weekday() == time.Sunday }
	writeFile(t, "in.csv", textTable("at,x,label", 300, func(i int) string { return fmt.Sprint(at(i).Format(time.DateTime), ",", i%3, ",", sunday(i)) }))
	says(t, 0, "train in.csv", "at", "--features for its month")
	says(t, 0, "train in.csv --features at --force", "features  43", "1 separable")
	printsAll(t, "show models.parquet label=true", "at weekday=Sunday")
	everyCommand(t, "models.parquet", "in.csv")
	want := predictedScores(t, "in.csv")
	for _, kind := range []arrow.DataType{&arrow.TimestampType{Unit: arrow.Millisecond}, arrow.BinaryTypes.String} {
		writeParquet(t, "in.parquet", typedColumn(t, "at", kind, sequence(300), func(i int) any { return at(i).Format(time.DateTime) }), columnOf("label", sequence(300), sunday))
		for range 2 { // with the last form's models, and with its own
			if !slices.Equal(predictedScores(t, "in.parquet"), want) || !slices.Equal(predictedScores(t, "in.csv"), want) {
				t.Errorf("%s gives other scores", kind)
			}
			runLine(t, 0, "train in.parquet --features at --force")
		}
		runLine(t, 0, "audit models.parquet in.parquet")
	}
}

// writeTagged writes in.parquet and in.csv, whose first row has a null list. A row is "big" and "très, haut" by x and y.
func writeTagged(t *testing.T, rows []point, rare string) {
	lists := func(p point) any {
		if p == rows[0] {
			return nil
		}
		list := []string{}
		for i, tag := range []string{"très, haut", "big", rare} {
			if tag != "" && []bool{p.y > 0.5, p.x > 0.5, p.z > 1.5}[i] {
				list = append(list, tag)
			}
		}
		return list
	}
	writeParquet(t, "in.parquet", columnOf("x", rows, func(p point) float64 { return p.x }), columnOf("y", rows, func(p point) float64 { return p.y }),
		typedColumn(t, "tags", arrow.ListOf(arrow.BinaryTypes.String), rows, lists))
	writeFile(t, "in.csv", textTable("x,y,tags", len(rows), func(i int) string {
		list, err := json.Marshal(lists(rows[i]))
		check(t, err)
		return fmt.Sprint(rows[i].x, ",", rows[i].y, ",", strings.Replace(`"`+strings.ReplaceAll(string(list), `"`, "'")+`"`, `"null"`, "", 1))
	}))
}

func TestAListOfTagsGivesAModelForEach(t *testing.T) {
	t.Chdir(t.TempDir())
	rows, positives := points(1, 150, 1, 2), [3]int64{}
	for _, p := range rows[1:] {
		for tag, has := range []bool{p.x > 0.5, p.z > 1.5, p.y > 0.5} {
			positives[tag] += map[bool]int64{true: 1}[has]
		}
	}
	writeTagged(t, rows, "rare")
	want := trained(t, "in.parquet --label tags")
	for _, input := range []string{"in.parquet", "in.csv"} {
		runLine(t, 0, "train --label tags --force "+input)
		got := readModels(t, "models.parquet").Models
		for i, tag := range []string{"big", "rare", "très, haut"} {
			if m := got[i]; len(got) != 3 || m.Label != "tags["+tag+"]" || m.Rows != 149 || m.Positives != positives[i] || !samePlane(m.Plane, want[i].Plane, 0) {
				t.Errorf("%s: %s has %d of %d rows, want %d of 149", input, m.Name, m.Positives, m.Rows, positives[i])
			}
		}
		everyCommand(t, "models.parquet", input)
		if a, b := metricsOf(t, "models.parquet in.csv"), metricsOf(t, "models.parquet in.parquet"); *a.Accuracy != *b.Accuracy {
			t.Errorf("%s: the accuracies are %v and %v", input, *a.Accuracy, *b.Accuracy)
		}
		if got := trained(t, input+" --label tags --classes big"); len(got) != 1 || !samePlane(got[0].Plane, want[0].Plane, 0) {
			t.Errorf("%s: --classes gives %d models, or other weights", input, len(got))
		}
	}

	// A tag may be new to evaluate, and may vanish from training.
	writeTagged(t, rows, "new")
	runLine(t, 0, "evaluate models.parquet in.csv")
	writeTagged(t, rows, "")
	if s := summaryOf(t, 0, "train in.csv --label tags"); s.Models != 2 {
		t.Errorf("there are %d models", s.Models)
	}
	writeFile(t, "none.csv", "x,tags\n1,[]\n2,[]\n")
	fails(t, exitError, finding.BadLabel, "train none.csv --label tags --force", "no tag")
}

func filledByPredict(t *testing.T, input string) map[string]int64 {
	t.Helper()
	var s predict.Summary
	stdout, _ := runLine(t, 0, "predict models.parquet --out p.parquet --json "+input)
	check(t, json.Unmarshal([]byte(stdout), &s))
	return s.Filled
}

func TestMissingValuesAreFilledAndCounted(t *testing.T) {
	t.Chdir(t.TempDir())
	const header = "x,y,z,g,label,other\n"
	writeFile(t, "in.csv", header+"1,5,1,0,a,0\n-,7,2,0,b,1\n3,#NV,3,0,a,1\n,6,4,1,b,0\n8,2,5,1,a,0\n4,5,9,1,b,1\n")
	want := map[string]int64{"x": 2, "y": 1}
	for _, flags := range []string{"--by g --label label,other --seed 1,2", "--missing flag", "--by g --fallback 2", ""} {
		if got := summaryOf(t, 0, "train in.csv --features x,y,z --force "+flags).Filled; !maps.Equal(got, want) {
			t.Errorf("%s: filled %v, want %v", flags, got, want)
		}
	}
	runLine(t, 0, "audit models.parquet in.csv")
	writeFile(t, "means.csv", "x,y,z\n4,5,4\n")
	wantScores(t, "x,y,z\n4,5,\n", predictedScores(t, "means.csv")...) // z was never missing
	if got := filledByPredict(t, "new.csv"); !maps.Equal(got, map[string]int64{"z": 1}) {
		t.Errorf("predict filled %v", got)
	}
	if got := summaryOf(t, 0, "train in.csv --features x,y,z --force --missing drop").Filled; got == nil || len(got) > 0 {
		t.Errorf("--missing drop filled %v", got)
	}
}

func TestAMissingValueInAMapIsZero(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := documents(1, 200, 1, 2, 300)
	write := func(path string, gap any) {
		writeTable(t, path, columnOf("label", rows, func(d document) int64 { return d.label }),
			typedColumn(t, "v", arrow.MapOf(arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Float64), sequence(len(rows)), func(i int) any {
				entries := rows[i].entries()
				if i%50 == 3 {
					entries[0]["value"] = gap
				}
				return entries
			}))
	}
	write("gaps", nil)
	write("zeros", 0)
	runLine(t, 0, "train zeros")
	want := predictedScores(t, "zeros")
	if got := filledByPredict(t, "gaps"); !slices.Equal(predictedScores(t, "gaps"), want) || got["v"] != 4 {
		t.Errorf("predict filled %v, or gave other scores", got)
	}
	if got := summaryOf(t, 0, "train gaps --force").Filled; got["v"] != 4 {
		t.Errorf("train filled %v", got)
	}
	if !slices.Equal(predictedScores(t, "gaps"), want) {
		t.Error("training on the gaps gives other scores")
	}
	runLine(t, 0, "audit models.parquet gaps")
	fails(t, exitError, finding.MissingValue, "train gaps --features v --missing error --force", `row 3, column "v"`)
}

func TestASpreadsheetTrainsAsItsTidyTwin(t *testing.T) {
	t.Chdir(t.TempDir())
	const header = "price,rate,age,emb,label"
	table := func(format string, none ...string) string {
		return textTable(header, 60, func(i int) string {
			age := fmt.Sprint(20 + i%9)
			if i%10 == 0 {
				age = none[i/10%len(none)]
			}
			return fmt.Sprintf(format, 1+i%7, i*37%100, age, i%4, i%7/4)
		})
	}
	writeFile(t, "tidy.csv", table(`%d200.5,0.%02d1,%s,[%d 0.5],%d`, ""))
	writeFile(t, "sheet.csv", table(`"$%d,200.50",%d.1%%,%s,"[%d, 0.5]",%d`, "-999", "unknown", "-"))
	runLine(t, 0, "train tidy.csv")
	want := predictedScores(t, "tidy.csv")
	says(t, 0, "train sheet.csv --null=-999,unknown --force", "features  5", "age (6)")
	if !slices.Equal(predictedScores(t, "sheet.csv"), want) {
		t.Error("the scores differ")
	}
	fails(t, exitError, finding.BadColumn, "predict models.parquet tidy.csv --out p", `training had "%"`, "line 2")
	everyCommand(t, "models.parquet", "sheet.csv") // they take --null from the models
	if s := summaryOf(t, 0, "train sheet.csv --null unknown --force"); s.Filled["age"] != 4 || s.Reused != 0 {
		t.Errorf("with -999 as an age, it filled %v and reused %d models", s.Filled, s.Reused)
	}

	runLine(t, 0, "predict models.parquet sheet.csv --keep emb --out kept.csv")
	if got := readCSV(t, "kept.csv")[2][0]; got != "[1, 0.5]" {
		t.Errorf("--keep gives %s", got)
	}
	writeFile(t, "bad.csv", header+"\n1,1%,1,[1 2],0\n1,1%,1,[1 x],0\n")
	fails(t, exitError, finding.BadValue, "predict models.parquet bad.csv --out p.parquet", "bad.csv", `row 1, column "emb"`, `"x"`)
}

func TestEveryCommandReadsAnEncoding(t *testing.T) {
	t.Chdir(t.TempDir())
	content := textTable("größe,town,label", 40, func(i int) string {
		return fmt.Sprint(i%7, " €,", []string{"Köln", "Évry"}[i%2], ",", []string{"früh", "spät"}[i%7/4])
	})
	encoded, err := charmap.Windows1252.NewEncoder().String(content)
	check(t, err)
	writeFile(t, "utf8/in.csv", content)
	writeFile(t, "in.csv", encoded)
	for _, line := range []string{
		"train --force --quiet", "audit models.parquet --json", "predict models.parquet --out -", "evaluate models.parquet --json",
		"suspects models.parquet --top 5 --json", "report models.parquet --out r.html",
	} {
		fails(t, exitError, finding.BadFile, line+" in.csv", "line 1", "--encoding")
		fails(t, exitUsage, finding.InvalidOptions, line+" in.csv --encoding klingon", "klingon", "IANA")
		got, _ := runLine(t, 0, line+" in.csv --encoding windows-1252")
		if want, _ := runLine(t, 0, line+" utf8/in.csv"); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
	writeFile(t, "bad.csv", encoded+"1,\x81,fr\xfch\n")
	fails(t, exitError, finding.BadFile, "train bad.csv --encoding windows-1252", "line 42", "windows-1252")
}

func TestBadColumnsComeInOneError(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "in.csv", "a,b,c,x,label\n1.5,$1,5%,1,0\n2.5,$2,6%,2,1\n3.5,$3,7%,3,0\nabout 4,4 €,8,4,1\n")
	fails(t, exitError, finding.BadColumn, "train in.csv", "3 columns", `"a"`, `"about 4"`, `"b"`, `"4 €"`, `"c"`, "percent", "--null", "--exclude")
	writeFile(t, "good.csv", "a,b,x,label\n1,2,3,0\n2,3,1,1\n")
	runLine(t, 0, "train good.csv")
	writeFile(t, "new.csv", "x\n1\n")
	fails(t, exitError, finding.BadColumn, "predict models.parquet new.csv --out p.parquet", "2 columns", `"a"`, `"b"`)
}

func readCSV(t *testing.T, path string) [][]string {
	t.Helper()
	content, marked := strings.CutPrefix(readFile(t, path), "\ufeff")
	records, err := csv.NewReader(strings.NewReader(content)).ReadAll()
	if check(t, err); !marked {
		t.Errorf("%s has no byte-order mark, which Excel needs", path)
	}
	return records
}

var resultCommands = []string{"predict models.parquet --explain 1 --all-classes", "evaluate models.parquet", "suspects models.parquet --top 9"}

func TestCSVOutHoldsWhatParquetDoes(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 80, 2, 3)
	rows[1].id, rows[2].x = "a \"b\",\nc é", math.NaN()
	writePoints(t, "data", rows)
	runLine(t, 0, "train data --features x,y --by shop --id id --folds 2 --missing drop")
	for i, command := range resultCommands {
		runLine(t, 0, fmt.Sprint(command, " data --out out", i, ".CSV"))
		runLine(t, 0, fmt.Sprint(command, " data --out out", i))
		got, want := readCSV(t, fmt.Sprint("out", i, ".CSV")), decodeRows[map[string]any](t, fmt.Sprint("out", i))
		delete(want[0], "confusion")
		if len(got) != 1+len(want) || len(got[0]) != len(want[0]) {
			t.Fatalf("%s: got %v, want %v", command, got, want)
		}
		for row, cells := range got[1:] {
			for j, cell := range cells {
				var value any = cell
				wanted := want[row][got[0][j]]
				if _, isText := wanted.(string); cell == "" {
					value = nil
				} else if !isText {
					check(t, json.Unmarshal([]byte(cell), &value))
				}
				if !covers(value, wanted) {
					t.Errorf("%s: %s is %q, want %v", command, got[0][j], cell, wanted)
				}
			}
		}
	}
}

func TestCSVOutReplacesOnlyItsOwnKind(t *testing.T) {
	trainCorners(t, "--folds 2")
	const foreign = "id,label_prediction,label_score\n1,2,3\n"
	writeFile(t, "foreign.csv", foreign)
	writeFile(t, "in/rows.csv", "x,label\n1,0\n2,1\n")
	for i, command := range resultCommands {
		for range 2 {
			runLine(t, 0, fmt.Sprint(command, " shops.arrows --out in/", i, ".csv"))
		}
		fails(t, exitError, noCode, command+" shops.arrows --out foreign.csv", "foreign.csv")
		fails(t, exitError, noCode, fmt.Sprint(resultCommands[(i+1)%3], " shops.arrows --out in/", i, ".csv"), ".csv")
	}
	if readFile(t, "foreign.csv") != foreign {
		t.Error("the user's file has changed")
	}
	says(t, 0, "train in --force", "2 rows from 1 file", "a file of results")
}

func TestCSVOutHoldsNoFormula(t *testing.T) {
	t.Chdir(t.TempDir())
	ids := []string{"=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "＝1", "-5", "a=b"}
	writeTable(t, "data", values("=id", ids...), columnOf("x", sequence(8), func(i int) float64 { return float64(-i) }),
		columnOf("label", sequence(8), func(i int) string { return []string{"=yes", "no"}[i/4] }))
	runLine(t, 0, "train data --id =id")
	runLine(t, 0, "predict models.parquet data --keep x --out p.csv")
	got := readCSV(t, "p.csv")
	for i, want := range []string{"'=id", "'=1+1", "'+A1", "'-A1", "'@SUM(A1)", "'\t=1", "'＝1", "-5", "a=b"} {
		if got[i][0] != want {
			t.Errorf("got %q, want %q", got[i][0], want)
		}
	}
	if !slices.Equal(got[2][1:3], []string{"-1", "'=yes"}) {
		t.Errorf("got %q", got[2])
	}
	runLine(t, 0, "suspects models.parquet data --top 8 --out s.csv")
	if content := readFile(t, "s.csv"); strings.Contains(content, ",=") || !strings.Contains(content, ",'=1+1,") {
		t.Errorf("got %s", content)
	}
}

func TestCSVOutWithoutRowsHasItsHeader(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "in.csv", textTable("x,label", 40, func(i int) string { return fmt.Sprint(i%2*10+i%3, ",", i%2) }))
	writeTable(t, "empty", values[float64]("x"))
	runLine(t, 0, "train in.csv")
	for line, first := range map[string]string{"predict models.parquet empty": "label_prediction", "suspects models.parquet in.csv": "file"} {
		for range 2 {
			runLine(t, 0, line+" --out "+first+".csv")
		}
		if got := readCSV(t, first+".csv"); len(got) != 1 || got[0][0] != first {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

func TestPredictCopiesTheIDIfTheInputHasIt(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "in.csv", "x,code,label\n1,1.50,a\n2,2.50,b\n")
	writeFile(t, "bare.csv", "x\n1\n")
	runLine(t, 0, "train in.csv --id code")
	for flags, want := range map[string]string{
		"in.csv": "[code] [1.50]", "in.csv --keep x": "[code x] [1.50 1]", "in.csv --keep x,code": "[x code] [1 1.50]",
		"bare.csv": "[] []", "bare.csv --keep x": "[x] [1]",
	} {
		runLine(t, 0, "predict models.parquet --out p.csv "+flags)
		records := readCSV(t, "p.csv")
		if kept := len(records[0]) - 2; fmt.Sprint(records[0][:kept], records[1][:kept]) != want {
			t.Errorf("%s: got %q, want %s", flags, records, want)
		}
	}
}

func TestFoldsThatFlatterGetANote(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 300, 1, 2)
	write := func(path string, patient, day func(i int) int) {
		writeFile(t, path, textTable("patient,day,x,label", len(rows), func(i int) string {
			return fmt.Sprint("p", patient(i), ",", time.Date(2024, 1, 1+day(i), 0, 0, 0, 0, time.UTC).Format(time.DateOnly), ",", rows[i].x, ",", rows[i].label)
		}))
	}
	own, mixed := func(i int) int { return i }, func(i int) int { return i * 113 % 300 }
	write("both.csv", func(i int) int { return mixed(i) / 3 }, own)
	write("neither.csv", own, mixed)
	for line, want := range map[string][2]bool{
		"both.csv --folds 3": {true, true}, "both.csv --holdout 0.2": {true, true}, "both.csv --folds 3 --id patient": {false, true},
		"both.csv --folds 3 --holdout-where day>=2024-09-01": {true, false}, "both.csv": {}, "neither.csv --folds 3": {},
	} {
		_, stderr := runLine(t, 0, "train --force "+line)
		if got := [2]bool{strings.Contains(stderr, `"patient" repeats`), strings.Contains(stderr, "--holdout-where 'day >= ")}; got != want {
			t.Errorf("%s: said %s", line, stderr)
		}
	}
}

func TestAColumnKeepsItsUnitAcrossFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, format := range map[string]string{"plain": "%d", "percent": "%d%%", "dollars": "$%d", "euros": "%d €"} {
		writeFile(t, name, textTable("x,label", 40, func(i int) string { return fmt.Sprintf(format+",%d", i, i/20) }))
	}
	for pair, agree := range map[[2]string]bool{
		{"plain", "dollars"}: true, {"euros", "plain"}: true, {"plain", "percent"}: false, {"percent", "plain"}: false, {"dollars", "euros"}: false,
	} {
		runLine(t, 0, "train --force "+pair[0])
		for _, line := range []string{"evaluate models.parquet " + pair[1], "train --force " + pair[0] + " " + pair[1]} {
			if agree {
				runLine(t, 0, line)
			} else {
				fails(t, exitError, finding.BadColumn, line, `"x"`, "line")
			}
		}
	}
	if s := summaryOf(t, 0, "train percent --force --where x>29%"); s.Rows != 10 {
		t.Errorf("got %d rows", s.Rows)
	}
}

func TestDashesAndIntervalsStayNames(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "data", textTable("x,key,dash,bin", 40, func(i int) string {
		return fmt.Sprintf(`%d,%s,%s,"[%d, 20]"`, i, []string{"1", "-"}[i%2], []string{"1", "-"}[i/20], i/20*10)
	}))
	says(t, 0, "train data --features x --label dash,bin --by key", "dash (-, 1)", "bin ([0, 20], [10, 20])")
	printsAll(t, "show models.parquet", "key=-/dash")
}
