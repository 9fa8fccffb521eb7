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
	causes []*cause
	places map[causeKey]*cause
	// judged counts the classifiers with enough rows to compare with a baseline, and unremarked those of them
	// that do not beat it, but have no concern for that. small counts those of the latter with few training rows.
	judged, unremarked, small int64
	lostClass                 map[string]bool // the labels for which a classifier has that concern
}

type causeKey struct {
	kind   Kind
	leak   model.LeakKind
	column string
}

// cause is the concerns that call for the same action.
type cause struct {
	count   int64
	first   []namedConcern
	gravest namedConcern
}

type namedConcern struct {
	Concern
	classifier string
}

// Add takes in a classifier. One that failed is for the caller to report.
func (a *Attention) Add(footer *model.Footer, name string, records model.Records) {
	if records.Failed() != nil {
		return
	}
	remarked := false
	for _, concern := range Concerns(footer, records) {
		key := causeKey{kind: concern.Kind}
		if concern.Leak != nil {
			key.leak, key.column = concern.Leak.Kind, concern.Leak.Column
		}
		a.causeOf(key).add(namedConcern{concern, name})
		remarked = remarked || concern.Kind != Leak
		if concern.Kind == LostClass {
			a.lostClass[records[0].Label] = true
		}
	}
	if standing, enough := standingOf(footer, records.Lead().Evaluation); enough {
		a.judged++
		if !remarked && !standing.beatsBaseline() {
			a.unremarked++
			a.small += int64(oneIf(records[0].Rows < smallGroupRows))
		}
	}
}

func (a *Attention) causeOf(key causeKey) *cause {
	if a.places == nil {
		a.places, a.lostClass = map[causeKey]*cause{}, map[string]bool{}
	}
	if a.places[key] == nil {
		a.places[key] = new(cause)
		a.causes = append(a.causes, a.places[key])
	}
	return a.places[key]
}

func (c *cause) add(concern namedConcern) {
	c.count++
	if c.count <= maxRepeats {
		c.first = append(c.first, concern)
	}
	if c.count == 1 || concern.Weight > c.gravest.Weight {
		c.gravest = concern
	}
}

// AddTo lists the concerns of the classifiers, and those of each label over all its groups.
func (a *Attention) AddTo(list *finding.List, labels []Figures) {
	for _, label := range labels {
		for _, concern := range label.LostInAllGroups() {
			if !a.lostClass[label.Label] {
				list.AddGradedf(concern.Gravity(), label.Label, "in every group, %s", concern.Reason)
			}
		}
	}
	for _, c := range a.causes {
		if c.count > maxRepeats {
			list.AddGradedf(c.gravest.Gravity(), c.gravest.classifier, "%s; likewise for %s other classifiers", c.gravest.Reason, humanize.Comma(c.count-1))
			continue
		}
		for _, each := range c.first {
			list.AddGradedf(each.Gravity(), each.classifier, "%s", each.Reason)
		}
	}
}

// Note says how many classifiers do not beat their baselines without cause for alarm. It is empty if few.
func (a *Attention) Note() string {
	if a.unremarked == 0 || a.unremarked < a.judged/10 {
		return ""
	}
	remedy := "use their scores, or --class-weight balanced"
	if a.small > 0 {
		remedy = fmt.Sprintf("%s of them have under %d training rows, and --fallback can pool those", humanize.Comma(a.small), smallGroupRows)
	}
	return fmt.Sprintf("%s of %s classifiers do not beat their baselines; %s", humanize.Comma(a.unremarked), humanize.Comma(a.judged), remedy)
}
