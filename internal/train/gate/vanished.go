package gate

import (
	"fmt"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/metrics"
)

// vanishing is the groups of a label that had classifiers and now have none.
type vanishing struct {
	groups    finding.Names
	rows, all int64 // of the previous training rows
}

// vanishedGroups returns what has vanished of each of the previous labels.
func (g *Gates) vanishedGroups() []vanishing {
	byLabel := make([]vanishing, len(g.previous.Columns.Labels))
	for _, c := range g.previous.Classifiers {
		l, rows := &byLabel[c.Label], g.previous.TrainingRows(c)
		if c.Fallback { // it comes last, and has the rows of the small groups too
			l.all = rows
			continue
		}
		l.all += rows
		if !g.served[c.Name] {
			l.groups.Add(g.previous.GroupName(c.File, c.Key))
			l.rows += rows
		}
	}
	return byLabel
}

// checkVanished names the groups that have vanished. They fail --max-regression if they held more than its
// share of a label's rows.
func (g *Gates) checkVanished(force bool) (notes []string) {
	if !g.previous.Grouped() || g.previous.Shard != g.plan.Shard {
		return nil
	}
	for label, l := range g.vanishedGroups() {
		name := g.previous.Columns.Labels[label].Name
		if l.groups.Count == 0 || g.plan.LabelIndex(name) < 0 {
			continue
		}
		share := float64(l.rows) / float64(max(l.all, 1))
		text := fmt.Sprintf("the groups that held %s of the previous training rows have vanished: %s", metrics.Percent(share), l.groups)
		if g.MaxRegression != nil && !force && share > *g.MaxRegression+rounding {
			g.failRun(finding.MaxRegression, name, "--max-regression %v: %s; accept that with --force", *g.MaxRegression, text)
		} else {
			notes = append(notes, name+": "+text)
		}
	}
	return notes
}
