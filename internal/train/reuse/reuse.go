// Package reuse keeps the models of earlier runs, or warm-starts from them.
package reuse

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/train/fit"
	"plabatch/internal/train/plan"
)

// Cache holds the models that need no training if their fingerprints come up again.
type Cache struct {
	plan    *plan.Plan
	journal *Journal
	// The models of the previous output and of the journal, by fingerprint.
	published, journalled map[string]cached
	// unchanged holds the previous classifiers of the --per-file inputs that have not changed, by file.
	unchanged map[string][]*model.Classifier
}

// NewCache indexes the models being replaced, which may be nil, and those that the journal has left.
// The zero Cache reuses nothing.
func NewCache(ctx context.Context, p *plan.Plan, previous *model.File, journal *Journal) *Cache {
	c := &Cache{
		plan:       p,
		journal:    journal,
		published:  byFingerprint(previous),
		journalled: byFingerprint(journal.read(ctx)),
		unchanged:  map[string][]*model.Classifier{},
	}
	if previous == nil || !p.Settings.PerFile || p.Settings.WarmStart || len(previous.Withheld) > 0 || !sameRun(p.Footer, previous.Footer) {
		return c
	}
	before, same := map[model.Input]bool{}, map[string]bool{}
	for _, input := range previous.Inputs {
		before[input] = input.Digest != ""
	}
	for _, input := range p.Inputs {
		same[input.Name] = before[input]
	}
	for _, earlier := range previous.Classifiers {
		if file := earlier.File.Text; same[file] {
			c.unchanged[file] = append(c.unchanged[file], earlier)
		}
	}
	return c
}

// cached is an earlier model, with the evaluation of its classifier.
type cached struct {
	*model.Model
	evaluation *model.Evaluation
}

func byFingerprint(file *model.File) map[string]cached {
	if file == nil {
		return nil
	}
	models := make(map[string]cached, len(file.Classifiers))
	for _, c := range file.Classifiers {
		for _, m := range c.Models {
			if m.Reusable() {
				models[m.Fingerprint] = cached{m, c.Evaluation}
			}
		}
	}
	return models
}

// sameRun reports whether two footers would make the same models of the same file.
func sameRun(a, b *model.Footer) bool {
	describe := func(f model.Footer) string {
		f.Inputs, f.InputDigest, f.Columns.Ignored, f.Earlier = nil, "", nil, nil
		text, _ := json.Marshal(f) // plain data, with finite numbers
		return string(text)
	}
	return describe(*a) == describe(*b)
}

// Lookup fills in the request's Known models by fingerprint. If it finds them all, it also reuses their evaluation, so
// that the folds need no training.
func (c *Cache) Lookup(r fit.Request) (_ fit.Request, reused int) {
	if len(c.published)+len(c.journalled) == 0 {
		return r, 0
	}
	r.Known = make([]*model.Model, len(r.Target.Planned))
	var evaluation *model.Evaluation
	for i, planned := range r.Target.Planned {
		fingerprint := planned.Fingerprint
		if r.Starts != nil {
			fingerprint = planned.FingerprintFrom(r.Starts[i])
		}
		earlier := cmp.Or(c.published[fingerprint], c.journalled[fingerprint])
		if earlier.Model == nil || planned.Verdict == model.Failed || !fitsShape(earlier.Model, &r.Set.X) {
			continue
		}
		m := new(*earlier.WithSparse(r.Set.Transform.Sparse))
		m.Name, m.Witness = planned.Name, r.Set.Origins(m.WitnessIndices) // the rows may have moved within the input
		if earlier == c.journalled[fingerprint] {
			c.journal.add(r.Target, m, false)
		}
		r.Known[i], reused, evaluation = m, reused+1, cmp.Or(evaluation, earlier.evaluation)
	}
	if reused == len(r.Known) && r.Target.Folds != nil {
		r.Evaluation = evaluation
	}
	for _, m := range r.Known {
		if m != nil && r.Evaluation == nil {
			m.Calibration = nil
		}
	}
	return r, reused
}

// fitsShape guards against a model whose fingerprint matches, but whose weights or witness cannot be of x.
func fitsShape(m *model.Model, x *dataset.Matrix) bool {
	outside := func(index int64) bool { return index < 0 || index >= int64(x.Rows) }
	return len(m.W)-len(m.Sparse) == x.Width && !slices.ContainsFunc(m.WitnessIndices, outside)
}

// UnchangedFile returns the previous classifiers of an input that need not be decoded, or else nil.
func (c *Cache) UnchangedFile(input int) []*model.Classifier {
	if len(c.unchanged) == 0 {
		return nil
	}
	classifiers, unaccounted := c.unchanged[c.plan.Inputs[input].Name], c.plan.Inputs[input].Rows
	for _, earlier := range classifiers {
		if earlier.Stale != nil || earlier.Evaluation == nil || earlier.Profile == nil || slices.ContainsFunc(earlier.Models, func(m *model.Model) bool { return !m.Reusable() }) {
			return nil
		}
		if earlier.Label == 0 {
			unaccounted -= earlier.Profile.Rows
		}
	}
	// The summary counts every row, but the models do not record those that --where dropped, or those of a group
	// without models.
	if unaccounted != 0 {
		return nil
	}
	return classifiers
}
