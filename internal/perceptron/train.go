package perceptron

import (
	"context"
	"slices"
	"sync/atomic"

	"plabatch/internal/dataset"
	"plabatch/internal/exact"
	"plabatch/internal/kernel"
)

// Problem is one model to train. Its task must have rows in the data.
type Problem struct {
	Data         *Data
	Task         dataset.Task
	Seed         int64
	Eta, Margin  float64
	ClassWeights [2]float64     // for y = +1 and y = -1
	Start        *dataset.Plane // in the input's units; nil starts from zero, or at random
	RandomStart  bool

	Result
}

// Trainer trains problems on one goroutine. How it arranges them never changes a result.
type Trainer struct {
	Options
	Kernel  kernel.Name
	Memory  dataset.Allocator
	Visited *atomic.Int64 // counts the rows that models have passed, for a progress display
}

// Train fills in the Result of each problem. They have one width, and those that share Data
// should be neighbours.
func (t Trainer) Train(ctx context.Context, problems []*Problem) error {
	var narrow, wide []*Problem
	for _, p := range problems {
		if p.Data.trained.IsFloat32() {
			narrow = append(narrow, p)
		} else {
			wide = append(wide, p)
		}
	}
	if err := newDriver[float32](t).train(ctx, narrow); err != nil {
		return err
	}
	return newDriver[float64](t).train(ctx, wide)
}

const (
	// leastTeam is how many models must share short rows for one pass over them to beat taking turns.
	leastTeam = 6
	// pollCells is about how much work goes by between looks at the context.
	pollCells = 1 << 22
)

type driver[T exact.Float] struct {
	Trainer
	kernel      *kernel.Kernel[T]
	grams       kernel.Grams
	gramsOf     *Data
	team, turns []*kernel.Lane[T] // for stretchInStep
	rows, cells int               // since the last poll
}

func newDriver[T exact.Float](t Trainer) *driver[T] {
	return &driver[T]{Trainer: t, kernel: kernel.New[T](t.Kernel)}
}

// train picks a strategy for each cohort, which is the problems that visit the same rows in the
// same order. Few models on small rows take turns with others, and if they last they move to a panel.
// The rest go in step.
func (d *driver[T]) train(ctx context.Context, problems []*Problem) error {
	var small []*run[T]
	for _, cohort := range d.cohorts(problems) {
		runs, err := d.begin(cohort)
		if err != nil {
			return err
		}
		if cohort[0].Data.small() && (len(cohort) < leastTeam || slices.ContainsFunc(cohort, isPair)) {
			small = append(small, runs...)
		} else if err := d.inStep(ctx, runs); err != nil {
			return err
		}
	}
	lasting, err := d.takeTurns(ctx, small, true)
	if err != nil {
		return err
	}
	if lasting, err = d.sideBySide(ctx, lasting); err != nil {
		return err
	}
	_, err = d.takeTurns(ctx, lasting, false)
	d.Visited.Add(int64(d.rows))
	return err
}

// begin returns runs that have begun their first pass.
func (d *driver[T]) begin(problems []*Problem) (runs []*run[T], err error) {
	runs = make([]*run[T], len(problems))
	for i, p := range problems {
		if runs[i], err = newRun(d.kernel, d.Memory, d.Options, p); err != nil {
			return nil, err
		}
		runs[i].nextPass()
	}
	return runs, nil
}

// isPair reports a problem that takes two classes of several, and so shares its rows with no other.
func isPair(p *Problem) bool { return p.Task.Negative != dataset.Rest }

func (d *driver[T]) cohorts(problems []*Problem) [][]*Problem {
	var cohorts [][]*Problem
	sameData := 0 // the cohorts from here on have the current problem's Data
	for i, p := range problems {
		if i > 0 && p.Data != problems[i-1].Data {
			sameData = len(cohorts)
		}
		found := slices.IndexFunc(cohorts[sameData:], func(cohort []*Problem) bool {
			return d.Order == Cyclic || cohort[0].Seed == p.Seed
		})
		if found < 0 {
			cohorts = append(cohorts, problems[i:i+1:i+1])
		} else {
			cohorts[sameData+found] = append(cohorts[sameData+found], p)
		}
	}
	return cohorts
}

// inStep takes a cohort through each stretch at the same time, so that its rows are read from
// memory once.
func (d *driver[T]) inStep(ctx context.Context, runs []*run[T]) (err error) {
	if data := runs[0].Data; data != d.gramsOf {
		if d.grams, err = kernel.NewGrams[T](d.Memory, &data.trained); err != nil {
			return err
		}
		d.gramsOf = data
	}
	var busy []*run[T]
	for ; len(runs) > 0; runs = slices.DeleteFunc(runs, func(r *run[T]) bool { return !r.nextPass() }) {
		busy = busy[:0]
		for _, r := range runs {
			if !r.screen.active {
				busy = append(busy, r)
			} else if err := d.passAlone(ctx, r); err != nil {
				return err
			}
		}
		for ; len(busy) > 0; busy = slices.DeleteFunc(busy, func(r *run[T]) bool { return !r.nextStretch() }) {
			if err := d.stretchInStep(ctx, busy); err != nil {
				return err
			}
		}
	}
	return nil
}

// stretchInStep takes a cohort through one stretch. The models that use every row share a kernel call,
// unless they are few and err often. Those take turns, as pairs do.
func (d *driver[T]) stretchInStep(ctx context.Context, runs []*run[T]) error {
	d.team, d.turns = d.team[:0], d.turns[:0]
	for _, r := range runs {
		if err := d.poll(ctx, r, r.lane.Remaining()); err != nil {
			return err
		}
		whole := r.rows() == len(r.Data.places)
		switch {
		case (!whole || len(runs) < leastTeam) && r.streamsShortRows() && !r.quiet():
			d.turns = append(d.turns, r.lane)
		case whole:
			d.team = append(d.team, r.lane)
		default:
			d.kernel.Alone(r.lane)
		}
	}
	d.kernel.Together(d.team, d.grams)
	for len(d.turns) > 0 {
		done := d.kernel.Mixed(d.turns[:min(len(d.turns), leastTeam)])
		d.turns = slices.Delete(d.turns, done, done+1)
	}
	return nil
}

func (d *driver[T]) passAlone(ctx context.Context, r *run[T]) error {
	for more := true; more; more = r.nextStretch() {
		d.kernel.Alone(r.lane)
	}
	return d.poll(ctx, r, r.rows())
}

// passAloneWhile takes r, which has begun a pass, through passes on its own for as long as they are
// wanted. It reports whether r has another.
func (d *driver[T]) passAloneWhile(ctx context.Context, r *run[T], wanted func(*run[T]) bool) (more bool, err error) {
	for more = true; more && wanted(r); more = r.nextPass() {
		if err := d.passAlone(ctx, r); err != nil {
			return false, err
		}
	}
	return more, nil
}

// poll counts rows that r passes, and now and then reports progress and cancellation.
func (d *driver[T]) poll(ctx context.Context, r *run[T], rows int) error {
	d.rows += rows
	if d.cells += (rows + 1) * (len(r.lane.W) + 16); d.cells < pollCells {
		return nil
	}
	d.Visited.Add(int64(d.rows))
	d.rows, d.cells = 0, 0
	return context.Cause(ctx)
}
