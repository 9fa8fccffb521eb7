package sched

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/store"
	"plabatch/internal/train/plan"
)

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

	batches := p.cut(p.plan.Groups(table), func(i int) int64 {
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
	batches := p.cut(len(files), func(i int) int64 { return p.input.FileRows(files[i]) })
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

// loadFile adds a file's groups to a batch. A fault in the file fails its models, and no others.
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
	sorted := labels
	if !slices.IsSorted(labels) {
		sorted = slices.Sorted(slices.Values(labels))
	}
	for _, label := range labels {
		at, _ := slices.BinarySearch(sorted, label)
		b.slots = append(b.slots, len(b.results)+at)
	}
	b.sets, b.results = append(b.sets, sets...), append(b.results, make([]R, len(labels))...)
}
