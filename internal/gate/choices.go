package gate

import (
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/finding"
	"plabatch/internal/model"
)

// checkFeatures fails a run whose automatic features differ from those of the models that it would
// replace, or that lacks a column which --max-regression needs.
func (g *Gates) checkFeatures(named bool) {
	now, before := g.plan.Columns.Features, g.previous.Columns.Features
	// A category that the user named is no automatic choice.
	picked := func(columns []dataset.Column) []dataset.Column {
		return slices.DeleteFunc(slices.Clone(columns), func(c dataset.Column) bool {
			return c.Categorical && !c.Automatic
		})
	}
	changes := ""
	if added := absent(picked(now), before); added != nil {
		changes += "; new: " + finding.Quoted(added)
	}
	if gone := absent(picked(before), now); gone != nil {
		changes += "; gone: " + finding.Quoted(gone)
	}
	switch {
	case changes != "" && !named:
		g.failRun("", "the features that were picked automatically differ from those of the models being replaced%s; "+
			"name them with --features, or accept the change with --force", changes)
	case g.MaxRegression != nil && !g.comparable():
		g.failRun("", "--max-regression: the previous models use features that this run lacks, so they cannot be scored; "+
			"accept the change with --force")
	}
}

// absent names the feature columns that are not among others, or have another shape there. Flags come and
// go with the gaps, and do not count.
func absent(columns, others []dataset.Column) (names []string) {
	byName := make(map[string]dataset.Column, len(others))
	for _, other := range others {
		byName[other.Name] = other
	}
	for _, column := range columns {
		if column.Form == dataset.MissingFlag {
			continue
		}
		if other, ok := byName[column.Name]; !ok || other.Length != column.Length || other.Categorical != column.Categorical {
			names = append(names, column.Name)
		}
	}
	return names
}

// checkChoices fails a run that would by itself change how a label is learnt, or what its scores mean.
func (g *Gates) checkChoices() {
	settings := &g.plan.Settings
	for label, column := range g.plan.Columns.Labels {
		earlier, places := g.matcher.Label(label)
		if earlier < 0 || settings.Positive != nil {
			continue
		}
		classes := g.previous.Columns.Labels[earlier].Values
		now, before := g.plan.Multiclass(label), g.previous.Multiclass(earlier)
		switch unchosen := g.previous.Settings.Positive == nil; {
		case len(places) > 2 && len(classes) > 2 && unchosen && settings.Multiclass == model.AutoMulticlass && now != before:
			g.failRun(column.Name, "--multiclass auto gives %s, but the models being replaced are %s; "+
				"keep them so with --multiclass %[2]s, or accept the change with --force", now, before)
		case len(places) == 2 && len(classes) == 2 && unchosen && places[1] != 1:
			g.failRun(column.Name, "the positive class would be %q, but in the models being replaced it is %q; "+
				"name it with --positive, or accept the change with --force", column.Values[1], classes[1])
		}
	}
}
