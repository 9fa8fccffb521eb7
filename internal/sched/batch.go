package sched

import (
	"cmp"
	"context"
	"slices"

	"plabatch/internal/model"
	"plabatch/internal/sched/arena"
	"plabatch/internal/train/plan"
)

const (
	// A batch's rows are few enough to stay in the last-level cache, and its records in the second-level one.
	maxBatchBytes, maxBatchModels = 16 << 20, 256
	// batchesPerWorker evens out the workers' loads, and has models finish early enough to be resumed from.
	batchesPerWorker = 8
	// Finished models that wait for an earlier batch may take 1/waitingShare of the memory.
	waitingShare = 8
)

// batch is the groups or files from..to.
type batch[R any] struct {
	index, from, to int
	rows            int64
	sets            []*plan.TrainingSet // while it is processed
	slots           []int               // the index into results of each of their targets
	results         []R
	memory          *arena.Arena  // holds the results' weights until they are written
	written         chan struct{} // closed when they have been
	after           *batch[R]     // if set, it must be written before this one starts
}

// rowBytes is about what a row takes while it is trained on. A sparse row is taken to have 64 values.
func (p *pipeline[R]) rowBytes() int64 { return 8*p.rowValues + 16 }

// cut divides n groups or files into batches. The long ones come first, since they would otherwise finish last.
func (p *pipeline[R]) cut(n int, rowsOf func(i int) int64) []*batch[R] {
	for i := range n {
		p.rows += rowsOf(i)
	}
	p.Progress.TotalRows.Store(p.rows)
	workers, models := int64(p.Pool.Workers()), p.plan.GroupModels()
	limit := min(min(maxBatchBytes, p.Memory.Limit()/(4*workers))/p.rowBytes(), p.rows/(batchesPerWorker*workers))
	var batches []*batch[R]
	var last *batch[R]
	for i := range n {
		if last == nil || last.rows+rowsOf(i) > limit || (i-last.from)*models >= maxBatchModels {
			last = &batch[R]{index: len(batches), from: i, written: make(chan struct{})}
			batches = append(batches, last)
		}
		last.to, last.rows = i+1, last.rows+rowsOf(i)
	}

	// A batch is long if it holds over a quarter of one worker's share.
	long := func(b *batch[R]) int64 { return b.rows * 4 * workers / max(p.rows, 1) }
	allBytes := float64(n) * float64(models) * float64(model.RecordBytes+8*p.rowValues)
	fitting := min(1, float64(p.Memory.Limit()/waitingShare)/max(allBytes, 1))
	ahead := max(2*int(workers), int(fitting*float64(len(batches))))
	for i := ahead; i < len(batches); i++ {
		// A long batch starts early, so it must not wait for one that has yet to get a worker.
		if long(batches[i]) == 0 {
			batches[i].after = batches[i-ahead]
		}
	}
	slices.SortStableFunc(batches, func(a, b *batch[R]) int { return cmp.Compare(long(b), long(a)) })
	return batches
}

// eachBatch hands the batches to the pool, but lets none run far ahead of a slow one.
func (p *pipeline[R]) eachBatch(ctx context.Context, batches []*batch[R], do func(context.Context, *batch[R]) error) error {
	return p.Pool.Each(ctx, len(batches), func(ctx context.Context, i int) error {
		if after := batches[i].after; after != nil {
			select {
			case <-after.written:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		return do(ctx, batches[i])
	})
}
