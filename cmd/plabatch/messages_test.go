package main

import (
	"strings"
	"testing"

	"plabatch/internal/diagnose/finding"

	"github.com/apache/arrow-go/v18/arrow"
)

func TestNoCommandWritesParquetUnderTheNameOfText(t *testing.T) {
	trainCorners(t, "")
	before := filesHere(t)
	for _, command := range []string{"train", "predict models.parquet", "evaluate models.parquet", "suspects models.parquet", "merge"} {
		for _, name := range []string{"out.csv", "out.TSV", "out.csv.gz", "out.json"} {
			if writesCSV := strings.HasSuffix(command, ".parquet"); name != "out.csv" || !writesCSV {
				fails(t, exitUsage, finding.InvalidOptions, command+" shops.arrows --out "+name, "--out", name, ".parquet")
			}
		}
	}
	if after := filesHere(t); after != before {
		t.Errorf("the folder had %s, and has %s", before, after)
	}
}

func TestEvaluateCountsClassesThatTrainingNeverSaw(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "old.csv", "x,label\n1,No\n2,No\n3,Yes\n4,Yes\n5,Maybe\n6,Maybe\n")
	writeFile(t, "new.csv", "x,label\n1,N\n2,No\n3,Y\n4,\n5,Maybe\n")
	for _, flags := range []string{"", "--positive Yes"} {
		runLine(t, 0, "train old.csv --force "+flags)
		stdout, stderr := runLine(t, 0, "evaluate models.parquet new.csv --json")
		if !strings.Contains(stdout, `"unseen":{"label":2}`) || !strings.Contains(stderr, "training never saw: label (2)") {
			t.Errorf("%s: got %s and %s", flags, stdout, stderr)
		}
	}
}

func TestConditionsThatComeToNothingAreSaid(t *testing.T) {
	trainCorners(t, "")
	line := "train shops.arrows --features x,y --by shop --force "
	says(t, 0, line+"--where shop!=3", "after --where left out 0")
	says(t, 0, line+"--holdout-where shop=2", "every held-out row is of a group without models")
}

func TestTheGateOnFeaturesSaysWhyOneHasGone(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "data.csv", "x,y,label\n1,5,a\n2,7,b\n")
	runLine(t, 0, "train data.csv")
	writeFile(t, "data.csv", "x,y,label\n1,,a\n2,,b\n")
	fails(t, exitRejected, finding.FeaturesChanged, "train data.csv", `"y"`, "all null")
}

func TestNAAmongCodesIsNotDroppedInSilence(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, test := range []struct {
		classes, flags string
		warned         bool
	}{{"EU APAC", "", true}, {"EU APAC", "--classes EU,APAC,NA", false}, {"Yes No", "", false}, {"Y N", "", false}} {
		classes := strings.Fields(test.classes)
		writeFile(t, "data.csv", "x,label\n1,"+classes[0]+"\n2,NA\n3,"+classes[1]+"\n")
		if _, stderr := runLine(t, 0, "train data.csv --force "+test.flags); strings.Contains(stderr, "if NA is a class") != test.warned {
			t.Errorf("%+v: got %s", test, stderr)
		}
	}
}

func TestTheSummaryNamesTheLabelsOfAList(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 20, 2, 2)
	writePoints(t, "data", rows, typedColumn(t, "tags", arrow.ListOf(arrow.PrimitiveTypes.Int8), rows, func(p point) any { return []int64{p.label, p.shop % 2} }))
	says(t, 0, "train data --features x,y --label tags", "tags[0], tags[1]\n")
}
