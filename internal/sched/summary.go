package sched

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
)

// maxFindings is how many findings of one kind a summary keeps.
const maxFindings = 100

// Finding is something to say about a model, or about the run if Model is empty.
type Finding struct {
	Model  string `json:"model,omitempty"`
	Reason string `json:"reason"`

	gravity float64
}

// Findings is the first few of Count findings: the gravest, and then the earliest.
type Findings struct {
	Count int64     `json:"count"`
	First []Finding `json:"first,omitempty"`
}

func (f *Findings) add(name, format string, args ...any) { f.addGraded(0, name, format, args...) }

func (f *Findings) addGraded(gravity float64, name, format string, args ...any) {
	f.Count++
	if at := sort.Search(len(f.First), func(i int) bool { return f.First[i].gravity < gravity }); at < maxFindings {
		f.First = slices.Insert(f.First, at, Finding{name, fmt.Sprintf(format, args...), gravity})[:min(f.Count, maxFindings)]
	}
}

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

	Planned    Findings `json:"planned,omitzero"` // by Preview
	Failed     Findings `json:"failed"`
	Suspicious Findings `json:"suspicious"`
	Unsolved   Findings `json:"unsolved"`
	Rejections Findings `json:"failed_gates"`
	Notes      []string `json:"notes,omitempty"`

	scored             int64
	accuracy, baseline float64
}

func (s *Summary) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

func (s *Summary) reject(name, reason string) { s.Rejections.add(name, "%s", reason) }

func (s *Summary) add(m *model.Model) {
	s.Models++
	s.Updates += m.Updates
	s.Verdicts[m.Verdict]++
	if m.Verdict == model.Failed {
		s.Failed.add(m.Name, "%s", m.Message)
	}
	if !m.Best || !m.HasBoundary() {
		return
	}
	s.scored++
	s.accuracy, s.baseline = s.accuracy+m.Accuracy(), s.baseline+m.Baseline()
	const atBaseline = "no better than the baseline"
	switch wrong := 1 - m.Accuracy(); {
	case m.Verdict != model.Separable && m.AtBaseline():
		s.Unsolved.addGraded(1+wrong, m.Name, "%s, with %d of %d rows wrong: %s", m.Verdict, m.Errors, m.Rows, atBaseline)
	case m.Verdict != model.Separable:
		s.Unsolved.addGraded(wrong, m.Name, "%s, with %d of %d rows wrong", m.Verdict, m.Errors, m.Rows)
	case m.Underdetermined():
		s.Suspicious.addGraded(1, m.Name, "separable means little with only %d rows for %d features", m.Rows, len(m.W))
	case m.SeparatingFeature != "":
		s.Suspicious.addGraded(3, m.Name, "%q separates the classes alone, which is often a leak", m.SeparatingFeature)
	case m.AtBaseline():
		s.Suspicious.addGraded(2, m.Name, "separable, but %s on the held-out rows", atBaseline)
	case m.Message != "":
		s.Suspicious.add(m.Name, "%s", m.Message)
	}
}

// completeSummary adds the totals and the notes, once every model has been counted.
func (r *run) completeSummary() error {
	s, settings := r.summary, &r.Settings
	// A shard's share may well be empty. If all are, merge refuses them.
	if s.Models == 0 && r.Shard.Count <= 1 {
		return errors.New("no rows are left to train on once those with a null label, a missing feature " +
			"or a weight of zero are dropped and the holdout is taken")
	}
	s.Rows, s.Dropped, s.HeldOut, s.Reused = r.rows, r.dropped.Load(), r.heldOut.Load(), r.reused.Load()
	s.Trained = s.Models - s.Reused - s.Planned.Count
	if s.scored > 0 {
		s.Accuracy, s.Baseline = new(s.accuracy/float64(s.scored)), new(s.baseline/float64(s.scored))
	}
	if skipped := &r.skipped; skipped.count > 0 {
		s.note("no rows to train on, and so no models, for %s", quotedOf(skipped.least, skipped.count))
	}
	if s.Verdicts[model.LikelyNonSeparable] > 0 && settings.Prove != model.ProveFull {
		s.note("--prove full may settle the likely-non-separable models")
	}
	if settings.WarmStart && r.warmed == 0 && s.scored > 0 {
		s.note("--warm-start has no model for these labels, classes and groups, so all started afresh")
	}
	if r.Gates.MaxRegression != nil && r.compared == 0 && s.scored > 0 {
		s.note("--max-regression has no previous model for these labels, classes and groups, so it compared nothing")
	}
	fromZero := settings.Init == model.InitZero && !settings.WarmStart
	if len(settings.Etas) > 1 && fromZero {
		s.note("the --eta sweep cannot matter: from zero weights, --eta only rescales them")
	}
	if len(settings.Seeds) > 1 && settings.Init == model.InitZero && settings.Order == perceptron.Cyclic {
		s.note("the --seed sweep cannot matter: --order cyclic with --init zero makes no random choice")
	}
	return nil
}
