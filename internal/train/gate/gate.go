// Package gate decides whether a run's models may replace those that are published.
package gate

import (
	"cmp"
	"fmt"
	"slices"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
	"plabatch/internal/train/plan"
	"plabatch/internal/train/reuse"
)

// Limits are the gates that the user chooses.
type Limits struct {
	RequireSeparable           bool
	MinAccuracy, MaxRegression *float64
	// Partial is the share of the groups that may fail, and keep their earlier classifiers.
	Partial *float64
}

// Consent says which of the changes from the previous models the user has asked for.
type Consent struct {
	Force                       bool // all
	NamedFeatures, NamedClasses bool
}

// Gates follows a run's classifiers, and says at the end why the run fails, if it does.
type Gates struct {
	Limits
	consent  Consent
	plan     *plan.Plan
	previous *Previous // or nil
	matcher  *reuse.Matcher
	counter  counter

	labels []subject        // each over the classifiers that have been accepted
	totals []*metrics.Total // likewise, under Partial
	// suspects would fail if they were the only group. Whether they do depends on how many there are.
	suspects    []*suspect
	classifiers int
	served      map[string]bool // the previous names of today's classifiers
	groups      map[string]bool // today's and the vanished, under Partial
	newRows     []float64       // by label, of the groups that had no classifier
	Decision
}

// subject is what the gates test: a classifier, or a label over its groups. Either census may be nil.
type subject struct {
	now, before *census
	vanished    float64 // of the rows before, those of groups that are gone
	Comparison
}

// suspect is a classifier with its faults. It has no models if its group has vanished, or is left to the fallback.
type suspect struct {
	*model.Classifier
	subject
	faults  faults
	tainted bool // its only fault is that of other groups
}

// Decision is what the gates conclude.
type Decision struct {
	Failures finding.List
	Notes    []string
	// Replaced has the classifiers that must make way under Partial, and Evaluation the metrics of the others.
	Replaced   []Replacement
	Evaluation []metrics.Metrics
}

// Replacement is a classifier that failed a gate, and the earlier one that takes its place, if any.
type Replacement struct {
	Name, Reason string
	Earlier      *model.Classifier
}

// New returns the gates of a run.
func New(p *plan.Plan, limits Limits, consent Consent, previous *Previous) *Gates {
	g := &Gates{
		Limits: limits, consent: consent, plan: p, previous: previous, counter: counter{today: p.Footer}, served: map[string]bool{}, groups: map[string]bool{},
		labels: make([]subject, len(p.Columns.Labels)), newRows: make([]float64, len(p.Columns.Labels)), totals: metrics.NewTotals(p.Footer, p.On()),
	}
	if previous != nil {
		g.matcher = reuse.NewMatcher(p, previous.File)
	}
	return g
}

// comparesData reports whether today's rows should be like the previous ones.
func (g *Gates) comparesData() bool {
	sameColumn := func(a, b feature.Condition) bool { return a.Column == b.Column }
	return g.previous != nil && !g.consent.Force && slices.EqualFunc(g.previous.Columns.Where, g.plan.Columns.Where, sameColumn)
}

// earlierLabel returns the previous index of a label whose data is compared, or else -1.
func (g *Gates) earlierLabel(label int) (index int) {
	if index = -1; g.comparesData() {
		index, _ = g.matcher.Label(label)
	}
	return index
}

// Add takes each finished classifier, one at a time.
func (g *Gates) Add(c *model.Classifier, dropped int64, comparison Comparison) {
	s := suspect{Classifier: c, subject: subject{Comparison: comparison}}
	if g.previous != nil && (len(c.Models) > 0 || c.Profile != nil) {
		name := g.matcher.EarlierName(c.Group, c.Label)
		// A group that has no rows to train on and no fallback has vanished.
		if g.served[name] = len(c.Models) > 0 || g.plan.Settings.Fallback > 0; g.served[name] && g.comparesData() {
			before, known := g.previous.groups[name]
			s.now, s.before = g.counter.count(g.plan.Footer, c, dropped), before.census
			if !known && !c.Fallback {
				g.newRows[c.Label] += s.now.rows
			}
		}
	}
	if len(c.Models) > 0 {
		g.classifiers++
	}
	if g.Partial != nil && (len(c.Models) > 0 || s.before != nil) {
		g.groups[g.plan.ClassifierName(c.Group, "")] = true
	}
	if failed := c.Failed(); failed != nil && g.Partial != nil {
		s.faults.add(finding.FailedModel, 0, "%s", failed.Message)
	}
	for _, m := range c.Models {
		if g.RequireSeparable && m.Best && m.Verdict != model.Separable && m.Verdict != model.Failed {
			s.faults = append(s.faults, fault{model: m.Name, code: finding.NotSeparable, reason: fmt.Sprint("--require separable: it is ", m.Verdict)})
		}
	}
	if g.plan.Grouped() && c.Failed() == nil {
		g.checkGroupAccuracy(&s.faults, c.Evaluation)
		g.checkDrift(&s.faults, c.Label, s.subject)
		g.checkRegression(&s.faults, s.Comparison, false)
	}
	if len(s.faults) == 0 && !c.Fallback {
		g.accept(&s)
	} else {
		g.suspects = append(g.suspects, new(s))
	}
}

