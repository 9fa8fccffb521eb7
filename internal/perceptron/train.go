package perceptron

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/klauspost/cpuid/v2"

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
		if p.Data.trained.Narrow() {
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
	// mixedLanes is how many unrelated models take turns: enough to hide each one's latency.
	mixedLanes = 4
	// leastTeam is how many models must share small data for one pass over it to beat taking turns.
	leastTeam = 6
	// quietRowsPerMistake is where branching on mistakes becomes quicker than taking turns.
	quietRowsPerMistake = 24
	// pollCells is about how much work goes by between looks at the context.
	pollCells = 1 << 22
)

type driver[T exact.Float] struct {
	Trainer
	kernel      *kernel.Kernel[T]
	rows, cells int // since the last poll
}

func newDriver[T exact.Float](t Trainer) *driver[T] {
	return &driver[T]{Trainer: t, kernel: kernel.New[T](t.Kernel)}
}

// train picks a strategy for each cohort, which is the problems that visit the same rows in the
// same order: few models on small rows take turns with others, and the rest go in step.
func (d *driver[T]) train(ctx context.Context, problems []*Problem) error {
	var takingTurns []*Problem
	for _, cohort := range d.cohorts(problems) {
		if cohort[0].Data.small() && (len(cohort) < leastTeam || slices.ContainsFunc(cohort, isPair)) {
			takingTurns = append(takingTurns, cohort...)
		} else if err := d.inStep(ctx, cohort); err != nil {
			return err
		}
	}
	return d.takeTurns(ctx, takingTurns)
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
// memory once. The models that use every row share one kernel call.
func (d *driver[T]) inStep(ctx context.Context, cohort []*Problem) error {
	runs := make([]*run[T], len(cohort))
	for i, p := range cohort {
		var err error
		if runs[i], err = newRun(d.kernel, d.Memory, d.Options, p); err != nil {
			return err
		}
	}
	var busy []*run[T]
	var team []*kernel.Lane[T]
	for len(runs) > 0 {
		runs = slices.DeleteFunc(runs, func(r *run[T]) bool { return !r.nextPass() })
		busy = busy[:0]
		for _, r := range runs {
			if !r.screen.active {
				busy = append(busy, r)
			} else if err := d.passAlone(ctx, r); err != nil {
				return err
			}
		}
		for len(busy) > 0 {
			team = team[:0]
			for _, r := range busy {
				if err := d.poll(ctx, r); err != nil {
					return err
				}
				if len(r.route.examples) == len(r.Data.places) {
					team = append(team, r.lane)
				} else {
					d.kernel.Alone(r.lane)
				}
			}
			d.kernel.Together(team)
			busy = slices.DeleteFunc(busy, func(r *run[T]) bool { return !r.nextStretch() })
		}
	}
	return nil
}

func (d *driver[T]) passAlone(ctx context.Context, r *run[T]) error {
	for more := true; more; more = r.nextStretch() {
		d.kernel.Alone(r.lane)
	}
	d.count(r, len(r.route.examples))
	return d.poll(ctx, r)
}

// takeTurns keeps a few problems in the kernel at once, and replaces each as it finishes.
func (d *driver[T]) takeTurns(ctx context.Context, waiting []*Problem) error {
	var runs []*run[T]
	var lanes []*kernel.Lane[T]
	for len(waiting)+len(runs) > 0 {
		if len(waiting) > 0 && len(runs) < lanesFor(waiting[0].Data) {
			r, err := newRun(d.kernel, d.Memory, d.Options, waiting[0])
			if err != nil {
				return err
			}
			r.nextPass()
			waiting, runs, lanes = waiting[1:], append(runs, r), append(lanes, r.lane)
			continue
		}
		i := d.kernel.Mixed(lanes)
		r := runs[i]
		more := r.nextStretch() || r.nextPass()
		for ; more && r.startsQuietPass(); more = r.nextPass() {
			if err := d.passAlone(ctx, r); err != nil {
				return err
			}
		}
		if !more {
			runs, lanes = slices.Delete(runs, i, i+1), slices.Delete(lanes, i, i+1)
		} else if err := d.poll(ctx, r); err != nil {
			return err
		}
	}
	d.Visited.Add(int64(d.rows))
	return nil
}

// lanesFor returns how many models with data of this size should take turns. Intel's third-level
// cache is too slow to feed them, so there it is as many as fit in the second, if one does.
func lanesFor(data *Data) int {
	switch fit := cpuid.CPU.Cache.L2 * 3 / 4 / len(data.trained.Bytes()); {
	case fit <= 0 || !cpuid.CPU.IsVendor(cpuid.Intel):
		return mixedLanes
	case fit == 2:
		return 1 // two hide too little
	default:
		return min(fit, mixedLanes)
	}
}

// startsQuietPass reports the start of a pass with so few mistakes in view that branching on them
// is quicker than taking turns.
func (r *run[T]) startsQuietPass() bool {
	return r.screen.active || r.stretch == 0 && r.history.epochs > 0 && r.history.last*quietRowsPerMistake < int64(len(r.route.examples))
}

func (d *driver[T]) count(r *run[T], rows int) {
	d.rows += rows
	d.cells += (rows + 1) * (len(r.lane.W) + 16)
}

// poll counts the stretch that r has begun, and now and then reports progress and cancellation.
func (d *driver[T]) poll(ctx context.Context, r *run[T]) error {
	if d.count(r, r.lane.Remaining()); d.cells < pollCells {
		return nil
	}
	d.Visited.Add(int64(d.rows))
	d.rows, d.cells = 0, 0
	return context.Cause(ctx)
}
