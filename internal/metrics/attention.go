package metrics

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
)

// maxRepeats is how many classifiers may each be listed for one cause. Any more are listed as one.
const maxRepeats = 10

// smallGroupRows is the number of training rows under which pooling a group may help it.
const smallGroupRows = 500

// Attention gathers the concerns of a run's classifiers, in memory that follows the number of columns.
type Attention struct {
	causes  []*cause
	indices map[causeKey]*cause
	// evaluated counts the classifiers with enough rows to compare with a baseline, and unremarked those of them
	// that do not beat it, but have no concern for that. small counts those of the latter with few training rows.
	evaluated, unremarked, small int64
	lostClass                    map[string]bool // the labels for which a classifier has that concern
}

type causeKey struct {
	kind   Kind
	leak   model.LeakKind
	column string
}

// cause is the concerns that call for the same action.
type cause struct {
	count    int64
	first    []namedConcern
	severest namedConcern
}

type namedConcern struct {
	Concern
	classifier string
}

// Add takes in a classifier. One that failed is for the caller to report.
func (a *Attention) Add(footer *model.Footer, c *model.Classifier) {
	if c.Failed() != nil {
		return
	}
	remarked := false
	for _, concern := range Concerns(footer, c) {
		key := causeKey{kind: concern.Kind}
		if concern.Leak != nil {
			key.leak, key.column = concern.Leak.Kind, concern.Leak.Column
		}
		a.causeOf(key).add(namedConcern{concern, c.Name})
		remarked = remarked || concern.Kind != Leak
		if concern.Kind == LostClass {
			a.lostClass[footer.Columns.Labels[c.Label].Name] = true
		}
	}
	if baselineTest, enough := testBaseline(footer, c.Evaluation); enough {
		a.evaluated++
		if !remarked && !baselineTest.beatsBaseline() {
			a.unremarked++
			a.small += int64(oneIf(c.Models[0].Rows < smallGroupRows))
		}
	}
}

func (a *Attention) causeOf(key causeKey) *cause {
	if a.indices == nil {
		a.indices, a.lostClass = map[causeKey]*cause{}, map[string]bool{}
	}
	if a.indices[key] == nil {
		a.indices[key] = new(cause)
		a.causes = append(a.causes, a.indices[key])
	}
	return a.indices[key]
}

func (c *cause) add(concern namedConcern) {
	c.count++
	if c.count <= maxRepeats {
		c.first = append(c.first, concern)
	}
	if c.count == 1 || concern.Weight > c.severest.Weight {
		c.severest = concern
	}
}

// AddTo lists the concerns of the classifiers, and those of each label over all its groups.
func (a *Attention) AddTo(list *finding.List, labels []Metrics) {
	for _, label := range labels {
		for _, concern := range label.LostInAllGroups() {
			if !a.lostClass[label.Label] {
				list.AddGradedf(concern.Severity(), label.Label, "in every group, %s", concern.Reason)
			}
		}
	}
	for _, c := range a.causes {
		if c.count > maxRepeats {
			list.AddGradedf(c.severest.Severity(), c.severest.classifier, "%s; likewise for %s other classifiers", c.severest.Reason, humanize.Comma(c.count-1))
			continue
		}
		for _, each := range c.first {
			list.AddGradedf(each.Severity(), each.classifier, "%s", each.Reason)
		}
	}
}

// Note says how many classifiers do not beat their baselines without cause for alarm. It is empty if few.
func (a *Attention) Note() string {
	if a.unremarked == 0 || a.unremarked < a.evaluated/10 {
		return ""
	}
	remedy := "use their scores, or --class-weight balanced"
	if a.small > 0 {
		remedy = fmt.Sprintf("%s of them have under %d training rows, and --fallback can pool those", humanize.Comma(a.small), smallGroupRows)
	}
	return fmt.Sprintf("%s of %s classifiers do not beat their baselines; %s", humanize.Comma(a.unremarked), humanize.Comma(a.evaluated), remedy)
}
