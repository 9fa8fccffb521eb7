package main

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
)

func TestNoCommandUsesAModelThatFailsItsChecksum(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", points(1, 60, 1, 2))
	stream, _ := runLine(t, 0, "train data --folds 3 --epochs 1 --out -")
	writeFile(t, "whole", stream)
	m := readModels(t, "whole").Models[0]
	for _, number := range []float64{m.W[1], m.Bias, m.Predicting().W[2], m.Calibration.Slope, m.Evaluation.LogLoss} {
		stored := string(dataset.Bytes([]float64{number}))
		writeFile(t, "edited", strings.Replace(stream, stored, string([]byte{stored[0] ^ 1})+stored[1:], 1))
		for _, line := range []string{
			"predict edited data --out out", "evaluate edited data", "show edited", "show edited --json", "report edited --out out",
			"export edited --out out", "merge edited --out out", "suspects edited data", "train data --warm-start edited --out out",
		} {
			fails(t, exitError, finding.BadModels, line, `"label=1"`, "checksum")
		}
		fails(t, exitRejected, finding.FalseClaim, "audit edited data", "1 false")
	}
	alterModels(t, "edited", "models.parquet", func(*model.File) {})
	refused(t, exitError, finding.BadModels, "train data --max-regression 0.1", "checksum")
	if exists("out") {
		t.Error("a command wrote its output")
	}
}

func TestEveryCommandTakesEveryVerdict(t *testing.T) {
	t.Chdir(t.TempDir())
	apart := clearPoints(1, 60, 1, 3)
	writePoints(t, "data/apart", apart)
	writePoints(t, "data/mixed", points(1, 90, 1, 3))
	writePoints(t, "data/alone", slices.DeleteFunc(slices.Clone(apart), func(p point) bool { return p.label != 1 }))
	writePoints(t, "data/row", apart[:1])
	writePoints(t, "data/vast", append(points(2, 20, 1, 3), point{x: 1e200}))
	seen := map[model.Verdict]bool{}
	for _, flags := range []string{"--folds 2", "--multiclass ovr --prove off --seed 1,2", "--positive 1 --holdout 0.3 --missing flag"} {
		runLine(t, exitSomeFailed, "train data --per-file --features x,y --basis poly2 "+flags)
		everyCommand(t, "models.parquet.rejected", "data")
		runLine(t, exitSomeFailed, "suspects models.parquet.rejected data")
		for _, m := range readModels(t, "models.parquet.rejected").Models {
			seen[m.Verdict] = true
		}
	}
	if len(seen) != len(model.Verdicts) {
		t.Errorf("the verdicts were only %v", seen)
	}
}

// brokenOutput is a standard output that is full, or whose reader has gone.
type brokenOutput struct{ err error }

func (b brokenOutput) Write([]byte) (int, error) { return 0, b.err }

func TestResultsThatCannotBePrintedFailTheCommand(t *testing.T) {
	trainCorners(t, "")
	for _, line := range []string{
		"train shops.arrows --out out --json", "train shops.arrows --dry-run --json", "train shops.arrows --dry-run", "show models.parquet --json",
		"audit models.parquet shops.arrows --json", "evaluate models.parquet shops.arrows --out out --json", "evaluate models.parquet shops.arrows",
		"predict models.parquet shops.arrows --out out --json", "predict models.parquet shops.arrows --out -", "suspects models.parquet shops.arrows",
	} {
		for _, cause := range []error{syscall.ENOSPC, syscall.EPIPE} {
			var stderr bytes.Buffer
			code := run(t.Context(), console{brokenOutput{cause}, &stderr}, strings.Fields(line))
			if code != exitError || !strings.Contains(stderr.String(), cause.Error()) || exists("out") {
				t.Errorf("%s: exit code %d after %v, with the files %s: %s", line, code, cause, filesHere(t), &stderr)
			}
		}
	}
}

func TestALongKeyIsShortenedWhereverItIsPrinted(t *testing.T) {
	t.Chdir(t.TempDir())
	rows, long := points(1, 400, 4, 2), strings.Repeat("k", 70_000)
	writePoints(t, "long", rows, columnOf("key", rows, func(p point) string { return []string{long, "b", "c", "d"}[p.shop] }))
	writePoints(t, "short", rows, columnOf("key", rows, func(p point) string { return fmt.Sprint(p.shop) }))
	const flags = " --features x,y --by key"
	isBrief := func(code int, line string) {
		if stdout, stderr := runLine(t, code, line); len(stdout+stderr) > 10_000 {
			t.Errorf("%s printed %d bytes", line, len(stdout+stderr))
		}
	}
	for _, line := range []string{
		"train long --dry-run" + flags, "train long" + flags, "show models.parquet", "show models.parquet key=k*",
		"evaluate models.parquet long", "suspects models.parquet long",
	} {
		isBrief(0, line)
	}
	isBrief(exitRejected, "train short"+flags)
}

