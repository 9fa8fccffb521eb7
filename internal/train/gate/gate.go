// Package gate decides whether a run's models may replace those that are published.
package gate

import (
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
	"plabatch/internal/train/plan"
	"plabatch/internal/train/reuse"
)

// Limits are the gates that the user chooses.
type Limits struct {
	RequireSeparable           bool
	MinAccuracy, MaxRegression *float64
}

// Previous is what is known of the models being replaced.
type Previous struct {
	// File has no classifiers if they were too many to keep and no gate needs them.
	*model.File
	Census *Census
}

// Models returns the previous file, which is nil if p is.
func (p *Previous) Models() *model.File {
	if p == nil {
		return nil
	}
	return p.File
}

// Gates follows a run's classifiers, and says at the end why the run fails, if it does.
type Gates struct {
	Limits
	plan     *plan.Plan
	previous *Previous // or nil
	matcher  *reuse.Matcher
	census   *Census

	failures    finding.List
	shortfalls  []shortfall
	classifiers int
	comparisons []Comparison    // by label
	served      map[string]bool // the previous names of today's classifiers
}

// New returns the gates of a run.
func New(p *plan.Plan, limits Limits, previous *Previous) *Gates {
	g := &Gates{
		Limits: limits, plan: p, previous: previous, census: NewCensus(p.Footer),
		comparisons: make([]Comparison, len(p.Columns.Labels)),
		served:      map[string]bool{},
	}
	if previous != nil {
		g.matcher = reuse.NewMatcher(p, previous.File)
	}
	return g
}

// Add takes each finished classifier, one at a time. pooled says that its group is left to the fallback.
func (g *Gates) Add(c *model.Classifier, pooled bool, comparison Comparison) {
	if g.previous != nil && len(g.previous.Classifiers) > 0 && (len(c.Models) > 0 || pooled) {
		g.served[g.matcher.EarlierName(c.Group, c.Label)] = true
	}
	if g.census.Add(c); len(c.Models) == 0 {
		return
	}
	g.classifiers++
	for _, m := range c.Models {
		if g.RequireSeparable && m.Best && m.Verdict != model.Separable && m.Verdict != model.Failed {
			g.failures.Addf(finding.NotSeparable, m.Name, "--require separable: it is %s", m.Verdict)
		}
	}
	if c.Evaluation != nil && g.MinAccuracy != nil {
		g.checkGroupAccuracy(c.Name, c.Evaluation)
	}
	if comparison.Weight > 0 && g.MaxRegression != nil {
		g.comparisons[c.Label].Add(comparison)
		g.checkGroupRegression(c.Name, comparison)
	}
}

// Consent says which of the changes from the previous models the user has asked for.
type Consent struct {
	Force                       bool // all
	NamedFeatures, NamedClasses bool
}

// Close returns the failures, and notes on what did not fail, given each label's metrics.
func (g *Gates) Close(labels []metrics.Metrics, consent Consent) (failures finding.List, notes []string) {
	if g.previous != nil && !consent.Force {
		g.checkFeatures(consent.NamedFeatures)
		g.checkKinds()
		g.checkChoices(consent.NamedClasses)
		g.checkCensus()
	}
	g.checkAccuracy(labels)
	notes = g.checkRegression()
	if g.previous != nil {
		notes = append(notes, g.checkVanished(consent.Force)...)
	}
	g.failShortfalls()
	return g.failures, notes
}

// failRun adds a failure of a label or of the whole run, which goes before those of single groups.
func (g *Gates) failRun(code finding.Code, name, format string, args ...any) {
	g.failures.AddGradedf(1, code, name, format, args...)
}
