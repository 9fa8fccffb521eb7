package train

import (
	"fmt"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/ingest"
	"plabatch/internal/metrics"
	"plabatch/internal/model"
	"plabatch/internal/solver"
	"plabatch/internal/train/gate"
	"plabatch/internal/train/plan"
)

// Summary describes a run.
type Summary struct {
	Files        int               `json:"files"`
	SkippedFiles []feature.Ignored `json:"skipped_files,omitempty"`
	Columns      feature.Columns   `json:"columns"`
	Terms        int               `json:"terms"`
	// Rows were read and meet --where, and Filtered do not. Of Rows, the first label's models left out Dropped and held out HeldOut.
	Rows     int64 `json:"rows"`
	Filtered int64 `json:"filtered"`
	Dropped  int64 `json:"dropped"`
	HeldOut  int64 `json:"held_out"`

	// Filled counts, by column, the rows in which a missing number was imputed.
	Filled map[string]int64 `json:"filled"`

	Models      int64 `json:"models"`
	Classifiers int64 `json:"classifiers"`
	// PooledGroups have no classifier of their own for the first label, and use the fallback.
	PooledGroups int64                   `json:"pooled_groups,omitempty"`
	Trained      int64                   `json:"trained"`
	Reused       int64                   `json:"reused"`
	Updates      int64                   `json:"updates"`
	Verdicts     map[model.Verdict]int64 `json:"verdicts"`
	// Accuracy and Baseline are means over the labels of Evaluation, or nil.
	Accuracy   *float64          `json:"accuracy"`
	Baseline   *float64          `json:"baseline"`
	Evaluation []metrics.Metrics `json:"evaluation"`
	// Conflicts are the pairs or classes that have errors, if the run has one classifier of many.
	Conflicts []string `json:"-"`

	Planned    finding.List `json:"planned,omitzero"` // by Preview
	Failed     finding.List `json:"failed"`
	Suspicious finding.List `json:"suspicious"`
	Unsolved   finding.List `json:"unsolved"`
	Rejections finding.List `json:"failed_gates"`
	// Under --partial, Stale lists the earlier classifiers that were kept, and Withheld those that failed and had none.
	Stale     finding.List `json:"stale"`
	Withheld  finding.List `json:"withheld,omitzero"`
	StaleRuns int64        `json:"stale_runs,omitempty"` // the most that any has been kept for
	Notes     []string     `json:"notes,omitempty"`
	// Overfit is the one of Notes that qualifies the metrics, if any.
	Overfit string `json:"-"`

	imputed        map[string]bool // the columns whose missing values are
	totals         []*metrics.Total
	attention      metrics.Attention
	skipped        finding.Names // what has no rows to train on
	constant       map[int]bool  // the terms that vary only by rounding, in any group
	outlying       map[int]bool  // the features that have outliers, in any group
	trainedClasses [][]bool      // by label
	boundaries     int64         // the best models that tell two classes apart
	// Over those, rows sums the rows, and fewRows those of the models that have too few of a class for their weights.
	rows, fewRows   int64
	underdetermined int64   // those of them that are separable for want of rows
	unsearched      int64   // the models that the solver had no budget for
	tooWide         int64   // and those that it has no memory for
	solverWork      float64 // what the undecided models would take
	warmed          int64   // the models that had a warm start
}

