// Package sched takes an input's groups or files through the workers in batches, and hands on their
// classifiers in the order of the models file.
package sched

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/sched/compute"
	"plabatch/internal/train/plan"
)

// Stages is what a command does with its input.
type Stages struct {
	// Known, if set, may give a file's finished classifiers, so that the file is not decoded.
	Known func(file int) []*plan.Classifier
	// Process works on prepared sets. Many calls run at once.
	Process func(ctx context.Context, chunk Chunk) error
	// Write takes the classifiers in order, a batch at a time. It must keep no reference to their weights.
	Write func([]*plan.Classifier) error
}

// OneByOne returns a Write that passes on each classifier in turn.
func OneByOne(take func(*plan.Classifier) error) func([]*plan.Classifier) error {
	return func(classifiers []*plan.Classifier) error {
		for _, c := range classifiers {
			if err := take(c); err != nil {
				return err
			}
		}
		return nil
	}
}

// Chunk is training sets that are worked on together.
type Chunk struct {
	Sets    []*plan.TrainingSet
	Memory  dataset.Allocator // freed with the sets' rows
	Results dataset.Allocator // lasts until their classifiers have been written
	Workers int               // its fair share of the pool
}

type pipeline struct {
	compute.Resources
	plan      *plan.Plan
	input     *ingest.Input
	stages    Stages
	finished  chan *batch
	rowValues int64
	rows      int64 // in all the batches
}

// Run loads the input and takes it through the stages. Each worker loads, prepares and processes a
// batch at a time, and one more goroutine writes.
func Run(ctx context.Context, res compute.Resources, planned *plan.Plan, input *ingest.Input, stages Stages) error {
	p := &pipeline{Resources: res, plan: planned, input: input, stages: stages, finished: make(chan *batch, res.Pool.Workers())}
	_, sparse := planned.Columns.Widths()
	p.rowValues = int64(planned.Terms() - sparse + min(sparse, 64))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(p.finished)
		if planned.Settings.PerFile {
			return p.eachFile(ctx)
		}
		return p.eachGroup(ctx)
	})
	group.Go(p.writeInOrder)
	return group.Wait()
}

func (p *pipeline) writeInOrder() error {
	early, next := map[int]*batch{}, 0
	for b := range p.finished {
		for early[b.index] = b; early[next] != nil; next++ {
			ready := early[next]
			if err := p.stages.Write(ready.classifiers); err != nil {
				return err
			}
			ready.classifiers = nil
			ready.results.Free()
			close(ready.written)
			delete(early, next)
		}
	}
	return nil
}

// process prepares and processes a batch's sets, and passes the batch on to be written.
func (p *pipeline) process(ctx context.Context, b *batch) error {
	chunks := p.chunks(b.sets)
	b.results = p.Memory.NewArena()
	share := float64(b.rows) / float64(max(p.rows, 1)) / float64(max(len(chunks), 1))
	workers := max(1, int(share*float64(p.Pool.Workers())+0.75))
	err := p.Pool.Each(ctx, len(chunks), func(ctx context.Context, i int) error {
		memory := p.Memory.NewArena()
		defer memory.Free()
		started := time.Now()
		for _, s := range chunks[i] {
			if err := p.plan.Prepare(ctx, p.Pool, memory, s); err != nil {
				return err
			}
		}
		p.Progress.Spent(compute.Reading, started)
		return p.stages.Process(ctx, Chunk{chunks[i], memory, b.results, workers})
	})
	if err != nil {
		return err
	}
	b.sets = nil
	for _, c := range b.classifiers {
		c.Release()
	}
	p.Progress.DoneRows.Add(b.rows)
	select {
	case p.finished <- b:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// chunks cuts sets into runs of about a batch's size. The sets of one large group thus go one by
// one, since each may need its own copy of the rows.
func (p *pipeline) chunks(sets []*plan.TrainingSet) (chunks [][]*plan.TrainingSet) {
	bytes := int64(maxBatchBytes)
	for _, s := range sets {
		size := int64(s.Stored.Rows) * p.rowBytes()
		bytes += size
		if bytes > maxBatchBytes {
			chunks, bytes = append(chunks, nil), size
		}
		chunks[len(chunks)-1] = append(chunks[len(chunks)-1], s)
	}
	return chunks
}
