package evaluate

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"plabatch/internal/finding"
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
}

// Under these many rows, chance explains a classifier that is no better than its baseline, or that
// recalls none of a class.
const leastBaselineRows, leastLostRows = 30, 10

// Concerns returns a classifier's concerns, the gravest first.
func Concerns(footer *model.Footer, records model.Records) (concerns []Concern) {
	if failed := records.Failed(); failed != nil {
		return []Concern{{Failed, failed.Message, float64(failed.Rows)}}
	}
	lead := records.Lead()
	for _, m := range records {
		if m.Best && m.SeparatingFeature != "" && !m.Underdetermined() && m.Negative.Null == (len(records) > len(footer.Settings.Sweeps())) {
			concerns = append(concerns, Concern{Leak, fmt.Sprintf("%q separates the classes alone, which is often a leak", m.SeparatingFeature), float64(m.Rows)})
			break
		}
	}
	e := lead.Evaluation
	if e == nil || e.Rows == 0 {
		return concerns
	}
	all, right, baseline := e.Weights()
	recalls, rows := e.Recalls(), e.EffectiveRows()
	if len(recalls) > 1 && rows >= leastBaselineRows {
		if footer.Settings.ClassWeight != model.Balanced && right <= baseline {
			return append(concerns, Concern{AtBaseline, fmt.Sprintf("no better than its baseline: %s against %s on %s %s",
				Percent(right/all), Percent(baseline/all), humanize.Comma(e.Rows), e.On.Rows()), rows})
		}
		if chance := 1 / float64(len(recalls)); footer.Settings.ClassWeight == model.Balanced && e.BalancedAccuracy() <= chance {
			return append(concerns, Concern{AtBaseline, fmt.Sprintf("no better than its baseline: a balanced accuracy of %s against %s on %s %s",
				Percent(e.BalancedAccuracy()), Percent(chance), humanize.Comma(e.Rows), e.On.Rows()), rows})
		}
	}
	var lost finding.Names
	var lostRows float64
	for _, class := range recalls {
		if classRows := class.Weight / all * rows; class.Right == 0 && classRows >= leastLostRows && class.Class != model.OtherClass {
			lost.Add(footer.Columns.Labels[footer.LabelIndex(lead.Label)].Values[class.Class])
			lostRows += classRows
		}
	}
	if lost.Count > 0 {
		concerns = append(concerns, Concern{LostClass, fmt.Sprintf("it is wrong on all the %s of %s", e.On.Rows(), lost), lostRows})
	}
	return concerns
}

// Gravity orders concerns: the greater, the graver.
func (c Concern) Gravity() float64 { return float64(LostClass-c.Kind) + 1 + c.Weight/(c.Weight+1) }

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
func (f *Figures) BarelyRecalled() (class int, found bool) {
	lowest := poorRecall
	for i, recall := range f.Recall {
		if recall >= lowest {
			continue
		}
		if share := f.Share(i); share*float64(f.Rows) >= leastLostRows && share < rareShare/float64(len(f.Classes)) {
			class, found, lowest = i, true, recall
		}
	}
	return class, found
}
