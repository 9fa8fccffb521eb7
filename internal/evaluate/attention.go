package evaluate

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"plabatch/internal/finding"
	"plabatch/internal/model"
)

// maxRepeats is how many classifiers may each be listed for one cause. Any more are listed as one.
const maxRepeats = 10

// Attention gathers the concerns of a run's classifiers, in memory that follows the number of columns.
type Attention struct {
	causes []*cause
	places map[causeKey]*cause
	// judged counts the classifiers with enough rows to compare with a baseline, and unremarked those of them
	// that do not beat it, but have no concern for that.
	judged, unremarked int64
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
	atBaseline := false
	for _, concern := range Concerns(footer, records) {
		key := causeKey{kind: concern.Kind}
		if concern.Leak != nil {
			key.leak, key.column = concern.Leak.Kind, concern.Leak.Column
		}
		a.causeOf(key).add(namedConcern{concern, name})
		atBaseline = atBaseline || concern.Kind == AtBaseline
	}
	if standing, enough := standingOf(footer, records.Lead().Evaluation); enough {
		a.judged++
		if !atBaseline && !standing.beatsBaseline() {
			a.unremarked++
		}
	}
}

func (a *Attention) causeOf(key causeKey) *cause {
	if a.places == nil {
		a.places = map[causeKey]*cause{}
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

// AddTo lists the concerns.
func (a *Attention) AddTo(list *finding.List) {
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
	return fmt.Sprintf("%s of %s classifiers do not beat their baselines, as is usual in small or lopsided groups; "+
		"--fallback pools the small ones", humanize.Comma(a.unremarked), humanize.Comma(a.judged))
}
