// Package sched runs an input's groups or files on the workers in batches, and writes their results in the order of the
// models file.
package sched

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/kernel"
	"plabatch/internal/sched/arena"
	"plabatch/internal/sched/work"
	"plabatch/internal/train/plan"
)

// Resources are what a run may use. They never change a result.
type Resources struct {
	Pool     *work.Pool
	Memory   *arena.Memory
	Kernel   kernel.Name
	Progress *Progress
}

// Stages is what a command does with its input. It makes a result R of each target.
type Stages[R any] struct {
	// Known, if set, may give a file's results, so that the file is not decoded.
	Known func(file int) []R
	// Process returns a result for each of a chunk's Targets, or none if there is no Write. Many calls run at once.
	Process func(ctx context.Context, chunk Chunk) ([]R, error)
	// Write, if set, takes the results in order, a batch at a time. It must keep no reference to their weights.
	Write func([]R) error
}

// Chunk is prepared training sets that are worked on together.
type Chunk struct {
	Sets    []*plan.TrainingSet
	Memory  dataset.Allocator // freed with the sets' rows
	Results dataset.Allocator // lasts until their results have been written
	Workers int               // its fair share of the pool
}

// Targets yields each set's targets in turn.
func (c Chunk) Targets(yield func(*plan.TrainingSet, *plan.Target) bool) {
	for _, s := range c.Sets {
		for _, t := range s.Targets {
			if !yield(s, t) {
				return
			}
		}
	}
}

type pipeline[R any] struct {
	Resources
	plan      *plan.Plan
	input     *ingest.Input
	stages    Stages[R]
	finished  chan *batch[R]
	rowValues int64
	rows      int64 // in all the batches
}

// Run loads the input and takes it through the stages. Each worker loads, prepares and processes a
// batch at a time, and one more goroutine writes.
func Run[R any](ctx context.Context, res Resources, planned *plan.Plan, input *ingest.Input, stages Stages[R]) error {
	p := &pipeline[R]{Resources: res, plan: planned, input: input, stages: stages, finished: make(chan *batch[R], res.Pool.Workers())}
	p.rowValues = int64(planned.DenseWidth() + min(planned.Terms()-planned.DenseWidth(), 64))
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

func (p *pipeline[R]) writeInOrder() error {
	early, next := map[int]*batch[R]{}, 0
	for b := range p.finished {
		for early[b.index] = b; early[next] != nil; next++ {
			ready := early[next]
			if p.stages.Write != nil {
				if err := p.stages.Write(ready.results); err != nil {
					return err
				}
			}
			ready.results = nil
			ready.memory.Free()
			close(ready.written)
			delete(early, next)
		}
	}
	return nil
}

// process prepares and processes a batch's sets, and passes the batch on to be written.
func (p *pipeline[R]) process(ctx context.Context, b *batch[R]) error {
	chunks := p.chunks(b.sets)
	b.memory = p.Memory.NewArena()
	share := float64(b.rows) / float64(max(p.rows, 1)) / float64(max(len(chunks), 1))
	workers, results := max(1, int(share*float64(p.Pool.Workers())+0.75)), make([][]R, len(chunks))
	err := p.Pool.Each(ctx, len(chunks), func(ctx context.Context, i int) (err error) {
		memory := p.Memory.NewArena()
		defer memory.Free()
		started := time.Now()
		for _, s := range chunks[i] {
			if err := p.plan.Prepare(ctx, p.Pool, memory, s); err != nil {
				return err
			}
		}
		p.Progress.Spent(Reading, started)
		results[i], err = p.stages.Process(ctx, Chunk{chunks[i], memory, b.memory, workers})
		return err
	})
	if err != nil {
		return err
	}
	for i, result := range slices.Concat(results...) {
		b.results[b.slots[i]] = result
	}
	b.sets, b.slots = nil, nil
	p.Progress.DoneRows.Add(b.rows)
	select {
	case p.finished <- b:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// chunks splits sets into runs of about a batch's size. Each set of a large group is thus its own chunk, since it may
// need a copy of the rows.
func (p *pipeline[R]) chunks(sets []*plan.TrainingSet) (chunks [][]*plan.TrainingSet) {
	var bytes int64
	for _, s := range sets {
		size := int64(s.Stored.Rows) * p.rowBytes()
		bytes += size
		if chunks == nil || bytes > maxBatchBytes {
			chunks, bytes = append(chunks, nil), size
		}
		chunks[len(chunks)-1] = append(chunks[len(chunks)-1], s)
	}
	return chunks
}

// Stage is a kind of work whose time is counted.
type Stage int

// The stages.
const (
	Reading Stage = iota
	Training
	Auditing
	Proving
	Evaluating
	Writing
	stageCount
)

// StageNames names each Stage.
var StageNames = [stageCount]string{"read", "train", "audit", "prove", "evaluate", "write"}

// Progress is what a run has done so far. It may be read while the run goes on.
type Progress struct {
	TotalRows, DoneRows atomic.Int64
	// InputRows meet --where, and FilteredRows do not.
	InputRows, FilteredRows atomic.Int64
	Visited                 atomic.Int64 // rows, once for each model and epoch
	Models                  atomic.Int64 // finished
	InSolver, Rounds        atomic.Int64

	times [stageCount]atomic.Int64
}

// Time returns the time spent in a stage, summed over concurrent work.
func (p *Progress) Time(stage Stage) time.Duration { return time.Duration(p.times[stage].Load()) }

// Spent adds the time since a moment to a stage.
func (p *Progress) Spent(stage Stage, since time.Time) { p.times[stage].Add(int64(time.Since(since))) }
