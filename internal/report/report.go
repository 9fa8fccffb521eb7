// Package report turns a models file, and optionally its data, into one self-contained HTML page.
//
// The Go code selects the page's content and bounds its size, as JSON. The scripts in page/ render it.
package report

import (
	"cmp"
	"encoding/json"
	"slices"

	"plabatch/internal/feature"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
)

// Limits on the size of a page.
const (
	maxListed       = 20_000  // classifiers in the table
	maxLabelBytes   = 1 << 20 // of the labels' overall metrics
	maxMetricsBytes = 6 << 20 // of confusion matrices and lists of models
	maxDetailBytes  = 3 << 20 // of weights, histories and witness rows
)

// Report is a page that has yet to be written.
type Report struct {
	footer *model.Footer
	terms  []string // the dense ones
	// queue holds content.Classifiers in priority order.
	queue   []*classifier
	content content
	updates int // the most in a replay
}

// content is the data of the page. Its counts are of every classifier, listed or not.
type content struct {
	Total      int      `json:"total"`
	Attention  int      `json:"attention"`
	Concerns   []tally  `json:"concerns"` // of classifiers
	Verdicts   []tally  `json:"verdicts"` // of models
	On         string   `json:"on"`       // the rows that every metric is computed on
	Shard      string   `json:"shard,omitempty"`
	Where      []string `json:"where,omitempty"`
	HeldOut    []string `json:"heldOut,omitempty"`
	InputFiles int      `json:"inputFiles"`
	InputRows  int64    `json:"inputRows"`
	Features   int      `json:"features"` // before φ
	Terms      int      `json:"terms"`
	// Axes names the features if plots show them as they are, and not projected.
	Axes      []string `json:"axes,omitempty"`
	DataGiven bool     `json:"dataGiven"`
	Weighted  bool     `json:"weighted,omitempty"`
	Tokens    bool     `json:"tokens,omitempty"` // some features come from free text
	// Tradeoff is the flag, if any, that gives up accuracy for a class's sake.
	Tradeoff string `json:"tradeoff,omitempty"`

	Labels      []overall     `json:"labels,omitempty"`      // of a run with groups
	LostClasses []string      `json:"lostClasses,omitempty"` // for each label with a class that no group recalls
	LabelCount  int           `json:"labelCount"`
	Classifiers []*classifier `json:"classifiers"` // those that most need attention first
}

// overall is a label over all its groups.
type overall struct {
	Name    string        `json:"name"`
	Quality *metricsEntry `json:"quality"`
}

// New returns the report of the classifiers that have a selected model. It lists only the selected models, but its
// metrics are those of the whole classifiers.
func New(footer *model.Footer, picked []model.Selection) *Report {
	r := &Report{footer: footer, terms: footer.DenseTerms()}
	r.describeRun()
	all := make([]*classifier, len(picked))
	for i, s := range picked {
		all[i] = newClassifier(footer, s, i)
	}
	if footer.Grouped() && len(all) > 1 {
		r.addLabels(model.ClassifiersOf(picked))
	}
	r.count(all)
	r.queue = byPriority(all, maxListed)
	r.content.Classifiers = append([]*classifier{}, r.queue...)
	slices.SortFunc(r.content.Classifiers, byConcern)

	budget := maxMetricsBytes
	for _, c := range r.queue {
		if budget > 0 {
			c.Body = r.newBody(c)
			budget -= jsonSize(c.Body)
		}
	}
	budget = maxDetailBytes
	for _, m := range roundRobinModels(r.queue) {
		if budget > 0 {
			m.Detail = r.newDetail(m.source, m.classifier)
			budget -= jsonSize(m.Detail)
		}
	}
	return r
}

// Classifiers returns how many classifiers the report covers, and how many of them need attention. If none does, a
// class that no group recalls counts as one.
func (r *Report) Classifiers() (all, flagged int) {
	return r.content.Total, cmp.Or(r.content.Attention, len(r.content.LostClasses))
}

func (r *Report) describeRun() {
	c, f := &r.content, r.footer
	dense, sparse := f.Columns.Widths()
	c.On = f.On().Rows()
	c.InputFiles = len(f.Inputs)
	c.Features = dense + sparse
	c.Terms = f.Terms()
	c.Weighted = f.Columns.Weight != nil
	c.Tokens = slices.ContainsFunc(f.Columns.Features, func(column feature.Column) bool { return column.Traits().Tokens })
	if s := &f.Settings; s.FavoursRareClasses() {
		if c.Tradeoff = "--class-weight balanced"; s.Threshold != "" {
			c.Tradeoff = "--threshold " + string(s.Threshold)
		}
	}
	if f.Shard.Count > 1 {
		c.Shard = f.Shard.String()
	}
	for _, input := range f.Inputs {
		c.InputRows += input.Rows
	}
	for _, condition := range f.Columns.Where {
		c.Where = append(c.Where, clip(condition.String()))
	}
	for _, condition := range f.Columns.HoldoutWhere {
		c.HeldOut = append(c.HeldOut, clip(condition.String()))
	}
	// The page can draw a boundary on the features' own axes only if it is a polynomial in them.
	if dense <= 2 && c.Terms == f.Settings.Basis.Size(dense) {
		for _, name := range r.terms[:dense] {
			c.Axes = append(c.Axes, clip(name))
		}
	}
}

func (r *Report) addLabels(classifiers []*model.Classifier) {
	labels, budget := metrics.Stored(r.footer, classifiers), maxLabelBytes
	r.content.LabelCount = len(labels)
	for _, all := range labels {
		for _, lost := range all.LostInAllGroups() {
			r.content.LostClasses = append(r.content.LostClasses, clip(all.Label+": in every group, "+lost.Reason))
		}
		if q := newMetricsEntry(&all); q != nil && budget > 0 {
			r.content.Labels = append(r.content.Labels, overall{clipName(all.Label), q})
			budget -= jsonSize(q)
		}
	}
}

// jsonSize returns the encoded size of a part of the content.
func jsonSize[T body | detail | metricsEntry](part *T) int {
	encoded, _ := json.Marshal(part) // Write reports any error
	return len(encoded)
}
