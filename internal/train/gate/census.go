package gate

import (
	"slices"
	"strconv"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
)

// Census counts a run's classes and missing values, over all its groups.
type Census struct {
	footer *model.Footer
	labels []labelCensus
}

type labelCensus struct {
	classRows []int64 // training rows
	rest      int64   // of the classes that no model names
	rows      int64   // of every kind, in which the missing values were counted
	missing   map[string]int64
}

// NewCensus returns an empty census of a run.
func NewCensus(footer *model.Footer) *Census {
	c := &Census{footer: footer}
	for _, label := range footer.Columns.Labels {
		c.labels = append(c.labels, labelCensus{classRows: make([]int64, len(label.Values)), missing: map[string]int64{}})
	}
	return c
}

// Add counts a classifier. A fallback, which comes last, has counted the rows of all the others.
func (c *Census) Add(classifier *model.Classifier) {
	l, profile := &c.labels[classifier.Label], classifier.Profile
	if classifier.Fallback && len(classifier.Models) > 0 {
		clear(l.classRows)
		l.rest = 0
	}
	rows, rest := c.footer.ClassRows(classifier)
	for class, count := range rows {
		l.classRows[class] += count
	}
	if l.rest += rest; profile == nil {
		return
	}
	if classifier.Fallback {
		clear(l.missing)
		l.rows = 0
	}
	l.rows += profile.Rows
	for _, missing := range profile.Missing {
		l.missing[missing.Column] += missing.Rows
	}
}

func (l *labelCensus) trainingRows() int64 {
	rows := l.rest
	for _, count := range l.classRows {
		rows += count
	}
	return rows
}

// collapsed reports whether now/nowRows is under a tenth of before/beforeRows, by more than chance explains
// when so many shares are tested.
func collapsed(before, beforeRows, now, nowRows int64, shares int) bool {
	if beforeRows == 0 || nowRows == 0 || 10*float64(now)/float64(nowRows) >= float64(before)/float64(beforeRows) {
		return false
	}
	// If the share is as it was, each of its rows is one of today's with this chance.
	chance := atMost(float64(now), float64(now+before), float64(nowRows)/float64(nowRows+beforeRows))
	return chance*float64(shares) < falseAlarms
}

// checkCensus fails a run in which a class has all but vanished, or a feature has gone null.
func (g *Gates) checkCensus() {
	nulled := map[string]bool{}
	for label, column := range g.plan.Columns.Labels {
		earlier, indices := g.matcher.Label(label)
		if earlier < 0 {
			continue
		}
		before, now := &g.previous.Census.labels[earlier], &g.census.labels[label]
		if g.previous.Shard == g.plan.Shard && g.plan.IsWhole(label) {
			g.checkClasses(column.Name, g.previous.Columns.Labels[earlier].Values, before, now, indices)
		}
		for _, feature := range g.previous.Columns.Features {
			had, has := before.rows-before.missing[feature.Name], now.rows-now.missing[feature.Name]
			if !nulled[feature.Name] && collapsed(had, before.rows, has, now.rows, len(g.previous.Columns.Features)) {
				nulled[feature.Name] = true
				g.failRun(finding.DataChanged, "", "the feature %q is now mostly missing: it has a value in %d of %d rows, and had one in %d of %d; accept that with --force",
					feature.Name, has, now.rows, had, before.rows)
			}
		}
	}
}

// checkClasses compares a label's classes. indices gives the earlier index of each of today's.
func (g *Gates) checkClasses(label string, classes []string, before, now *labelCensus, indices []uint16) {
	// A class that today's models do not name may be any part of their rest.
	today := slices.Repeat([]int64{now.rest}, len(classes))
	for class, index := range indices {
		switch {
		case index == dataset.UnseenClass:
		case now.classRows[class] > 0:
			today[index] = now.classRows[class]
		case class == g.plan.Positive(g.plan.LabelIndex(label)):
			today[index] = 0
		}
	}
	beforeRows, nowRows := before.trainingRows(), now.trainingRows()
	const vanished = "%s has all but vanished: it has %d of %d training rows, and had %d of %d; accept that with --force"
	for class, rows := range before.classRows {
		if collapsed(rows, beforeRows, today[class], nowRows, len(classes)) {
			g.failRun(finding.DataChanged, label, vanished, "the class "+strconv.Quote(classes[class]), today[class], nowRows, rows, beforeRows)
		}
	}
	if rest := nowRows - slices.Max(now.classRows); collapsed(before.rest, beforeRows, rest, nowRows, len(classes)) {
		g.failRun(finding.DataChanged, label, vanished, "every class but one", rest, nowRows, before.rest, beforeRows)
	}
}
