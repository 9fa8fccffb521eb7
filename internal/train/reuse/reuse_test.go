package reuse

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/train/fit"
	"plabatch/internal/train/plan"
	"plabatch/internal/train/plan/plantest"
)

var byShop = ingest.Request{By: []string{"shop"}}

// madeUp returns a run's models with the weights 1, 2, 3 and so on, and each one's number as its bias.
func madeUp(t *testing.T, r *plantest.Run) *model.File {
	file := &model.File{Footer: r.Footer}
	for _, c := range r.EachSet(t, func(*plan.TrainingSet) {}) {
		file.Classifiers = append(file.Classifiers, &c.Classifier)
		for _, m := range c.Planned {
			for term := range r.Terms() {
				m.W = append(m.W, float64(term+1))
			}
			c.Models = append(c.Models, &m.Model)
			m.Bias, m.Best, m.Verdict = float64(len(file.Models())), true, model.LikelyNonSeparable
			m.Epochs, m.Stop, m.Source = minJournalledWork, perceptron.Capped, model.FromLast
		}
	}
	return file
}

// reusedBiases returns the bias that a cache gives each model of a run, or 0.
func reusedBiases(t *testing.T, r *plantest.Run, previous *model.File, journal *Journal) []float64 {
	cache := NewCache(t.Context(), r.Plan, previous, journal)
	return eachTarget(t, r, func(s *plan.TrainingSet, target *plan.Target) float64 {
		if request, reused := cache.Lookup(fit.Request{Set: s, Target: target}); reused > 0 {
			return request.Known[0].Bias
		}
		return 0
	})
}

// eachTarget returns a result for each group's first target, in order.
func eachTarget[R any](t *testing.T, r *plantest.Run, result func(*plan.TrainingSet, *plan.Target) R) (results []R) {
	var byTarget sync.Map
	for _, target := range r.EachSet(t, func(s *plan.TrainingSet) { byTarget.Store(s.Targets[0], result(s, s.Targets[0])) }) {
		found, _ := byTarget.Load(target)
		results = append(results, found.(R))
	}
	return results
}

func TestOnlyWholeModelsOfUnchangedRowsAreReused(t *testing.T) {
	table := plantest.Points(1, 40, 4, 2)
	previous := madeUp(t, plantest.New(t, byShop, nil, table))
	previous.Models()[1].Altered = true
	previous.Models()[2].Fail("it overflowed")
	if got := reusedBiases(t, plantest.New(t, byShop, nil, table+"0,0.5,0.5,1\n"), previous, new(Journal)); !slices.Equal(got, []float64{0, 0, 0, 4}) {
		t.Errorf("got %v", got)
	}
}

func TestAJournalGivesBackWhatATimedOutRunFinished(t *testing.T) {
	table := plantest.Points(1, 30, 3, 2)
	finished, path := madeUp(t, plantest.New(t, byShop, nil, table)), filepath.Join(t.TempDir(), "journal")
	journal := &Journal{Path: path}
	stop := journal.Keep(finished.Footer)
	for _, i := range []int{2, 0} {
		journal.Add(&plan.Target{Classifier: *finished.Classifiers[i]}, finished.Models()[i])
	}
	stop(context.DeadlineExceeded)
	if got := reusedBiases(t, plantest.New(t, byShop, nil, table), nil, &Journal{Path: path}); !slices.Equal(got, []float64{1, 0, 3}) {
		t.Errorf("got %v", got)
	}
}

func TestAWarmStartFollowsKeysClassesAndTermsByValue(t *testing.T) {
	poly2 := func(f *model.Footer) { f.Settings.Basis = feature.Poly2 }
	earlier := madeUp(t, plantest.New(t, byShop, poly2, "shop,x,y,label\n1,1,2,0\n1,2,1,1\n2,1,2,0\n2,2,1,1\n"))
	const today = "shop,y,z,x,label\n2.0,1,0,2,false\n2.0,2,1,1,true\n2.5,1,0,2,false\n2.5,2,1,1,true\n"
	for positive, want := range map[string]string{"true": "&{[2 0 1 5 0 4 0 0 3] 2} <nil>", "false": "&{[-2 0 -1 -5 0 -4 0 0 -3] -2} <nil>"} {
		r := plantest.New(t, byShop, func(f *model.Footer) { poly2(f); f.Settings.Positive = &positive }, today)
		matcher := NewMatcher(r.Plan, earlier)
		starts := eachTarget(t, r, matcher.WarmStart)
		if got := fmt.Sprint(starts[0][0], append(starts[1], nil)[0]); got != want {
			t.Errorf("for %s, %s start from %s, want %s", positive, strings.Join(r.DenseTerms(), " "), got, want)
		}
	}
}

func TestTodaysRowsAreLaidOutAsTheEarlierFeatures(t *testing.T) {
	request := ingest.Request{Categorical: []string{"colour"}}
	earlier := madeUp(t, plantest.New(t, request, nil, "x,colour,label\n1,green,0\n2,red,1\n"))
	r := plantest.New(t, request, nil, "colour,y,x,label\nred,9,3,0\nblue,9,4,1\n")
	r.EachSet(t, func(s *plan.TrainingSet) {
		if x, err := NewMatcher(r.Plan, earlier).Generation(earlier.Classifiers[0]).Rows(dataset.Heap{}, s, s.Training); err != nil || !slices.Equal(x.F64, []float64{3, 0, 1, 4, 0, 0}) {
			t.Errorf("got %v: %v", x, err)
		}
	})
}
