// Package reuse spares a run the work of earlier ones: it keeps their models, or starts from them.
package reuse

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/train/plan"
)

// Cache holds the models that need no training if their fingerprints come up again.
type Cache struct {
	plan    *plan.Plan
	journal *Journal
	// The models of the previous output and of the journal, by fingerprint.
	published, journalled map[string]*model.Model
	// unchanged holds the previous models of the --per-file inputs that have not changed, by file.
	unchanged map[string][]*model.Model
}

// NewCache indexes the models being replaced, which may be nil, and those that the journal has left.
// The zero Cache reuses nothing.
func NewCache(ctx context.Context, p *plan.Plan, previous *model.File, journal *Journal) *Cache {
	c := &Cache{
		plan:       p,
		journal:    journal,
		published:  byFingerprint(previous),
		journalled: byFingerprint(journal.read(ctx)),
		unchanged:  map[string][]*model.Model{},
	}
	if previous == nil || !p.Settings.PerFile || p.Settings.WarmStart || !sameRun(p.Footer, previous.Footer) {
		return c
	}
	before, same := map[model.Input]bool{}, map[string]bool{}
	for _, input := range previous.Inputs {
		before[input] = input.Digest != ""
	}
	for _, input := range p.Inputs {
		same[input.Name] = before[input]
	}
	for _, m := range previous.Models {
		if same[m.File.Text] {
			c.unchanged[m.File.Text] = append(c.unchanged[m.File.Text], m)
		}
	}
	return c
}

func byFingerprint(file *model.File) map[string]*model.Model {
	if file == nil {
		return nil
	}
	models := make(map[string]*model.Model, len(file.Models))
	for _, m := range file.Models {
		if m.Reusable() {
			models[m.Fingerprint] = m
		}
	}
	return models
}

// sameRun reports whether two footers would make the same models of the same file.
func sameRun(a, b *model.Footer) bool {
	describe := func(f model.Footer) string {
		f.Inputs, f.InputDigest, f.Columns.Ignored = nil, "", nil
		text, _ := json.Marshal(f) // plain data, with finite numbers
		return string(text)
	}
	return describe(*a) == describe(*b)
}

// Complete gives a classifier's models the records of earlier ones with the same fingerprints. If they
// all have one, and its folds were trained then, they need not be again.
func (c *Cache) Complete(classifier *plan.Classifier) (reused int) {
	for _, m := range classifier.Models {
		c.complete(m)
		if m.Reused {
			reused++
		}
	}
	if reused == 0 {
		return 0
	}
	if reused == len(classifier.Models) && classifier.Folds != nil && classifier.Records().Lead().Evaluation != nil {
		classifier.Folds, classifier.HasEvaluation = nil, true
		return reused
	}
	for _, m := range classifier.Models {
		m.Calibration, m.Evaluation, m.Profile = nil, nil, nil
	}
	return reused
}

// complete gives a model the record of an earlier one with the same fingerprint, if there is one.
func (c *Cache) complete(m *plan.Model) {
	earlier := cmp.Or(c.published[m.Fingerprint], c.journalled[m.Fingerprint])
	if earlier == nil || m.Verdict == model.Failed || !fitsShape(earlier, &m.Set.X) {
		return
	}
	planned := *m.Model
	*m.Model, m.Reused = *earlier.WithSparse(m.Set.Sparse), true
	m.Name, m.File, m.Key = planned.Name, planned.File, planned.Key
	m.Witness = m.Set.Origins(m.WitnessIndices) // the rows may have moved within the input
	if earlier == c.journalled[earlier.Fingerprint] {
		c.journal.Add(m)
	}
}

// fitsShape guards against a model whose fingerprint matches, but whose weights or witness cannot be of x.
func fitsShape(m *model.Model, x *dataset.Matrix) bool {
	outside := func(index int64) bool { return index < 0 || index >= int64(x.Rows) }
	return len(m.W)-len(m.Sparse) == x.Width && !slices.ContainsFunc(m.WitnessIndices, outside)
}

// UnchangedFile returns the previous classifiers of an input that need not be decoded, or else nil.
func (c *Cache) UnchangedFile(input int) (classifiers []*plan.Classifier) {
	if len(c.unchanged) == 0 {
		return nil
	}
	p, unaccounted := c.plan, c.plan.Inputs[input].Rows
	file := model.File{Models: c.unchanged[p.Inputs[input].Name]}
	for records := range file.Classifiers() {
		lead := records.Lead()
		unusable := slices.ContainsFunc(records, func(m *model.Model) bool { return !m.Reusable() })
		if unusable || lead.Evaluation == nil || lead.Profile == nil {
			return nil
		}
		label, e := p.LabelIndex(lead.Label), lead.Evaluation
		all, right, _ := e.Weights()
		kept := &plan.Classifier{
			Name: p.ClassifierName(lead), File: lead.File, Key: lead.Key, Label: label, HasEvaluation: true, Profile: *lead.Profile,
			Dropped: lead.Dropped, HeldOut: lead.Profile.Rows - lead.Dropped - records.TrainingRows(p.ClassIndices[label]),
			Comparison: plan.Comparison{Rows: e.Rows, Weight: all, SquaredWeights: e.SquaredWeights, Right: right},
		}
		for _, m := range records {
			kept.Models = append(kept.Models, &plan.Model{Model: new(*m), Reused: true})
		}
		classifiers = append(classifiers, kept)
		if label == 0 {
			unaccounted -= lead.Profile.Rows
		}
	}
	// The summary accounts for every row, but no model tells of those that --where left out or of a group without models.
	if unaccounted != 0 {
		return nil
	}
	return classifiers
}
