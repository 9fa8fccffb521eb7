package work

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// together returns only if the pool can run all its workers at once.
func together(ctx context.Context, p *Pool) error {
	var arrived sync.WaitGroup
	arrived.Add(p.Workers())
	return p.Each(ctx, p.Workers(), func(context.Context, int) error {
		arrived.Done()
		arrived.Wait()
		return nil
	})
}

func TestNestedLoopsVisitOnceWithinTheLimit(t *testing.T) {
	for _, p := range []*Pool{nil, NewPool(1), NewPool(2), NewPool(5)} {
		var active atomic.Int32
		var visits [9 * 9 * 9]int
		var nest func(ctx context.Context, depth, at int) error
		nest = func(ctx context.Context, depth, at int) error {
			if depth < 3 {
				return p.Each(ctx, 9, func(ctx context.Context, i int) error { return nest(ctx, depth+1, 9*at+i) })
			}
			defer active.Add(-1)
			if int(active.Add(1)) > p.Workers() {
				return errors.New("too many at once")
			}
			runtime.Gosched()
			visits[at]++
			return nil
		}
		const rounds = 20
		for range rounds {
			if err := errors.Join(nest(t.Context(), 0, 0), together(t.Context(), p)); err != nil {
				t.Fatal(err)
			}
		}
		if slices.Min(visits[:]) != rounds || slices.Max(visits[:]) != rounds {
			t.Errorf("%d workers: visits are %v", p.Workers(), visits)
		}
	}
}

func TestTheLastItemGetsEveryWorker(t *testing.T) {
	p := NewPool(3)
	for slow := range p.Workers() {
		var started sync.WaitGroup
		started.Add(p.Workers())
		err := p.Each(t.Context(), p.Workers(), func(ctx context.Context, i int) error {
			started.Done()
			if started.Wait(); i == slow {
				return together(ctx, p)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestAnErrorOrACancellationStopsTheRest(t *testing.T) {
	failure := errors.New("failure")
	for _, p := range []*Pool{nil, NewPool(4)} {
		var calls atomic.Int32
		err := p.Each(t.Context(), 1000, func(ctx context.Context, i int) error {
			if calls.Add(1); i == 0 {
				return failure
			}
			<-ctx.Done()
			return nil
		})
		if !errors.Is(err, failure) || int(calls.Load()) > p.Workers() {
			t.Errorf("got %v after %d calls", err, calls.Load())
		}
		ctx, cancel := context.WithCancelCause(t.Context())
		cancel(failure)
		if err := p.Each(ctx, 9, func(context.Context, int) error { return errors.New("it ran") }); !errors.Is(err, failure) {
			t.Errorf("got %v", err)
		}
	}
}

func TestSpansTileTheRange(t *testing.T) {
	for n, want := range map[int][][2]int{0: {}, 3: {{0, 3}}, 4: {{0, 4}}, 9: {{0, 4}, {4, 8}, {8, 9}}} {
		got := make([][2]int, SpanCount(n, 4))
		err := NewPool(3).Spans(t.Context(), n, 4, func(span, from, to int) error {
			got[span] = [2]int{from, to}
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%d: got %v, %v", n, got, err)
		}
	}
}
