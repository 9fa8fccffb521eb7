package sched

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/viterin/vek"

	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
)

var errMissing = errors.New("null, NaN or infinite")

// refuseMissing returns an error for the first missing feature in a row that a model would use.
func (p *plan) refuseMissing(table *dataset.Table) error {
	first, count := -1, 0
	for _, row := range table.Incomplete {
		labelled := slices.ContainsFunc(table.Labels, func(classes []uint16) bool { return classes[row] != dataset.NoClass })
		if labelled && (table.Weights == nil || table.Weights[row] > 0) {
			if count++; first < 0 || table.Position(int(row)) < table.Position(first) {
				first = int(row)
			}
		}
	}
	if first < 0 {
		return nil
	}
	source, number := table.Origin(first)
	column := slices.IndexFunc(table.X.Row(first, make([]float64, table.X.Width)), dataset.NotFinite)
	return &ingest.BadFile{Path: source.Path, Err: fmt.Errorf("row %d: column %q is %w (rows with a missing feature: %d); "+
		"use --missing drop or --missing mean, or --exclude the column", number, p.Columns.ColumnOf(column), errMissing, count)}
}

// fillMissing sets the fill to each feature's mean over the training rows, or 0 if it has no value
// there, and puts that in the gaps of the given table rows.
func (s *sample) fillMissing(from dataset.Allocator, incomplete []int32) error {
	width := s.stored.Width
	s.fill = make([]float64, width)
	buffer, counts := make([]float64, width), make([]float64, width)
	// Sums of large values are kept apart, scaled down, so that they cannot overflow.
	const shrink = 0x1p-32
	large := make([]float64, width)
	for _, row := range s.training {
		for j, x := range s.stored.Row(int(row), buffer) {
			switch {
			case math.Abs(x) < 0x1p990:
				s.fill[j] += x
			case dataset.NotFinite(x):
				continue
			default:
				large[j] += float64(x * shrink)
			}
			counts[j]++
		}
	}
	for j, count := range counts {
		s.fill[j] = s.fill[j]/max(count, 1) + float64(large[j]/max(count, 1)/shrink)
		if s.stored.IsFloat32() {
			s.fill[j] = float64(float32(s.fill[j]))
		}
	}

	if s.shared && len(incomplete) > 0 {
		own, err := dataset.NewMatrix(from, s.stored.Rows, width, s.stored.IsFloat32())
		if err != nil {
			return err
		}
		copy(own.Bytes(), s.stored.Bytes())
		s.x, s.x.Residual = own, s.stored.Residual
	}
	for _, tableRow := range incomplete {
		s.x.FillRow(int(tableRow)-s.group.From, s.fill)
	}
	return nil
}

// findOverflow describes the first term of φ that is not finite in a row that counts, if any.
func (p *plan) findOverflow(s *sample) string {
	for _, rows := range [][]int32{s.training, s.holdout} {
		for _, row := range rows {
			terms := s.x.Row(int(row), nil)
			if !dataset.NotFinite(vek.Sum(terms)) {
				continue
			}
			if term := slices.IndexFunc(terms, dataset.NotFinite); term >= 0 {
				source, number := s.table.Origin(s.group.From + int(row))
				return fmt.Sprintf("%q: row %d: the term %q overflows; rescale the column or use a smaller --basis",
					source.Name, number, p.Features()[term])
			}
		}
	}
	return ""
}
