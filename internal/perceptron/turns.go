package perceptron

import (
	"context"
	"slices"

	"github.com/klauspost/cpuid/v2"

	"plabatch/internal/kernel"
)

const (
	// mixedLanes is how many unrelated models take turns: enough to hide each one's latency.
	mixedLanes = 4
	// quietRowsPerMistake is where branching on mistakes becomes quicker than taking turns.
	quietRowsPerMistake = 24
)

// takeTurns keeps a few runs in the kernel at once, and replaces each as it ends. They have begun a
// pass. With forPanel, it returns those that come to suit a panel.
func (d *driver[T]) takeTurns(ctx context.Context, waiting []*run[T], forPanel bool) (unfinished []*run[T], err error) {
	var runs []*run[T]
	var lanes []*kernel.Lane[T]
	for len(waiting)+len(runs) > 0 {
		// The test of mixedLanes spares most turns the division in lanesFor.
		if len(waiting) > 0 && len(runs) < mixedLanes && len(runs) < lanesFor(waiting[0].Data) {
			waiting, runs, lanes = waiting[1:], append(runs, waiting[0]), append(lanes, waiting[0].lane)
			continue
		}
		i := d.kernel.Mixed(lanes)
		r := runs[i]
		more := r.nextStretch() || r.nextPass()
		if more {
			if more, err = d.passAloneWhile(ctx, r, (*run[T]).startsQuietPass); err != nil {
				return nil, err
			}
		}
		if more && forPanel && r.suitsPanel() {
			unfinished, more = append(unfinished, r), false
		}
		if !more {
			runs, lanes = slices.Delete(runs, i, i+1), slices.Delete(lanes, i, i+1)
		} else if err := d.poll(ctx, r, r.lane.Remaining()); err != nil {
			return nil, err
		}
	}
	return unfinished, nil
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

// quiet reports so few mistakes in view that branching on them is quicker than taking turns.
func (r *run[T]) quiet() bool {
	return r.history.epochs > 0 && r.history.last*quietRowsPerMistake < int64(r.rows())
}

func (r *run[T]) startsQuietPass() bool { return r.screen.active || r.stretch == 0 && r.quiet() }

// streamsShortRows reports a run that can take turns on data of any size. Turns do not prefetch, so its rows
// must come in the order of memory, as a scaled copy's do in each block.
func (r *run[T]) streamsShortRows() bool {
	return r.Data.rowBytes() <= kernel.StreamedRowBytes && (r.Order == Cyclic || r.Order == Shuffle && r.Data.Scaler != nil)
}
