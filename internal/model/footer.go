package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
)

// FormatVersion is the version of the models file that this build writes.
const FormatVersion = 3

// Footer describes a run. It is stored as JSON under the key store.ModelsKey.
type Footer struct {
	Version  int             `json:"version"`
	Settings Settings        `json:"settings"`
	Columns  feature.Columns `json:"columns"`
	Inputs   []Input         `json:"inputs"`
	Shard    Shard           `json:"shard,omitzero"`
	// InputDigest is a hash of all the inputs, so that merge can reject a shard that was trained on other data.
	InputDigest string         `json:"input_digest,omitempty"`
	Units       *feature.Units `json:"units,omitempty"`
	// Earlier describes the runs of stale classifiers whose features differ. Withheld names the classifiers that failed
	// a gate under --partial and had no predecessor.
	Earlier  []*Footer `json:"earlier,omitempty"`
	Withheld []string  `json:"withheld,omitempty"`

	adopted map[*Footer]int // the generation that AddStale gave to each footer
}

// Input is a file that the run read.
type Input struct {
	Name string `json:"name"`
	Rows int64  `json:"rows"`
	// Digest lets a --per-file rerun keep a file's models without decoding it.
	Digest string `json:"digest,omitempty"`
}

// Shard is part Index of Count, counting from 0. The zero Shard is a whole run.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// String formats the shard as --shard takes it.
func (s Shard) String() string { return strconv.Itoa(s.Index) + "/" + strconv.Itoa(max(s.Count, 1)) }

// LabelIndex returns the index of a label column, or -1.
func (f *Footer) LabelIndex(name string) int {
	return slices.IndexFunc(f.Columns.Labels, func(c feature.Column) bool { return c.Name == name })
}

// Grouped reports whether the run has a classifier for each of several groups or files.
func (f *Footer) Grouped() bool { return f.Settings.PerFile || len(f.Columns.By) > 0 }

// On returns the kind of rows that the run's classifiers are evaluated on.
func (f *Footer) On() On {
	switch {
	case f.Settings.Holdout > 0 || len(f.Columns.HoldoutWhere) > 0:
		return OnHoldout
	case f.Settings.Folds > 0:
		return OnFolds
	}
	return OnTraining
}

// IsBinary reports whether a label is learnt by a single model: it has at most two classes, or --positive names one.
func (f *Footer) IsBinary(label int) bool {
	return len(f.Columns.Labels[label].Values) <= 2 || f.Settings.Positive != nil
}

// One-vs-one is more accurate than one-vs-rest, but needs a quadratic number of models. --multiclass auto chooses it up
// to these numbers of classes and of terms.
const (
	MaxPairClasses = 30
	maxPairTerms   = 10_000
)

// Multiclass returns how a label's classes become models: OneVsRest or OneVsOne.
func (f *Footer) Multiclass(label int) Multiclass {
	classes := len(f.Columns.Labels[label].Values)
	switch {
	case f.Settings.Multiclass != AutoMulticlass:
		return f.Settings.Multiclass
	case classes > 2 && classes <= MaxPairClasses && f.Settings.Positive == nil && f.Terms() <= maxPairTerms:
		return OneVsOne
	}
	return OneVsRest
}

// ByTopScore reports whether a label's classifiers predict the class whose model scores highest.
func (f *Footer) ByTopScore(label int) bool {
	return !f.IsBinary(label) && f.Multiclass(label) == OneVsRest
}

// Alone returns a model as it decides its own task. A predictor for the top score only ranks the classes, and its sign
// means nothing.
func (f *Footer) Alone(label int, m *Model) *Model {
	if m.Predictor != nil && f.Version > 2 && f.ByTopScore(label) {
		m = new(*m)
		m.Predictor = nil
	}
	return m
}

// ParseFooter decodes and validates a footer.
func ParseFooter(encoded []byte) (*Footer, error) {
	f := new(Footer)
	err := json.Unmarshal(encoded, f)
	switch {
	case f.Version > FormatVersion:
		return nil, finding.NewerFormat.Errorf("it was written by a newer plabatch (format %d; this one reads up to %d)", f.Version, FormatVersion)
	case err != nil:
		return nil, fmt.Errorf("its footer is damaged: %w", err)
	}
	for _, g := range f.Generations() {
		if g == nil || g.Version < 1 || g.Version > f.Version || len(g.Columns.Labels) == 0 {
			return nil, errors.New("its footer lacks a version or a label")
		} else if err := cmp.Or(g.check(), f.CanKeep(g)); err != nil {
			return nil, fmt.Errorf("its footer is wrong: %w", err)
		}
	}
	return f, nil
}

func (f *Footer) check() error {
	switch {
	case f.Shard != Shard{} && (f.Shard.Index < 0 || f.Shard.Index >= f.Shard.Count):
		return fmt.Errorf("it has the shard %d/%d", f.Shard.Index, f.Shard.Count)
	case slices.ContainsFunc(f.Columns.Features, func(c feature.Column) bool { return c.Length < 0 }):
		return errors.New("it has a vector of negative length")
	}
	return cmp.Or(f.Settings.Validate(), f.CheckSize(), f.checkDistinct(), f.Units.Check(f.Width(), f.Settings.Units))
}

// checkDistinct rejects duplicate columns and values, and more classes than a class index can hold.
func (f *Footer) checkDistinct() error {
	columns := &f.Columns
	for _, role := range [][]feature.Column{columns.Features, columns.Labels, columns.By} {
		names := make([]string, len(role))
		for i, column := range role {
			names[i] = column.Name
			if !distinct(column.Values) {
				return fmt.Errorf("column %q has a value twice", column.Name)
			}
		}
		if !distinct(names) {
			return errors.New("it names a column twice")
		}
	}
	return require(!slices.ContainsFunc(columns.Labels, func(c feature.Column) bool { return len(c.Values) > dataset.NoClass }),
		"a label has too many classes")
}

func distinct(texts []string) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(texts)))) == len(texts)
}
