package gate

import (
	"fmt"
	"slices"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
	"plabatch/internal/model/modelfile"
)

// replace lets the failed classifiers make way for their predecessors, if --partial allows that.
func (g *Gates) replace(failed []*suspect) bool {
	groups, failing := map[string]bool{}, 0
	for _, s := range failed {
		if name := g.plan.ClassifierName(s.Group, ""); !groups[name] && !s.tainted {
			groups[name], failing = true, failing+1
		}
	}
	all := max(len(g.groups), failing)
	if float64(failing) > *g.Partial*float64(all)+rounding || failing == all {
		g.failRun(finding.Rejected, "", "--partial %v: %d of %d groups fail", *g.Partial, failing, all)
		return false
	}
	var replaced []Replacement
	for _, s := range failed {
		r := Replacement{Name: s.Name, Reason: s.faults[0].reason}
		if g.previous != nil {
			r.Earlier = g.matcher.Earlier(s.Group, s.Label)
		}
		if r.Earlier != nil {
			earlier := g.previous.Of(r.Earlier)
			err := g.plan.CanKeep(earlier)
			if gone := absent(earlier.Columns.Features, g.plan.Columns.Features); err == nil && gone != nil {
				err = fmt.Errorf("it needs %s", finding.Quoted(gone))
			}
			if err != nil {
				g.failRun(finding.Rejected, s.Name, "--partial cannot keep its earlier classifier, since %v", err)
				return false
			}
		}
		replaced = append(replaced, r)
	}
	g.Replaced = replaced
	return true
}

// Apply puts the earlier classifiers in the place of those that failed, and returns the stale ones.
func (d *Decision) Apply(today, previous *model.File) (stale finding.List) {
	failed := map[string]bool{}
	for _, r := range d.Replaced {
		failed[r.Name] = true
	}
	today.Classifiers = slices.DeleteFunc(today.Classifiers, func(c *model.Classifier) bool { return failed[c.Name] })
	for _, r := range d.Replaced {
		if r.Earlier == nil {
			today.Withheld = append(today.Withheld, r.Name)
			continue
		}
		runs := int64(1)
		if r.Earlier.Stale != nil {
			runs += r.Earlier.Stale.Runs
		}
		today.Classifiers = append(today.Classifiers, today.AddStale(previous.Footer, r.Earlier, r.Reason, runs))
		stale.AddGradedf(float64(runs), finding.Stale, r.Name, "%s", r.Reason)
	}
	slices.Sort(today.Withheld)
	modelfile.SortClassifiers(today.Footer, today.Classifiers)
	return stale
}
