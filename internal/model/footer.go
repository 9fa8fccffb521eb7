package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"plabatch/internal/dataset"
)

// FormatVersion is the version of the models file that this build writes.
const FormatVersion = 1

// MaxTerms limits dim φ.
const MaxTerms = 65_536

// Footer describes a run. It is stored as JSON under the key store.ModelsKey.
type Footer struct {
	Version  int             `json:"version"`
	Settings Settings        `json:"settings"`
	Columns  dataset.Columns `json:"columns"`
	Inputs   []Input         `json:"inputs"`
	Shard    Shard           `json:"shard,omitzero"`
}

// Input is a file that the run read.
type Input struct {
	Name string `json:"name"`
	Rows int64  `json:"rows"`
	// Digest lets a --per-file rerun keep a file's models without decoding it.
	Digest string `json:"digest,omitempty"`
}

// Shard is share Index of Count, counting from 0. The zero Shard is a whole run.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// Features returns the name of each weight: the terms of φ.
func (f *Footer) Features() []string {
	return f.Settings.Basis.Names(f.Columns.FeatureNames())
}

// LabelIndex returns the place of a label column among the run's, or -1.
func (f *Footer) LabelIndex(name string) int {
	return slices.IndexFunc(f.Columns.Labels, func(c dataset.Column) bool { return c.Name == name })
}

// CheckSize refuses columns whose φ has no terms or more than MaxTerms.
func (f *Footer) CheckSize() error {
	width := 0
	for _, column := range f.Columns.Features {
		if column.Categorical {
			width += len(column.Values)
		} else {
			width += min(max(column.Length, 1), MaxTerms+1)
		}
	}
	if width == 0 {
		return errors.New("there are no features")
	}
	if width > MaxTerms || f.Settings.Basis.Size(width) > MaxTerms {
		return fmt.Errorf("--basis %s on %d features has more than the limit of %d terms: use --features or a smaller basis",
			f.Settings.Basis, width, MaxTerms)
	}
	return nil
}

// ErrNewer marks a models file from a later release.
var ErrNewer = errors.New("it was written by a newer plabatch")

// parseFooter decodes and validates a footer.
func parseFooter(text string) (*Footer, error) {
	f := new(Footer)
	err := json.Unmarshal([]byte(text), f)
	switch {
	case f.Version > FormatVersion:
		return nil, fmt.Errorf("%w (format %d; this one reads up to %d)", ErrNewer, f.Version, FormatVersion)
	case err != nil:
		return nil, fmt.Errorf("its footer is damaged: %w", err)
	case f.Version < 1 || len(f.Columns.Labels) == 0:
		return nil, errors.New("its footer lacks a version or a label")
	case f.Shard != Shard{} && (f.Shard.Index < 0 || f.Shard.Index >= f.Shard.Count):
		return nil, fmt.Errorf("its footer has the shard %d/%d", f.Shard.Index, f.Shard.Count)
	case slices.ContainsFunc(f.Columns.Features, func(c dataset.Column) bool { return c.Length < 0 }):
		return nil, errors.New("its footer has a vector of negative length")
	}
	if err := errors.Join(f.Settings.Validate(), f.CheckSize()); err != nil {
		return nil, fmt.Errorf("its footer is wrong: %w", err)
	}
	return f, nil
}
