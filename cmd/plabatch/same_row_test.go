package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"plabatch/internal/diagnose/finding"
)

// textTable returns a header and n lines.
func textTable(header string, n int, line func(i int) string) string {
	lines := []string{header}
	for i := range n {
		lines = append(lines, line(i))
	}
	return strings.Join(lines, "\n") + "\n"
}

func sequence(n int) (indices []int) {
	for i := range n {
		indices = append(indices, i)
	}
	return indices
}

// predictedScores returns the score that models.parquet gives each row of a file.
func predictedScores(t *testing.T, input string) (scores []string) {
	t.Helper()
	runLine(t, 0, "predict models.parquet --out p.parquet "+input)
	table := readTable(t, "p.parquet")
	for _, chunk := range table.Column(table.Schema().FieldIndices("label_score")[0]).Data().Chunks() {
		for i := range chunk.Len() {
			scores = append(scores, chunk.ValueStr(i))
		}
	}
	return scores
}

func wantScores(t *testing.T, content string, want ...string) {
	t.Helper()
	writeFile(t, "new.csv", content)
	if got := predictedScores(t, "new.csv"); !slices.Equal(got, want) || slices.Contains(got, "(null)") {
		t.Errorf("%.80q gets the scores %v, want %v", content, got, want)
	}
}

func TestRowOfNullsGetsAPrediction(t *testing.T) {
	t.Chdir(t.TempDir())
	line := func(i int) string { return fmt.Sprint(i%7, ",", i%5, ",", 1+i%2, ",", i%7/4) }
	writeFile(t, "in.csv", textTable("x,y,w,label", 50, line)+",,,\n\n")
	says(t, 0, "train in.csv --weight w --missing mean", "50 rows", "1 empty row")
	runLine(t, 0, "audit models.parquet in.csv")
	runLine(t, 0, "evaluate models.parquet in.csv")
	writeFile(t, "three.csv", "x,y\n1,1\nNA,NA\n6,1\n")
	wantScores(t, "x,y\n1,1\n,\n\n6,1\n", predictedScores(t, "three.csv")...)

	runLine(t, 0, "train in.csv --features x --missing mean --force")
	want := predictedScores(t, "three.csv")
	wantScores(t, "x\n1\n\n6\n", want...)
	wantScores(t, "x\n1\n\"\"\n6\n", want...)

	runLine(t, 0, "train in.csv --exclude w --missing error --force")
	if got := predictedScores(t, "in.csv"); len(got) != 51 || slices.Index(got, "(null)") != 50 {
		t.Errorf("under --missing error the scores are %v", got)
	}
	fails(t, exitError, finding.MissingValue, "predict models.parquet three.csv --out p.parquet", `"x"`)
}

func TestOneRowIsReadAsInTraining(t *testing.T) {
	for name, c := range map[string]struct{ header, first, rest, flags string }{
		"thousands point":  {"pay\trate\tlabel", "1.500\t5\t0", "%d.250\t0,5\t%d", ""},
		"thousands comma":  {"pay,rate,label", `"1,500",5,0`, `"%d,250",0.5,%d`, ""},
		"US in semicolons": {"pay;rate;label", "1,500;5;0", "%d,250;0.5;%d", ""},
		"commas in names":  {"pay, net;rate, %;a, b, c;label", "1,5;2,5;p, q, r;0", "%d;1;s;%d", ""},
		"day first":        {"x,day,label", "1,01/02/2024,0", "%d,13/02/2024,%d", "--categorical day"},
		"a value is Total": {"kind,x,label", "Total,1,0", "Part,%d,%d", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			writeFile(t, "in.csv", textTable(c.header+"\n"+c.first, 60, func(i int) string { return fmt.Sprintf(c.rest, 1+i%9, i%9/5) }))
			runLine(t, 0, "train in.csv "+c.flags)
			wantScores(t, c.header+"\n"+c.first+"\n", predictedScores(t, "in.csv")[0])
			runLine(t, 0, "evaluate models.parquet new.csv")
			runLine(t, 0, "audit models.parquet in.csv")
		})
	}
}

func TestOneColumnIsReadAsInTraining(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "in.csv", textTable("v;label\n2.028;0", 60, func(i int) string { return fmt.Sprint(1+i%9, ".400,5;", i%9/5) }))
	runLine(t, 0, "train in.csv")
	wantScores(t, "v\n2.028\n", predictedScores(t, "in.csv")[0])
}

