package plan

import (
	"errors"
	"fmt"
	"math"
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

// incomplete returns the set's rows that have a missing feature, as rows of its table.
func (s *TrainingSet) incomplete() []int32 {
	first, _ := slices.BinarySearch(s.table.Incomplete, int32(s.group.From))
	end, _ := slices.BinarySearch(s.table.Incomplete, int32(s.group.To))
	return s.table.Incomplete[first:end]
}

// profile counts the set's rows and gaps.
func (p *Plan) profile(s *TrainingSet) model.Profile {
	profile := model.Profile{Rows: int64(s.Stored.Rows)}
	counts := make([]int64, len(p.Columns.Features))
	p.Columns.CountMissing(counts, &s.table.X, s.incomplete())
	p.Columns.CountNulls(counts, &s.Stored)
	for i, count := range counts {
		if count > 0 {
			profile.Missing = append(profile.Missing, model.MissingCount{Column: p.Columns.Features[i].Name, Rows: count})
		}
	}
	return profile
}

// fillMissing sets the fill to each feature's mean over the training rows, or 0 if it has no value
// there, and puts that in the gaps.
func (s *TrainingSet) fillMissing(from dataset.Allocator) error {
	incomplete := s.incomplete()
	width := s.Stored.Width
	s.Fill = make([]float64, width)
	buffer, counts := make([]float64, width), make([]float64, width)
	// Sums of large values are kept apart, scaled down, so that they cannot overflow.
	const shrink = 0x1p-32
	large := make([]float64, width)
	for _, row := range s.Training {
		for j, x := range s.Stored.Row(int(row), buffer) {
			switch {
			case math.Abs(x) < 0x1p990:
				s.Fill[j] += x
			case dataset.NotFinite(x):
				continue
			default:
				large[j] += float64(x * shrink)
			}
			counts[j]++
		}
	}
	for j, count := range counts {
		s.Fill[j] = s.Fill[j]/max(count, 1) + float64(large[j]/max(count, 1)/shrink)
		if s.Stored.IsFloat32() {
			s.Fill[j] = float64(float32(s.Fill[j]))
		}
	}

	if s.shared && len(incomplete) > 0 {
		own, err := s.Stored.CloneCells(from)
		if err != nil {
			return err
		}
		s.X.F32, s.X.F64 = own.F32, own.F64
	}
	for _, tableRow := range incomplete {
		s.X.FillRow(int(tableRow)-s.group.From, s.Fill)
	}
	return nil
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
