package metrics

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/gonum/floats"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
)

// Kind is a reason to act on a classifier. The gravest comes first.
type Kind int

// The kinds of concern.
const (
	Failed Kind = iota
	Leak
	AtBaseline
	LostClass
)

// Concern is something that a person should act on.
type Concern struct {
	Kind   Kind
	Reason string
	// Weight orders the concerns of one kind, the heaviest first.
	Weight float64
	Leak   *model.Leak // if that is its kind
}

// Under these many rows, chance explains a classifier that is no better than its baseline, or that
// recalls none of a class. A group is one of many, so its class needs more.
const minBaselineRows, minLostRows, minLostInGroup = 30, 10, 30

// Concerns returns a classifier's concerns, the gravest first.
func Concerns(footer *model.Footer, c *model.Classifier) (concerns []Concern) {
	if failed := c.Failed(); failed != nil {
		return []Concern{{Kind: Failed, Reason: failed.Message, Weight: float64(failed.Rows)}}
	}
	classes := footer.Classes(c)
	if c.Profile != nil {
		for i := range c.Profile.Leaks {
			concerns = append(concerns, leakConcern(&c.Profile.Leaks[i], classes))
		}
	}
	e := c.Evaluation
	if e == nil || e.Rows == 0 {
		return concerns
	}
	if baselineTest, enough := testBaseline(footer, e); enough && baselineTest.alarms(footer.Grouped()) {
		return append(concerns, Concern{Kind: AtBaseline, Reason: baselineTest.describe(), Weight: e.EffectiveRows()})
	}
	return appendLostClasses(concerns, footer.Grouped(), e, classes)
}

func leakConcern(l *model.Leak, classes []string) Concern {
	class := "of another class than the positive one"
	if l.Class >= 0 && l.Class < int64(len(classes)) {
		class = fmt.Sprintf("%.100q", classes[l.Class])
	}
	counts := fmt.Sprintf("%s of the %s rows where %.200s are %s, against %s of the other %s",
		humanize.Comma(l.Hits), humanize.Comma(l.Rows), l.Rule, class, humanize.Comma(l.OtherHits), humanize.Comma(l.OtherRows))
	decides := "nearly decides the label, which is often a leak"
	if l.Hits == l.Rows && l.OtherHits == 0 {
		decides = strings.TrimPrefix(decides, "nearly ")
	}
	c := Concern{Kind: Leak, Leak: l, Weight: float64(l.Rows + l.OtherRows)}
	switch l.Kind {
	case model.LeakMaps:
		c.Reason = fmt.Sprintf("%q %s: %.200s alone gives the class of %s of %s rows",
			l.Column, decides, l.Rule, humanize.Comma(l.Hits), humanize.Comma(l.Rows))
	case model.LeakNull:
		c.Reason = fmt.Sprintf("whether %q has a value gives a class away, which is often a leak: %s", l.Column, counts)
	case model.LeakCounter:
		c.Reason = fmt.Sprintf("%q looks like a row counter or ID, yet predicts the label, which is often a leak: %s", l.Column, counts)
	case model.LeakOneSided:
		c.Reason = fmt.Sprintf("%q has a one-sided value: %s", l.Column, counts)
		c.Weight = float64(l.Rows)
		if l.Alike > 0 {
			c.Reason = fmt.Sprintf("%q has %s one-sided values, such as this: %s", l.Column, humanize.Comma(l.Alike+1), counts)
		}
	default:
		c.Reason = fmt.Sprintf("%q %s: %s", l.Column, decides, counts)
	}
	return c
}

func appendLostClasses(concerns []Concern, grouped bool, e *model.Evaluation, classes []string) []Concern {
	least := float64(minLostRows)
	if grouped {
		least = minLostInGroup
	}
	if e.Rows == 0 || math.Round(e.EffectiveRows()) < least {
		return concerns
	}
	all, _, _ := e.Weights()
	var lost finding.Names
	var lostRows float64
	for _, class := range e.Recalls() {
		rows := class.Weight / all * e.EffectiveRows()
		if class.Right == 0 && math.Round(rows) >= least && class.Class != model.OtherClass {
			lost.Add(classes[class.Class])
			lostRows += rows
		}
	}
	if lost.Count == 0 {
		return concerns
	}
	return append(concerns, Concern{Kind: LostClass, Reason: fmt.Sprintf("it is wrong on all the %s of %s", e.On.Rows(), lost), Weight: lostRows})
}

// LostInAllGroups returns the concern that no group finds some class, though each may have too few rows of it to tell.
func (f *Metrics) LostInAllGroups() []Concern {
	if f.groups < 2 {
		return nil
	}
	return appendLostClasses(nil, true, &f.sum, f.labelClasses)
}

// Severity orders concerns: the greater, the graver.
func (c Concern) Severity() float64 { return float64(LostClass-c.Kind) + 1 + c.Weight/(c.Weight+1) }

// Percent spells a share, and never rounds one up to 100%.
func Percent(share float64) string {
	if share < 1 {
		share = min(share, 0.999)
	}
	return fmt.Sprintf("%.1f%%", 100*share)
}

// A class is rare under rareShare of an even share, and barely recalled under poorRecall.
const rareShare, poorRecall = 0.4, 0.25

// BarelyRecalled returns the rare class with the lowest recall, if that is poor.
func (f *Metrics) BarelyRecalled() (class int, found bool) {
	lowest, all := poorRecall, floats.Sum(f.Support)
	for i, recall := range f.Recall {
		if share := f.Support[i] / all; recall < lowest && share*float64(f.Rows) >= minLostRows && share < rareShare/float64(len(f.Classes)) {
			class, found, lowest = i, true, recall
		}
	}
	return class, found
}
