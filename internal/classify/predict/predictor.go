// Package predict streams rows through their groups' classifiers, and writes the predictions.
package predict

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"plabatch/internal/classify"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
)

// ErrChoice marks options that do not say clearly enough which models to use.
var ErrChoice = finding.InvalidOptions.Errorf("pick one with --model")

// Options says which models predict, and what.
type Options struct {
	// Patterns picks the models, as in File.Select. Only their labels are predicted then, and if they are all of one
	// file they apply to every input.
	Patterns []string
	// IgnoreKey applies the rules, which must share a key, to rows of any key or none.
	IgnoreKey bool
	Want      classify.Want
}

// Predictor takes rows to the rules of their groups. It is safe for concurrent use.
type Predictor struct {
	*model.File
	Options
	Rules []*classify.Rule // at least one
	// Labels are the indices of the footer's labels that it predicts.
	Labels []int

	positives []*string // by label, for Counts
	reader    *ingest.Reader
	earlier   []*ingest.Reader // for the footer's Earlier
	limits    limits
	groups    map[string]*classify.Panel // by GroupName, with a rule for each of Labels
	// fallback serves the groups that have no classifier. Its rules may be nil.
	fallback *classify.Panel
}

// New returns the predictor of a file.
func New(file *model.File, o Options) (*Predictor, error) {
	rules, err := classify.Rules(file, o.Patterns...)
	if err != nil {
		return nil, err
	}
	p := &Predictor{File: file, Options: o, Rules: rules, groups: map[string]*classify.Panel{}}
	if o.IgnoreKey && slices.ContainsFunc(rules, func(r *classify.Rule) bool { return !slices.Equal(r.Classifier.Key, rules[0].Classifier.Key) }) {
		return nil, fmt.Errorf("--ignore-key needs the models of one group: %w", ErrChoice)
	}
	columns := file.Columns
	if o.IgnoreKey {
		columns.By = nil
	}
	if p.reader, err = ingest.NewReader(columns, file.Keys()); err != nil {
		return nil, err
	}
	for _, g := range file.Earlier {
		reader, err := ingest.NewReader(feature.Columns{Features: g.Columns.Features, CSV: g.Columns.CSV, Null: g.Columns.Null}, nil)
		if err != nil {
			return nil, err
		}
		p.earlier = append(p.earlier, reader)
	}
	p.limits = limitsOf(file)
	for label := range file.Columns.Labels {
		if len(o.Patterns) == 0 || slices.ContainsFunc(rules, func(r *classify.Rule) bool { return r.Classifier.Label == label }) {
			p.Labels = append(p.Labels, label)
		}
	}
	newPanel := func() *classify.Panel {
		return &classify.Panel{Rules: make([]*classify.Rule, len(p.Labels)), Want: o.Want, Rows: math.MaxInt32}
	}
	p.fallback, p.positives = newPanel(), make([]*string, len(file.Columns.Labels))
	for _, r := range rules {
		c, panel := r.Classifier, p.fallback
		if r.Decision == classify.BySign {
			p.positives[c.Label] = &file.Classes(c)[r.Classes[1]]
		}
		if !c.Fallback {
			name := file.GroupName(c.File, c.Key)
			if panel = p.groups[name]; panel == nil {
				panel = newPanel()
				p.groups[name] = panel
			}
		}
		at, _ := slices.BinarySearch(p.Labels, c.Label)
		panel.Rules[at] = r
	}
	for _, panel := range p.groups {
		for label, r := range panel.Rules {
			panel.Rules[label] = cmp.Or(r, p.fallback.Rules[label])
		}
	}
	return p, nil
}
