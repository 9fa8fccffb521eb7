package sched

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/sched/compute"
	"plabatch/internal/store"
	"plabatch/internal/train/plan"
)

// eachGroup loads pooled input whole, and processes its groups.
func (p *pipeline) eachGroup(ctx context.Context) error {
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
	if len(table.X.Bytes()) > 4*maxBatchBytes {
		// The readers' pooled buffers last two collections. Until then the heap would grow to twice their size.
		runtime.GC()
		runtime.GC()
	}
	p.Progress.Spent(compute.Reading, started)
	p.Progress.InputRows.Add(int64(table.X.Rows))
	p.Progress.FilteredRows.Add(table.Filtered)

	batches := p.cut(p.plan.Groups(table), func(i int) int64 {
		if i == table.Groups.Len() {
			return int64(table.X.Rows)
		}
		from, to := table.Groups.Rows(i)
		return int64(to - from)
	})
	return p.eachBatch(ctx, batches, func(ctx context.Context, b *batch) error {
		for i := b.from; i < b.to; i++ {
			b.addGroup(p.plan.TrainingSets(table, i, store.File{}))
		}
		return p.process(ctx, b)
	})
}

// eachFile loads and processes the files of a --per-file run, as many at once as fit in memory.
func (p *pipeline) eachFile(ctx context.Context) error {
	var files []int
	for i, file := range p.input.Files {
		if p.plan.OwnsFile(file) {
			files = append(files, i)
			p.Progress.InputRows.Add(p.input.FileRows(i))
		}
	}
	batches := p.cut(len(files), func(i int) int64 { return p.input.FileRows(files[i]) })
	capacity := semaphore.NewWeighted(p.Memory.Limit())
	return p.eachBatch(ctx, batches, func(ctx context.Context, b *batch) error {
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
func (p *pipeline) loadFile(ctx context.Context, from dataset.Allocator, b *batch, i int) error {
	if p.stages.Known != nil {
		if known := p.stages.Known(i); known != nil {
			b.classifiers = append(b.classifiers, known...)
			return nil
		}
	}
	defer p.Progress.Spent(compute.Reading, time.Now())
	file := p.input.Files[i]
	table, err := p.input.LoadFile(ctx, p.Pool, from, i)
	if err == nil {
		err = p.plan.Admit(table)
	}
	if bad, ok := errors.AsType[*ingest.BadFile](err); ok {
		b.classifiers = append(b.classifiers, p.plan.FailedFile(file.Name, bad.Err)...)
		return nil
	} else if err != nil {
		return err
	}
	p.Progress.InputRows.Add(-table.Filtered)
	p.Progress.FilteredRows.Add(table.Filtered)
	if table.Groups.Len() == 0 { // a classifier without models lets the summary name the file
		b.classifiers = append(b.classifiers, &plan.Classifier{Name: file.Name})
	}
	for i := range table.Groups.Len() {
		b.addGroup(p.plan.TrainingSets(table, i, file))
	}
	return nil
}

// addGroup adds a group's sets, and their classifiers in order of label.
func (b *batch) addGroup(sets []*plan.TrainingSet) {
	first := len(b.classifiers)
	for _, s := range sets {
		b.sets, b.classifiers = append(b.sets, s), append(b.classifiers, s.Classifiers...)
	}
	slices.SortFunc(b.classifiers[first:], func(a, b *plan.Classifier) int { return a.Label - b.Label })
}