func (s *Summary) notef(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// Published reports whether the run's models replaced the output, or were rejected.
func (s *Summary) Published() bool { return s.Rejections.Count == 0 && s.Failed.Count == 0 }

func (s *Summary) describeInput(p *plan.Plan, input *ingest.Input) {
	s.Files = len(input.Files)
	s.SkippedFiles = input.Skipped
	s.Columns = p.Columns
	s.Terms = p.Terms()
	s.Notes = append(s.Notes, input.Warnings...)
	s.totals, s.constant, s.outlying = metrics.NewTotals(p.Footer, p.On()), map[int]bool{}, map[int]bool{}
	for _, label := range p.Columns.Labels {
		s.trainedClasses = append(s.trainedClasses, make([]bool, len(label.Values)))
	}
	s.Filled, s.imputed = input.Zeroed, map[string]bool{}
	for _, column := range p.Columns.Features {
		s.imputed[column.Name] = p.Settings.Missing.Fills() && column.IsMeasurement()
	}
	s.Verdicts = map[model.Verdict]int64{}
	for _, verdict := range model.Verdicts {
		s.Verdicts[verdict] = 0
	}
}

func (s *Summary) countRows(p *plan.Plan, c *model.Classifier, counts plan.RowCounts, models int) {
	if c.Label == p.FirstLabel() && !c.Fallback {
		s.Dropped += counts.Dropped
		s.HeldOut += counts.HeldOut
		for i := 0; c.Profile != nil && i < len(c.Profile.Missing); i++ {
			if missing := c.Profile.Missing[i]; s.imputed[missing.Column] {
				s.Filled[missing.Column] += missing.Rows
			}
		}
		if counts.Pooled {
			s.PooledGroups++
		}
	}
	if s.Models += int64(models); models > 0 {
		s.Classifiers++
	} else if !counts.Pooled {
		s.skipped.Add(c.Name)
	}
}

// addPlanned counts a target that will not be trained.
func (s *Summary) addPlanned(p *plan.Plan, t *plan.Target) {
	s.countRows(p, &t.Classifier, t.RowCounts, len(t.Planned))
	for _, m := range t.Planned {
		s.Planned.Addf("", m.Name, "%d rows", m.Rows)
		if m.Verdict == model.Failed {
			s.Failed.Addf(finding.FailedModel, m.Name, "%s", m.Message)
		}
	}
}

// add counts a finished classifier.
func (s *Summary) add(p *plan.Plan, o outcome) {
	c := o.Classifier
	if s.countRows(p, c, o.RowCounts, len(c.Models)); len(c.Models) == 0 {
		return
	}
	s.Reused += int64(o.reused)
	s.warmed += int64(o.warmed)
	// Uneven weights leave fewer rows that count.
	effective := 1.0
	if e := c.Evaluation; e != nil && e.Rows > 0 {
		effective = e.EffectiveRows() / float64(e.Rows)
	}
	for _, m := range c.Models {
		s.addModel(m, s.trainedClasses[c.Label], effective)
	}
	for _, term := range o.constant {
		s.constant[term] = true
	}
	for _, feature := range o.outlying {
		s.outlying[feature] = true
	}
	s.totals[c.Label].Add(c)
	s.attention.Add(p.Footer, c)
	if !p.Grouped() && len(p.Columns.Labels) == 1 {
		s.Conflicts = p.Conflicts(c)
	}
}

func (s *Summary) addModel(m *model.Model, trainedClasses []bool, effective float64) {
	s.Updates += m.Updates
	s.Verdicts[m.Verdict]++
	if m.Positives > 0 {
		trainedClasses[m.Positive] = true
	}
	if m.Rows > m.Positives && m.Negative != dataset.Rest {
		trainedClasses[m.Negative] = true
	}
	if m.Verdict == model.Failed {
		s.Failed.Addf(finding.FailedModel, m.Name, "%s", m.Message)
	}
	if m.Message == model.SolverTooWide {
		s.tooWide++
	} else if m.Verdict == model.LikelyNonSeparable {
		s.solverWork += solver.UsualWork(int(m.Rows), len(m.W)-len(m.Sparse), len(m.W))
		if m.Message == model.SolverSkipped {
			s.unsearched++
		}
	}
	if !m.Best || !m.HasBoundary() {
		return
	}
	s.boundaries++
	if s.rows += m.Rows; effective*float64(min(m.Positives, m.Rows-m.Positives)) < minEventsPerWeight*float64(m.Nonzero()) {
		s.fewRows += m.Rows
	}
	switch {
	case m.Verdict != model.Separable:
		s.Unsolved.AddGradedf(float64(m.Errors)/float64(m.Rows), finding.NotSeparable, m.Name, "%s, with %d of %d training rows wrong", m.Verdict, m.Errors, m.Rows)
	case m.Underdetermined():
		s.underdetermined++
	case m.Message != "":
		s.Suspicious.Addf(finding.ThinMargin, m.Name, "%s", m.Message)
	}
}

// describePartial makes the summary that of the published models, in which some have been replaced.
func (s *Summary) describePartial(published *model.File, d gate.Decision) {
	s.Failed, s.Evaluation = finding.List{}, d.Evaluation
	s.Accuracy, s.Baseline = metrics.Means(s.Evaluation)
	for _, r := range d.Replaced {
		if r.Earlier == nil {
			s.Withheld.Addf(finding.Rejected, r.Name, "%s", r.Reason)
		}
	}
	for _, c := range published.Classifiers {
		if c.Stale != nil {
			s.StaleRuns = max(s.StaleRuns, c.Stale.Runs)
		}
	}
}

// completeSummary adds the totals and the notes, once every model has been counted.
func (r *run) completeSummary() error {
	s := r.summary
	// A shard's share may well be empty. If all are, merge refuses them.
	if s.Models == 0 && r.plan.Shard.Count <= 1 {
		return finding.NoRows.Errorf("no rows are left to train on once those with a null label, a missing feature " +
			"or a weight of zero are dropped and the holdout is taken")
	}
	s.Rows, s.Filtered = r.res.Progress.InputRows.Load(), r.res.Progress.FilteredRows.Load()
	s.Trained = s.Models - s.Reused - s.Planned.Count
	s.Evaluation = metrics.OfTotals(s.totals)
	s.Accuracy, s.Baseline = metrics.Means(s.Evaluation)
	s.attention.AddTo(&s.Suspicious, s.Evaluation)
	if note := s.attention.Note(); note != "" {
		s.notef("%s", note)
	}
	s.noteOverfit(r.plan)
	s.noteRows(r.plan)
	s.noteModels(r.plan)
	return nil
}
