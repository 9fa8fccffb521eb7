package metrics

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize"

	"plabatch/internal/model"
)

// baselineTest is how a classifier compares with its baseline.
type baselineTest struct {
	*model.Evaluation
	balanced bool // the figures are mean recalls, as the classes were balanced for training
	// deviation is the standard deviation that accuracy less baseline would have if neither were better.
	accuracy, baseline, deviation float64
	// skill is at least the classifier's true AUC, as a rule. With more classes it is the mean recall on that scale.
	skill float64
}

// testBaseline reports false if there are too few rows or classes to compare on.
func testBaseline(footer *model.Footer, e *model.Evaluation) (s baselineTest, enough bool) {
	if e == nil || e.Rows == 0 || e.EffectiveRows() < minBaselineRows {
		return s, false
	}
	recalls, rows := e.Recalls(), e.EffectiveRows()
	all, right, baseline := e.Weights()
	s = baselineTest{Evaluation: e, balanced: footer.Settings.ClassWeight == model.Balanced, accuracy: right / all, baseline: baseline / all}
	// Only the rows on which the two differ are evidence, as in McNemar's test.
	var differing, inverses float64
	for _, class := range recalls {
		inverses += all / (class.Weight * rows)
		if class.Class == e.Majority {
			differing += class.Weight - class.Right
		} else {
			differing += class.Right
		}
	}
	s.deviation = math.Sqrt(differing / all / rows)
	chance := 1 / float64(len(recalls))
	recallDeviation := chance * math.Sqrt(chance*(1-chance)*inverses)
	if s.balanced {
		s.accuracy, s.baseline, s.deviation = e.BalancedAccuracy(), chance, recallDeviation
	}
	deviations := 1.5
	if e.On == model.OnTraining { // where the figures are too high as it is
		deviations = 1
	} else if footer.Grouped() {
		deviations = 3
	}
	s.skill = e.AUC + deviations*math.Sqrt(inverses/12)
	if math.IsNaN(e.AUC) {
		s.skill = 0.5 + (e.BalancedAccuracy()+deviations*recallDeviation-chance)/(1-chance)/2
	}
	return s, len(recalls) > 1
}

func (s baselineTest) beatsBaseline() bool { return s.accuracy > s.baseline }

// minSkill is the AUC under which a classifier has learnt nothing of use.
const minSkill = 0.6

// alarms reports whether the classifier is no better than its baseline. Of many groups some always are, so
// for a group there must be evidence that it is worse, or has learnt nothing.
func (s baselineTest) alarms(grouped bool) bool {
	switch gain := s.accuracy - s.baseline; {
	case s.skill < minSkill && gain <= 2*s.deviation:
		return true
	case grouped:
		return gain < -4*s.deviation
	default:
		return gain <= 0
	}
}

func (s baselineTest) describe() string {
	text, metric := "no better than its baseline", ""
	if s.beatsBaseline() {
		text += ", allowing for chance"
	}
	if s.balanced {
		metric = "a balanced accuracy of "
	}
	text = fmt.Sprintf("%s: %s%s against %s on %s %s", text, metric, Percent(s.accuracy), Percent(s.baseline), humanize.Comma(s.Rows), s.On.Rows())
	if !math.IsNaN(s.AUC) {
		text += fmt.Sprintf(", with an AUC of %.2f", s.AUC)
	}
	return text
}
