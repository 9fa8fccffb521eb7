package sched

import (
	"fmt"
	"slices"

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
}

// Findings is the first few of Count findings.
type Findings struct {
	Count int64     `json:"count"`
	First []Finding `json:"first,omitempty"`
}

func (f *Findings) add(name, format string, args ...any) {
	if f.Count++; len(f.First) < maxFindings {
		f.First = append(f.First, Finding{name, fmt.Sprintf(format, args...)})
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
	if !m.Best || m.Verdict == model.Failed || m.Verdict == model.SingleClass {
		return
	}
	s.scored++
	s.accuracy, s.baseline = s.accuracy+m.Accuracy(), s.baseline+m.Baseline()
	switch {
	case m.Underdetermined():
		s.Suspicious.add(m.Name, "separable means little with only %d rows for %d features", m.Rows, len(m.W))
	case m.SeparatingFeature != "":
		s.Suspicious.add(m.Name, "%q separates the classes alone, which is often a leak", m.SeparatingFeature)
	case m.Message != "":
		s.Suspicious.add(m.Name, "%s", m.Message)
	case m.Verdict != model.Separable:
		s.Unsolved.add(m.Name, "%s, with %d of %d rows wrong", m.Verdict, m.Errors, m.Rows)
	}
}

// completeSummary adds the totals and the notes, once every model has been counted.
func (r *run) completeSummary() {
	s, settings := r.summary, &r.Settings
	s.Rows, s.Dropped, s.HeldOut, s.Reused = r.rows, r.dropped.Load(), r.heldOut.Load(), r.reused.Load()
	s.Trained = s.Models - s.Reused
	if s.scored > 0 {
		s.Accuracy, s.Baseline = new(s.accuracy/float64(s.scored)), new(s.baseline/float64(s.scored))
	}
	if skipped := r.progress.skipped; len(skipped) > 0 {
		slices.Sort(skipped)
		s.note("no rows to train on, and so no models, for a label in %s", quoted(slices.Compact(skipped)))
	}
	if s.Verdicts[model.LikelyNonSeparable] > 0 && settings.Prove != model.ProveFull {
		s.note("--prove full may settle the likely-non-separable models")
	}
	if r.warm != nil && r.warmed == 0 && s.scored > 0 {
		s.note("--warm-start has no model for these labels, classes and groups, so all started afresh")
	}
	fromZero := settings.Init == model.InitZero && !settings.WarmStart
	if len(settings.Etas) > 1 && fromZero {
		s.note("the --eta sweep cannot matter: from zero weights, --eta only rescales them")
	}
	if len(settings.Seeds) > 1 && settings.Init == model.InitZero && settings.Order == perceptron.Cyclic {
		s.note("the --seed sweep cannot matter: --order cyclic with --init zero makes no random choice")
	}
}
