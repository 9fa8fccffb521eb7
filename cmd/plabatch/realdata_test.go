package main

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"plabatch/internal/model"
)

func realSet(name string) string { return filepath.Join(packageDir, "testdata/data", name+".parquet") }

func TestClassicRuleIsScikitLearns(t *testing.T) {
	var sets map[string][][]float64
	check(t, json.Unmarshal([]byte(readFile(t, "testdata/data/sklearn.json")), &sets))
	for name, want := range sets {
		var got [][]float64
		for _, m := range trained(t, "testdata/data/"+name+".parquet --epochs 20"+textbook) {
			got = append(got, append(m.W, m.Bias))
		}
		if !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func realVerdicts(t *testing.T) (sets map[string]map[string]model.Verdict) {
	check(t, json.Unmarshal([]byte(readFile(t, "testdata/data/verdicts.json")), &sets))
	return sets
}

func TestRealVerdictsAreRightAndProved(t *testing.T) {
	checked := 0
	for name, want := range realVerdicts(t) {
		out := filepath.Join(t.TempDir(), "models.parquet")
		runArgs(t, 0, "train", realSet(name), "--multiclass", "ovr", "--out", out)
		for _, m := range readModels(t, out).Models {
			if checked++; m.Verdict != want[m.Positive] {
				t.Errorf("%s: %s is %s, want %s", name, m.Name, m.Verdict, want[m.Positive])
			}
		}
		runArgs(t, 0, "audit", out, realSet(name))
	}
	if checked != 56 {
		t.Errorf("there are %d models, want 56", checked)
	}
}

// splitSet writes every fourth row of a set, from a first one, to the file test, and the rest to the file training.
func splitSet(t *testing.T, name string, first int64) {
	table := readTable(t, realSet(name))
	for _, path := range []string{"test", "training"} {
		wanted := array.NewBooleanBuilder(memory.DefaultAllocator)
		for row := range table.NumRows() {
			wanted.Append((row%4 == first) == (path == "test"))
		}
		mask, part := wanted.NewArray(), []column(nil)
		for i, field := range table.Schema().Fields() {
			whole, err := array.Concatenate(table.Column(i).Data().Chunks(), memory.DefaultAllocator)
			check(t, err)
			kept, err := compute.FilterArray(t.Context(), whole, mask, *compute.DefaultFilterOptions())
			check(t, err)
			part = append(part, column{field.Name, kept})
		}
		writeTable(t, path, part...)
	}
}

// Over the same four splits of standardised features, scikit-learn's LogisticRegression scores 88.94% and
// its Perceptron 82.55%.
func TestAccuracyAgainstScikitLearn(t *testing.T) {
	if testing.Short() {
		t.Skip("it trains eighty times")
	}
	sets := realVerdicts(t)
	t.Chdir(t.TempDir())
	least, means := map[string]float64{"": 0.8894, "--multiclass ovr --margin 0 --prove off": 0.8255 + 0.03}, map[string]float64{}
	for name := range sets {
		for first := range int64(4) {
			splitSet(t, name, first)
			for flags := range least {
				runLine(t, 0, "train training --force "+flags)
				means[flags] += *summaryOf(t, 0, "evaluate models.parquet test").Accuracy / float64(4*len(sets))
			}
		}
	}
	for flags, mean := range means {
		if t.Logf("%q scores %.4f", flags, mean); mean < least[flags] {
			t.Errorf("%q must score %.3f", flags, least[flags])
		}
	}
}
