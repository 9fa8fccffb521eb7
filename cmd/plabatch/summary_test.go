package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"plabatch/internal/model"
	"plabatch/internal/model/modeltest"
	"plabatch/internal/sched"
)

func TestSummaryPutsTheWorstFirst(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := []point{{shop: 500}, {shop: 500, x: 1, label: 1}}
	// Shop n has 400 rows, of which n are beyond help.
	for shop := range int64(121) {
		for i := range int64(400) {
			p := point{shop: shop, x: float64(i % 2), label: i % 2}
			if i < shop {
				p.label ^= 1
			}
			rows = append(rows, p)
		}
	}
	for i := range int64(40) {
		rows = append(rows, point{shop: 600, x: float64(i / 2), label: i % 2})
	}
	writePoints(t, "data", rows)
	const train = "train data --features x,y --by shop --rule pocket"
	says(t, 0, train, "against a baseline of 50.1%", "attention 2 findings\n"+
		`  shop=0/label: "x" decides the label, which is often a leak: 200 of the 200 rows where x > 0.5 are "1", against 0 of the other 200; `+
		"likewise for 17 other classifiers\n  shop=600/label: no better than its baseline: 50.0% against 50.0% on 40 training rows", "separable means little for 1 model")

	s, errors := summaryOf(t, 0, train), map[string]float64{}
	for _, m := range readModels(t, "models.parquet").Models {
		errors[m.Name] = float64(m.Errors) / float64(m.Rows)
	}
	least := math.Inf(1)
	for _, finding := range s.Unsolved.First {
		if errors[finding.Model] > least {
			t.Errorf("%v comes after a share of %v wrong", finding, least)
		}
		least = errors[finding.Model]
		delete(errors, finding.Model)
	}
	for name, share := range errors {
		if share > least {
			t.Errorf("%s is left out, with a share of %v wrong", name, share)
		}
	}
}

func TestEveryRowAndColumnIsAccountedFor(t *testing.T) {
	t.Chdir(t.TempDir())
	nan := math.NaN()
	writeTable(t, "data", values("g", "a", "a", "a", "b", "a"), values("x", 1, 2, nan, 4, 5), values("label", 0, 1, 1, nan, 1), values("note", "", "", "", "", ""))
	says(t, 0, "train data --by g --missing drop", "5 rows from 1 file: 3 used, 0 held out, 2 dropped", "ignored   note (all null or empty", `no models, for "g=b/label"`)
	if stdout, stderr := runLine(t, 0, "train data --missing drop --force --quiet"); stdout+stderr != "" {
		t.Errorf("--quiet printed %s%s", stdout, stderr)
	}
}

func TestDryRunPlansAndWritesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	writeCorners(t, "data", 1, 2)
	stdout, _ := runLine(t, 0, "train data --by shop --id id --exclude xor --dry-run --metrics run.prom")
	want := `(?s)features  2: x, y\nlabel     label \(0, 1, 2\)\nby        shop\nid        id\nignored   xor .*6 planned\n  shop=1/label=1-vs-0: 2 rows\n`
	if !regexp.MustCompile(want).MatchString(stdout) || filesHere(t) != "data" {
		t.Errorf("left %s, and printed\n%s", filesHere(t), stdout)
	}
}

// isText reports whether a terminal would only print the text.
func isText(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) })
}

func TestHostileNamesStayText(t *testing.T) {
	t.Chdir(t.TempDir())
	const hostile = "\x1b[2J\r\u009b\u202e\nplabatch: forged"
	file := "data/" + hostile
	writeTable(t, file, values("x"+hostile, 0.0, 1, 1, 0, 5), values("g"+hostile, hostile, hostile, hostile, "", ""),
		values("id", hostile, hostile, hostile, "", ""), values("label", "a", hostile, "a", "a", hostile), values("t"+hostile, "", "", "", "", ""))
	train := []string{"train", "data", "--per-file", "--by", "g*", "--id", "id", "--out", hostile}
	for _, c := range []struct {
		code int
		args []string
	}{
		{0, train},
		{0, append(train, "--dry-run")},
		{exitRejected, append(train, "--require", "separable")},
		{exitError, append(train, "--positive", "none")},
		{exitError, append(train, "--features", "x"+hostile[:9])},
		{exitUsage, append(train, "--epochs", hostile)},
		{0, []string{"show", hostile}},
		{0, []string{"show", hostile, "*", "--verdict", "non-separable"}},
		{0, []string{"audit", hostile, "data"}},
		{0, []string{"predict", hostile, "data", "--out", "p" + hostile}},
		{exitUsage, []string{hostile}},
	} {
		stdout, stderr := runArgs(t, c.code, c.args...)
		if all := stdout + stderr; !isText(all) || strings.Contains(all, "\nplabatch: forged") {
			t.Errorf("%q printed %q", c.args, all)
		}
	}
}

func TestProgressLine(t *testing.T) {
	var p sched.Progress
	before := progressLine(&p, time.Second)
	p.TotalRows.Store(200)
	p.DoneRows.Store(50)
	p.Models.Store(1200)
	p.Visited.Store(6e6)
	p.InSolver.Store(2)
	p.Rounds.Store(9)
	if got := fmt.Sprint(before, "|", progressLine(&p, 2*time.Second)); got != "1.0s  reading|2.0s  1,200 models done (25%)  3 M rows/s  proving 2, round 9" {
		t.Errorf("got %q", got)
	}
}

func TestASkippedSolverIsReported(t *testing.T) {
	t.Chdir(t.TempDir())
	random, rows := rand.New(rand.NewPCG(1, 5)), make([]sample, 1500)
	for i := range rows {
		rows[i] = sample{modeltest.Draws(400, random.NormFloat64), random.Int64N(2)}
	}
	writeNumbers(t, "wide", rows)
	writePoints(t, "narrow", points(1, 200, 1, 2))
	const note = "the solver was not run on 1 likely-non-separable model, which may well be separable; --prove full would take under a second"
	for _, c := range []struct {
		line, message string
		noted, reused bool
	}{
		{"wide", model.SolverSkipped, true, false}, {"wide", model.SolverSkipped, true, true},
		{"narrow --features x,y --force", "", false, false}, {"narrow --features x,y --force --prove off", "", true, false},
	} {
		s := summaryOf(t, 0, "train "+c.line)
		m := readModels(t, "models.parquet").Models[0]
		if strings.Contains(fmt.Sprint(s.Notes), note) != c.noted || (s.Reused > 0) != c.reused || m.Message != c.message || (m.Verdict == model.LikelyNonSeparable) != c.noted {
			t.Errorf("%+v: %s with the message %q; reused %d, and noted %q", c, m.Verdict, m.Message, s.Reused, s.Notes)
		}
	}
}
