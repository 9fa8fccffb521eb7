package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"plabatch/internal/classify"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/diagnose/suspect"
	"plabatch/internal/model"
	"plabatch/internal/sched"
	"plabatch/internal/store"
	"plabatch/internal/verify"
)

// mislabelled returns 900 rows whose classes lie apart, and those of them that were given another class.
// Shop 0 is small.
func mislabelled(classes int) (made []point, wrong map[int64]int64) {
	random, wrong := rand.New(rand.NewPCG(20, 1)), map[int64]int64{}
	for i := range 900 {
		class := random.Int64N(int64(classes))
		y, x := math.Sincos(2 * math.Pi * float64(class) / float64(classes))
		p := point{fmt.Sprint("row", i), int64(min(i/20, 1+i%2)), x + random.NormFloat64()/10, y + random.NormFloat64()/10, random.NormFloat64(), class}
		if i%60 == 7 {
			p.label, wrong[int64(i)] = (class+1)%int64(classes), class
		}
		made = append(made, p)
	}
	return made, wrong
}

func suspectsOf(t *testing.T, line string) (ranking suspect.Ranking) {
	t.Helper()
	stdout, _ := runLine(t, 0, line+" --json")
	check(t, json.Unmarshal([]byte(stdout), &ranking))
	return ranking
}

func printsAll(t *testing.T, line string, phrases ...string) {
	t.Helper()
	stdout, _ := runLine(t, 0, line)
	for _, phrase := range phrases {
		if !strings.Contains(stdout, phrase) {
			t.Errorf("%s: printed %q, want %q", line, stdout, phrase)
		}
	}
}

func TestSuspectsAreTheWrongLabels(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, classes := range []int{2, 4} {
		rows, wrong := mislabelled(classes)
		writePoints(t, "data", rows, columnOf("w", rows, func(p point) float64 { return 1 + math.Abs(p.z) }))
		for _, flags := range []string{
			"", "--multiclass ovr", "--rule classic", "--holdout 0.3", "--holdout-where z>0", "--folds 3 --seed 1,2", "--weight w",
			"--class-weight balanced", "--by shop --fallback 100", "--per-file",
		} {
			runLine(t, 0, "train data --features x,y,z --id id --force "+flags)
			ranking := suspectsOf(t, fmt.Sprint("suspects models.parquet data --top ", len(wrong)))
			if ranking.Checked != 900 || len(ranking.Rows) != len(wrong) ||
				!slices.IsSortedFunc(ranking.Rows, func(a, b suspect.Row) int { return cmp.Compare(b.Score, a.Score) }) {
				t.Fatalf("%d classes, %s: got %+v", classes, flags, ranking)
			}
			for _, r := range ranking.Rows {
				truth, planted := wrong[r.Row]
				if p := rows[r.Row]; !planted || r.File != "data" || r.ID != p.id || r.Given != fmt.Sprint(p.label) || *r.Predicted != fmt.Sprint(truth) {
					t.Errorf("%d classes, %s: %+v is not a wrong label", classes, flags, r)
				}
			}
		}
	}
}

func TestSuspectsFollowTheModelsRowsAndLabels(t *testing.T) {
	t.Chdir(t.TempDir())
	rows, wrong := mislabelled(4)
	writePoints(t, "data", rows, columnOf("right", rows, func(p point) bool { return p.x+p.y > 0 }))

	runLine(t, 0, "train data --features x,y --label label,right --where shop=2")
	ranking := suspectsOf(t, "suspects models.parquet data")
	// Shop 2 has 14 wrong labels. A fold may also be in two minds about a right one.
	if n := len(ranking.Rows); ranking.Checked != 2*430 || ranking.Contradicted != int64(n) || n != 14 && (n != 15 || ranking.Rows[14].Score > 0.6) {
		t.Fatalf("got %+v", ranking)
	}
	for _, r := range ranking.Rows[:14] {
		if _, planted := wrong[r.Row]; !planted || r.Label != "label" || rows[r.Row].shop != 2 {
			t.Errorf("%+v is not a wrong label of shop 2", r)
		}
	}

	runLine(t, 0, "train data --features x,y --positive 1 --force")
	ranking = suspectsOf(t, "suspects models.parquet data --top 3")
	for _, r := range ranking.Rows {
		if truth, planted := wrong[r.Row]; !planted || (r.Predicted == nil) != (r.Given == "1") || (r.Predicted != nil) != (truth == 1) {
			t.Errorf("%+v is not a wrong label of class 1", r)
		}
	}
}

// No row is more likely to be of the rare class than not, and every label is as it was drawn.
func TestSuspectsDoNotListAWholeRareClass(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := writeFrauds(t, "data", 1, 10_000, -5.5)
	runLine(t, 0, "train data --prove off")
	frauds, listed := 0, 0
	for _, r := range rows {
		frauds += int(r.label)
	}
	for _, r := range suspectsOf(t, "suspects models.parquet data").Rows {
		listed += int(rows[r.Row].label)
	}
	if listed > frauds/3 {
		t.Errorf("%d of the %d rows of the rare class are suspect", listed, frauds)
	}
}

