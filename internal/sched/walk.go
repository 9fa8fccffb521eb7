package sched

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/store"
)

// walker takes the input through the pool in batches of groups or files.
type walker struct {
	Resources
	*plan
	input    *ingest.Input
	progress *Progress

	// known, if set, may give a file's models, so that the file is not decoded.
	known func(file int) []*fit
	// handle does the work on samples that have been built. Of the pool, the given number of
	// workers is its fair share.
	handle func(ctx context.Context, from dataset.Allocator, samples []*sample, workers int) error

	finished chan *batch
	rows     int64 // in all the batches
	// dropped and heldOut count rows as the first label sees them.
	dropped, heldOut atomic.Int64
	skipped          names // what has no rows to train on
}

// walkInOrder is the pipeline. Each worker reads and handles a batch at a time, and one more
// goroutine puts the batches' fits in the order of the models file and passes them to take.
func (w *walker) walkInOrder(ctx context.Context, take func(fits []*fit) error) error {
	w.finished = make(chan *batch, w.Pool.Workers())
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(w.finished)
		return w.walk(ctx)
	})
	group.Go(func() error {
		early, next := map[int]*batch{}, 0
		for b := range w.finished {
			for early[b.index] = b; early[next] != nil; next++ {
				ready := early[next]
				if err := take(ready.fits); err != nil {
					return err
				}
				ready.fits = nil
				close(ready.taken)
				delete(early, next)
			}
		}
		return nil
	})
	return group.Wait()
}

func (w *walker) walk(ctx context.Context) error {
	if w.Settings.PerFile {
		return w.walkFiles(ctx)
	}
	arena := w.Memory.NewArena()
	defer arena.Free()
	started := time.Now()
	table, err := w.input.Load(ctx, w.Pool, arena)
	if err == nil {
		err = w.admitTable(table)
	}
	if err != nil {
		return err
	}
	if len(table.X.Bytes()) > 4*maxBatchBytes {
		// The readers' pooled buffers last two collections. Until then the heap would grow to twice their size.
		runtime.GC()
		runtime.GC()
	}
	w.progress.spent(Reading, started)

	batches := w.cut(table.Groups.Len(), func(i int) int64 {
		from, to := table.Groups.Rows(i)
		return int64(to - from)
	})
	return w.eachBatch(ctx, batches, func(ctx context.Context, b *batch) error {
		var parts []part
		for i := b.from; i < b.to; i++ {
			parts = append(parts, part{samples: w.samplesOf(table, table.Groups.At(i), store.File{})})
		}
		return w.process(ctx, b, parts)
	})
}

// admitTable applies the checks that come before any training.
func (w *walker) admitTable(table *dataset.Table) error {
	if table.Groups.Len()*w.groupModels() > model.MaxModels {
		return fmt.Errorf("%d groups of %d models are past the limit of %d models: is --by right?",
			table.Groups.Len(), w.groupModels(), model.MaxModels)
	}
	if w.Settings.Missing == model.MissingError {
		return w.refuseMissing(table)
	}
	return nil
}

// part is a group's samples, or the fits of a file that needs no work.
type part struct {
	samples []*sample
	fits    []*fit
}

func (w *walker) walkFiles(ctx context.Context) error {
	keep := keepFor(w.Shard, true, false)
	var files []int
	for i, file := range w.input.Files {
		if keep == nil || keep(file, nil) {
			files = append(files, i)
		}
	}
	batches := w.cut(len(files), func(i int) int64 { return w.input.FileRows(files[i]) })
	room := semaphore.NewWeighted(w.Memory.Limit())
	return w.eachBatch(ctx, batches, func(ctx context.Context, b *batch) error {
		size := min(2*b.rows*w.rowBytes(), w.Memory.Limit())
		if err := room.Acquire(ctx, size); err != nil {
			return context.Cause(ctx)
		}
		defer room.Release(size)
		arena := w.Memory.NewArena()
		defer arena.Free()

		var parts []part
		for _, file := range files[b.from:b.to] {
			more, err := w.loadFile(ctx, arena, file)
			if err != nil {
				return err
			}
			parts = append(parts, more...)
		}
		return w.process(ctx, b, parts)
	})
}

