package main

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"plabatch/internal/kernel"
	"plabatch/internal/model/modelfile"
)

// writeAwkward writes points with missing values, weights, a categorical column and a second label that is
// sometimes null.
func writeAwkward(t *testing.T, path string, rows []point) {
	rows = slices.Clone(rows)
	for i := range rows {
		if rows[i].x < 0.05 {
			rows[i].z = math.NaN()
		}
	}
	writePoints(t, path, rows,
		columnOf("w", rows, func(p point) float64 { return math.Floor(p.y * 5) }),
		columnOf("colour", rows, func(p point) string { return []string{"red", "green", "blue"}[int(p.x*999)%3] }),
		columnOf("other", rows, func(p point) float64 { return []float64{0, 1, 1, math.NaN()}[int(p.y*999)%4] }))
}

// awkwardFlags take every path through a run between them.
var awkwardFlags = []string{
	"--missing drop --label label,other",
	"--missing mean --label label,other --by shop --id id --holdout 0.2 --seed 1,2 --categorical colour",
	"--missing drop --per-file --by shop --multiclass ovo --rule pocket --order random --init random --weight w --holdout 0.3",
	"--missing mean --per-file --basis poly2 --scale none --margin 0,0.1 --class-weight balanced --max-margin",
}

func TestResourcesAndShardsChangeNoBit(t *testing.T) {
	t.Chdir(t.TempDir())
	for file, rows := range []int{900, 40, 200} {
		writeAwkward(t, fmt.Sprint("data/", file), points(uint64(file), rows, 7, 3))
	}
	variants := []string{"--workers 2", "--workers 7 --memory 16MiB"}
	for _, name := range kernel.Available() {
		variants = append(variants, "--workers 3 --kernel "+string(name))
	}
	for _, flags := range awkwardFlags {
		train := "train data --features x,y,z --epochs 12 --force " + flags
		runLine(t, 0, train+" --workers 1 --out single")
		runLine(t, 0, "audit single data")
		for _, variant := range variants {
			runLine(t, 0, train+" --out varied "+variant)
			sameFiles(t, "varied", "single", flags+" "+variant)
		}
		for shard := range 3 {
			runLine(t, 0, fmt.Sprintf("%s --shard %d/3 --out shard%[2]d", train, shard))
			runLine(t, 0, fmt.Sprintf("audit shard%d data", shard))
		}
		runLine(t, 0, "merge shard0 shard1 shard2 --out merged")
		sameFiles(t, "merged", "single", flags)
	}
}

func TestSpillingChangesNoBit(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", points(1, 30_000, 2, 2))
	const train = "train data --features x,y,z --categorical shop --basis poly3 --epochs 2 --prove off"
	runLine(t, 0, train+" --out roomy")
	if s := summaryOf(t, 0, train+" --memory 16MiB --out tight"); s.Spilled == 0 {
		t.Error("nothing was spilled")
	}
	sameFiles(t, "tight", "roomy", "spilling")
}

// The first group is the slowest by far, and the rest have more models than may wait for it.
func TestManyGroupsInLittleMemory(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", append(points(1, 4000, 1, 2), points(2, 34_000, 34_000, 2)...))
	const train = "train data --features x,y --by shop --prove off --workers 2 "
	runLine(t, 0, train+"--memory 16MiB --out tight")
	runLine(t, 0, train+"--out roomy")
	sameFiles(t, "tight", "roomy", "waiting")
	says(t, 0, train+"--memory 16MiB --out tight", "training everything again", "--memory")
}

// formatted returns all of a model as text, in which one NaN equals another.
func formatted(m *modelfile.Row) string {
	flat := *m
	flat.Predictor, flat.Calibration, flat.Evaluation, flat.Profile = nil, nil, nil, nil
	return fmt.Sprintf("%+v %+v %+v %+v %+v", flat, m.Predictor, m.Calibration, m.Evaluation, m.Profile)
}

func TestAModelIgnoresOtherLabelsAndGroups(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(1, 600, 5, 3)
	writeAwkward(t, "all", rows)
	writeAwkward(t, "one", slices.DeleteFunc(rows, func(p point) bool { return p.shop != 3 }))
	for _, flags := range []string{"--missing drop", "--missing mean --init random --holdout 0.2 --weight w"} {
		flags += " --features x,y,z --by shop"
		together := trained(t, "all --label other,label "+flags)
		for _, alone := range slices.Concat(trained(t, "one --label label "+flags), trained(t, "one --label other "+flags)) {
			same := together[slices.IndexFunc(together, func(m *modelfile.Row) bool { return m.Name == alone.Name })]
			if same.Witness, alone.Witness = nil, nil; formatted(same) != formatted(alone) {
				t.Errorf("%s: got %s alone, and %s with others", flags, formatted(alone), formatted(same))
			}
		}
	}
}

func TestMovingTheInputChangesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, folder := range []string{"a", "b/c"} {
		writePoints(t, folder+"/one", points(1, 90, 1, 2))
		writePoints(t, folder+"/two", points(2, 90, 1, 2))
		runLine(t, 0, "train "+folder+" --per-file --init random --out "+folder[:1]+".models")
	}
	sameFiles(t, "a.models", "b.models", "another folder")
}

func TestAShardMayHaveNoModels(t *testing.T) {
	t.Chdir(t.TempDir())
	nan := math.NaN()
	writeTable(t, "data", values("g", "a", "a", "b", "c", "d", "e"), values("x", 1, 2, nan, nan, nan, nan), values("label", true, false, true, true, true, true))
	writeTable(t, "gaps", values("g", "a", "b"), values("x", nan, nan), values("label", true, false))
	for input, code := range map[string]int{"data": 0, "gaps": exitError} {
		train := "train " + input + " --by g --missing drop"
		runLine(t, code, train+" --out single")
		for shard := range 3 {
			runLine(t, 0, fmt.Sprintf("%s --force --shard %d/3 --out shard%[2]d", train, shard))
		}
		runLine(t, code, "merge shard0 shard1 shard2 --out merged")
	}
	sameFiles(t, "merged", "single", "empty shards")
}
