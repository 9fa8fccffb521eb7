// Package suspect ranks rows by how likely they are to be mislabelled, using out-of-fold predictions.
package suspect

import (
	"context"
	"slices"

	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/model/tablefile"
	"plabatch/internal/perceptron"
	"plabatch/internal/sched"
	"plabatch/internal/store"
	"plabatch/internal/train/fit"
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
	// Score is the estimated probability that the true class is not Given, or that under equal priors if it is less.
	Score      float64 `json:"score"`
	Classifier string  `json:"classifier"`
}

// Limits says which rows a Ranking keeps. A count of 0 is no limit.
type Limits struct {
	Top, PerClassifier int
	// Agreed includes the rows whose given class is also the predicted one.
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

// Rank cross-validates the classifiers that a models file describes, and returns the rows with the least probable
// labels. It does not use the file's weights, which were trained on those rows.
func Rank(ctx context.Context, res sched.Resources, models *model.File, files []store.File, limits Limits) (*Ranking, error) {
	d, err := verify.Open(ctx, res, &model.File{Footer: crossValidating(*models.Footer), Classifiers: models.Classifiers}, files)
	if err != nil {
		return nil, err
	}
	d.Plan.SkipLeaks = true
	r := &ranker{Data: d, limits: limits}
	if limits.Listed {
		r.listed = models.ByName()
	}
	err = verify.Walk(ctx, d, sched.Stages[finding.Finding]{Process: r.process, Write: func(failures []finding.Finding) error {
		for _, f := range failures {
			if f.Reason != "" {
				r.Failed.Addf(finding.FailedModel, f.Model, "%s", f.Reason)
			}
		}
		return nil
	}})
	r.trim()
	return &r.Ranking, err
}

// process ranks the rows of a chunk's targets. For each it returns why that failed, or an empty finding.
func (r *ranker) process(ctx context.Context, chunk sched.Chunk) (failures []finding.Finding, err error) {
	var requests []fit.Request
	for _, s := range chunk.Sets {
		var squashed *plan.TrainingSet
		for _, t := range s.Targets {
			failures = append(failures, finding.Finding{Model: t.Name})
			if len(t.Planned) == 0 || r.listed != nil && r.listed[t.Name] == nil {
				continue
			} else if s.Failure != "" {
				failures[len(failures)-1].Reason = s.Failure
				continue
			}
			if squashed == nil {
				if squashed, err = squashTails(ctx, r.Pool, chunk.Memory, r.Plan, *s); err != nil {
					return nil, err
				}
			}
			requests = append(requests, fit.FoldsOnly(squashed, t))
		}
	}
	fitted, err := fit.Run(ctx, r.Resources, r.Plan, chunk, requests, nil)
	if err != nil {
		return nil, err
	}
	return failures, r.Pool.Each(ctx, len(fitted), func(ctx context.Context, i int) error { return r.check(ctx, &fitted[i]) })
}

const folds = 5

// With two classes every wrong label affects the one model, so it gets a wider margin.
const twoClassMargin = 4

// crossValidating returns the footer of a run on the same rows and features, in which every row is in a
// fold. Whatever the rule was, it averages, since a separator overfits the wrong labels.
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

// WriteTable writes the rows.
func (r *Ranking) WriteTable(to tablefile.Destination) error {
	text := tablefile.Text[string]()
	return tablefile.Write(to, store.SuspectsKey, []tablefile.Field[Row]{
		tablefile.FieldOf("file", text, func(r *Row) *string { return &r.File }),
		tablefile.FieldOf("row", tablefile.Int64, func(r *Row) *int64 { return &r.Row }),
		tablefile.FieldOf("id", tablefile.NullableText[string](), func(r *Row) *string { return &r.ID }),
		tablefile.FieldOf("label", text, func(r *Row) *string { return &r.Label }),
		tablefile.FieldOf("given", text, func(r *Row) *string { return &r.Given }),
		tablefile.FieldOf("predicted", tablefile.Optional(text), func(r *Row) **string { return &r.Predicted }),
		tablefile.FieldOf("score", tablefile.Float64, func(r *Row) *float64 { return &r.Score }),
		tablefile.FieldOf("classifier", text, func(r *Row) *string { return &r.Classifier }),
	}, slices.Values(r.Rows))
}
