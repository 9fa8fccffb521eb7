package model

import (
	"cmp"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
)

// Group identifies the rows that a classifier is trained on and applied to.
type Group struct {
	File dataset.Value // null unless --per-file
	Key  []dataset.Value
	// Fallback marks the classifier that is trained on all the groups pooled. Its Key is all null.
	Fallback bool
}

// Classifier is the models that together predict one label within one group.
type Classifier struct {
	Name string // as in store=7/churned
	Group
	Label     int // an index into the footer's labels
	Transform feature.Transform
	// Models is ordered by task, then by sweep. A shard may have only some of the tasks.
	Models []*Model
	// These are nil if a model failed, if some are in other shards, and in format version 1.
	Evaluation *Evaluation
	Profile    *Profile
	// Stale is set if the classifier is an earlier run's, which --partial kept.
	Stale *Stale
}

// NewClassifier returns a classifier of the run, without models.
func (f *Footer) NewClassifier(group Group, label int) Classifier {
	return Classifier{Name: f.ClassifierName(group, f.Columns.Labels[label].Name), Group: group, Label: label}
}

// Classes returns the classes of a classifier's label.
func (f *Footer) Classes(c *Classifier) []string { return f.Columns.Labels[c.Label].Values }

// Best returns the best model of each sweep.
func (c *Classifier) Best() []*Model {
	return slices.DeleteFunc(slices.Clone(c.Models), func(m *Model) bool { return !m.Best })
}

// Lead returns the first best model, whose row of a models file holds the evaluation and the profile.
func (c *Classifier) Lead() *Model {
	return c.Models[max(0, slices.IndexFunc(c.Models, func(m *Model) bool { return m.Best }))]
}

// Failed returns the first best model that failed, or nil.
func (c *Classifier) Failed() *Model {
	if at := slices.IndexFunc(c.Models, func(m *Model) bool { return m.Best && m.Verdict == Failed }); at >= 0 {
		return c.Models[at]
	}
	return nil
}

// Bytes returns about how much memory the classifier takes.
func (c *Classifier) Bytes() int64 {
	words := len(c.Transform.Fill) + len(c.Transform.Knots)
	if c.Profile != nil {
		words += len(c.Profile.Sample) + 5*len(c.Profile.Centre)
	}
	if s := c.Transform.Standard; s != nil {
		words += 2 * len(s.Mean)
	}
	for _, m := range c.Models {
		if words += len(m.W) + len(m.Sparse)/2 + len(m.Mistakes) + 8*len(m.Witness); m.Predictor != nil {
			words += len(m.W)
		}
	}
	return int64(len(c.Models)*RecordBytes + 8*words)
}

// ClassRows counts the training rows by class. rest counts those of classes that no model is specific to.
func (f *Footer) ClassRows(c *Classifier) (rows []int64, rest int64) {
	rows = make([]int64, len(f.Classes(c)))
	for _, m := range c.Models {
		rows[m.Positive] = m.Positives
		if m.Negative == dataset.Rest {
			rest = m.Rows
		} else {
			rows[m.Negative] = m.Rows - m.Positives
		}
	}
	for _, count := range rows {
		rest -= count
	}
	return rows, max(rest, 0)
}

// TrainingRows returns the number of rows that a classifier was trained on.
func (f *Footer) TrainingRows(c *Classifier) int64 {
	rows, all := f.ClassRows(c)
	for _, count := range rows {
		all += count
	}
	return all
}

// Majority returns the class with the most training rows, or OtherClass.
func (f *Footer) Majority(c *Classifier) int64 {
	if c.Evaluation != nil {
		return c.Evaluation.Majority
	}
	rows, rest := f.ClassRows(c)
	largest := slices.Max(rows)
	if rest >= largest {
		return OtherClass
	}
	return int64(slices.Index(rows, largest))
}

// Conflicts names the pairs or classes of a multiclass classifier that are proved non-separable, those with the most
// errors first.
func (f *Footer) Conflicts(c *Classifier) (names []string) {
	best, classes := c.Best(), f.Classes(c)
	if len(best) == 1 {
		return nil
	}
	slices.SortStableFunc(best, func(a, b *Model) int { return cmp.Compare(b.Errors, a.Errors) })
	for _, m := range best {
		switch {
		case m.Verdict != NonSeparable:
		case m.Negative == dataset.Rest:
			names = append(names, classes[m.Positive]+" with the rest")
		default:
			names = append(names, classes[m.Negative]+" with "+classes[m.Positive])
		}
	}
	return names
}