func TestQuotedTextIsKept(t *testing.T) {
	t.Chdir(t.TempDir())
	rows, values := sequence(60), []string{"a\r\nb", "a\nb", `\N`, "c"}
	writeTable(t, "in.arrows", columnOf("c", rows, func(i int) string { return values[i%4] }), columnOf("label", rows, func(i int) int64 { return int64(i % 2) }))
	content := textTable("c,label", len(rows), func(i int) string { return fmt.Sprint(`"`, values[i%4], `",`, i%2) })
	writeFile(t, "in.csv", content)
	for _, input := range []string{"in.arrows", "in.csv"} {
		runLine(t, 0, "train --force "+input)
		wantScores(t, content, predictedScores(t, "in.arrows")...)
	}
}

// keyedTable has 120 rows, which take the keys in turn.
func keyedTable(keys ...string) string {
	return textTable("k;x;label", 120, func(i int) string { return fmt.Sprint(keys[i%len(keys)], ";", i%7, ";", i%7/4) })
}

func TestNumbersKeptAsTextAreComparedByValue(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, keys := range [][]string{{"9.50", "10.00", "12.25", "NA"}, {"9,50", "10,00", "12,25", "NA"}, {"+9", "+10", "+12", "NA"}} {
		writeFile(t, "in.csv", keyedTable(keys...))
		for flags, want := range map[string]string{
			"--by k --where k>=10": "60 rows", "--by k --where k=10": "30 rows", "--categorical k --holdout-where k>10": "30 held",
		} {
			says(t, 0, "train in.csv --force "+flags, want)
			runLine(t, 0, "audit models.parquet in.csv")
		}
	}
	writeFile(t, "in.csv", keyedTable("1.1", "1.10", "1.2"))
	says(t, 0, "train in.csv --force --by k --where k=1.10", "40 rows")
	runLine(t, 0, "audit models.parquet in.csv")
}

func TestKeysAreFoundByValue(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, role := range []string{"--by", "--categorical"} {
		writeFile(t, "in.csv", keyedTable("1.10", "2.25"))
		runLine(t, 0, "train in.csv --force "+role+" k")
		wantScores(t, keyedTable("1.1", "2.25"), predictedScores(t, "in.csv")...)

		writeFile(t, "in.csv", keyedTable("1.1", "2.25", "NA"))
		runLine(t, 0, "train in.csv --force "+role+" k")
		writeFile(t, "new.csv", keyedTable("1.10", "2.25", "NA"))
		want, got := predictedScores(t, "in.csv"), predictedScores(t, "new.csv --keep k")
		if kept := readColumns(t, "p.parquet")["k"]; !slices.Equal(got, want) || !strings.Contains(kept, `"1.10"`) {
			t.Errorf("with %s, k is kept as %.60s, and the scores are %v, want %v", role, kept, got, want)
		}
	}
}

func TestLabelsThatSpellOneNumberStayApart(t *testing.T) {
	t.Chdir(t.TempDir())
	for labels, want := range map[string]string{"1.1 1.10 2": "[1.1 1.10 2]", "1 1.0 +1 2": "[1 2]", "1.50 2.50": "[1.5 2.5]"} {
		cells := strings.Fields(labels)
		writeFile(t, "in.csv", textTable("x,label", 60, func(i int) string { return fmt.Sprint(i%12, ",", cells[i%len(cells)]) }))
		if got := fmt.Sprint(summaryOf(t, 0, "train in.csv --force").Columns.Labels[0].Values); got != want {
			t.Errorf("%s gives the classes %s, want %s", labels, got, want)
		}
		runLine(t, 0, "audit models.parquet in.csv")
	}
}

func TestAnotherNumberFormatIsReadOrRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "in/a.tsv", textTable("pay\trate\tlabel", 60, func(i int) string { return fmt.Sprint(1+i%9, ".500\t0,5\t", i%9/5) }))
	writeFile(t, "in/b.tsv", "pay\trate\tlabel\n1.500\t5\t0\n")
	runLine(t, 0, "train in")
	scores := predictedScores(t, "in")
	wantScores(t, "pay,rate\n1500.0,0.5\n1500,5\n", scores[0], scores[60])
	for content, want := range map[string][]string{
		"pay\trate\n1.500\t1\n2.5\t1\n": {"line 3", `"2.5"`, "decimal comma"},
		"pay,rate\n1.500,1\n":           {"line 2", `"1.500"`, "thousands"},
		"pay,rate\nnone,1\n":            {"line 2", `"none"`, "not a number"},
	} {
		writeFile(t, "new.csv", content)
		fails(t, exitError, finding.BadColumn, "predict models.parquet new.csv --out p.parquet", append(want, `"pay"`)...)
	}
}

