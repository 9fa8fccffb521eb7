// Package reuse spares a run the work of earlier ones: it keeps their models, or starts from them.
package reuse

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"plabatch/internal/model"
	"plabatch/internal/plan"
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
	c := &Cache{p, journal, byFingerprint(previous), byFingerprint(journal.read(ctx)), map[string][]*model.Model{}}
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
		f.Inputs, f.Columns.Ignored = nil, nil
		text, _ := json.Marshal(f) // plain data, with finite numbers
		return string(text)
	}
	return describe(*a) == describe(*b)
}

// Complete gives a model the record of an earlier one with the same fingerprint, if there is one.
func (c *Cache) Complete(m *plan.Model) {
	earlier := cmp.Or(c.published[m.Fingerprint], c.journalled[m.Fingerprint])
	outside := func(place int64) bool { return place < 0 || place >= int64(m.Set.X.Rows) }
	if earlier == nil || m.Verdict == model.Failed || len(earlier.W) != c.plan.Terms || slices.ContainsFunc(earlier.WitnessPlaces, outside) {
		return
	}
	planned := *m.Model
	*m.Model, m.Reused = *earlier, true
	m.Name, m.File, m.Key = planned.Name, planned.File, planned.Key
	m.Witness = m.Set.Origins(m.WitnessPlaces) // the rows may have moved within the input
	if earlier == c.journalled[earlier.Fingerprint] {
		c.journal.Add(m)
	}
}

// UnchangedFile returns the previous classifiers of an input that need not be decoded, or else nil.
func (c *Cache) UnchangedFile(input int) (classifiers []*plan.Classifier) {
	if len(c.unchanged) == 0 {
		return nil
	}
	p, unaccounted := c.plan, c.plan.Inputs[input].Rows
	models := c.unchanged[p.Inputs[input].Name]
	if len(models)%len(p.Sweeps) != 0 || slices.ContainsFunc(models, func(m *model.Model) bool { return !m.Reusable() }) {
		return nil
	}
	var last *plan.Classifier
	for _, m := range models {
		if name := p.ClassifierName(m); last == nil || name != last.Name {
			last = &plan.Classifier{Name: name, File: m.File, Key: m.Key, Label: p.LabelIndex(m.Label), Dropped: m.Dropped, HeldOut: m.HoldoutRows}
			if classifiers = append(classifiers, last); last.Label == 0 {
				unaccounted -= m.Rows + m.Dropped + m.HoldoutRows
			}
		}
		last.Models = append(last.Models, &plan.Model{Model: new(*m), Reused: true, Previous: new(m.Accuracy())})
	}
	// The summary needs the count of every row. Pairs see only some, and a group may have no model.
	if unaccounted != 0 {
		return nil
	}
	return classifiers
}
