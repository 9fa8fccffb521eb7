package perceptron

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"plabatch/internal/dataset"
	"plabatch/internal/kernel"
	"plabatch/internal/numeric/exact"
)

// Problem is one model to train. Its task must have rows in the data.
type Problem struct {
	Data         *Data
	Task         dataset.Task
	Index        *dataset.ClassIndex // from Data.IndexClasses, or nil
	Seed         int64
	Eta, Margin  float64
	ClassWeights [2]float64     // for y = +1 and y = -1
	Start        *dataset.Plane // in the input's units; nil starts from zero, or at random
	RandomStart  bool
	Effort       float64 // multiplies the epochs of EarlyStop on large data; 0 is 1
	StartBias    float64 // beside zero weights, in units of the margin's threshold
	// AverageBuffer, if it is long enough, takes the weights of the Result's Average.
	AverageBuffer []float64

	Result
}

// Evenness is the ratio of the lesser class weight to the greater. The few rows of an upweighted class are soon
// overfitted, so the early weights are then worth more.
func (p *Problem) Evenness() float64 {
	return min(p.ClassWeights[0], p.ClassWeights[1]) / max(p.ClassWeights[0], p.ClassWeights[1])
}

// Trainer trains problems on one goroutine. How it arranges them never changes a result.
type Trainer struct {
	Options
	Kernel  kernel.Name
	Memory  dataset.Allocator
	Visited *atomic.Int64 // counts the rows that models have passed, for a progress display
	// DropLast leaves a Result without Last where Kept replaces it, so that such models share its memory.
	DropLast bool
}

// Train fills in the Result of each problem. They have one dense width, and those that share Data
// should be neighbours.
func (t Trainer) Train(ctx context.Context, problems []*Problem) error {
	var float32s, float64s []*Problem
	for _, p := range problems {
		if p.Data.trained.IsFloat32() {
			float32s = append(float32s, p)
		} else {
			float64s = append(float64s, p)
		}
	}
	if err := newDriver[float32](t).train(ctx, float32s); err != nil {
		return err
	}
	return newDriver[float64](t).train(ctx, float64s)
}

// pollCells is about how much work is done between checks for cancellation.
const pollCells = 1 << 22

// driver hands learners to the kernel's loops.
type driver[T exact.Float] struct {
	Trainer
	kernel      *kernel.Kernel[T]
	cacheBytes  int // for interleaveCount
	rows, cells int // since the last poll

	// unrelated is the learners that are being interleaved across teams, and unrelatedInKernel their Learners.
	unrelated         []*learner[T]
	unrelatedInKernel []*kernel.Learner[T]
	finished          []*learner[T] // for reuse

	// These are buffers.
	last                []float64
	team, busy          []*learner[T]
	tiled, interleaved  []*kernel.Learner[T]
	listed, segmentRows []dataset.Example
}

func newDriver[T exact.Float](t Trainer) *driver[T] {
	return &driver[T]{Trainer: t, kernel: kernel.New[T](t.Kernel), cacheBytes: interleavedCacheBytes}
}

// train takes the problems a team at a time. Teams that are too small to gain from sharing their rows
// are interleaved with one another.
func (d *driver[T]) train(ctx context.Context, problems []*Problem) error {
	defer func() { d.Visited.Add(int64(d.rows)) }()
	for _, problems := range d.teams(problems) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		team, err := d.begin(problems)
		if err != nil {
			return err
		}
		if l := team[0]; l.data.cached() && l.chooseLoop(len(team), countPeers(team), true) == interleaved {
			err = d.addUnrelated(ctx, team)
		} else {
			err = d.trainTeam(ctx, team)
		}
		if err != nil {
			return err
		}
	}
	return d.trainUnrelated(ctx, 0)
}

// teams groups the problems that take the blocks of the same data in the same order.
func (d *driver[T]) teams(problems []*Problem) [][]*Problem {
	teams := make([][]*Problem, 0, len(problems))
	sameData := 0 // the teams from here on have the current problem's Data
	for i, p := range problems {
		if i > 0 && p.Data != problems[i-1].Data {
			sameData = len(teams)
		}
		found := slices.IndexFunc(teams[sameData:], func(team []*Problem) bool {
			return d.Order == Cyclic || team[0].Seed == p.Seed
		})
		if found < 0 {
			teams = append(teams, problems[i:i+1:i+1])
		} else {
			teams[sameData+found] = append(teams[sameData+found], p)
		}
	}
	return teams
}