// accept counts a classifier towards its label.
func (g *Gates) accept(s *suspect) {
	label := &g.labels[s.Label]
	if label.Add(s.Comparison); g.Partial != nil {
		g.totals[s.Label].Add(s.Classifier)
	}
	if !s.Fallback { // it has the rows of the others
		label.now, label.before = label.now.plus(s.now), label.before.plus(s.before)
		label.vanished += s.vanished
	}
}

// Close decides, given the metrics of all the classifiers.
func (g *Gates) Close(evaluation []metrics.Metrics) Decision {
	if g.Evaluation = evaluation; g.previous != nil && !g.consent.Force {
		g.checkFeatures()
		g.checkKinds()
		g.checkChoices()
		g.checkLabels()
	}
	g.findVanished()
	failed := g.confirmSuspects()
	if g.Partial != nil && len(failed) > 0 && g.replace(failed) {
		g.Evaluation = metrics.OfTotals(g.totals)
	} else {
		for _, s := range failed {
			g.accept(s)
		}
	}
	g.checkAccuracy()
	for index, label := range g.labels {
		var found faults
		if earlier := g.earlierLabel(index); earlier >= 0 && g.previous.Shard == g.plan.Shard {
			label.before = label.before.plus(g.previous.others[earlier])
			g.checkDrift(&found, index, label)
			g.checkVanished(&found, label)
		}
		g.checkRegression(&found, label.Comparison, true)
		for _, f := range found.confirmed(len(g.labels)) {
			g.failRun(f.code, g.plan.Columns.Labels[index].Name, "%s", f.reason)
		}
	}
	g.noteComparisons()
	if g.Replaced != nil && g.Failures.Count == 0 {
		return g.Decision
	}
	g.Replaced, g.Evaluation = nil, evaluation
	for _, s := range failed {
		for _, f := range s.faults {
			g.Failures.AddGradedf(-f.chance, f.code, cmp.Or(f.model, s.Name), "%s", f.reason)
		}
	}
	return g.Decision
}

// confirmSuspects returns those with a fault that chance cannot explain, given the groups of all shards. It accepts the rest.
func (g *Gates) confirmSuspects() (failed []*suspect) {
	tests := max(g.classifiers, len(g.suspects)) * max(g.plan.Shard.Count, 1)
	for _, s := range g.suspects {
		s.faults = s.faults.confirmed(tests)
		// A fallback comes after the groups whose rows it shares.
		if s.Fallback && len(s.faults) == 0 && g.Partial != nil && g.previous != nil && g.matcher.Earlier(s.Group, s.Label) != nil &&
			slices.ContainsFunc(failed, func(other *suspect) bool { return other.Label == s.Label }) {
			s.faults, s.tainted = faults{{code: finding.DataChanged, reason: "it was trained on the rows of groups that fail"}}, true
		}
		if len(s.faults) > 0 {
			failed = append(failed, s)
		} else {
			g.accept(s)
		}
	}
	return failed
}

// failRun adds a failure of a label or of the whole run, which goes before those of single groups.
func (g *Gates) failRun(code finding.Code, name, format string, args ...any) {
	g.Failures.AddGradedf(1, code, name, format, args...)
}

const inaccurate = "--min-accuracy %v: its accuracy is %.4f on %d %s"

func (g *Gates) checkGroupAccuracy(found *faults, e *model.Evaluation) {
	if e == nil || g.MinAccuracy == nil {
		return
	} else if accuracy, rows := e.Accuracy(), e.EffectiveRows(); accuracy < *g.MinAccuracy-rounding {
		found.add(finding.MinAccuracy, atMost(accuracy*rows, rows, *g.MinAccuracy), inaccurate, *g.MinAccuracy, accuracy, e.Rows, e.On.Rows())
	}
}

// checkAccuracy holds each label to --min-accuracy strictly.
func (g *Gates) checkAccuracy() {
	for _, f := range g.Evaluation {
		switch {
		case g.MinAccuracy == nil:
		case f.Accuracy == nil && g.plan.Shard.Count <= 1:
			g.failRun(finding.MinAccuracy, f.Label, "--min-accuracy %v: it has no %s to be evaluated on", *g.MinAccuracy, f.On.Rows())
		case f.Accuracy != nil && *f.Accuracy < *g.MinAccuracy-rounding:
			g.failRun(finding.MinAccuracy, f.Label, inaccurate, *g.MinAccuracy, *f.Accuracy, f.Rows, f.On.Rows())
		}
	}
}
