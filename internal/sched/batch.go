package sched

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/sched/arena"
	"plabatch/internal/store"
	"plabatch/internal/train/plan"
)

const (
	// A batch's rows fit in the last-level cache, and its models' records in the L2 cache.
	maxBatchBytes, maxBatchModels = 16 << 20, 256
	// batchesPerWorker balances the load, and lets models finish early enough to be journalled.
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

// makeBatches divides n groups or files into batches. The long ones come first, so that they do not finish last.
func (p *pipeline[R]) makeBatches(n int, rowsOf func(i int) int64) []*batch[R] {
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

// eachBatch runs the batches on the pool, and limits how far they get ahead of the writer.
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

// eachGroup loads pooled input whole, and processes its groups.
func (p *pipeline[R]) eachGroup(ctx context.Context) error {
	memory := p.Memory.NewArena()
	defer memory.Free()
	started := time.Now()
	table, err := p.input.Load(ctx, p.Pool, memory)
	if err == nil {
		err = p.plan.Admit(table)
	}
	if err != nil {
		return err
	}
	p.Progress.Spent(Reading, started)
	p.Progress.InputRows.Add(int64(table.X.Rows))
	p.Progress.FilteredRows.Add(table.Filtered)

	batches := p.makeBatches(p.plan.Groups(table), func(i int) int64 {
		if i == table.Groups.Len() {
			return int64(table.X.Rows)
		}
		from, to := table.Groups.Rows(i)
		return int64(to - from)
	})
	return p.eachBatch(ctx, batches, func(ctx context.Context, b *batch[R]) error {
		for i := b.from; i < b.to; i++ {
			b.addGroup(p.plan.TrainingSets(table, i, store.File{})...)
		}
		return p.process(ctx, b)
	})
}

// eachFile loads and processes the files of a --per-file run, as many at once as fit in memory.
func (p *pipeline[R]) eachFile(ctx context.Context) error {
	var files []int
	for i, file := range p.input.Files {
		if p.plan.OwnsFile(file) {
			files = append(files, i)
			p.Progress.InputRows.Add(p.input.FileRows(i))
		}
	}
	batches := p.makeBatches(len(files), func(i int) int64 { return p.input.FileRows(files[i]) })
	capacity := semaphore.NewWeighted(p.Memory.Limit())
	return p.eachBatch(ctx, batches, func(ctx context.Context, b *batch[R]) error {
		size := min(2*b.rows*p.rowBytes(), p.Memory.Limit())
		if err := capacity.Acquire(ctx, size); err != nil {
			return context.Cause(ctx)
		}
		defer capacity.Release(size)
		memory := p.Memory.NewArena()
		defer memory.Free()
		for _, file := range files[b.from:b.to] {
			if err := p.loadFile(ctx, memory, b, file); err != nil {
				return err
			}
		}
		return p.process(ctx, b)
	})
}

// loadFile adds a file's groups to a batch. A bad file fails only its own models.
func (p *pipeline[R]) loadFile(ctx context.Context, from dataset.Allocator, b *batch[R], i int) error {
	if p.stages.Known != nil {
		if known := p.stages.Known(i); known != nil {
			b.results = append(b.results, known...)
			return nil
		}
	}
	defer p.Progress.Spent(Reading, time.Now())
	file := p.input.Files[i]
	table, err := p.input.LoadFile(ctx, p.Pool, from, i)
	if err == nil {
		err = p.plan.Admit(table)
	}
	if bad, ok := errors.AsType[*ingest.BadFile](err); ok {
		b.addGroup(p.plan.FailedFile(file.Name, bad.Err))
		return nil
	} else if err != nil {
		return err
	}
	p.Progress.InputRows.Add(-table.Filtered)
	p.Progress.FilteredRows.Add(table.Filtered)
	if table.Groups.Len() == 0 {
		b.addGroup(plan.EmptyFile(file.Name))
	}
	for i := range table.Groups.Len() {
		b.addGroup(p.plan.TrainingSets(table, i, file)...)
	}
	return nil
}

// addGroup adds a group's sets, and a slot for each of their targets, in order of label.
func (b *batch[R]) addGroup(sets ...*plan.TrainingSet) {
	var labels []int
	for _, s := range sets {
		for _, t := range s.Targets {
			labels = append(labels, t.Label)
		}
	}
	sorted := slices.Clone(labels)
	slices.Sort(sorted)
	for _, label := range labels {
		at, _ := slices.BinarySearch(sorted, label)
		b.slots = append(b.slots, len(b.results)+at)
	}
	b.sets, b.results = append(b.sets, sets...), append(b.results, make([]R, len(labels))...)
}
