// Package work shares a fixed number of workers among nested parallel loops.
package work

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Pool limits how many goroutines compute at once. A nil Pool has one worker.
type Pool struct {
	// tokens is a semaphore with a slot for each worker but the first, which is the caller.
	tokens chan struct{}
}

// NewPool returns a pool of the given number of workers, the calling goroutine among them.
func NewPool(workers int) *Pool {
	return &Pool{tokens: make(chan struct{}, workers-1)}
}

// Workers returns the size of the pool.
func (p *Pool) Workers() int {
	if p == nil {
		return 1
	}
	return cap(p.tokens) + 1
}

// Each calls do for 0 to n-1, starting them in order. The caller works too and idle workers join
// it, so do may call Each again. The first error cancels the rest.
func (p *Pool) Each(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	if min(n, p.Workers()) > 1 {
		return p.share(ctx, n, do)
	}
	for i := range n {
		if err := unlessCancelled(ctx, do, i); err != nil {
			return err
		}
	}
	return nil
}

func unlessCancelled(ctx context.Context, do func(context.Context, int) error, i int) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return do(ctx, i)
}

func (p *Pool) share(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	var next atomic.Int64
	drain := func(ctx context.Context) error {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			if err := unlessCancelled(ctx, do, i); err != nil {
				return err
			}
		}
		return nil
	}

	// Each goroutine releases a token as it runs out of work, even the caller's, but the last to do so
	// keeps its own for the caller to go on with.
	var working atomic.Int64
	working.Store(1)
	group, ctx := errgroup.WithContext(ctx)
	done := make(chan struct{})
	work := func() error {
		defer func() {
			if working.Add(-1) > 0 {
				<-p.tokens
			} else {
				close(done)
			}
		}()
		return drain(ctx)
	}
	group.Go(work)
	for range min(n, p.Workers()) - 1 {
		group.Go(func() error {
			select {
			case p.tokens <- struct{}{}:
				if join(&working) {
					return work()
				}
				<-p.tokens
			case <-done:
			}
			return nil
		})
	}
	return group.Wait()
}

// join adds one to a count, unless it has already fallen to zero.
func join(working *atomic.Int64) bool {
	for n := working.Load(); n > 0; n = working.Load() {
		if working.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

// Spans cuts 0..n into spans of the given size and calls do for each, as Each does. The cuts do
// not depend on the number of workers, so sums over spans are reproducible.
func (p *Pool) Spans(ctx context.Context, n, size int, do func(span, from, to int) error) error {
	if 0 < n && n <= size && ctx.Err() == nil { // avoids an allocation for a small group
		return do(0, 0, n)
	}
	return p.Each(ctx, SpanCount(n, size), func(_ context.Context, span int) error {
		return do(span, span*size, min(n, (span+1)*size))
	})
}

// SpanCount returns the number of spans that Spans makes.
func SpanCount(n, size int) int {
	return (n + size - 1) / size
}
