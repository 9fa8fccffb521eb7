package main

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
)

// document is a point with a few of many words, each with an amount.
type document struct {
	point
	amounts map[int]float64
}

// documents returns rows whose words say something of their labels.
func documents(seed uint64, rows, shops, classes, vocabulary int) []document {
	random, made := rand.New(rand.NewPCG(seed, 2)), make([]document, rows)
	for i, p := range points(seed, rows, shops, classes) {
		made[i] = document{p, map[int]float64{random.IntN(vocabulary/classes)*classes + int(p.label): 1}}
		for range random.IntN(4) {
			made[i].amounts[random.IntN(vocabulary)] = random.NormFloat64()
		}
	}
	return made
}

func (d document) words() []int { return slices.Sorted(maps.Keys(d.amounts)) }

func (d document) entries() (entries []map[string]any) {
	for _, word := range d.words() {
		entries = append(entries, map[string]any{"key": word, "value": d.amounts[word]})
	}
	return entries
}

// writeDocuments writes the points, and their words as the map v, the list bag and the category first.
func writeDocuments(t *testing.T, path string, rows []document) {
	whole := arrow.PrimitiveTypes.Int32
	var points []point
	for _, d := range rows {
		points = append(points, d.point)
	}
	writePoints(t, path, points,
		typedColumn(t, "v", arrow.MapOf(whole, arrow.PrimitiveTypes.Float64), rows, func(d document) any { return d.entries() }),
		typedColumn(t, "bag", arrow.ListOf(whole), rows, func(d document) any { return d.words() }),
		typedColumn(t, "first", whole, rows, func(d document) any { return d.words()[0] }))
}

// learnt spells all that training gave a model. Weights of 0 are left out, as a sparse model does.
func learnt(footer *model.Footer, m *modelfile.Row) string {
	weights := map[string][2]float64{}
	dense := footer.DenseTerms()
	for j := range m.W {
		if both := [2]float64{m.W[j], m.Predicting().W[j]}; both != [2]float64{} {
			weights[footer.TermName(dense, &m.Model, j)] = [2]float64{both[0] + 0, both[1] + 0} // adding 0 drops the sign of a zero
		}
	}
	return fmt.Sprint(m.Name+" ", m.Bias, m.Mistakes, m.Errors, m.HoldoutRows, m.HoldoutErrors, m.Calibration, m.Evaluation, weights)
}

// sameLearning compares the first models of one run, which must be sparse, with all those of a dense one.
func sameLearning(t *testing.T, sparse, dense string) {
	t.Helper()
	runLine(t, 0, "train --force --out sparse "+sparse)
	runLine(t, 0, "train --force --out dense "+dense)
	got, want := readModels(t, "sparse"), readModels(t, "dense")
	if got.Models[0].Sparse == nil || want.Models[0].Sparse != nil {
		t.Fatalf("%s and %s are not sparse and dense", sparse, dense)
	}
	for i, m := range want.Models {
		if got, want := learnt(got.Footer, got.Models[i]), learnt(want.Footer, m); got != want {
			t.Errorf("%s:\n got %.900s\nwant %.900s", sparse, got, want)
			return
		}
	}
}

var formFlags = []string{
	"", "--multiclass ovr --folds 3", "--rule pocket --order random --holdout 0.3", "--rule classic --order cyclic --class-weight balanced",
	"--scale none --weight y --seed 1,2", "--prove auto", "--max-margin",
}

// A second shop's words make the columns wide enough to be held as sparse.
func TestSparseAndDenseFormsGiveTheSameBits(t *testing.T) {
	t.Chdir(t.TempDir())
	for seed, flags := range formFlags {
		own, others := documents(uint64(seed), 150, 1, 3, 15), documents(99, 300, 1, 3, 3000)
		for i := range others {
			others[i].shop = 1
		}
		writeDocuments(t, "narrow", own)
		writeDocuments(t, "wide", append(own, others...))
		for _, columns := range []string{" --features x,v ", " --features x --categorical first,bag "} {
			flags := columns + "--by shop --epochs 6 --prove off " + flags
			sameLearning(t, "wide"+flags, "narrow"+flags)
		}
	}
}

