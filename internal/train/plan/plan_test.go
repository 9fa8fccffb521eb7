package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/train/plan"
	"plabatch/internal/train/plan/plantest"
)

// planned returns the models of a run.
func planned(t *testing.T, r *plantest.Run) (models []*plan.Model) {
	for _, c := range r.EachSet(t, func(*plan.TrainingSet) {}) {
		models = append(models, c.Planned...)
	}
	return models
}

func TestClassesBecomeTasks(t *testing.T) {
	const table = "x,label\n1,a\n2,b\n3,b\n4,c\n5,c\n6,c\n"
	for want, change := range map[string]func(*model.Footer){
		"label=b-vs-a 2/3, label=c-vs-a 3/4, label=c-vs-b 3/5": nil,
		"label=a 1/6, label=b 2/6, label=c 3/6":                func(f *model.Footer) { f.Settings.Multiclass = model.OneVsRest },
		"label=b/seed=4 2/6, label=b/seed=1 2/6":               func(f *model.Footer) { f.Settings.Positive, f.Settings.Seeds = new("b"), []int64{4, 1} },
	} {
		var got []string
		for _, m := range planned(t, plantest.New(t, ingest.Request{}, change, table)) {
			got = append(got, fmt.Sprintf("%s %d/%d", m.Name, m.Positives, m.Rows))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestEachRowIsTrainedOnHeldOutOrDropped(t *testing.T) {
	const table = "x,w,day,label\n1,1,1,0\n2,1,1,\n,1,1,1\n4,0,1,1\n5,2,9,0\n6,1,1,1\n7,1,9,\n"
	request := ingest.Request{Features: []string{"x"}, Weight: "w", HoldoutWhere: []string{"day > 5"}}
	for policy, want := range map[model.Missing]string{model.MissingDrop: "[0 5] [4] [4] 4 []", model.MissingMean: "[0 2 5] [4] [4] 3 [3.5]"} {
		var got string
		plantest.New(t, request, func(f *model.Footer) { f.Settings.Missing = policy }, table).EachSet(t, func(s *plan.TrainingSet) {
			got = fmt.Sprint(s.Training, s.Holdout, s.Evaluated, s.Targets[0].Dropped, s.Transform.Fill)
		})
		if got != want {
			t.Errorf("%s: the training, held-out and judged rows, the dropped and the fill are %s, want %s", policy, got, want)
		}
	}
}

func TestAFoldsModelsTrainOnAllTheOtherFolds(t *testing.T) {
	r := plantest.New(t, ingest.Request{}, func(f *model.Footer) { f.Settings.Folds, f.Settings.Holdout = 4, 0.2 }, plantest.Points(1, 1000, 1, 2))
	r.EachSet(t, func(s *plan.TrainingSet) {
		for fold, own := range s.Targets[0].Partition.Divide(s.Training) {
			examples, _ := s.Targets[0].Folds[fold][0].Examples(dataset.Heap{}, s.Training)
			rows := slices.Clone(own)
			for _, e := range examples {
				rows = append(rows, int32(e.Row()))
			}
			if slices.Sort(rows); !slices.Equal(rows, s.Training) || len(own) < 160 || len(own) > 240 {
				t.Errorf("fold %d has %d rows, and trains on %d of %d", fold, len(own), len(examples), len(s.Training))
			}
		}
	})
}

// Each id has two rows, and class c has 3+c ids.
func TestFoldsShareOutEachSmallClassEvenlyAndKeepIDsTogether(t *testing.T) {
	const classes, folds = 20, 5
	table := "id,x,label\n"
	for class := range classes {
		for row := range 2 * (3 + class) {
			table += fmt.Sprintf("%d-%d,%d,%d\n", class, row/2, len(table), class)
		}
	}
	plantest.New(t, ingest.Request{ID: "id"}, func(f *model.Footer) { f.Settings.Folds = folds }, table).EachSet(t, func(s *plan.TrainingSet) {
		var counts [classes][folds]int
		var sizes []int
		for fold, rows := range s.Targets[0].Partition.Divide(s.Training) {
			sizes = append(sizes, len(rows))
			for _, row := range rows {
				if counts[s.Targets[0].Classes[row]][fold]++; !slices.Contains(rows, row^1) {
					t.Errorf("fold %d has row %d without its twin", fold, row)
				}
			}
		}
		for class, byFold := range counts {
			if slices.Max(byFold[:])-slices.Min(byFold[:]) > 2 {
				t.Errorf("class %d has %v rows in the folds", class, byFold)
			}
		}
		if len(sizes) != folds || slices.Max(sizes)-slices.Min(sizes) > 2 {
			t.Errorf("the folds have %v rows", sizes)
		}
	})
}

func TestShardsShareOutEveryModelOnce(t *testing.T) {
	for _, c := range []struct {
		by      []string
		classes int
		whole   bool
	}{{[]string{"shop"}, 3, true}, {nil, 4, true}, {nil, 32, false}} {
		names := func(shard model.Shard) (names []string) {
			r := plantest.New(t, ingest.Request{By: c.by}, func(f *model.Footer) { f.Shard = shard }, plantest.Points(1, 2000, 9, c.classes))
			if shard.Count > 0 && r.IsWhole(0) != c.whole {
				t.Errorf("%+v: whole is %v", c, r.IsWhole(0))
			}
			for _, m := range planned(t, r) {
				names = append(names, m.Name+" "+m.Fingerprint)
			}
			return names
		}
		got := slices.Concat(names(model.Shard{Count: 3}), names(model.Shard{Index: 1, Count: 3}), names(model.Shard{Index: 2, Count: 3}))
		want := names(model.Shard{})
		slices.Sort(want)
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%+v: got %v, want %v", c, got, want)
		}
	}
}

func TestAFingerprintCoversOnlyItsOwnRowsAndSettings(t *testing.T) {
	const table = "shop,x,label\n1,1,0\n1,2,1\n2,3,0\n2,4,1\n"
	first := func(table string, change func(*model.Footer)) string {
		return planned(t, plantest.New(t, ingest.Request{By: []string{"shop"}}, change, table))[0].Fingerprint
	}
	original := first(table, nil)
	if first(table+"2,5,1\n", nil) != original || first(table, func(f *model.Footer) { f.Settings.Seeds = []int64{0, 1} }) != original {
		t.Error("another group or another point of the sweep changed the fingerprint")
	}
	for what, changed := range map[string]string{
		"a value": first(strings.Replace(table, "1,2,1", "1,3,1", 1), nil),
		"a label": first(strings.Replace(table, "1,2,1", "1,2,0", 1), nil),
		"a name":  first(strings.Replace(table, "x", "y", 1), nil),
		"a seed":  first(table, func(f *model.Footer) { f.Settings.Seeds = []int64{1} }),
		"folds":   first(table, func(f *model.Footer) { f.Settings.Folds = 2 }),
	} {
		if changed == original {
			t.Errorf("%s left the fingerprint as it was", what)
		}
	}
}
