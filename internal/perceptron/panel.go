package perceptron

import (
	"cmp"
	"context"
	"slices"

	"plabatch/internal/exact"
	"plabatch/internal/kernel"
)

const (
	// Copying rows into a panel pays for a run that has lasted trialEpochs and may last leastPanelEpochs more.
	trialEpochs, leastPanelEpochs = 3, 12
	// leastFill is how many times its longest pass a panel's passes must total, for it to beat taking turns.
	leastFill = 4
)

// suitsPanel reports a run that is at the start of an epoch, and would gain from a panel.
func (r *run[T]) suitsPanel() bool {
	h := &r.history
	if r.Order != Cyclic || r.stretch > 0 || r.counting || h.epochs < trialEpochs || int64(r.Epochs)-h.epochs < leastPanelEpochs {
		return false
	}
	// A run whose mistakes have halved is likely to converge soon, unless it has long been at it.
	return (2*h.last >= h.counts[0] || h.epochs >= leastPanelEpochs) && r.kernel.FitsPanel(&r.Data.trained)
}

// cast is the runs in a panel's seats, each of which has begun a pass.
type cast[T exact.Float] struct {
	*driver[T]
	panel *kernel.Panel[T] // made for the first pass
	runs  [kernel.Seats]*run[T]
}

// sideBySide keeps runs of like length in a panel, and replaces each as it ends. It returns those that
// had too little company.
func (d *driver[T]) sideBySide(ctx context.Context, waiting []*run[T]) (unfinished []*run[T], err error) {
	slices.SortStableFunc(waiting, func(a, b *run[T]) int { return cmp.Compare(b.rows(), a.rows()) })
	for c := (cast[T]{driver: d}); ; {
		longest, rows, total := -1, 0, 0
		for i := range c.runs {
			if c.runs[i] == nil && len(waiting) > 0 {
				c.runs[i], waiting = waiting[0], waiting[1:]
			}
			if r := c.runs[i]; r != nil {
				if total += r.rows(); r.rows() > rows {
					longest, rows = i, r.rows()
				}
			}
		}
		if longest < 0 {
			return unfinished, nil
		}
		if total < leastFill*rows {
			unfinished = append(unfinished, c.runs[longest])
			c.dismiss(longest)
		} else if err := c.pass(ctx, rows); err != nil {
			return nil, err
		}
	}
}

// pass takes every run through one pass or more, the longest of which has the given rows.
func (c *cast[T]) pass(ctx context.Context, rows int) (err error) {
	for i, r := range c.runs {
		if r == nil {
			continue
		}
		if c.panel == nil {
			if c.panel, err = c.kernel.NewPanel(c.Memory, rows, len(r.lane.W)); err != nil {
				return err
			}
		}
		c.panel.Seat(i, r.lane, r.Data.reach)
	}
	for from := 0; from < rows; from += kernel.ActRows {
		passes := c.panel.Rehearse(from, c.passesAhead(rows))
		for i, r := range c.runs {
			for pass := 0; pass < passes && c.runs[i] != nil && err == nil; pass++ {
				for more := from < r.rows(); more; more = r.lane.Done() && r.nextStretch() {
					c.panel.Follow(i, pass)
				}
				if last := from+kernel.ActRows >= rows; last {
					err = c.nextPass(ctx, i)
				}
			}
		}
	}
	return err
}

// passesAhead returns how many passes may be rehearsed at once: no more than any run has left, and one
// if a count of errors or a screen might come between them.
func (c *cast[T]) passesAhead(rows int) int {
	if c.Rule == Pocket || rows >= screenLeastRows {
		return 1
	}
	passes := c.Epochs
	for _, r := range c.runs {
		if r != nil {
			passes = min(passes, c.Epochs-int(r.history.epochs))
		}
	}
	return passes
}

// nextPass takes the run in seat i to its next pass over all its rows, or dismisses it at its end.
func (c *cast[T]) nextPass(ctx context.Context, i int) (err error) {
	r := c.runs[i]
	more := r.nextPass()
	if more {
		if more, err = c.passAloneWhile(ctx, r, func(r *run[T]) bool { return r.screen.active }); err != nil {
			return err
		}
	}
	if !more {
		c.dismiss(i)
	}
	return c.poll(ctx, r, r.rows())
}

func (c *cast[T]) dismiss(i int) {
	if c.runs[i] = nil; c.panel != nil {
		c.panel.Leave(i)
	}
}