func TestCSVGetsThePredictionsOfItsTwin(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := sequence(120)
	x := func(i int) float32 { return float32(i%11) / 10 }
	job := func(i int) string { return []string{" Private", "State ", ""}[i%3] }
	postcode := func(i int) string { return []string{"01234", "00501", "90210", "02000"}[i%4] }
	label := func(i int) int64 { return int64(i%3+i%4) / 3 }
	writeTable(t, "in.arrows", columnOf("x", rows, x), columnOf("job", rows, job), columnOf("zip", rows, postcode), columnOf("label", rows, label))
	formatted := func(format string, zip func(string) string) string {
		return textTable("x,job,zip,label", len(rows), func(i int) string { return fmt.Sprintf(format, x(i), job(i), zip(postcode(i)), label(i)) })
	}
	unpadded := func(zip string) string { return strings.TrimLeft(zip, "0") }
	files := []string{formatted("%v,%q,%s,%d", strings.Clone), formatted("%v,%s,%s,%d", unpadded), formatted("%v,%s,%s.0,%d", unpadded)}
	for _, flags := range []string{"--categorical zip", "--by zip,job"} {
		runLine(t, 0, "train in.arrows --force "+flags)
		for _, content := range files {
			wantScores(t, content, predictedScores(t, "in.arrows")...)
		}
	}
	for _, format := range []string{"%v,%q,%s,%d", "%v,%s,%s,%d"} {
		writeFile(t, "in.csv", formatted(format, strings.Clone))
		runLine(t, 0, "train in.csv --force --features job --categorical zip")
		wantScores(t, readFile(t, "in.csv"), predictedScores(t, "in.arrows")...)
	}
}

func TestKeysAndIDsStayAsWritten(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "in.csv", textTable("x,version,grade,lot,phone,shop,label", 120, func(i int) string {
		return fmt.Sprintf("%d.50,%s,%s,%dE20,+4477%04d,%d.0,%d", i%7, []string{"1.1", "1.10"}[i%2], []string{"2.5", "2.50", "3"}[i%3], 100+i, i, i%5, i%7/4)
	}))
	s := summaryOf(t, 0, "train in.csv --by version --id lot --categorical grade,shop --features x")
	if c := s.Columns; len(readModels(t, "models.parquet").Models) != 2 || c.ID.Type != "utf8" || len(c.Features[1].Values) != 3 || c.Features[2].Type != "float64" {
		t.Errorf("the columns are %+v", c)
	}
	runLine(t, 0, "audit models.parquet in.csv")
	runLine(t, 0, "predict models.parquet in.csv --keep * --out p.parquet")
	for column, want := range map[string]string{"phone": `"+44770001"`, "lot": `"100E20"`, "version": `"1.10"`, "x": "float64"} {
		if got := readColumns(t, "p.parquet")[column]; !strings.Contains(got, want) {
			t.Errorf("%s is kept as %.60s, want %s", column, got, want)
		}
	}
	fails(t, exitError, finding.BadColumn, "train in.csv --by version --where version>1", `"version"`, "ordered")
}

func TestQuotesOfOtherWritersAreRefusedWithTheCause(t *testing.T) {
	t.Chdir(t.TempDir())
	for content, want := range map[string]string{
		"x\tnote\tlabel\n1\t\"so\t0\n2\tplain\t1\n3\tsize 5\"\t0\n4\tb\t1\n": "FORMAT csv",
		"x\tnote\tlabel\n1\t\"so\" good\t0\n":                                "FORMAT csv",
		"x,note,label\n" + `1,"say \"hi\"",0` + "\n":                         "qmethod",
		"x,note,label\n" + `1,"5\", wide",0` + "\n":                          "backslash",
	} {
		writeFile(t, "in.csv", content)
		fails(t, exitError, finding.BadFile, "train in.csv", "line 2", want)
	}
}

func TestLabelsThatAreNoClasses(t *testing.T) {
	t.Chdir(t.TempDir())
	labelled := func(labels ...string) string {
		return textTable("x,label", 60, func(i int) string { return fmt.Sprint(i%6, ",", labels[i%len(labels)]) })
	}
	writeFile(t, "a.csv", labelled("low", "high", "NULL"))
	writeFile(t, "b.csv", labelled("low.", "high."))
	fails(t, exitError, finding.BadLabel, "train a.csv b.csv", `"high."`, `"high"`)
	if s := summaryOf(t, 0, "train a.csv"); s.Dropped != 20 || len(s.Columns.Labels[0].Values) != 2 {
		t.Errorf("dropped %d rows, and the classes are %q", s.Dropped, s.Columns.Labels[0].Values)
	}
	fails(t, exitError, finding.BadLabel, "evaluate models.parquet b.csv", `"label"`, `"low"`)
	runLine(t, 0, "evaluate models.parquet a.csv b.csv")
}