// loadFile returns a file's groups. A fault in the file fails its models, and no others.
func (w *walker) loadFile(ctx context.Context, from dataset.Allocator, i int) ([]part, error) {
	if w.known != nil {
		if fits := w.known(i); fits != nil {
			return []part{{fits: fits}}, nil
		}
	}
	defer w.progress.spent(Reading, time.Now())
	file := w.input.Files[i]
	table, err := w.input.LoadFile(ctx, w.Pool, from, i)
	if err == nil {
		err = w.admitTable(table)
	}
	if bad, ok := errors.AsType[*ingest.BadFile](err); ok {
		return []part{{fits: w.failedFits(file.Name, bad.Err)}}, nil
	} else if err != nil {
		return nil, err
	}
	if table.Groups.Len() == 0 {
		w.skipped.add(file.Name)
	}
	var parts []part
	for i := range table.Groups.Len() {
		parts = append(parts, part{samples: w.samplesOf(table, table.Groups.At(i), file)})
	}
	return parts, nil
}

func (p *plan) failedFits(file string, cause error) []*fit {
	var fits []*fit
	key := slices.Repeat([]dataset.Value{{Null: true}}, len(p.Columns.By))
	for label, tasks := range p.tasks {
		for _, t := range tasks {
			for _, sweep := range p.sweeps {
				f := p.newFit(dataset.Value{Text: file}, key, label, t, sweep)
				f.Fail(fmt.Sprintf("%q: %v", file, cause))
				fits = append(fits, f)
			}
		}
	}
	return fits
}

// process builds and handles a batch's samples. Those of one large group go one by one, since each
// may need its own copy of the rows.
func (w *walker) process(ctx context.Context, b *batch, parts []part) error {
	var lots [][]*sample
	bytes := int64(maxBatchBytes)
	for _, p := range parts {
		for _, s := range p.samples {
			size := int64(s.stored.Rows) * w.rowBytes()
			if bytes += size; bytes > maxBatchBytes {
				lots, bytes = append(lots, nil), size
			}
			lots[len(lots)-1] = append(lots[len(lots)-1], s)
		}
	}
	share := float64(b.rows) / float64(max(w.rows, 1)) / float64(max(len(lots), 1))
	workers := max(1, int(share*float64(w.Pool.Workers())+0.75))
	err := w.Pool.Each(ctx, len(lots), func(ctx context.Context, i int) error {
		arena := w.Memory.NewArena()
		defer arena.Free()
		started := time.Now()
		for _, s := range lots[i] {
			if err := w.build(ctx, w.Pool, arena, s); err != nil {
				return err
			}
			if s.labels[0] == 0 {
				w.dropped.Add(s.dropped())
				w.heldOut.Add(int64(len(s.holdout)))
			}
			if len(s.training) == 0 {
				for _, label := range s.labels {
					w.skipped.add(w.ClassifierName(&model.Model{File: s.file, Key: s.group.Key, Label: w.Columns.Labels[label].Name}))
				}
			}
		}
		w.progress.spent(Reading, started)
		return w.handle(ctx, arena, lots[i], workers)
	})
	if err != nil {
		return err
	}

	for _, p := range parts {
		first := len(b.fits)
		b.fits = append(b.fits, p.fits...)
		for _, s := range p.samples {
			b.fits = append(b.fits, s.fits...)
		}
		if len(p.samples) > 1 {
			slices.SortStableFunc(b.fits[first:], func(a, b *fit) int { return cmp.Compare(a.label, b.label) })
		}
	}
	for _, f := range b.fits {
		f.sample, f.task.Labels = nil, nil // their memory has been freed
	}
	w.progress.DoneRows.Add(b.rows)
	select {
	case w.finished <- b:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
