package sched

import (
	"cmp"
	"context"
	"slices"

	"plabatch/internal/model"
)

const (
	// A batch is small enough to stay in the last-level cache, and to leave few models in memory.
	maxBatchBytes, maxBatchModels = 16 << 20, 2048
	// batchesPerWorker evens out the workers' loads, and has models finish early enough to be resumed from.
	batchesPerWorker = 8
	// Finished models that wait for an earlier batch may take 1/waitingShare of the memory.
	waitingShare = 8
)

// batch is the groups or files from..to.
type batch struct {
	index, from, to int
	rows            int64
	fits            []*fit        // from when it is finished until it is taken
	taken           chan struct{} // closed then
	after           *batch        // if set, it must be taken before this one starts
}

func (w *walker) rowBytes() int64 { return 8*int64(w.terms) + 16 }

// cut shares n items out into batches, and puts first those that would hold up the end.
func (w *walker) cut(n int, rowsOf func(i int) int64) []*batch {
	for i := range n {
		w.rows += rowsOf(i)
	}
	w.progress.TotalRows.Store(w.rows)
	workers, models := int64(w.Pool.Workers()), w.groupModels()
	limit := min(min(maxBatchBytes, w.Memory.Limit()/(4*workers))/w.rowBytes(), w.rows/(batchesPerWorker*workers))
	var batches []*batch
	var last *batch
	for i := range n {
		if last == nil || last.rows+rowsOf(i) > limit || (i-last.from)*models >= maxBatchModels {
			last = &batch{index: len(batches), from: i, taken: make(chan struct{})}
			batches = append(batches, last)
		}
		last.to, last.rows = i+1, last.rows+rowsOf(i)
	}

	long := func(b *batch) int64 { return b.rows * 4 * workers / max(w.rows, 1) }
	allBytes := float64(n) * float64(models) * float64(model.RecordBytes+8*w.terms)
	fitting := min(1, float64(w.Memory.Limit()/waitingShare)/max(allBytes, 1))
	ahead := max(2*int(workers), int(fitting*float64(len(batches))))
	for i := ahead; i < len(batches); i++ {
		// A long batch starts out of turn, so what it waited for might never start.
		if long(batches[i]) == 0 {
			batches[i].after = batches[i-ahead]
		}
	}
	slices.SortStableFunc(batches, func(a, b *batch) int { return cmp.Compare(long(b), long(a)) })
	return batches
}

// eachBatch hands the batches to the pool, but lets none run far ahead of a slow one.
func (w *walker) eachBatch(ctx context.Context, batches []*batch, do func(context.Context, *batch) error) error {
	return w.Pool.Each(ctx, len(batches), func(ctx context.Context, i int) error {
		if after := batches[i].after; after != nil {
			select {
			case <-after.taken:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		return do(ctx, batches[i])
	})
}
