package gate

import (
	"fmt"
	"slices"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/model"
)

// checkFeatures fails a run whose automatic features differ from those of the models that it would
// replace, or that lacks a column which --max-regression needs.
func (g *Gates) checkFeatures() {
	named := g.consent.NamedFeatures
	now, before := g.plan.Columns.Features, g.previous.Columns.Features
	// A category that the user named is no automatic choice, nor is a column that the other run's flags left out.
	picked := func(columns []feature.Column, other *feature.Columns) []feature.Column {
		leftOut := other.LeftOutByFlags()
		return slices.DeleteFunc(slices.Clone(columns), func(c feature.Column) bool {
			return c.Categorical && !c.Automatic || leftOut[c.Name]
		})
	}
	changes := ""
	if added := absent(picked(now, &g.previous.Columns), before); added != nil {
		changes += "; new: " + finding.Quoted(added)
	}
	if gone := absent(picked(before, &g.plan.Columns), now); gone != nil {
		changes += "; gone: " + finding.Quoted(gone)
		for _, ignored := range g.plan.Columns.Ignored {
			if ignored.Name == gone[0] {
				changes += fmt.Sprintf(" (%q is left out: %s)", finding.Shortened(ignored.Name), ignored.Why)
			}
		}
	}
	sameLabel := slices.ContainsFunc(g.plan.Columns.Labels, func(c feature.Column) bool { return g.previous.LabelIndex(c.Name) >= 0 })
	switch {
	case changes != "" && !named && (!sameLabel || len(absent(before, now)) == len(before) && len(absent(now, before)) == len(now)):
		g.failRun(finding.FeaturesChanged, "", "the models being replaced are of a different job, which learnt %s from %s; "+
			"give this one an --out of its own, or replace them with --force", quotedNames(g.previous.Columns.Labels), quotedNames(before))
	case changes != "" && !named:
		g.failRun(finding.FeaturesChanged, "", "the features that were picked automatically differ from those of the models being replaced%s; "+
			"name them with --features, or accept the change with --force", changes)
	case g.MaxRegression != nil && !g.canScorePrevious():
		g.failRun(finding.FeaturesChanged, "", "--max-regression: the previous models use features that this run lacks, so they cannot be scored; "+
			"accept the change with --force")
	}
}

// absent names the feature columns that are not among others, or have another shape there. Flags come and
// go with the missing values, and do not count.
func absent(columns, others []feature.Column) (names []string) {
	named := byName(others)
	for _, column := range columns {
		if column.Traits().Derived {
			continue
		}
		other, ok := named[column.Name]
		if !ok || other.Length != column.Length || other.Traits().Indicators != column.Traits().Indicators || other.Categorical != column.Categorical || other.Ngrams != column.Ngrams {
			names = append(names, column.Name)
		}
	}
	return names
}

func quotedNames(columns []feature.Column) (names finding.Names) {
	for _, column := range columns {
		names.Add(column.Name)
	}
	return names
}

func byName(columns []feature.Column) map[string]feature.Column {
	named := make(map[string]feature.Column, len(columns))
	for _, column := range columns {
		named[column.Name] = column
	}
	return named
}

// checkKinds fails a run in which a named feature has turned from numbers into a category, or back, because
// its type has changed.
func (g *Gates) checkKinds() {
	kinds := map[bool]string{false: "numbers", true: "a category"}
	previous := byName(g.previous.Columns.Features)
	for _, now := range g.plan.Columns.Features {
		before, ok := previous[now.Name]
		if ok && !now.Automatic && now.Traits().Indicators != before.Traits().Indicators && now.Type != before.Type {
			g.failRun(finding.FeaturesChanged, "", "the feature %q is %s and so %s, but in the models being replaced it is %s and so %s; accept that with --force",
				now.Name, now.Type, kinds[now.Traits().Indicators], before.Type, kinds[before.Traits().Indicators])
		}
	}
}

// checkChoices fails a run that would by itself change how a label is learnt, or what its scores mean.
func (g *Gates) checkChoices() {
	if g.plan.Settings.Positive != nil || g.previous.Settings.Positive != nil {
		return
	}
	for label, column := range g.plan.Columns.Labels {
		earlier, indices := g.matcher.Label(label)
		if earlier < 0 {
			continue
		}
		classes := g.previous.Columns.Labels[earlier].Values
		fewer, more := min(len(classes), len(indices)), max(len(classes), len(indices))
		switch now, before := g.plan.Multiclass(label), g.previous.Multiclass(earlier); {
		case fewer > 2 && g.plan.Settings.Multiclass == model.AutoMulticlass && now != before:
			g.failRun(finding.LabelChanged, column.Name, "--multiclass auto gives %s, but the models being replaced are %s; "+
				"keep them so with --multiclass %[2]s, or accept the change with --force", now, before)
		case fewer == 2 && more > 2 && !g.consent.NamedClasses:
			g.failRun(finding.LabelChanged, column.Name, "its classes are %s, but in the models being replaced they are %s, and with two classes "+
				"a score means something else than with more; accept the change with --force", finding.Quoted(column.Values), finding.Quoted(classes))
		case fewer == 2 && more == 2 && indices[1] != 1:
			g.failRun(finding.LabelChanged, column.Name, "the positive class would be %q, but in the models being replaced it is %q; "+
				"name it with --positive, or accept the change with --force", column.Values[1], classes[1])
		}
	}
}
