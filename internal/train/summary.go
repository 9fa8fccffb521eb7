package train

import (
	"errors"
	"fmt"

	"plabatch/internal/dataset"
	"plabatch/internal/finding"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/plan"
)

// Summary describes a run.
type Summary struct {
	Files        int               `json:"files"`
	SkippedFiles []dataset.Ignored `json:"skipped_files,omitempty"`
	Columns      dataset.Columns   `json:"columns"`
	Terms        int               `json:"terms"`
	// Rows were read. Of those, the first label's models left out Dropped and held out HeldOut.
	Rows    int64 `json:"rows"`
	Dropped int64 `json:"dropped"`
	HeldOut int64 `json:"held_out"`

	Models   int64                   `json:"models"`
	Trained  int64                   `json:"trained"`
	Reused   int64                   `json:"reused"`
	Updates  int64                   `json:"updates"`
	Verdicts map[model.Verdict]int64 `json:"verdicts"`
	// Accuracy and Baseline are means over the best models that have both classes, or nil.
	Accuracy *float64 `json:"accuracy"`
	Baseline *float64 `json:"baseline"`

	Planned    finding.List `json:"planned,omitzero"` // by Preview
	Failed     finding.List `json:"failed"`
	Suspicious finding.List `json:"suspicious"`
	Unsolved   finding.List `json:"unsolved"`
	Rejections finding.List `json:"failed_gates"`
	Notes      []string     `json:"notes,omitempty"`

	skipped            finding.Names // what has no rows to train on
	warmed             bool
	scored             int64
	accuracy, baseline float64
}

func (s *Summary) notef(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// Published reports whether the run's models replaced the output, or were rejected.
func (s *Summary) Published() bool { return s.Rejections.Count == 0 && s.Failed.Count == 0 }

func (s *Summary) describeInput(p *plan.Plan, input *ingest.Input) {
	s.Files, s.SkippedFiles, s.Columns, s.Terms = len(input.Files), input.Skipped, p.Columns, p.Terms
	s.Verdicts = map[model.Verdict]int64{}
	for _, verdict := range model.Verdicts {
		s.Verdicts[verdict] = 0
	}
}

func (s *Summary) countRows(c *plan.Classifier) {
	if c.Label == 0 {
		s.Dropped, s.HeldOut = s.Dropped+c.Dropped, s.HeldOut+c.HeldOut
	}
	if len(c.Models) == 0 {
		s.skipped.Add(c.Name)
	}
}

func (s *Summary) add(m *plan.Model) {
	if s.warmed = s.warmed || m.Start != nil; m.Reused {
		s.Reused++
	}
	s.Models++
	s.Updates += m.Updates
	s.Verdicts[m.Verdict]++
	if m.Verdict == model.Failed {
		s.Failed.Addf(m.Name, "%s", m.Message)
	}
	if !m.Best || !m.HasBoundary() {
		return
	}
	s.scored++
	s.accuracy, s.baseline = s.accuracy+m.Accuracy(), s.baseline+m.Baseline()
	const atBaseline = "no better than the baseline"
	switch wrong := 1 - m.Accuracy(); {
	case m.Verdict != model.Separable && m.AtBaseline():
		s.Unsolved.AddGradedf(1+wrong, m.Name, "%s, with %d of %d rows wrong: %s", m.Verdict, m.Errors, m.Rows, atBaseline)
	case m.Verdict != model.Separable:
		s.Unsolved.AddGradedf(wrong, m.Name, "%s, with %d of %d rows wrong", m.Verdict, m.Errors, m.Rows)
	case m.Underdetermined():
		s.Suspicious.AddGradedf(1, m.Name, "separable means little with only %d rows for %d features", m.Rows, len(m.W))
	case m.SeparatingFeature != "":
		s.Suspicious.AddGradedf(3, m.Name, "%q separates the classes alone, which is often a leak", m.SeparatingFeature)
	case m.AtBaseline():
		s.Suspicious.AddGradedf(2, m.Name, "separable, but %s on the held-out rows", atBaseline)
	case m.Message != "":
		s.Suspicious.Addf(m.Name, "%s", m.Message)
	}
}

// completeSummary adds the totals and the notes, once every model has been counted.
func (r *run) completeSummary() error {
	s, settings := r.summary, &r.plan.Settings
	// A shard's share may well be empty. If all are, merge refuses them.
	if s.Models == 0 && r.plan.Shard.Count <= 1 {
		return errors.New("no rows are left to train on once those with a null label, a missing feature " +
			"or a weight of zero are dropped and the holdout is taken")
	}
	s.Rows = r.res.Progress.TotalRows.Load()
	s.Trained = s.Models - s.Reused - s.Planned.Count
	if s.scored > 0 {
		s.Accuracy, s.Baseline = new(s.accuracy/float64(s.scored)), new(s.baseline/float64(s.scored))
	}
	if s.skipped.Count > 0 {
		s.notef("no rows to train on, and so no models, for %s", s.skipped)
	}
	if s.Verdicts[model.LikelyNonSeparable] > 0 && settings.Prove != model.ProveFull {
		s.notef("--prove full may settle the likely-non-separable models")
	}
	if settings.WarmStart && !s.warmed && s.scored > 0 {
		s.notef("--warm-start has no model for these labels, classes and groups, so all started afresh")
	}
	if r.job.Gates.MaxRegression != nil && s.scored > 0 && !r.gates.Compared {
		s.notef("--max-regression has no previous model for these labels, classes and groups, so it compared nothing")
	}
	fromZero := settings.Init == model.InitZero && !settings.WarmStart
	if len(settings.Etas) > 1 && fromZero {
		s.notef("the --eta sweep cannot matter: from zero weights, --eta only rescales them")
	}
	if len(settings.Seeds) > 1 && settings.Init == model.InitZero && settings.Order == perceptron.Cyclic {
		s.notef("the --seed sweep cannot matter: --order cyclic with --init zero makes no random choice")
	}
	return nil
}
