package report

import (
	"cmp"
	"math"
	"slices"

	"plabatch/internal/metrics"
	"plabatch/internal/model"
)

// Limits on what the page holds of one classifier.
const (
	maxConcerns  = 10
	maxModels    = 1000
	maxConflicts = 6
)

// classifier is a row of the page's table.
type classifier struct {
	source     model.Selection
	index      int // in the file's order
	severity   float64
	errorShare float64 // of its evaluation, or else of its models' training rows

	Name     string    `json:"name"`
	Label    string    `json:"label"`
	Fallback bool      `json:"fallback,omitempty"`
	Concerns []concern `json:"concerns,omitempty"`
	Verdicts []int     `json:"verdicts"` // the selected models, counted by model.Verdicts
	Training int64     `json:"training"` // rows
	// These are of its evaluation.
	Rows     int64  `json:"rows"`
	Accuracy number `json:"accuracy"`
	Baseline number `json:"baseline"`
	AUC      number `json:"auc"`

	Body *body `json:"body,omitempty"`
}

type concern struct {
	Kind   string `json:"kind"`
	Reason string `json:"reason"`
}

// body is the expanded view of a classifier's row.
type body struct {
	Quality *metricsEntry `json:"quality,omitempty"`
	// Tasks counts the models that predict uses, Conflicts those of them that are non-separable, and
	// Predictors those that it uses with a predictor.
	Tasks       int           `json:"tasks"`
	Conflicts   int           `json:"conflicts,omitempty"`
	Conflicting []string      `json:"conflicting,omitempty"` // the first few
	Predictors  int           `json:"predictors,omitempty"`
	Models      []*modelEntry `json:"models"` // those that predict uses first, by their errors

	Curves   *curves   `json:"curves,omitempty"`
	Suspects *suspects `json:"suspects,omitempty"`
	Absent   bool      `json:"absent,omitempty"`  // the data lacks its rows
	Differs  bool      `json:"differs,omitempty"` // its rows differ from those that it was trained on
}

func newClassifier(footer *model.Footer, s model.Selection, index int) *classifier {
	c := &classifier{
		source: s, index: index, Name: clipName(s.Name), Label: clipName(footer.Columns.Labels[s.Label].Name), Fallback: s.Fallback,
		Training: footer.TrainingRows(s.Classifier), Verdicts: make([]int, len(model.Verdicts)),
	}
	var errors, rows int64
	for _, m := range s.Selected {
		c.Verdicts[slices.Index(model.Verdicts, m.Verdict)]++
		errors, rows = errors+m.Errors, rows+m.Rows
	}
	none := number(math.NaN())
	c.Accuracy, c.Baseline, c.AUC = none, none, none
	c.errorShare = float64(errors) / float64(rows)
	if e := s.Evaluation; e != nil {
		c.Rows, c.errorShare = e.Rows, 1-e.Accuracy()
		c.Accuracy, c.Baseline, c.AUC = share(e.Accuracy()), share(e.Baseline()), share(e.AUC)
	}
	concerns := metrics.Concerns(footer, s.Classifier)
	for i, each := range concerns {
		// Past the limit, only the first of each kind is kept.
		if i < maxConcerns || each.Kind != concerns[i-1].Kind {
			c.Concerns = append(c.Concerns, concern{kindNames[each.Kind], clip(each.Reason)})
		}
		c.severity = max(c.severity, each.Severity())
	}
	return c
}