func TestSuspectsOutput(t *testing.T) {
	t.Chdir(t.TempDir())
	rows, _ := mislabelled(3)
	writePoints(t, "data", rows)
	runLine(t, 0, "train data --features x,y --id id --by shop")
	const line = "suspects models.parquet data "
	printsAll(t, line, "of 900 labels", "PREDICTED", "more; --top prints more")
	printsAll(t, line+"--top 40 --out one --workers 1", "wrote 40 rows to one")
	if stdout, stderr := runLine(t, 0, line+"--top 40 --out many --workers 5 --memory 16MiB --quiet"); stdout+stderr != "" {
		t.Errorf("--quiet printed %q", stdout+stderr)
	}
	sameFiles(t, "many", "one", "with more workers")
	first, columns := suspectsOf(t, line).Rows[0], readColumns(t, "one")
	for name, want := range map[string]string{
		"file": "data", "row": fmt.Sprint(first.Row), "id": first.ID, "label": "label", "given": first.Given, "predicted": *first.Predicted, "score": "0.9",
	} {
		if _, cells, _ := strings.Cut(columns[name], "[["); !strings.HasPrefix(strings.TrimPrefix(cells, `"`), want) {
			t.Errorf("%s is %.40s, and should begin with %s", name, columns[name], want)
		}
	}

	fails(t, exitUsage, finding.InvalidOptions, line+"--top 0", "--top")
	before := readFile(t, "models.parquet")
	if runLine(t, exitError, line+"--out models.parquet"); readFile(t, "models.parquet") != before {
		t.Error("--out replaced the models")
	}
	writePoints(t, "lone", rows[:1])
	fails(t, exitError, finding.NoRows, "suspects models.parquet lone", "others")
}

func TestSuspectsUseTheModelsBasis(t *testing.T) {
	t.Chdir(t.TempDir())
	rows, wrong := mislabelled(4)
	for i := range rows {
		rows[i].label %= 2 // opposite corners share a class, so no line parts them
	}
	writePoints(t, "data", rows)
	for _, basis := range []string{"poly2", "relu --units 64"} {
		runLine(t, 0, "train data --features x,y --force --basis "+basis)
		if ranking := suspectsOf(t, "suspects models.parquet data"); len(ranking.Rows) != len(wrong) {
			t.Errorf("--basis %s: %d rows are contradicted, and %d wrong", basis, len(ranking.Rows), len(wrong))
		}
	}
}

func TestAnOddValueIsNoWrongLabel(t *testing.T) {
	t.Chdir(t.TempDir())
	rows, wrong := mislabelled(2)
	for i := range rows {
		if rows[i].z += 4 * rows[i].x; i == 0 {
			rows[i].z *= -20
		}
	}
	writePoints(t, "data", rows)
	runLine(t, 0, "train data --features x,z")
	for _, r := range suspectsOf(t, "suspects models.parquet data --top 10").Rows {
		if _, planted := wrong[r.Row]; !planted {
			t.Errorf("%+v is not a wrong label", r)
		}
	}
}

func TestLeaksAreNamedKeptAndAudited(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := points(20, 600, 1, 2)
	var missing, filled int
	writePoints(t, "data", rows, columnOf("refund", rows, func(p point) float64 {
		if p.label == 0 && p.z < 2.3 {
			missing++
			return math.NaN()
		}
		filled += int(1 - p.label)
		return p.z
	}))
	counts := fmt.Sprintf(`%d of the %[1]d rows where refund is null are "0", against %d of the other %d`, missing, filled, 600-missing)
	for _, mode := range []string{"drop", "mean", "flag"} {
		train := "train data --features x,y,refund --out " + mode + " --missing " + mode
		for range 2 { // the second run reuses the models
			if found := summaryOf(t, 0, train).Suspicious.First; len(found) == 0 || found[0].Code != finding.Leak || !strings.Contains(found[0].Reason, counts) {
				t.Errorf("--missing %s: got %v, want %s", mode, found, counts)
			}
		}
		printsAll(t, "show "+mode+" label", counts)
		runLine(t, 0, "audit "+mode+" data")
	}
	alterModels(t, "mean", "hidden", func(f *model.File) { f.Classifiers[0].Profile.Leaks = nil })
	fails(t, exitRejected, finding.FalseClaim, "audit hidden data", "profile")
}

func TestPredictionsGiveTheStoredLogLoss(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "data", points(21, 600, 1, 2))
	res, err := (&resourceSettings{workers: new(2), kernel: "auto"}).open()
	check(t, err)
	defer res.Memory.Close()
	files, err := store.List(t.Context(), []string{"data"})
	check(t, err)
	for _, flags := range []string{"", "--seed 1,2,3", "--holdout 0.3"} {
		runLine(t, 0, "train data --features x,y,z --force --folds 4 "+flags)
		models := readModels(t, "models.parquet")
		var loss float64
		d, err := verify.Open(t.Context(), res, models.File, files)
		check(t, err)
		check(t, verify.Walk(t.Context(), d, sched.Stages[int]{Process: func(ctx context.Context, chunk sched.Chunk) ([]int, error) {
			s := chunk.Sets[0]
			return nil, d.Predict(ctx, chunk, s, s.Targets[0], models.Classifiers[0], func(p *classify.Predictions) {
				for i, row := range p.Rows {
					loss -= math.Log(p.Probability(i, s.Targets[0].Classes[row])) / float64(len(s.Evaluated))
				}
			})
		}}))
		if want := models.Classifiers[0].Evaluation.LogLoss; !(math.Abs(loss-want) < 1e-6) {
			t.Errorf("%s: the predictions give a log loss of %v, want %v", flags, loss, want)
		}
	}
}