func TestManyLabelsEachKeepTheirOwnNulls(t *testing.T) {
	t.Chdir(t.TempDir())
	const labels = 300
	rows := points(1, labels+1, labels+1, 2)
	columns := []column{columnOf("x", rows, func(p point) float64 { return p.x })}
	for label := range int64(labels) {
		columns = append(columns, columnOf(fmt.Sprint("l", label), rows, func(p point) float64 {
			return map[bool]float64{false: float64(p.label), true: math.NaN()}[p.shop > labels-label/2]
		}))
	}
	writeTable(t, "data", columns...)
	for i, m := range trained(t, "data --label l* --epochs 1 --prove off") {
		if m.Dropped != int64(i/2) || m.Evaluation.Rows != labels+1-m.Dropped {
			t.Errorf("%s dropped %d rows", m.Name, m.Dropped)
		}
	}
}

func TestRoundingNoiseGetsNoWeight(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 500, 1, 2)
	writePoints(t, "data", rows, columnOf("total", rows, func(p point) float64 { return p.z + 1 - p.z }))
	writePoints(t, "narrow", rows, columnOf("total", rows, func(point) float32 { return 1 }))
	says(t, 0, "train data --features x,y,total", `vary only by rounding: "total"`)
	if m := readModels(t, "models.parquet").Models[0]; math.Abs(m.W[2]) > math.Abs(m.W[0]) || *metricsOf(t, "models.parquet narrow").Accuracy < 0.9 {
		t.Errorf("got %v", m.Plane)
	}
}

func TestNoTwoTermsShareAName(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 40, 2, 2)
	rows[0].z = math.NaN()
	for name, flags := range map[string]string{
		"x*y": "--basis poly2", "x*x*y": "--basis poly3", "shop=1": "--categorical shop", "z is missing": "--missing flag",
	} {
		writePoints(t, "data", rows, columnOf(name, rows, func(p point) float64 { return p.x - p.y }))
		fails(t, exitError, finding.BadColumn, "train data --missing mean "+flags, fmt.Sprintf("%q", name), "--exclude")
	}
}

func TestKeysAndClassesThatChangeTypeAreMatchedByValue(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 300, 2, 2)
	forms := map[string]func(name string, value func(point) int64) column{
		"int": func(name string, value func(point) int64) column { return columnOf(name, rows, value) },
		"float": func(name string, value func(point) int64) column {
			return columnOf(name, rows, func(p point) float32 { return float32(value(p)) })
		},
		"bool": func(name string, value func(point) int64) column {
			return columnOf(name, rows, func(p point) bool { return value(p) == 1 })
		},
		"text": func(name string, value func(point) int64) column {
			return typedColumn(t, name, arrow.BinaryTypes.LargeString, rows, func(p point) any { return fmt.Sprint(value(p)) })
		},
	}
	for name, form := range forms {
		// The shops disagree, so a row that goes to the wrong one is answered wrongly.
		writeTable(t, name, columnOf("x", rows, func(p point) float64 { return p.x }), form("shop", func(p point) int64 { return p.shop }),
			form("high", func(p point) int64 { return int64(2 * p.y) }), form("label", func(p point) int64 { return p.label ^ p.shop }))
	}
	const flags = " --by shop --categorical high "
	for before := range forms {
		want := summaryOf(t, 0, "train --force --out before "+before+flags)
		for now := range forms {
			if got := metricsOf(t, "before "+now); !slices.Equal(flattened(got), flattened(want.Evaluation[0])) {
				t.Errorf("%s, then %s: got %v, want %v", before, now, flattened(got), flattened(want.Evaluation[0]))
			}
			runLine(t, 0, "audit before "+now)
			writeFile(t, "models.parquet", readFile(t, "before"))
			refused(t, exitRejected, finding.MaxRegression, "train "+now+flags+"--scale none --margin 1e9 --max-regression 0",
				fmt.Sprintf("300 training rows, and the previous models' is %.4f", *want.Accuracy))
			if s := summaryOf(t, 0, "train "+now+flags+"--warm-start before --max-regression 0.1"); len(s.Notes) > 0 {
				t.Errorf("%s, then %s: %v", before, now, s.Notes)
			}
		}
	}
}