func (r *Report) newBody(c *classifier) *body {
	s, conflicts := c.source, r.footer.Conflicts(c.source.Classifier)
	b := &body{Conflicts: len(conflicts)}
	if s.Evaluation != nil {
		b.Quality = newMetricsEntry(new(metrics.Of(r.footer, s.Classifier)))
	}
	for _, name := range conflicts[:min(len(conflicts), maxConflicts)] {
		b.Conflicting = append(b.Conflicting, clip(name))
	}
	for _, m := range s.Best() {
		b.Tasks++
		if m.Predictor != nil {
			b.Predictors++
		}
	}
	rank := func(m *model.Model) int64 {
		switch {
		case !m.Best:
			return -1
		case m.Verdict == model.Failed:
			return math.MaxInt64
		}
		return m.Errors
	}
	listed := slices.SortedStableFunc(slices.Values(s.Selected), func(a, b *model.Model) int { return cmp.Compare(rank(b), rank(a)) })
	for _, m := range listed[:min(len(listed), maxModels)] {
		b.Models = append(b.Models, newModelEntry(m, s.Classifier, r.footer))
	}
	return b
}

// kindNames identifies each kind of concern to the page's scripts.
var kindNames = [...]string{metrics.Failed: "failed", metrics.Stale: "stale", metrics.Leak: "leak", metrics.AtBaseline: "baseline", metrics.LostClass: "lost-class"}

// tally is the number of models with a verdict, or of classifiers with a kind of concern.
type tally struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

// count sets the page's totals, which cover the unlisted classifiers too.
func (r *Report) count(all []*classifier) {
	page := &r.content
	page.Total = len(all)
	for _, name := range kindNames {
		page.Concerns = append(page.Concerns, tally{Name: name})
	}
	for _, verdict := range model.Verdicts {
		page.Verdicts = append(page.Verdicts, tally{Name: string(verdict)})
	}
	for _, c := range all {
		page.Attention += min(len(c.Concerns), 1)
		for kind, name := range kindNames {
			if slices.ContainsFunc(c.Concerns, func(each concern) bool { return each.Kind == name }) {
				page.Concerns[kind].Count++
			}
		}
		for i, count := range c.Verdicts {
			page.Verdicts[i].Count += count
		}
	}
}

// byConcern sorts by descending severity, and then by descending error rate.
func byConcern(a, b *classifier) int {
	return cmp.Or(cmp.Compare(b.severity, a.severity), byErrors(a, b))
}

func byErrors(a, b *classifier) int {
	return cmp.Or(cmp.Compare(b.errorShare, a.errorShare), a.index-b.index)
}

// byPriority returns up to limit classifiers, in the order in which they draw on the page's size budget. It takes them
// round robin from a queue for each kind of concern, one of fallbacks and one by error rate, so that a common concern
// cannot crowd out a rare one.
func byPriority(all []*classifier, limit int) (order []*classifier) {
	queues := make([][]*classifier, len(kindNames)+1)
	for _, c := range slices.SortedFunc(slices.Values(all), byConcern) {
		if c.Fallback {
			queues[len(kindNames)] = append(queues[len(kindNames)], c)
		} else if len(c.Concerns) > 0 {
			kind := slices.Index(kindNames[:], c.Concerns[0].Kind)
			queues[kind] = append(queues[kind], c)
		}
	}
	taken := make([]bool, len(all))
	for _, c := range interleave(append(queues, slices.SortedFunc(slices.Values(all), byErrors))) {
		if !taken[c.index] && len(order) < limit {
			order, taken[c.index] = append(order, c), true
		}
	}
	return order
}

// roundRobinModels returns the listed models that have a boundary: each classifier's first, then each one's second.
func roundRobinModels(classifiers []*classifier) []*modelEntry {
	var queues [][]*modelEntry
	for _, c := range classifiers {
		if c.Body != nil {
			queues = append(queues, slices.DeleteFunc(slices.Clone(c.Body.Models), func(m *modelEntry) bool { return !m.source.HasBoundary() }))
		}
	}
	return interleave(queues)
}

// interleave returns the first of each queue, then the second of each, and so on. It modifies queues.
func interleave[T any](queues [][]T) (order []T) {
	for turn := 0; len(queues) > 0; turn++ {
		queues = slices.DeleteFunc(queues, func(queue []T) bool { return turn >= len(queue) })
		for _, queue := range queues {
			order = append(order, queue[turn])
		}
	}
	return order
}
