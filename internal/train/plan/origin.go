package plan

import (
	"slices"
	"sort"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// Weight returns how much a row counts.
func (s *TrainingSet) Weight(row int32) float64 {
	if s.Weights == nil {
		return 1
	}
	return s.Weights[row]
}

// ID returns a row's --id, which is empty if it has none.
func (s *TrainingSet) ID(row int) []byte {
	if s.table.IDs == nil {
		return nil
	}
	return s.table.IDs.At(s.table.Position(s.group.From + row))
}

// Origin says where a row is in the input.
func (s *TrainingSet) Origin(row int) model.WitnessRow {
	source, number := s.table.Origin(s.group.From + row)
	return model.WitnessRow{File: source.Name, Row: number, ID: string(s.ID(row))}
}

// Origins is Origin for each of some rows.
func (s *TrainingSet) Origins(rows []int64) (origins []model.WitnessRow) {
	for _, row := range rows {
		origins = append(origins, s.Origin(int(row)))
	}
	return origins
}

// Find is the inverse of Origin. It reports false if the set has no such row.
func (p *Plan) Find(s *TrainingSet, origin model.WitnessRow) (row int, found bool) {
	sources := s.table.Sources
	// A lone input is the same one under any name, as when it was first read from standard input.
	if len(p.Inputs) == 1 && len(sources) == 1 && origin.File == p.Inputs[0].Name {
		origin.File = sources[0].Name
	}
	file := slices.IndexFunc(sources, func(source dataset.Source) bool { return source.Name == origin.File })
	if file < 0 {
		return 0, false
	}
	position := sources[file].First + origin.Row
	if s.fallback { // its rows are in the input's order only within each group
		row = slices.Index(s.table.Positions, uint32(position))
	}
	if !s.fallback || s.table.Positions == nil {
		row = sort.Search(s.Stored.Rows, func(row int) bool { return s.table.Position(s.group.From+row) >= position })
	}
	return row, row >= 0 && row < s.Stored.Rows && s.Origin(row) == origin
}
