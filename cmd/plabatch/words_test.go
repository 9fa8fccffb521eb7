package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"plabatch/internal/diagnose/finding"
)

// message is a text whose topic word gives its label.
type message struct {
	text, topic string
	label       int64
}

var bankWords = strings.Fields("refund pin the my please office where card today help is again")

// messages puts one of the first two words among some of the others.
func messages(seed uint64, rows int, words []string, space string) []message {
	random, made := rand.New(rand.NewPCG(seed, 4)), make([]message, rows)
	for i := range made {
		var text []string
		for range 3 + random.IntN(4) {
			text = append(text, words[2+random.IntN(len(words)-2)])
		}
		text = slices.Insert(text, random.IntN(len(text)), words[i%2])
		made[i] = message{strings.Join(text, space), words[i%2], int64(i % 2)}
	}
	return made
}

func messagesCSV(rows []message) string {
	return textTable("body,label", len(rows), func(i int) string { return fmt.Sprint(rows[i].text, ",", rows[i].label) })
}

// trainMessages moves to a new folder, and trains models.parquet there on in.csv.
func trainMessages(t *testing.T, flags string) []message {
	t.Chdir(t.TempDir())
	rows := messages(1, 200, bankWords, " ")
	writeFile(t, "in.csv", messagesCSV(rows))
	runLine(t, 0, "train in.csv "+flags)
	return rows
}

func TestFreeTextTrainsWithoutFlagsInAnyScript(t *testing.T) {
	for space, words := range map[string][]string{" ": bankWords, "": strings.Fields("退款 密码 我的 请问 今天 银行 哪里 帮助 已经 再次")} {
		t.Chdir(t.TempDir())
		writeFile(t, "in.csv", messagesCSV(messages(1, 200, words, space)))
		writeFile(t, "new.csv", messagesCSV(messages(2, 100, words, space)))
		if s, _ := runLine(t, 0, "train in.csv --folds 3 --json"); strings.Contains(s, "leak") {
			t.Errorf("a word is taken for a leak: %s", s)
		}
		if accuracy := accuracyOn(t, "models.parquet", "new.csv"); accuracy < 0.98 {
			t.Errorf("%s: the accuracy is %v", words[0], accuracy)
		}
		everyCommand(t, "models.parquet", "in.csv")
	}
}

func TestTextBesideOtherFeaturesMustBeNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := messages(1, 200, bankWords, " ")
	writeFile(t, "in.csv", textTable("x,body,label", len(rows), func(i int) string { return fmt.Sprint(i%7, ",", rows[i].text, ",", rows[i].label) }))
	says(t, 0, "train in.csv", "body: free text", "--text")
	if got, want := trained(t, "in.csv --features x,body")[0], trained(t, "in.csv --text body")[0]; got.Errors != 0 || !samePlane(got.Plane, want.Plane, 0) {
		t.Errorf("--features gives %d errors, or other weights than --text", got.Errors)
	}
	writeDocuments(t, "lists", documents(1, 20, 1, 2, 10))
	fails(t, exitError, finding.BadColumn, "train lists --text bag --force", `"bag"`, "--categorical")
}

func TestWordsAreNotLeaksButTheirCategoryIs(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := messages(1, 400, bankWords, " ")
	writeFile(t, "in.csv", textTable("topic,body,label", len(rows), func(i int) string { return fmt.Sprint(rows[i].topic, ",", rows[i].text, ",", rows[i].label) }))
	for flags, leaks := range map[string]bool{"--features body": false, "--text topic": false, "--categorical topic --text body": true} {
		if _, stderr := runLine(t, 0, "train in.csv --force "+flags); strings.Contains(stderr, "leak") != leaks || strings.Contains(stderr, "body=") {
			t.Errorf("%s: said %s", flags, stderr)
		}
	}
}

