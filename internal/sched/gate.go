package sched

import (
	"context"
	"fmt"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// Gates are the conditions that each best model must meet for the run to be published.
type Gates struct {
	RequireSeparable           bool
	MinAccuracy, MaxRegression *float64
}

// rounding forgives the last bit of a share that equals a gate's limit.
const rounding = 1e-12

// check returns why a fit fails a gate, or "".
func (g Gates) check(f *fit) string {
	if !f.Best || f.Verdict == model.Failed {
		return ""
	}
	accuracy, rows := f.Accuracy(), "training"
	if f.HoldoutRows > 0 {
		rows = "holdout"
	}
	switch {
	case g.RequireSeparable && f.Verdict != model.Separable:
		return fmt.Sprintf("--require separable: it is %s", f.Verdict)
	case g.MinAccuracy != nil && accuracy < *g.MinAccuracy-rounding:
		return fmt.Sprintf("--min-accuracy %v: its %s accuracy is %.4f", *g.MinAccuracy, rows, accuracy)
	case g.MaxRegression != nil && f.previous-accuracy > *g.MaxRegression+rounding:
		return fmt.Sprintf("--max-regression %v: its %s accuracy is %.4f, and the previous model's on the same rows is %.4f",
			*g.MaxRegression, rows, accuracy, f.previous)
	}
	return ""
}

// checkFeatures applies the gates that compare the run's features with those of the models that it
// would replace.
func (r *run) checkFeatures() {
	if r.previous == nil || r.Force {
		return
	}
	now, before := r.Columns.Features, r.previous.Columns.Features
	// Categorical columns are always named, never picked.
	picked := func(columns []dataset.Column) []dataset.Column {
		return slices.DeleteFunc(slices.Clone(columns), func(c dataset.Column) bool { return c.Categorical })
	}
	changes := ""
	if added := absent(picked(now), before); added != nil {
		changes += "; new: " + quoted(added)
	}
	if gone := absent(picked(before), now); gone != nil {
		changes += "; gone: " + quoted(gone)
	}
	switch {
	case changes != "" && len(r.Request.Features) == 0:
		r.summary.reject("", "the features that were picked automatically differ from those of the models being replaced"+
			changes+"; name them with --features, or accept the change with --force")
	case r.replaced != nil && (absent(before, now) != nil || r.previous.Settings.Basis.Size(1) > r.Settings.Basis.Size(1)):
		r.summary.reject("", "--max-regression: the previous models use features that this run lacks, so they cannot be scored; "+
			"accept the change with --force")
	}
}

// absent names the feature columns that are not among others, or have another shape there.
func absent(columns, others []dataset.Column) (names []string) {
	byName := make(map[string]dataset.Column, len(others))
	for _, other := range others {
		byName[other.Name] = other
	}
	for _, column := range columns {
		if other, ok := byName[column.Name]; !ok || other.Length != column.Length || other.Categorical != column.Categorical {
			names = append(names, column.Name)
		}
	}
	return names
}

// scorePrevious scores the models being replaced on the rows that judge their successors.
func (r *run) scorePrevious(ctx context.Context, samples []*sample) error {
	if r.replaced == nil {
		return nil
	}
	arena := r.Memory.NewArena()
	defer arena.Free()
	for _, s := range samples {
		for _, f := range s.fits {
			sweep, sign := r.replaced.find(f)
			if sweep == nil || f.Verdict == model.Failed {
				continue
			}
			rows := s.training
			if f.HoldoutRows > 0 {
				rows = s.holdout
			}
			examples, err := f.examples(arena, rows)
			if err != nil {
				return err
			}
			result, err := checkOne(ctx, r.Resources, &s.x, *r.replaced.plane(bestOf(sweep), sign), examples)
			if err != nil {
				return err
			}
			if f.HoldoutRows > 0 {
				result.Errors = result.Mispredicted
			}
			f.previous = 1 - float64(result.Errors)/float64(len(examples))
			arena.Free()
		}
	}
	return nil
}
