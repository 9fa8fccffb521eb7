package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/viterin/vek"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
)

// ErrMissing marks a missing feature under --missing error.
var ErrMissing = errors.New("null, NaN or infinite")

// refuseMissing returns an error for the first missing feature in a row that a model would use.
func (p *Plan) refuseMissing(table *dataset.Table) error {
	first, count := -1, 0
	for _, row := range table.Incomplete {
		labelled := slices.ContainsFunc(table.Labels, func(classes []uint16) bool { return classes[row] != dataset.NoClass })
		if labelled && (table.Weights == nil || table.Weights[row] > 0) {
			count++
			if first < 0 || table.Position(int(row)) < table.Position(first) {
				first = int(row)
			}
		}
	}
	if first < 0 {
		return nil
	}
	source, number := table.Origin(first)
	return &ingest.BadFile{Path: source.Path, Err: fmt.Errorf("row %d: column %q is %w (rows with a missing feature: %d); "+
		"use --missing drop, mean or flag, or --exclude the column", number, p.Columns.FirstMissing(&table.X, int32(first)), ErrMissing, count)}
}

// incomplete returns the set's rows that have a missing feature.
func (s *TrainingSet) incomplete() []int32 {
	first, _ := slices.BinarySearch(s.table.Incomplete, int32(s.group.From))
	end, _ := slices.BinarySearch(s.table.Incomplete, int32(s.group.To))
	rows := slices.Clone(s.table.Incomplete[first:end])
	for i := range rows {
		rows[i] -= int32(s.group.From)
	}
	return rows
}

// profile counts the set's rows and gaps.
func (p *Plan) profile(s *TrainingSet) model.Profile {
	profile := model.Profile{Rows: int64(s.Stored.Rows)}
	counts := make([]int64, len(p.Columns.Features))
	p.Columns.CountMissing(counts, &s.Stored, s.incomplete())
	p.Columns.CountNulls(counts, &s.Stored)
	for i, count := range counts {
		if count > 0 {
			profile.Missing = append(profile.Missing, model.MissingCount{Column: p.Columns.Features[i].Name, Rows: count})
		}
	}
	if p.Version > 2 {
		profile.Sample = p.sampleTraining(s)
	}
	return profile
}

// findOverflow describes the first term of φ that is not finite in a row that counts, if any.
func (p *Plan) findOverflow(s *TrainingSet) string {
	for _, rows := range [][]int32{s.Training, s.Holdout} {
		for _, row := range rows {
			terms := s.X.Row(int(row), nil)
			if !dataset.NotFinite(vek.Sum(terms)) {
				continue
			}
			if term := slices.IndexFunc(terms, dataset.NotFinite); term >= 0 {
				origin := s.Origin(int(row))
				return fmt.Sprintf("%q: row %d: the term %q overflows; rescale the column or use a smaller --basis",
					origin.File, origin.Row, p.DenseTerms()[term])
			}
		}
	}
	return ""
}