func TestAMapTrainsAsTheVectorThatItStandsFor(t *testing.T) {
	t.Chdir(t.TempDir())
	const width = 200
	rows := documents(1, 400, 1, 2, width)
	writeDocuments(t, "map", rows)
	writeTable(t, "vector", columnOf("label", rows, func(d document) int64 { return d.label }),
		typedColumn(t, "v", arrow.FixedSizeListOf(width, arrow.PrimitiveTypes.Float64), rows, func(d document) any {
			vector := make([]float64, width)
			for word, amount := range d.amounts {
				vector[word] = amount
			}
			return vector
		}))
	for _, flags := range []string{textbook, " --scale none --prove off --holdout 0.2"} {
		sameLearning(t, "map --features v"+flags, "vector"+flags)
		if got, want := predictPoints(t, "sparse", "map"), predictPoints(t, "dense", "vector"); !slices.EqualFunc(got, want, func(a, b scoredPoint) bool {
			return *a.Prediction == *b.Prediction && math.Abs(*a.Score-*b.Score) < 1e-9
		}) {
			t.Errorf("%s: the predictions differ", flags)
		}
	}
}

func TestEveryCommandWorksOnSparseModels(t *testing.T) {
	for _, flags := range []string{"--by shop --folds 3", "--multiclass ovr --holdout 0.3 --seed 1,2", "--per-file --missing mean"} {
		t.Chdir(t.TempDir())
		rows := documents(1, 600, 3, 3, 900)
		writeDocuments(t, "data", rows)
		train := "train data --features x,y,v --categorical bag --epochs 8 " + flags
		rerun(t, train)
		everyCommand(t, "models.parquet", "data")
		if s := rerun(t, train+" --max-regression 0 --workers 3 --memory 16MiB"); s.Trained != 0 {
			t.Errorf("%s: trained %d models again", flags, s.Trained)
		}
		for shard := range 2 {
			runLine(t, 0, fmt.Sprintf("%s --shard %d/2 --out shard%[2]d", train, shard))
		}
		runLine(t, 0, "merge shard0 shard1 --out merged")
		sameFiles(t, "merged", "models.parquet", flags)

		// New words move the old ones' places.
		writeDocuments(t, "data", append(rows[30:], documents(2, 30, 3, 3, 1500)...))
		if !strings.Contains(flags, "--holdout") {
			before := metricsOf(t, "models.parquet data")
			refused(t, exitRejected, finding.MaxRegression, train+" --scale none --margin 1e9 --max-regression 0", "600 training", fmt.Sprintf("%.4f", *before.Accuracy))
		}
		cold, warm := summaryOf(t, 0, train+" --out cold"), summaryOf(t, 0, train+" --warm-start models.parquet")
		if warm.Updates > cold.Updates*2/3 {
			t.Errorf("%s: a warm start took %d updates, and a cold one %d", flags, warm.Updates, cold.Updates)
		}
		runLine(t, 0, "audit models.parquet data")
	}
}

func TestAGroupsModelListsOnlyItsOwnWords(t *testing.T) {
	t.Chdir(t.TempDir())
	const shops = 2000
	rows := documents(1, 3*shops, shops, 2, 1<<20)
	writeDocuments(t, "data", rows)
	runLine(t, 0, "train data --features x --categorical bag --by shop")
	for shop, m := range decodeRows[struct{ Features []string }](t, "models.parquet") {
		own := []string{"x"}
		for row := shop; row < len(rows); row += shops {
			for word := range rows[row].amounts {
				own = append(own, fmt.Sprint("bag=", word))
			}
		}
		if slices.ContainsFunc(m.Features, func(name string) bool { return !slices.Contains(own, name) }) {
			t.Fatalf("shop %d has the features %v, but its rows have %v", shop, m.Features, own)
		}
	}
}

func TestWhatNeedsDenseRowsIsRefusedWithTheReason(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := make([]int64, 70_000)
	for i := range rows {
		rows[i] = int64(i)
	}
	writeTable(t, "data", values("word", rows...), columnOf("label", rows, func(i int64) bool { return i%2 == 0 }))
	fails(t, exitError, finding.PastLimit, "train data --categorical word --basis poly2", `"word"`, "65536", "--basis")
	fails(t, exitError, finding.PastLimit, "train data --categorical word --init random", `"word"`, "65536", "--init random")
}