// trainTeam takes all of a team through one segment before the next, so that its rows are read from
// memory once in each pass.
func (d *driver[T]) trainTeam(ctx context.Context, team []*learner[T]) error {
	d.finished = append(d.finished, team...)
	for ; len(team) > 0; team = slices.DeleteFunc(team, func(l *learner[T]) bool { return !l.nextPass() }) {
		busy := d.busy[:0]
		for _, l := range team {
			if !l.screen.active {
				busy = append(busy, l)
			} else if err := d.trainPass(ctx, l); err != nil { // its segments are its own
				return err
			}
		}
		for d.busy = busy; len(busy) > 0; busy = slices.DeleteFunc(busy, func(l *learner[T]) bool { return !l.nextSegment() }) {
			if err := d.trainSegment(ctx, busy); err != nil {
				return err
			}
		}
	}
	return nil
}

// trainSegment takes a team through one segment. On dense rows a tile holds peers, such as the labels of one
// fold. On sparse rows it holds the whole team.
func (d *driver[T]) trainSegment(ctx context.Context, team []*learner[T]) error {
	d.tiled, d.interleaved = d.tiled[:0], d.interleaved[:0]
	var firstTiled *learner[T]
	for from := 0; from < len(team); {
		peers := countPeers(team[from:])
		for _, l := range team[from : from+peers] {
			if err := d.poll(ctx, l); err != nil {
				return err
			}
			switch l.chooseLoop(len(team), peers, from == 0) {
			case interleaved:
				d.interleaved = append(d.interleaved, l.Learner)
			case tiled:
				d.tiled, firstTiled = append(d.tiled, l.Learner), cmp.Or(firstTiled, l)
			case sequential:
				d.kernel.Sequential(l.Learner)
			}
		}
		from += peers
		switch {
		case firstTiled == nil:
		case firstTiled.data.trained.Sparse == nil:
			d.kernel.Tiled(d.tiled)
			d.tiled, firstTiled = d.tiled[:0], nil
		case from == len(team):
			d.kernel.TiledSparse(d.tiled, firstTiled.segmentRows(&d.segmentRows))
		}
	}
	for len(d.interleaved) > 0 {
		done := d.kernel.Interleaved(d.interleaved[:min(len(d.interleaved), minTiledPeers)])
		d.interleaved = slices.Delete(d.interleaved, done, done+1)
	}
	return nil
}

// addUnrelated interleaves learners with those of earlier teams. Each waits for one of those to finish.
func (d *driver[T]) addUnrelated(ctx context.Context, learners []*learner[T]) error {
	for _, l := range learners {
		if err := d.trainUnrelated(ctx, interleaveCount(l.data.bytes, d.cacheBytes)-1); err != nil {
			return err
		}
		d.unrelated = append(d.unrelated, l)
		d.unrelatedInKernel = append(d.unrelatedInKernel, l.Learner)
	}
	return nil
}

// trainUnrelated interleaves the unrelated learners until at most left remain.
func (d *driver[T]) trainUnrelated(ctx context.Context, left int) error {
	for len(d.unrelated) > left {
		i := d.kernel.Interleaved(d.unrelatedInKernel)
		l := d.unrelated[i]
		more := l.nextSegment()
		for !more && l.nextPass() {
			if more = l.chooseLoop(1, 1, true) == interleaved; !more {
				if err := d.trainPass(ctx, l); err != nil {
					return err
				}
			}
		}
		if !more {
			d.unrelated, d.unrelatedInKernel = slices.Delete(d.unrelated, i, i+1), slices.Delete(d.unrelatedInKernel, i, i+1)
			d.finished = append(d.finished, l)
		} else if err := d.poll(ctx, l); err != nil {
			return err
		}
	}
	return nil
}

// trainPass takes one learner through the pass that it has begun.
func (d *driver[T]) trainPass(ctx context.Context, l *learner[T]) error {
	for more := true; more; more = l.nextSegment() {
		if err := d.poll(ctx, l); err != nil {
			return err
		}
		d.kernel.Sequential(l.Learner)
	}
	return nil
}

// poll counts the rows of the segment that l has begun, and now and then reports progress and cancellation.
func (d *driver[T]) poll(ctx context.Context, l *learner[T]) error {
	if !l.screen.active {
		d.rows += l.Remaining()
	} else if l.Next() == 0 {
		d.rows += l.rows()
	}
	d.cells += (l.Remaining() + 1) * (l.data.values + 16)
	if d.cells < pollCells {
		return nil
	}
	d.Visited.Add(int64(d.rows))
	d.rows, d.cells = 0, 0
	return context.Cause(ctx)
}
