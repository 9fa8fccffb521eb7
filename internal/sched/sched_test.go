package sched_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/sched"
	"plabatch/internal/train/plan"
	"plabatch/internal/train/plan/plantest"
)

func manyShops(t *testing.T) *plantest.Run {
	return plantest.New(t, ingest.Request{By: []string{"shop"}}, nil, plantest.Points(1, 1000, 100, 2))
}

func TestClassifiersAreWrittenInOrderThoughTheFirstIsSlow(t *testing.T) {
	lastDone := make(chan struct{})
	var processed atomic.Int64
	classifiers := manyShops(t).EachSet(t, func(s *plan.TrainingSet) {
		switch processed.Add(1); s.Targets[0].Name {
		case "shop=0/label":
			<-lastDone
		case "shop=99/label":
			close(lastDone)
		}
	})
	for shop, c := range classifiers {
		if c.Name != fmt.Sprintf("shop=%d/label", shop) {
			t.Fatalf("%s is at index %d", c.Name, shop)
		}
	}
	if len(classifiers) != 100 || processed.Load() != 100 {
		t.Errorf("processed %d groups, and wrote %d", processed.Load(), len(classifiers))
	}
}

func TestAnErrorInEitherStageEndsTheRun(t *testing.T) {
	broken := errors.New("broken")
	for _, errs := range [][2]error{{broken, nil}, {nil, broken}} {
		r := manyShops(t)
		err := sched.Run(t.Context(), r.Resources, r.Plan, r.Input, sched.Stages[int]{
			Process: func(context.Context, sched.Chunk) ([]int, error) { return nil, errs[0] },
			Write:   func([]int) error { return errs[1] },
		})
		if !errors.Is(err, broken) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAKnownFileIsNotProcessedAndABadOneFailsAlone(t *testing.T) {
	good := plantest.Points(1, 20, 1, 2)
	r := plantest.New(t, ingest.Request{}, func(f *model.Footer) { f.Settings.PerFile, f.Settings.Missing = true, model.MissingError }, good, good, good+"0,,1,1\n")
	var written []string
	var processed atomic.Int64
	plantest.Check(t, sched.Run(t.Context(), r.Resources, r.Plan, r.Input, sched.Stages[string]{
		Known: func(file int) []string { return map[int][]string{1: {"known false"}}[file] },
		Process: func(_ context.Context, chunk sched.Chunk) (results []string, _ error) {
			for _, target := range chunk.Targets {
				processed.Add(1)
				results = append(results, fmt.Sprint(target.Name, " ", target.Planned[0].Verdict == model.Failed))
			}
			return results, nil
		},
		Write: func(results []string) error {
			written = append(written, results...)
			return nil
		},
	}))
	if want := []string{"0.csv/label false", "known false", "2.csv/label true"}; !slices.Equal(written, want) || processed.Load() != 2 {
		t.Errorf("processed %d sets, and wrote %v", processed.Load(), written)
	}
}
