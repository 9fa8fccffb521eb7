package solver

import (
	"context"
	"errors"
	"math"
	"testing"

	"plabatch/internal/audit/audittest"
	"plabatch/internal/dataset"
)

// redundant returns rows whose later columns are rounded sums of the others, with random labels.
// They take the solver through preconditioning.
func redundant(rows, rank, width int) (*dataset.Matrix, []dataset.Example) {
	random := audittest.Seeded(1)
	x, mix := audittest.Normal(random, rows, width), audittest.Normal(random, width, rank)
	for i := range rows {
		row := x.Row(i, nil)
		for j := rank; j < width; j++ {
			row[j] = mix.Score(dataset.Plane{W: row[:rank]}, j)
		}
	}
	_, examples := audittest.Planted(random, x, 0.5)
	return x, examples
}

// At the moment of cancelling, the matrix loses its cells, so reading one more row panics.
func TestNoRowIsReadAfterCancelling(t *testing.T) {
	x, examples := redundant(60, 5, 10)
	cells, p := x.F64, problemOf(t, x, examples, true)
	for _, trigger := range []string{"poll", "progress"} {
		for last := 1; ; last += 1 + last/64 {
			ctx, cancel := context.WithCancel(t.Context())
			count := 0
			cancelOn := func(event string) {
				if event == trigger {
					if count++; count == last {
						cancel()
						x.F64 = nil
					}
				}
			}
			x.F64, p.Progress = cells, func(_, _ int) { cancelOn("progress") }
			outcome, err := Decide(audittest.Polled{Context: ctx, OnPoll: func() { cancelOn("poll") }}, nil, p)
			cancel()
			if count < last {
				break
			}
			if outcome.decided() || !errors.Is(err, context.Canceled) {
				t.Fatalf("cancelled at %s %d: got %v, %v", trigger, last, outcome, err)
			}
		}
	}
}

func TestPreconditioningChecksForCancellationAtEachRow(t *testing.T) {
	x, examples := redundant(200, 20, 40)
	polls := 0
	ctx := audittest.Polled{Context: t.Context(), OnPoll: func() { polls++ }}
	in := space{x: x}
	if _, err := in.fit(ctx, examples); err != nil || polls < len(examples) {
		t.Errorf("%d checks for %d rows, error %v", polls, len(examples), err)
	}
}

func TestNewtonStopsWhenCancelled(t *testing.T) {
	p := nearlyTrained(t, 2000, 75, math.MaxInt)
	for last := 1; ; last += 1 + last/8 {
		ctx, cancel := context.WithCancel(t.Context())
		polls := 0
		outcome, err := Decide(audittest.Polled{Context: ctx, OnPoll: func() {
			if polls++; polls == last {
				cancel()
			}
		}}, nil, p)
		if cancel(); polls < last {
			break
		}
		// Each loop that it is inside checks once more on the way out.
		if outcome.decided() || !errors.Is(err, context.Canceled) || polls > last+12 {
			t.Fatalf("cancelled at check %d of %d: got %v, %v", last, polls, outcome, err)
		}
	}
}
