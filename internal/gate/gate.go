// Package gate decides whether a run may be published.
package gate

import (
	"context"
	"slices"

	"plabatch/internal/compute"
	"plabatch/internal/dataset"
	"plabatch/internal/finding"
	"plabatch/internal/fit"
	"plabatch/internal/model"
	"plabatch/internal/plan"
	"plabatch/internal/reuse"
)

// Limits are the conditions that each best model must meet for the run to be published.
type Limits struct {
	RequireSeparable           bool
	MinAccuracy, MaxRegression *float64
}

// Gates applies the limits to a run.
type Gates struct {
	Limits
	Compared bool // some model has had a previous one to be compared with
	plan     *plan.Plan
	previous *model.File
	replaced *reuse.Matcher
	failures *finding.List
}

// New returns gates that add their failures to a list.
func New(p *plan.Plan, limits Limits, previous *model.File, failures *finding.List) *Gates {
	g := &Gates{Limits: limits, plan: p, previous: previous, failures: failures}
	if limits.MaxRegression != nil {
		g.replaced = reuse.NewMatcher(p, previous)
	}
	return g
}

// rounding forgives the last bit of a share that equals a gate's limit.
const rounding = 1e-12

// Check applies the limits to a model.
func (g *Gates) Check(f *plan.Model) {
	g.Compared = g.Compared || f.Previous != nil
	if !f.Best || f.Verdict == model.Failed {
		return
	}
	accuracy, rows := f.Accuracy(), "training"
	if f.HoldoutRows > 0 {
		rows = "holdout"
	}
	switch {
	case g.RequireSeparable && f.Verdict != model.Separable:
		g.failures.Addf(f.Name, "--require separable: it is %s", f.Verdict)
	case g.MinAccuracy != nil && accuracy < *g.MinAccuracy-rounding:
		g.failures.Addf(f.Name, "--min-accuracy %v: its %s accuracy is %.4f", *g.MinAccuracy, rows, accuracy)
	case g.MaxRegression != nil && f.Previous != nil && *f.Previous-accuracy > *g.MaxRegression+rounding:
		g.failures.Addf(f.Name, "--max-regression %v: its %s accuracy is %.4f, and the previous model's on the same rows is %.4f",
			*g.MaxRegression, rows, accuracy, *f.Previous)
	}
}

// CheckFeatures applies the gates that compare the run's features with those of the models that it
// would replace.
func (g *Gates) CheckFeatures(automatic bool) {
	if g.previous == nil {
		return
	}
	now, before := g.plan.Columns.Features, g.previous.Columns.Features
	// Categorical columns are always named, never picked.
	picked := func(columns []dataset.Column) []dataset.Column {
		return slices.DeleteFunc(slices.Clone(columns), func(c dataset.Column) bool { return c.Categorical })
	}
	changes := ""
	if added := absent(picked(now), before); added != nil {
		changes += "; new: " + finding.Quoted(added)
	}
	if gone := absent(picked(before), now); gone != nil {
		changes += "; gone: " + finding.Quoted(gone)
	}
	switch {
	case changes != "" && automatic:
		g.failures.Addf("", "the features that were picked automatically differ from those of the models being replaced%s"+
			"; name them with --features, or accept the change with --force", changes)
	case g.replaced != nil && (absent(before, now) != nil || g.previous.Settings.Basis.Size(1) > g.plan.Settings.Basis.Size(1)):
		g.failures.Addf("", "--max-regression: the previous models use features that this run lacks, so they cannot be scored; "+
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

// ScorePrevious scores the models being replaced on the rows that judge their successors.
func (g *Gates) ScorePrevious(ctx context.Context, res compute.Resources, sets []*plan.TrainingSet) error {
	if g.replaced == nil {
		return nil
	}
	arena := res.Memory.NewArena()
	defer arena.Free()
	for _, s := range sets {
		for f := range s.Models() {
			plane := g.replaced.Best(f)
			if plane == nil || f.Verdict == model.Failed {
				continue
			}
			rows := s.Training
			if f.HoldoutRows > 0 {
				rows = s.Judged()
			}
			examples, err := f.Examples(arena, rows)
			if err != nil {
				return err
			}
			result, err := fit.AuditOne(ctx, res.Pool, &s.X, *plane, examples)
			if err != nil {
				return err
			}
			if f.HoldoutRows > 0 {
				result.Errors = result.Mispredicted
			}
			f.Previous = new(1 - float64(result.Errors)/float64(len(examples)))
			arena.Free()
		}
	}
	return nil
}
