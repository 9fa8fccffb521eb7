// Package suspect ranks rows by how likely their labels are to be wrong, going by models that did not
// train on them.
package suspect

import (
	"context"
	"slices"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/sched"
	"plabatch/internal/sched/compute"
	"plabatch/internal/store"
	"plabatch/internal/train/crossval"
	"plabatch/internal/train/plan"
	"plabatch/internal/verify"
)

// Row is a suspect label.
type Row struct {
	File  string `json:"file"`
	Row   int64  `json:"row"`
	ID    string `json:"id,omitempty"`
	Label string `json:"label"`
	Given string `json:"given"`
	// Predicted is nil for the rest that --positive was trained against.
	Predicted *string `json:"predicted"`
	// Score is the models' probability that a row like this has another class than Given.
	Score      float64 `json:"score"`
	Classifier string  `json:"classifier"`
}

// Limits says which rows a Ranking keeps. A count of 0 is no limit.
type Limits struct {
	Top, PerClassifier int
	// Agreed lets in rows whose given class is also the predicted one.
	Agreed bool
	// Listed leaves out the groups and labels that the models file has no models for.
	Listed bool
}

// Ranking is the outcome of Rank. A row counts once for each of its labels.
type Ranking struct {
	// Checked counts the labels that were scored, and Contradicted those of them that are not the predicted class.
	Checked      int64 `json:"checked"`
	Contradicted int64 `json:"contradicted"`
	// Failed names the classifiers whose rows could not be checked.
	Failed finding.List `json:"failed"`
	Rows   []Row        `json:"suspects"` // the highest score first
}

// Rank cross-validates the classifiers that a models file describes, and returns the rows whose labels
// they believe least. It does not use the file's weights, which have seen the rows.
func Rank(ctx context.Context, res compute.Resources, models *model.File, files []store.File, limits Limits) (*Ranking, error) {
	memory := res.Memory.NewArena()
	defer memory.Free()
	p, input, err := verify.Reopen(ctx, res, memory, &model.File{Footer: crossValidating(*models.Footer), Models: models.Models}, files)
	if err != nil {
		return nil, err
	}
	p.SkipLeaks = true
	var listed map[string]bool
	if limits.Listed {
		listed = map[string]bool{}
		for records := range models.Classifiers() {
			listed[models.ClassifierName(records[0])] = true
		}
	}
	r := &ranker{Resources: res, plan: p, limits: limits}
	err = sched.Run(ctx, res, p, input, sched.Stages{
		Process: func(ctx context.Context, chunk sched.Chunk) error {
			keepListed(chunk.Sets, listed)
			for _, s := range chunk.Sets {
				if err := shortenTails(ctx, res.Pool, chunk.Memory, p, s); err != nil {
					return err
				}
			}
			if err := crossval.Train(ctx, res, p, chunk); err != nil {
				return err
			}
			for _, s := range chunk.Sets {
				err := res.Pool.Each(ctx, len(s.Classifiers), func(ctx context.Context, i int) error { return r.check(ctx, s.Classifiers[i]) })
				if err != nil {
					return err
				}
			}
			return nil
		},
		Write: sched.OneByOne(func(c *plan.Classifier) error {
			if failed := firstFailure(c); failed != nil {
				r.Failed.Addf(c.Name, "%s", failed.Message)
			}
			return nil
		}),
	})
	r.trim()
	return &r.Ranking, err
}

// keepListed takes away the models of the classifiers that are not listed, unless that is nil.
func keepListed(sets []*plan.TrainingSet, listed map[string]bool) {
	for _, s := range sets {
		for _, c := range s.Classifiers {
			if listed != nil && !listed[c.Name] {
				c.Models, c.Folds = nil, nil
			}
		}
	}
}

func firstFailure(c *plan.Classifier) *plan.Model {
	for _, m := range c.Models {
		if m.Verdict == model.Failed {
			return m
		}
	}
	return nil
}

const folds = 5

// With two classes every wrong label pulls on the one model, which a wider margin steadies.
const twoClassMargin = 4

// crossValidating returns the footer of a run on the same rows and features, in which every row is in a
// fold. Whatever the rule was, it averages: a separator bends to fit the very labels that are wrong.
// It balances the classes, since a perceptron that can ignore a rare class ranks its rows poorly.
func crossValidating(footer model.Footer) *model.Footer {
	given, s := footer.Settings, model.DefaultSettings(perceptron.Averaged)
	s.PerFile = given.PerFile
	s.Positive = given.Positive
	s.Fallback = given.Fallback
	s.Basis = given.Basis
	s.Units = given.Units
	s.Folds, s.ClassWeight = folds, model.Balanced
	if s.Positive != nil || !slices.ContainsFunc(footer.Columns.Labels, func(c feature.Column) bool { return len(c.Values) > 2 }) {
		s.Margins = []float64{twoClassMargin}
	}
	if s.Missing = given.Missing; s.Missing == model.MissingError {
		s.Missing = model.MissingDrop
	}
	footer.Version, footer.Settings, footer.Columns.HoldoutWhere = model.FormatVersion, s, nil
	if !footer.Grouped() { // its shards split the models, and not the rows
		footer.Shard = model.Shard{}
	}
	return &footer
}