func TestATextGetsOneScoreHoweverItComes(t *testing.T) {
	rows := trainMessages(t, "--workers 1")
	want := predictedScores(t, "in.csv")
	writeParquet(t, "in.parquet", columnOf("body", rows, func(m message) string { return m.text }), columnOf("label", rows, func(m message) int64 { return m.label }))
	for _, line := range []string{"in.csv --workers 3", "in.parquet --workers 1", "in.parquet --workers 4 --memory 16MiB"} {
		runLine(t, 0, "train --force "+line)
		for _, input := range []string{"in.csv --workers 1", "in.parquet --workers 3"} {
			if !slices.Equal(predictedScores(t, input), want) {
				t.Errorf("trained on %s, %s gets other scores", line, input)
			}
		}
	}
	wantScores(t, messagesCSV(rows[7:8]), want[7])
	fullWidth := func(r rune) rune { return map[bool]rune{true: '\u3000', false: r - 'A' + 'Ａ'}[r == ' '] }
	for i, row := range rows {
		rows[i].text = []string{strings.ToUpper(row.text), strings.Map(fullWidth, row.text), strings.NewReplacer("fi", "ﬁ", " ", " \u00a0").Replace(row.text)}[i%3]
	}
	wantScores(t, messagesCSV(rows), want...)

	// Alone, these would be a number and a null.
	writeFile(t, "blank.csv", "body,label\n12,0\n,0\nzzz,0\n")
	blank := predictedScores(t, "blank.csv")[2]
	wantScores(t, "body,label\n12,0\n", blank)
	wantScores(t, "body,label\n,0\n", blank)
}

func TestDenseAndSparseTextLearnTheSame(t *testing.T) {
	trainMessages(t, "")
	for _, flags := range []string{"", "--folds 3", "--rule pocket --holdout 0.2"} {
		var got [2]string
		for i, dense := range []bool{false, true} {
			trainAs(t, dense, "in.csv --force --prove off "+flags)
			file := readModels(t, "models.parquet")
			if got[i] = learnt(file.Footer, file.Models[0]); (file.Models[0].Sparse == nil) != dense {
				t.Fatalf("%s: dense is not %v", flags, dense)
			}
			runLine(t, 0, "audit models.parquet in.csv")
		}
		if at := firstDifference(got[0], got[1], 1e-12); at >= 0 {
			t.Errorf("%s: sparse is %.200s, and dense %.200s", flags, got[0][min(at, len(got[0])):], got[1][at:])
		}
	}
}

func TestReasonsAreWordsThatSumToTheScoreLessTheMean(t *testing.T) {
	rows := trainMessages(t, "")
	runLine(t, 0, "predict models.parquet in.csv --explain 99 --out all")
	all, mean := decodeRows[explained](t, "all"), 0.0
	for _, row := range all {
		mean += *row.Score / float64(len(all))
	}
	for i, row := range all {
		sum, words := 0.0, []string{}
		for _, r := range row.Reasons {
			if sum += r.Contribution; r.Column != "body" {
				words = append(words, strings.TrimPrefix(r.Column, "body="))
			}
		}
		want := slices.Compact(slices.Sorted(strings.FieldsSeq(rows[i].text)))
		if math.Abs(sum-(*row.Score-mean)) > 1e-6 || words[0] != rows[i].topic || !slices.Equal(slices.Sorted(slices.Values(words)), want) {
			t.Fatalf("%q has %v for %v less %v", rows[i].text, row.Reasons, *row.Score, mean)
		}
	}
}

func TestExportSaysWhatONNXCannotEncode(t *testing.T) {
	trainMessages(t, "")
	says(t, 0, "export models.parquet --out onnx", "ONNX cannot tokenise", `"body"`)
	writeFile(t, "days.csv", textTable("day,label", 28, func(i int) string { return fmt.Sprintf("2024-02-%02d,%d", i+1, i%7/5) }))
	runLine(t, 0, "train days.csv --features day --force")
	says(t, 0, "export models.parquet --out onnx", "calendar", `"day"`)
	runLine(t, 0, "train days.csv --categorical day --force")
	if _, stderr := runLine(t, 0, "export models.parquet --out onnx"); strings.Contains(stderr, "cannot") {
		t.Errorf("said %s", stderr)
	}
}
