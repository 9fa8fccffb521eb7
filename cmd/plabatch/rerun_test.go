package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
)

// rerun trains over models.parquet, which must then equal a fresh run, as must the summary's counts.
func rerun(t *testing.T, line string) summary {
	t.Helper()
	got, want := summaryOf(t, 0, line), summaryOf(t, 0, line+" --force --out fresh")
	sameFiles(t, "models.parquet", "fresh", line)
	if got.Rows != want.Rows || got.Dropped != want.Dropped || got.HeldOut != want.HeldOut || want.Reused != 0 {
		t.Errorf("%s: got %+v, want %+v", line, got, want)
	}
	return got
}

func TestRerunTrainsOnlyWhatChanged(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 200, 4, 2)
	trains := func(want int64, flags string) {
		t.Helper()
		writePoints(t, "data", rows)
		if s := rerun(t, "train data --features x,y --by shop --id id "+flags); s.Trained != want {
			t.Errorf("%q trained %d of %d models, want %d", flags, s.Trained, s.Models, want)
		}
	}
	trains(4, "")
	trains(0, "--workers 3 --kernel go --min-accuracy 0.1")
	rows[0].z++
	for i := range rows {
		rows[i].id += "renamed"
	}
	trains(0, "")
	rows[5].x = math.Nextafter(rows[5].x, 9)
	trains(1, "")
	rows[6].label ^= 1
	trains(1, "")
	rows = rows[1:] // moves every witness row
	trains(1, "")
	rows = spoilt(rows, 1, vanish)
	trains(3, "--force")
	trains(0, "")
	trains(6, "--seed 1,0,2") // may move best
	trains(0, "--seed 2,1")
	trains(3, "--force")
	for _, flags := range []string{
		"--epochs 9", "--patience 2", "--rule pocket", "--order cyclic", "--init random", "--eta 2", "--margin 2", "--scale none",
		"--basis poly2", "--holdout 0.2", "--prove off", "--max-margin", "--class-weight balanced", "--missing error", "--positive 0",
		"--features z", "--warm-start start",
	} {
		runLine(t, 0, "train data --features x,y --by shop --id id")
		writeFile(t, "start", readFile(t, "models.parquet"))
		trains(3, flags)
	}
}

func TestRerunsAfterRandomEditsEqualFreshRuns(t *testing.T) {
	for _, flags := range awkwardFlags {
		t.Chdir(t.TempDir())
		random, files := rand.New(rand.NewPCG(1, 1)), [][]point{points(1, 60, 3, 3), points(2, 60, 3, 3), points(3, 5, 5, 3)}
		var reused int64
		for range 8 {
			for i, rows := range files {
				writeAwkward(t, fmt.Sprint("data/", i), rows)
			}
			reused += rerun(t, "train data --features x,y,z --epochs 5 "+flags).Reused
			rows := &files[random.IntN(2)]
			switch row := random.IntN(len(*rows)); random.IntN(4) {
			case 0:
				*rows = slices.Delete(*rows, row, row+1)
			case 1:
				(*rows)[row].shop = random.Int64N(5)
			case 2:
				(*rows)[row].id += "x"
			}
		}
		if reused == 0 {
			t.Errorf("%s reused nothing", flags)
		}
	}
}

func TestARewriteOfTheSameSizeAndTimeIsNoticed(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 50, 1, 2)
	writePoints(t, "data/a", points(2, 50, 1, 2))
	for _, flags := range []string{"", "--per-file"} {
		writePoints(t, "data/b", rows)
		runLine(t, 0, "train data "+flags)
		before, err := os.Stat("data/b")
		check(t, err)
		rows[7].x++
		writePoints(t, "data/b", rows)
		check(t, os.Chtimes("data/b", before.ModTime(), before.ModTime()))
		if s := rerun(t, "train data "+flags); s.Trained != 1 || int64(len(readFile(t, "data/b"))) != before.Size() {
			t.Errorf("%q trained %d models", flags, s.Trained)
		}
	}
}

func TestAnUnchangedFileHeedsNewClassesAndNames(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "north/a", points(1, 50, 1, 3))
	rerun(t, "train north --per-file")
	writePoints(t, "south/a", points(2, 50, 1, 3))
	if s := rerun(t, "train north south --per-file"); s.Reused != 3 {
		t.Errorf("reused %d models of a file that got a longer name", s.Reused)
	}
	writePoints(t, "south/a", points(2, 50, 1, 4))
	if s := rerun(t, "train north south --per-file"); s.Reused != 0 {
		t.Errorf("reused %d models though there is a new class", s.Reused)
	}
}

func TestUnusablePreviousModels(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", points(1, 50, 1, 2))
	runLine(t, 0, "train data")
	alterModels(t, "models.parquet", "models.parquet", func(f *model.File) { f.Models()[0].W[0] = math.Inf(1) })
	refused(t, exitError, finding.BadModels, "train data --max-regression 0.1", "finite")
	writeCorners(t, "corners", 1)
	refused(t, exitRejected, finding.FeaturesChanged, "train corners --exclude xor --positive 1", `gone: "z"`)
	if s := rerun(t, "train data"); s.Trained != 1 || !strings.Contains(s.Notes[0], "training everything again") {
		t.Errorf("got %+v", s)
	}
	alterModels(t, "models.parquet", "models.parquet", func(f *model.File) { f.Version++ })
	refused(t, exitError, finding.NewerFormat, "train data", "--force")
	runLine(t, 0, "train data --force")
}

func TestAnEditedModelIsTrainedAgain(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data/a", points(1, 50, 1, 2))
	writePoints(t, "data/b", points(2, 50, 1, 2))
	const train = "train data --per-file"
	stream, _ := runLine(t, 0, train+" --out -")
	runLine(t, 0, train)
	whole := readModels(t, "models.parquet")
	m := whole.Models[1]
	for _, stored := range []string{string(dataset.Bytes(m.W)), string(dataset.Bytes([]float64{m.MarginBound})), string(m.Stop)} {
		writeFile(t, "edited", strings.Replace(stream, stored, string([]byte{stored[0] ^ 1})+stored[1:], 1))
		alterModels(t, "edited", "models.parquet", func(f *model.File) { f.Footer = whole.Footer })
		if s := rerun(t, train); s.Trained != 1 {
			t.Errorf("trained %d models after an edit of %q", s.Trained, stored)
		}
	}
}
