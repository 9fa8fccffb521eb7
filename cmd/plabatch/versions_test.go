package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
)

var writeSamples = flag.Bool("write-samples", false, "write the models files of the current format version to testdata")

// samples gives the flags that each version's files were trained with, after --features x,y.
var samples = map[int]map[string]string{
	1: {
		"pairs":    "--label size --multiclass ovo --by shop --categorical colour --missing mean --holdout 0.2 --id id",
		"sweep":    "--label size,sold --seed 1,2 --categorical colour --missing drop --holdout 0.25",
		"weighted": "--label sold --per-file --basis poly2 --weight w --class-weight balanced --missing mean --margin 0,0.5",
	},
	2: {
		"pairs": "--label size --by shop --fallback 90 --categorical colour --missing flag --holdout 0.2 --id id --folds 3",
		"sweep": "--label size,sold --seed 1,2 --categorical tags --missing drop --where id>=10 --holdout-where id>=200",
		"units": "--label sold --per-file --basis relu --units 8 --weight w --class-weight balanced --missing mean",
	},
	3: {
		"pairs": "--label size --by shop --fallback 90 --categorical colour --missing flag --holdout 0.2 --id id --folds 3",
		"sweep": "--label size,sold --seed 1,2 --categorical tags --missing drop --where id>=10 --holdout-where id>=200",
		"units": "--label sold --per-file --basis relu --units 8 --weight w --class-weight balanced --missing mean",
		"ramps": "--label sold --basis spline --categorical colour --missing mean --folds 3 --threshold f1",
		"blend": "--label size --multiclass ovr --missing mean --folds 3",
	},
}

// inSamples moves to a new folder that has a copy of the samples.
func inSamples(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.CopyFS(".", os.DirFS(filepath.Join(packageDir, "testdata/versions"))))
}

func writeCurrentSamples(t *testing.T) {
	t.Chdir("testdata/versions")
	const version, train = model.FormatVersion, "train input.parquet --features x,y --force "
	check(t, os.MkdirAll(fmt.Sprint(version), 0o777))
	for name, flags := range samples[version] {
		runLine(t, 0, fmt.Sprintf("%s%s --out %d/%s.parquet", train, flags, version, name))
		runLine(t, 0, fmt.Sprintf("predict %d/%s.parquet input.parquet --out %[1]d/%[2]s-predictions.parquet", version, name))
	}
	for shard := range 2 {
		runLine(t, 0, fmt.Sprintf("%s%s --shard %d/2 --out %d/shard-%[3]d.parquet", train, samples[version]["sweep"], shard, version))
	}
}

func TestEveryVersionPredictsAuditsAndMergesAsItDid(t *testing.T) {
	if *writeSamples {
		writeCurrentSamples(t)
	}
	inSamples(t)
	for version := 1; version <= model.FormatVersion; version++ {
		runLine(t, 0, fmt.Sprintf("merge %d/shard-1.parquet %[1]d/shard-0.parquet --out merged", version))
		got, want := readColumns(t, "merged"), readColumns(t, fmt.Sprint(version, "/sweep.parquet"))
		if !maps.Equal(got, want) || readModels(t, "merged").Version != version {
			t.Errorf("version %d: merged %v, want %v", version, got, want)
		}
		for _, models := range []string{"merged", fmt.Sprint(version, "/shard-0.parquet"), fmt.Sprint(version, "/shard-1.parquet")} {
			runLine(t, 0, "audit "+models+" input.parquet")
		}
		for name := range samples[version] {
			sample := fmt.Sprint(version, "/", name)
			everyCommand(t, sample+".parquet", "input.parquet")
			runLine(t, 0, "predict "+sample+".parquet input.parquet --out predictions")
			got, want := readColumns(t, "predictions"), readColumns(t, sample+"-predictions.parquet")
			for column := range want { // CPUs differ in the last digit of a probability
				if got[column] != want[column] && !strings.HasSuffix(column, "_probability") {
					t.Errorf("%s: %s is %s, want %s", sample, column, got[column], want[column])
				}
			}
		}
	}
	everyCommand(t, filepath.Join(packageDir, "testdata/version-1.parquet"), filepath.Join(packageDir, "testdata/version-1-input.parquet"))
}

func TestShardsOfTwoVersionsAreNotMerged(t *testing.T) {
	inSamples(t)
	runLine(t, 0, "train input.parquet --features x,y --shard 1/2 --out new "+samples[1]["sweep"])
	fails(t, exitError, finding.Mismatch, "merge 1/shard-0.parquet new --out merged", "versions", "1 and 3")
}

func TestAnUpgradeThatWouldSwitchToPairsIsStoppedOnce(t *testing.T) {
	inSamples(t)
	train := "train input.parquet --features x,y " + samples[1]["sweep"]
	old := readFile(t, "1/sweep.parquet")
	writeFile(t, "models.parquet", old)
	refused(t, exitRejected, finding.LabelChanged, train, "size: --multiclass auto", "ovo", "--multiclass ovr", "--force")
	runLine(t, 0, train+" --force")
	runLine(t, 0, train)

	// Only with --id does an older format hold out the same rows.
	writeFile(t, "models.parquet", readFile(t, "1/pairs.parquet"))
	refused(t, exitRejected, finding.MaxRegression, "train input.parquet --features x,y --margin 1e9 --scale none --max-regression 0 "+samples[1]["pairs"], "accuracy")
	writeFile(t, "models.parquet", old)
	s := summaryOf(t, 0, train+" --multiclass ovr --margin 0 --max-regression 0.1")
	if s.Reused != 0 || readModels(t, "models.parquet").Version != model.FormatVersion {
		t.Errorf("reused %d models of an older format", s.Reused)
	}
}
