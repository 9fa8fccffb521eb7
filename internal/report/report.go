// Package report turns a models file, and perhaps its data, into one self-contained HTML page.
//
// The Go code chooses and bounds what the page holds, as JSON. The scripts in page/ word and draw it.
package report

import (
	"cmp"
	"encoding/json"
	"slices"

	"plabatch/internal/metrics"
	"plabatch/internal/model"
)

// Limits on the size of a page.
const (
	maxListed       = 20_000  // classifiers in the table
	maxLabelBytes   = 1 << 20 // of the labels' overall figures
	maxMetricsBytes = 6 << 20 // of confusion matrices and lists of models
	maxDetailBytes  = 3 << 20 // of weights, histories and witness rows
)

// Report is a page that has yet to be written.
type Report struct {
	footer *model.Footer
	terms  []string // the dense ones
	// queue holds content.Classifiers in the order in which they are given room.
	queue   []*classifier
	content content
}

// content is the data of the page. Its counts are of every classifier, listed or not.
type content struct {
	Total      int      `json:"total"`
	Attention  int      `json:"attention"`
	Concerns   []tally  `json:"concerns"` // of classifiers
	Verdicts   []tally  `json:"verdicts"` // of models
	On         string   `json:"on"`       // the rows that every figure of quality is on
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

	Labels      []overall     `json:"labels,omitempty"`      // of a run with groups
	LostClasses []string      `json:"lostClasses,omitempty"` // for each label that no group finds a class of
	LabelCount  int           `json:"labelCount"`
	Classifiers []*classifier `json:"classifiers"` // those that most need attention first
}

// overall is a label over all its groups.
type overall struct {
	Name    string   `json:"name"`
	Quality *quality `json:"quality"`
}

// New returns the report of the classifiers that have a picked model, without what the data adds. Their
// figures are their own, but only the picked models are listed.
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

	capacity := maxMetricsBytes
	for _, c := range r.queue {
		if capacity > 0 {
			c.Body = r.newBody(c)
			capacity -= jsonSize(c.Body)
		}
	}
	capacity = maxDetailBytes
	for _, m := range modelsInTurn(r.queue) {
		if capacity > 0 {
			m.Detail = r.newDetail(m.source)
			capacity -= jsonSize(m.Detail)
		}
	}
	return r
}

// Classifiers returns how many classifiers the report is of, and how many of them need attention.
// A class that every group loses counts as one.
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
	labels, capacity := metrics.Stored(r.footer, classifiers), maxLabelBytes
	r.content.LabelCount = len(labels)
	for _, all := range labels {
		for _, lost := range all.LostInAllGroups() {
			r.content.LostClasses = append(r.content.LostClasses, clip(all.Label+": in every group, "+lost.Reason))
		}
		if q := newQuality(&all); q != nil && capacity > 0 {
			r.content.Labels = append(r.content.Labels, overall{clipName(all.Label), q})
			capacity -= jsonSize(q)
		}
	}
}

// jsonSize returns the room that a part of the content takes.
func jsonSize[T body | detail | quality](part *T) int {
	encoded, _ := json.Marshal(part) // Write meets the same error
	return len(encoded)
}
