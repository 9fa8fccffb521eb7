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
	Verdicts []int     `json:"verdicts"` // the picked models, by model.Verdicts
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

// body is what opens from a classifier's row.
type body struct {
	Quality *quality `json:"quality,omitempty"`
	// Tasks counts the models that predict uses, Conflicts those of them that are non-separable, and
	// Predictors those that it uses with averaged weights.
	Tasks       int           `json:"tasks"`
	Conflicts   int           `json:"conflicts,omitempty"`
	Conflicting []string      `json:"conflicting,omitempty"` // the first few
	Predictors  int           `json:"predictors,omitempty"`
	Models      []*modelEntry `json:"models"` // those that predict uses first, by their errors

	Curves   *curves   `json:"curves,omitempty"`
	Suspects *suspects `json:"suspects,omitempty"`
	Absent   bool      `json:"absent,omitempty"`  // its rows were sought in the data, and not found
	Differs  bool      `json:"differs,omitempty"` // they are not those that it was trained on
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
		b.Quality = newQuality(new(metrics.Of(r.footer, s.Classifier)))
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
		b.Models = append(b.Models, newModelEntry(m, s.Name, r.footer.Classes(s.Classifier)))
	}
	return b
}
