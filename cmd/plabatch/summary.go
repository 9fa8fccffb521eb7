package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"plabatch/internal/feature"
	"plabatch/internal/sched"
)

func columnNames(columns []feature.Column) (names []string) {
	for _, column := range columns {
		switch unit := column.Traits().Unit; {
		case unit != "":
			names = append(names, fmt.Sprintf("%s (%s)", column.Name, count(column.Width(), unit)))
		case column.Length > 0 && !column.IsListElement():
			names = append(names, fmt.Sprintf("%s[%d]", column.Name, column.Length))
		case column.Values != nil && !column.IsListElement():
			names = append(names, fmt.Sprintf("%s (%s)", column.Name, listed(column.Values, 4)))
		default:
			names = append(names, column.Name)
		}
	}
	return names
}

func whyIgnored(item feature.Ignored) string {
	return strings.TrimSuffix(item.Why+"; "+item.Remedy, "; ")
}

func ignoredNames(ignored []feature.Ignored) (names []string) {
	for _, item := range ignored {
		names = append(names, fmt.Sprintf("%s (%s)", item.Name, whyIgnored(item)))
	}
	return names
}

// printInput says what was read, naming up to most columns in each role.
func (o *outcome) printInput(to io.Writer, most int) {
	rows := count(o.Rows, "row") + " from " + count(o.Files, "file")
	if len(o.Columns.Where) > 0 {
		rows += ", after --where left out " + humanize.Comma(o.Filtered)
	} else if o.Filtered > 0 {
		rows += ", besides " + count(o.Filtered, "empty row")
	}
	if o.Dropped+o.HeldOut > 0 {
		rows += fmt.Sprintf(": %s used, %s held out, %s dropped",
			humanize.Comma(o.Rows-o.Dropped-o.HeldOut), humanize.Comma(o.HeldOut), humanize.Comma(o.Dropped))
	}
	printRow(to, "input", "%s", rows)
	role := func(heading string, names []string) {
		if len(names) > 0 {
			printRow(to, heading, "%s", listed(names, most))
		}
	}
	role("skipped", ignoredNames(o.SkippedFiles))
	printRow(to, "features", "%s: %s", humanize.Comma(int64(o.Terms)), listed(columnNames(o.Columns.Features), most))
	if len(o.Filled) > 0 {
		printRow(to, "filled", "missing values in %s", byColumn(o.Filled))
	}
	role("label", columnNames(o.Columns.Labels))
	role("by", columnNames(o.Columns.By))
	if o.PooledGroups > 0 {
		printRow(to, "fallback", "serves %s with under %s", count(o.PooledGroups, "group"), count(o.job.Settings.Fallback, "training row"))
	}
	if id := o.Columns.ID; id != nil {
		role("id", []string{id.Name})
	}
	if weight := o.Columns.Weight; weight != nil {
		role("weight", []string{weight.Name})
	}
	unremarkable := slices.DeleteFunc(slices.Clone(o.Columns.Ignored), func(item feature.Ignored) bool { return item.Notable })
	role("ignored", ignoredNames(unremarkable))
	for _, item := range o.Columns.Ignored {
		if item.Notable {
			printRow(to, "left out", "%s: %s", shortened(item.Name), whyIgnored(item))
		}
	}
}

func (o *outcome) printNotes(to io.Writer) {
	for _, note := range o.Notes {
		if note != o.Overfit {
			printRow(to, "note", "%s", note)
		}
	}
}

func (o *outcome) printPlan(to io.Writer) {
	o.printInput(to, many)
	printRow(to, "models", "%s planned", humanize.Comma(o.Models))
	printFindings(to, o.Planned, many)
	if o.Failed.Count > 0 {
		printRow(to, "failing", "%s", count(o.Failed.Count, "model"))
		printFindings(to, o.Failed, many)
	}
	o.printNotes(to)
}

func (o *outcome) printSummary(to io.Writer) {
	o.printInput(to, 8)
	models := humanize.Comma(o.Models)
	if o.Classifiers < o.Models {
		models += " in " + count(o.Classifiers, "classifier")
	}
	if o.Reused > 0 {
		models += fmt.Sprintf(" (%s trained, %s reused)", humanize.Comma(o.Trained), humanize.Comma(o.Reused))
	}
	printRow(to, "models", "%s", strings.TrimSuffix(models+": "+formatVerdicts(o.Verdicts), ": "))
	if len(o.Conflicts) > 0 {
		printRow(to, "conflicts", "%s", listed(o.Conflicts, shownFindings))
	}
	printQuality(to, o.Evaluation, shownFindings)
	if o.Overfit != "" {
		printRow(to, "caution", "%s", o.Overfit)
	}
	printAttention(to, o.Suspicious, shownFindings)
	if o.Stale.Count > 0 {
		printRow(to, "stale", "%s kept from earlier runs, and left out of the metrics", count(o.Stale.Count, "classifier"))
		printFindings(to, o.Stale, shownFindings)
	}
	if o.Withheld.Count > 0 {
		printRow(to, "withheld", "%s with no earlier one to keep", count(o.Withheld.Count, "classifier"))
		printFindings(to, o.Withheld, shownFindings)
	}
	o.printNotes(to)
	if o.spilled > 0 {
		printRow(to, "note", "%s did not fit in memory and was spilled to disk", humanize.IBytes(uint64(o.spilled)))
	}
	var stages []string
	for stage, name := range sched.StageNames {
		stages = append(stages, name+" "+brief(o.progress.Time(sched.Stage(stage))))
	}
	printRow(to, "time", "%s on %s (%s)", brief(o.elapsed), o.kernel, strings.Join(stages, ", "))
	if o.Published() && o.job.Stream == nil {
		printRow(to, "wrote", "%s", o.job.Out)
	}
}
