package sched

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

const (
	// A batch is small enough to stay in the last-level cache, and to leave few models in memory.
	maxBatchBytes, maxBatchModels = 16 << 20, 2048
	// batchesPerWorker evens out the workers' loads.
	batchesPerWorker = 8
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

	finished chan finishedBatch
	rows     int64 // in all the batches
	// dropped and heldOut count rows as the first label sees them.
	dropped, heldOut atomic.Int64
}

type finishedBatch struct {
	index int
	fits  []*fit
}

// batch is the groups or files from..to.
type batch struct {
	index, from, to int
	rows            int64
}

func (w *walker) rowBytes() int64 { return 8*int64(w.terms) + 16 }

// cut shares n items out into batches, and puts first those that would hold up the end.
func (w *walker) cut(n int, rowsOf func(i int) int64) []batch {
	for i := range n {
		w.rows += rowsOf(i)
	}
	w.progress.TotalRows.Store(w.rows)
	workers := int64(w.Pool.Workers())
	limit := min(maxBatchBytes, w.Memory.Limit()/(4*workers)) / w.rowBytes()
	if workers > 1 {
		limit = min(limit, w.rows/(batchesPerWorker*workers))
	}
	var batches []batch
	for i := range n {
		last := len(batches) - 1
		if last < 0 || batches[last].rows+rowsOf(i) > limit || (i-batches[last].from)*w.groupModels() >= maxBatchModels {
			batches, last = append(batches, batch{index: len(batches), from: i}), last+1
		}
		batches[last].to, batches[last].rows = i+1, batches[last].rows+rowsOf(i)
	}
	long := func(b batch) int64 { return b.rows * 4 * workers / max(w.rows, 1) }
	slices.SortStableFunc(batches, func(a, b batch) int { return cmp.Compare(long(b), long(a)) })
	return batches
}

// walkInOrder is the pipeline. Each worker reads and handles a batch at a time, and one more
// goroutine puts the batches' fits in the order of the models file and passes them to take.
func (w *walker) walkInOrder(ctx context.Context, take func(fits []*fit) error) error {
	w.finished = make(chan finishedBatch, w.Pool.Workers())
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(w.finished)
		return w.walk(ctx)
	})
	group.Go(func() error {
		early, next := map[int][]*fit{}, 0
		for batch := range w.finished {
			early[batch.index] = batch.fits
			for fits, ready := early[next]; ready; fits, ready = early[next] {
				if err := take(fits); err != nil {
					return err
				}
				delete(early, next)
				next++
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
	w.progress.spent(Reading, started)

	batches := w.cut(len(table.Groups), func(i int) int64 { return int64(table.Groups[i].To - table.Groups[i].From) })
	return w.Pool.Each(ctx, len(batches), func(ctx context.Context, i int) error {
		var parts []part
		for _, group := range table.Groups[batches[i].from:batches[i].to] {
			parts = append(parts, part{samples: w.samplesOf(table, group, store.File{})})
		}
		return w.process(ctx, batches[i], parts)
	})
}

// admitTable applies the checks that come before any training.
func (w *walker) admitTable(table *dataset.Table) error {
	if len(table.Groups)*w.groupModels() > model.MaxModels {
		return fmt.Errorf("%d groups of %d models are past the limit of %d models: is --by right?",
			len(table.Groups), w.groupModels(), model.MaxModels)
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
	return w.Pool.Each(ctx, len(batches), func(ctx context.Context, i int) error {
		b := batches[i]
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
	if bad := (*ingest.BadFile)(nil); err != nil && !errors.As(err, &bad) {
		return nil, err
	}
	if err == nil {
		err = w.admitTable(table)
	}
	if err != nil {
		return []part{{fits: w.failedFits(file, err)}}, nil
	}
	if len(table.Groups) == 0 {
		w.progress.skip(file.Name)
	}
	var parts []part
	for _, group := range table.Groups {
		parts = append(parts, part{samples: w.samplesOf(table, group, file)})
	}
	return parts, nil
}

func (p *plan) failedFits(file store.File, cause error) []*fit {
	var fits []*fit
	key := slices.Repeat([]dataset.Value{{Null: true}}, len(p.Columns.By))
	for label, tasks := range p.tasks {
		for _, t := range tasks {
			for _, sweep := range p.sweeps {
				f := p.newFit(dataset.Value{Text: file.Name}, key, label, t, sweep)
				f.Fail(cause.Error())
				fits = append(fits, f)
			}
		}
	}
	return fits
}

// process builds and handles a batch's samples. Those of one large group go one by one, since each
// may need its own copy of the rows.
func (w *walker) process(ctx context.Context, b batch, parts []part) error {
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
				w.progress.skip(w.GroupName(s.file, s.group.Key))
			}
		}
		w.progress.spent(Reading, started)
		return w.handle(ctx, arena, lots[i], workers)
	})
	if err != nil {
		return err
	}

	var fits []*fit
	for _, p := range parts {
		first := len(fits)
		fits = append(fits, p.fits...)
		for _, s := range p.samples {
			fits = append(fits, s.fits...)
		}
		if len(p.samples) > 1 {
			slices.SortStableFunc(fits[first:], func(a, b *fit) int { return cmp.Compare(a.label, b.label) })
		}
	}
	w.progress.DoneRows.Add(b.rows)
	select {
	case w.finished <- finishedBatch{b.index, fits}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
