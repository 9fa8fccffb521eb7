package metrics

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"gonum.org/v1/gonum/floats"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/model"
)

// Kind classifies a Concern. The most severe comes first.
type Kind int

// The kinds of concern.
const (
	Failed Kind = iota
	Stale
	Leak
	AtBaseline
	LostClass
)

// Code returns the code of a finding of this kind.
func (k Kind) Code() finding.Code {
	return [...]finding.Code{finding.FailedModel, finding.Stale, finding.Leak, finding.AtBaseline, finding.LostClass}[k]
}

// Concern is a problem with a classifier that the user should act on.
type Concern struct {
	Kind   Kind
	Reason string
	// Weight orders the concerns of one kind, the heaviest first.
	Weight float64
	Leak   *model.Leak // if that is its kind
}

// With fewer rows than these, a missed baseline or a recall of zero can be chance. Groups need more, as they are
// multiple comparisons.
const minBaselineRows, minLostRows, minLostInGroup = 30, 10, 30

// Concerns returns a classifier's concerns, the most severe first.
func Concerns(footer *model.Footer, c *model.Classifier) (concerns []Concern) {
	if failed := c.Failed(); failed != nil {
		return []Concern{{Kind: Failed, Reason: failed.Message, Weight: float64(failed.Rows)}}
	}
	if s := c.Stale; s != nil {
		reason := fmt.Sprintf("stale for %s: %s", english.Plural(int(s.Runs), "run", ""), s.Reason)
		concerns = append(concerns, Concern{Kind: Stale, Reason: reason, Weight: float64(s.Runs)})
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
	if test, enough := testBaseline(footer, e); enough && test.fails(footer.Grouped()) {
		return append(concerns, Concern{Kind: AtBaseline, Reason: test.describe(), Weight: e.EffectiveRows()})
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
	minRows := float64(minLostRows)
	if grouped {
		minRows = minLostInGroup
	}
	if e.Rows == 0 || math.Round(e.EffectiveRows()) < minRows {
		return concerns
	}
	all, _, _ := e.Weights()
	var lost finding.Names
	var lostRows float64
	for _, class := range e.Recalls() {
		rows := class.Weight / all * e.EffectiveRows()
		if class.Correct == 0 && math.Round(rows) >= minRows && class.Class != model.OtherClass {
			lost.Add(classes[class.Class])
			lostRows += rows
		}
	}
	if lost.Count == 0 {
		return concerns
	}
	return append(concerns, Concern{Kind: LostClass, Reason: fmt.Sprintf("it is wrong on all the %s of %s", e.On.Rows(), lost), Weight: lostRows})
}

// LostInAllGroups reports classes with zero recall over all the groups, each of which may be too small to report them.
func (m *Metrics) LostInAllGroups() []Concern {
	if m.groups < 2 {
		return nil
	}
	return appendLostClasses(nil, true, &m.sum, m.labelClasses)
}

// Severity returns a sort key that is greater for a more severe concern.
func (c Concern) Severity() float64 { return float64(LostClass-c.Kind) + 1 + c.Weight/(c.Weight+1) }

// Percent formats a fraction as a percentage, and never rounds up to 100%.
func Percent(share float64) string {
	if share < 1 {
		share = min(share, 0.999)
	}
	return fmt.Sprintf("%.1f%%", 100*share)
}

// A class is rare if its frequency is under rareShare of the uniform one. A recall under poorRecall is poor.
const rareShare, poorRecall = 0.4, 0.25

// BarelyRecalled returns the rare class with the lowest recall, if that is poor.
func (m *Metrics) BarelyRecalled() (class int, found bool) {
	lowest, all := poorRecall, floats.Sum(m.Support)
	for i, recall := range m.Recall {
		if share := m.Support[i] / all; recall < lowest && share*float64(m.Rows) >= minLostRows && share < rareShare/float64(len(m.Classes)) {
			class, found, lowest = i, true, recall
		}
	}
	return class, found
}

// baselineTest compares a classifier with the majority-class baseline.
type baselineTest struct {
	*model.Evaluation
	balanced bool // accuracy and baseline are mean recalls, as under --class-weight balanced
	// stdErr is the standard error of accuracy - baseline if the two are equally good.
	accuracy, baseline, stdErr float64
	// maxAUC is an upper confidence bound on the AUC. For more than two classes it is the bound on mean recall,
	// rescaled.
	maxAUC float64
}

// testBaseline reports false if there are too few rows or classes to compare on.
func testBaseline(footer *model.Footer, e *model.Evaluation) (s baselineTest, enough bool) {
	if e == nil || e.Rows == 0 || e.EffectiveRows() < minBaselineRows {
		return s, false
	}
	recalls, rows := e.Recalls(), e.EffectiveRows()
	all, correct, baseline := e.Weights()
	s = baselineTest{Evaluation: e, balanced: footer.Settings.FavoursRareClasses(), accuracy: correct / all, baseline: baseline / all}
	// As in McNemar's test, only the rows on which the two disagree count.
	var discordant, inverses float64
	for _, class := range recalls {
		inverses += all / (class.Weight * rows)
		if class.Class == e.Majority {
			discordant += class.Weight - class.Correct
		} else {
			discordant += class.Correct
		}
	}
	s.stdErr = math.Sqrt(discordant / all / rows)
	chance := 1 / float64(len(recalls))
	recallStdErr := chance * math.Sqrt(chance*(1-chance)*inverses)
	if s.balanced {
		s.accuracy, s.baseline, s.stdErr = e.BalancedAccuracy(), chance, recallStdErr
	}
	z := 1.5
	if e.On == model.OnTraining { // training metrics are already optimistic
		z = 1
	} else if footer.Grouped() {
		z = 3
	}
	s.maxAUC = e.AUC + z*math.Sqrt(inverses/12)
	if math.IsNaN(e.AUC) {
		s.maxAUC = 0.5 + (e.BalancedAccuracy()+z*recallStdErr-chance)/(1-chance)/2
	}
	return s, len(recalls) > 1
}

func (s baselineTest) beatsBaseline() bool { return s.accuracy > s.baseline }

// minUsefulAUC is the AUC under which a classifier counts as uninformative.
const minUsefulAUC = 0.6

// fails reports whether the classifier is no better than its baseline. Among many groups some are so by chance, so a
// group must be significantly worse, or uninformative.
func (s baselineTest) fails(grouped bool) bool {
	switch gain := s.accuracy - s.baseline; {
	case s.maxAUC < minUsefulAUC && gain <= 2*s.stdErr:
		return true
	case grouped:
		return gain < -4*s.stdErr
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

// maxRepeats limits the classifiers that are listed separately for one cause. Past it they share one entry.
const maxRepeats = 10

// smallGroupRows is the number of training rows under which pooling a group may help it.
const smallGroupRows = 500

// Attention collects the concerns of a run's classifiers. Its memory grows with the number of columns, not of groups.
type Attention struct {
	causes []*cause
	byKey  map[causeKey]*cause
	// evaluated counts the classifiers with enough rows for a baseline test. unflagged counts those of them that do not
	// beat the baseline but raise no concern, and small the unflagged ones with few training rows.
	evaluated, unflagged, small int64
	lostClass                   map[string]bool // the labels for which a classifier has that concern
}

type causeKey struct {
	kind   Kind
	leak   model.LeakKind
	column string
}

// cause groups the concerns that have the same remedy.
type cause struct {
	count    int64
	first    []namedConcern
	severest namedConcern
}

type namedConcern struct {
	Concern
	classifier string
}

// Add collects a classifier's concerns. It skips a failed classifier, which the caller reports.
func (a *Attention) Add(footer *model.Footer, c *model.Classifier) {
	if c.Failed() != nil {
		return
	}
	if a.byKey == nil {
		a.byKey, a.lostClass = map[causeKey]*cause{}, map[string]bool{}
	}
	flagged := false
	for _, concern := range Concerns(footer, c) {
		key := causeKey{kind: concern.Kind}
		if concern.Leak != nil {
			key.leak, key.column = concern.Leak.Kind, concern.Leak.Column
		}
		named, same := namedConcern{concern, c.Name}, a.byKey[key]
		if same == nil {
			same = new(cause)
			a.byKey[key], a.causes = same, append(a.causes, same)
		}
		if same.count++; same.count <= maxRepeats {
			same.first = append(same.first, named)
		}
		if same.count == 1 || concern.Weight > same.severest.Weight {
			same.severest = named
		}
		flagged = flagged || concern.Kind > Leak
		if concern.Kind == LostClass {
			a.lostClass[footer.Columns.Labels[c.Label].Name] = true
		}
	}
	if test, enough := testBaseline(footer, c.Evaluation); enough {
		a.evaluated++
		if !flagged && !test.beatsBaseline() {
			a.unflagged++
			a.small += int64(oneIf(c.Models[0].Rows < smallGroupRows))
		}
	}
}

// AddTo lists the concerns of the classifiers, and those of each label over all its groups.
func (a *Attention) AddTo(list *finding.List, labels []Metrics) {
	for _, label := range labels {
		for _, concern := range label.LostInAllGroups() {
			if !a.lostClass[label.Label] {
				list.AddGradedf(concern.Severity(), concern.Kind.Code(), label.Label, "in every group, %s", concern.Reason)
			}
		}
	}
	for _, c := range a.causes {
		if c.count > maxRepeats {
			list.AddGradedf(c.severest.Severity(), c.severest.Kind.Code(), c.severest.classifier, "%s; likewise for %s other classifiers", c.severest.Reason, humanize.Comma(c.count-1))
			continue
		}
		for _, each := range c.first {
			list.AddGradedf(each.Severity(), each.Kind.Code(), each.classifier, "%s", each.Reason)
		}
	}
}

// Note says how many classifiers miss their baselines without raising a concern. It is empty if there are few.
func (a *Attention) Note() string {
	if a.unflagged == 0 || a.unflagged < a.evaluated/10 {
		return ""
	}
	remedy := "use their scores, --threshold or --class-weight balanced"
	if a.small > 0 {
		remedy = fmt.Sprintf("%s of them have under %d training rows, and --fallback can pool those", humanize.Comma(a.small), smallGroupRows)
	}
	return fmt.Sprintf("%s of %s classifiers do not beat their baselines; %s", humanize.Comma(a.unflagged), humanize.Comma(a.evaluated), remedy)
}
