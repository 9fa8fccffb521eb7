package main

import (
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"plabatch/internal/diagnose/finding"

	"github.com/apache/arrow-go/v18/parquet/file"
	"gonum.org/v1/gonum/floats"
)

func TestPredictKeepsItsOutputIfNoRowCanBePredicted(t *testing.T) {
	trainCorners(t, "--missing drop")
	runLine(t, 0, "predict models.parquet shops.arrows --out predictions")
	before := readFile(t, "predictions")
	writeCorners(t, "unseen", 7, 8)
	writeTable(t, "missing", values("shop", int64(1)), values("x", math.NaN()), values("y", 1.0))
	for input, cause := range map[string]string{"unseen": "unseen group", "missing": "missing feature"} {
		if fails(t, exitError, finding.NoRows, "predict models.parquet "+input+" --out predictions", cause); readFile(t, "predictions") != before {
			t.Errorf("%s replaced the predictions", input)
		}
	}
}

func TestMergeRefusesAShardOfOtherData(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, flags := range []string{"--by shop", "--per-file", "--label label,shop"} {
		train := "train a b --features x,y --force " + flags
		for _, changed := range []string{"a", "b"} {
			writePoints(t, "a", points(1, 100, 4, 2))
			writePoints(t, "b", points(2, 100, 4, 2))
			stream, _ := runLine(t, 0, train+" --shard 1/2 --out -")
			writeFile(t, "shard1", stream)
			writePoints(t, changed, points(3, 100, 4, 2))
			runLine(t, 0, train+" --shard 0/2 --out shard0")
			fails(t, exitError, finding.Mismatch, "merge shard0 shard1 --out merged", "different data")
		}
	}
}

func TestTheGateOnFeaturesPassesTheUsersOwnChoices(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", points(1, 200, 4, 2))
	for _, flags := range []string{"", "--exclude z", "--exclude y", "--holdout-where shop=3", "", "--weight x", "--id x", ""} {
		runLine(t, 0, "train data "+flags)
	}
	refused(t, exitRejected, finding.FeaturesChanged, "train data --label shop", "job", `"label"`)
	refused(t, exitRejected, finding.FeaturesChanged, "train "+realSet("iris"), "job")
}

func TestAVocabularyTooLargeForTheFooterIsStoredBeforeIt(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 18_000, 1, 2)
	writePoints(t, "data", rows, columnOf("url", rows, func(p point) string { return p.id + strings.Repeat("u", 1000) }))
	runLine(t, 0, "train data --features x --categorical url --epochs 1 --prove off")
	reader, err := file.OpenParquetFile("models.parquet", false)
	check(t, err)
	defer reader.Close()
	if size := reader.MetaData().Size(); size > 1<<20 || len(readModels(t, "models.parquet").Columns.Features[1].Values) != len(rows) {
		t.Errorf("the footer has %d bytes", size)
	}
	runLine(t, 0, "audit models.parquet data")
}

// allocated returns how many bytes a command takes from the heap.
func allocated(t *testing.T, line string) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	runLine(t, 0, line)
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestConfusionMatricesCostWhatTheirNonzeroCellsDo(t *testing.T) {
	t.Chdir(t.TempDir())
	const groups, classes = 3, 2000 // enough that dense matrices would outweigh the fixed costs
	rows := points(1, groups*classes, groups, 2)
	for i := range rows {
		rows[i].label = int64(i / groups)
	}
	writePoints(t, "data", rows)
	runLine(t, 0, "train data --features x --by shop --epochs 1 --prove off")
	if bytes := allocated(t, "evaluate models.parquet data --out table"); bytes > 8*groups*classes*classes {
		t.Errorf("evaluate took %d bytes", bytes)
	}
	if s := summaryOf(t, 0, "train data --features x --by shop --epochs 1 --prove off"); floats.Sum(slices.Concat(s.Evaluation[0].Confusion.Dense()...)) != groups*classes {
		t.Errorf("the confusion matrix does not count every row")
	}
}
