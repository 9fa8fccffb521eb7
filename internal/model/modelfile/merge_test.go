package modelfile

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/model/modeltest"
)

// perFileRun has inputs and labels that are not in alphabetical order, and keys that do not sort as text.
func perFileRun() *model.File {
	stores := modeltest.Stores()
	f := &model.File{Footer: stores.Footer}
	f.Settings.PerFile, f.Inputs = true, []model.Input{{Name: "b", Rows: 5, Digest: "one"}, {Name: "a", Rows: 7, Digest: "two"}}
	f.Columns.Labels = append(f.Columns.Labels, feature.Column{Name: "w", Type: "int64", Values: f.Columns.Labels[0].Values})
	for _, input := range f.Inputs {
		for _, c := range stores.Classifiers {
			for label := range f.Columns.Labels {
				own := f.NewClassifier(model.Group{File: modeltest.Text(input.Name), Key: c.Key}, label)
				for _, m := range c.Models {
					named := *m
					named.Name, own.Models = f.ModelName(&own, m), append(own.Models, &named)
				}
				f.Classifiers = append(f.Classifiers, &own)
			}
		}
	}
	return f
}

// split deals the models of perFileRun into three shards, of which the first has read no file.
func split() (parts []Part) {
	random := rand.New(rand.NewPCG(6, 6))
	for _, index := range []int{2, 0, 1} {
		part := Part{perFileRun(), "shard" + strconv.Itoa(index)}
		part.Shard, part.Classifiers = model.Shard{Index: index, Count: 3}, nil
		if index == 0 {
			part.Inputs = []model.Input{{Name: "b"}, {Name: "a", Rows: 7}}
		}
		parts = append(parts, part)
	}
	for _, c := range perFileRun().Classifiers {
		for _, m := range c.Models {
			part, alone := parts[2*random.IntN(2)], *c
			alone.Models = []*model.Model{m}
			part.Classifiers = append(part.Classifiers, &alone)
		}
	}
	return parts
}

func TestShardsMergeToASingleRun(t *testing.T) {
	got, err := MergeShards(split())
	if err != nil || formatted(got) != formatted(perFileRun()) {
		t.Fatalf("%v; got\n%s", err, formatted(got))
	}
}

func TestWrongShardsAreRefused(t *testing.T) {
	refuses := func(says string, parts []Part) {
		t.Helper()
		if _, err := MergeShards(parts); finding.CodeOf(err) != finding.Mismatch || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
	refuses("missing: 0/3, 1/3", split()[:1])
	refuses("2/3 is repeated", append(split(), split()[0]))
	huge := split()[:1]
	huge[0].Shard.Count = 1 << 60
	refuses("more", huge)
	for says, spoil := range map[string]func(*model.File){
		"one run":                  func(f *model.File) { f.Shard.Count = 4 },
		"whole run":                func(f *model.File) { f.Shard = model.Shard{} },
		"epochs is 50 and 9":       func(f *model.File) { f.Settings.Epochs = 9 },
		"holdout is unset and 0.5": func(f *model.File) { f.Settings.Holdout = 0.5 },
		"features differ":          func(f *model.File) { f.Columns.Features = f.Columns.Features[1:] },
		"is float64 and int8":      func(f *model.File) { f.Columns.Features[0].Type = "int8" },
		"different features":       func(f *model.File) { f.Columns.Features[0].Length = 1 },
		"--classes":                func(f *model.File) { f.Columns.Labels[0].Values = []string{"0"} },
		"--id columns":             func(f *model.File) { f.Columns.ID = &feature.Column{Name: "id"} },
		"input files":              func(f *model.File) { f.Inputs = f.Inputs[:1] },
		`"a" changed`:              func(f *model.File) { f.Inputs[1].Rows++ },
		`"b" changed`:              func(f *model.File) { f.Inputs[0].Digest = "other" },
		"both hold":                func(f *model.File) { f.Classifiers = perFileRun().Classifiers },
	} {
		parts := split()
		spoil(parts[0].File)
		refuses(says, parts)
	}
}

func TestDisjointRunsMerge(t *testing.T) {
	first, second, want := modeltest.Stores(), modeltest.Stores(), modeltest.Stores()
	first.Classifiers, second.Classifiers = first.Classifiers[1:], second.Classifiers[:1]
	want.Inputs[0].Rows = 200
	parts := []Part{{first, "first"}, {second, "second"}}
	if got, err := MergeDisjoint(parts); err != nil || formatted(got) != formatted(want) {
		t.Fatalf("%v; got\n%s", err, formatted(got))
	}

	// No model is in both, but a group is.
	second.Classifiers = want.Classifiers[:2]
	first.Classifiers[0].Models, second.Classifiers[1].Models = first.Classifiers[0].Models[2:], second.Classifiers[1].Models[:2]
	if _, err := MergeDisjoint(parts); finding.CodeOf(err) != finding.Mismatch || !strings.Contains(err.Error(), `"store=10"`) {
		t.Errorf("a shared group gave %v", err)
	}
	if _, err := MergeDisjoint(split()); err == nil {
		t.Error("shards passed for whole runs")
	}
}