func TestDistinctMeasurementsAreNoIDs(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, n := range []int{60, 300, 9000} {
		random, rows := rand.New(rand.NewPCG(3, 4)), sequence(n)
		shuffled, sum := random.Perm(n), 0
		between := func(least, most int) func(int) int { return func(int) int { return least + random.IntN(most-least) } }
		for isID, columns := range map[bool]map[string]func(int) int{
			false: {
				"savings_account": between(0, 1e6), "votes_no": between(0, 1e6), "platelet_number": between(1e5, 5e5), "conc_NO": between(0, 1e5),
				"reynolds_number": func(i int) int { return 10 * i }, "depth": func(i int) int { return i },
				"kelvin": func(i int) int { return 300 + i }, "driven": func(int) int { sum += 1 + random.IntN(30); return sum },
			},
			true: {
				"a": func(i int) int { return i }, "b": func(i int) int { return 1 + shuffled[i] }, "index": between(0, 1e6),
				"customer_no": between(1e5, 1e6), "account": between(1e9, 1e10), "policy_no": func(i int) int { return 5000 + shuffled[i] },
			},
		} {
			table := []column{columnOf("x", rows, func(i int) float64 { return float64(i) / 7 }), columnOf("label", rows, func(i int) bool { return i%2 == 0 })}
			for _, name := range slices.Sorted(maps.Keys(columns)) {
				table = append(table, columnOf(name, rows, func(i int) int64 { return int64(columns[name](i)) }))
			}
			writeTable(t, "in.arrows", table...)
			s := summaryOf(t, 0, "train in.arrows --force --epochs 1 --prove off")
			features := s.Columns.FeatureNames()
			for name := range columns {
				if slices.Contains(features, name) == isID {
					t.Errorf("in %d rows, %s is misjudged: the features are %v", n, name, features)
				}
			}
		}
	}
}

func TestNumericIDsAreNoFeatures(t *testing.T) {
	t.Chdir(t.TempDir())
	random, rows := rand.New(rand.NewPCG(1, 2)), sequence(600)
	shuffled := random.Perm(len(rows))
	integers := func(name string, value func(i int) int) column {
		return columnOf(name, rows, func(i int) int64 { return int64(value(i)) })
	}
	sparse := func(int) int { return random.IntN(1e9) }
	features := []column{
		integers("price", func(i int) int { return 1000 + shuffled[i] }),
		integers("pay", func(int) int { return 20_000 + random.IntN(200_000) }),
		integers("seen", func(i int) int { return 1_700_000_000 + i }),
		integers("paid", sparse),
		integers("store_id", func(i int) int { return i % 5 }),
		columnOf("x", rows, func(i int) float64 { return float64(i) / 7 }),
	}
	writeTable(t, "in.arrows", append(features,
		integers("lfd", func(i int) int { return i + 1 }),
		integers("Kunde_Nr", func(i int) int { return 5000 + 7*shuffled[i] + i%5 }),
		integers("AccountNo", sparse),
		integers("tweetId", func(i int) int { return 1<<60 + i }),
		columnOf("user_id", rows, func(i int) float64 { return float64(i / 3) }),
		integers("label", func(i int) int { return i % 2 }))...)
	const quick = " --epochs 1 --prove off"
	s := summaryOf(t, 0, "train in.arrows"+quick)
	if got := fmt.Sprint(s.Columns.FeatureNames()); got != "[price pay seen paid store_id x]" || len(s.Columns.Ignored) != 5 {
		t.Errorf("the features are %s, and %v are left out", got, s.Columns.Ignored)
	}

	// Models that used an ID are replaced only with consent.
	runLine(t, 0, "train in.arrows --features price,pay,seen,paid,store_id,x,lfd"+quick)
	refused(t, exitRejected, finding.FeaturesChanged, "train in.arrows"+quick, `"lfd"`, "an ID", "--force")
	says(t, 0, "train in.arrows --force"+quick, "lfd", "--id")
	runLine(t, 0, "train in.arrows"+quick)
}
