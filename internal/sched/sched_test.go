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
		switch processed.Add(1); s.Classifiers[0].Name {
		case "shop=0/label":
			<-lastDone
		case "shop=99/label":
			close(lastDone)
		}
	})
	for shop, c := range classifiers {
		if c.Name != fmt.Sprintf("shop=%d/label", shop) || c.Set != nil {
			t.Fatalf("%s is in place %d, with the rows %v", c.Name, shop, c.Set)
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
		err := sched.Run(t.Context(), r.Resources, r.Plan, r.Input, sched.Stages{
			Process: func(context.Context, sched.Chunk) error { return errs[0] },
			Write:   func([]*plan.Classifier) error { return errs[1] },
		})
		if !errors.Is(err, broken) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAKnownFileIsNotProcessedAndABadOneFailsAlone(t *testing.T) {
	good := plantest.Points(1, 20, 1, 2)
	r := plantest.New(t, ingest.Request{}, func(f *model.Footer) { f.Settings.PerFile = true }, good, good, good+"0,,1,1\n")
	var written []string
	var processed atomic.Int64
	plantest.Check(t, sched.Run(t.Context(), r.Resources, r.Plan, r.Input, sched.Stages{
		Known: func(file int) []*plan.Classifier { return map[int][]*plan.Classifier{1: {{Name: "known"}}}[file] },
		Process: func(_ context.Context, chunk sched.Chunk) error {
			processed.Add(int64(len(chunk.Sets)))
			return nil
		},
		Write: sched.OneByOne(func(c *plan.Classifier) error {
			written = append(written, fmt.Sprint(c.Name, " ", c.Records().Failed() != nil))
			return nil
		}),
	}))
	if want := []string{"0.csv/label false", "known false", "2.csv/label true"}; !slices.Equal(written, want) || processed.Load() != 1 {
		t.Errorf("processed %d sets, and wrote %v", processed.Load(), written)
	}
}
