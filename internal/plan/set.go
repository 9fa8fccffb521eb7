package plan

import (
	"context"
	"iter"
	"slices"
	"sort"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/store"
	"plabatch/internal/work"
)

// TrainingSet is a group's rows as some of its labels see them. Labels that are null in the same
// rows share one, and with it their scaling and their order, so no model depends on which others
// the run has. Rows count from the start of the group.
type TrainingSet struct {
	Classifiers []*Classifier
	Stored      dataset.Matrix
	Seed        uint64 // of the group's random choices

	// Prepare sets the rest.
	Split
	X       dataset.Matrix // φ, with missing values filled
	Weights []float64      // by row, or nil
	Fill    []float64
	Failure string // why no model can be trained on it, if so

	table  *dataset.Table
	group  dataset.Group
	shared bool // other sets read the same stored rows
	digest digest
}

// TrainingSets returns the sets of a group, not yet prepared. The file is zero for pooled input.
func (p *Plan) TrainingSets(table *dataset.Table, group dataset.Group, file store.File) []*TrainingSet {
	var sets []*TrainingSet
	byNulls := map[digest]*TrainingSet{}
	for label, tasks := range p.tasks {
		if len(tasks) == 0 {
			continue
		}
		c := p.newClassifier(dataset.Value{Text: file.Name, Null: !p.Settings.PerFile}, group.Key, label)
		c.Classes = table.Labels[label][group.From:group.To]
		var nulls digest
		if len(p.tasks) > 1 {
			nulls = digestNulls(c.Classes)
		}
		if c.Set = byNulls[nulls]; c.Set == nil {
			c.Set = &TrainingSet{table: table, group: group, Seed: groupKey(file, group.Key), Stored: table.X.Slice(group.From, group.To)}
			sets, byNulls[nulls] = append(sets, c.Set), c.Set
		}
		c.Set.Classifiers = append(c.Set.Classifiers, c)
	}
	for _, s := range sets {
		s.shared = len(sets) > 1
	}
	return sets
}

// Prepare splits the set's rows, makes its φ, and plans its models.
func (p *Plan) Prepare(ctx context.Context, pool *work.Pool, from dataset.Allocator, s *TrainingSet) (err error) {
	// Another group's large integers give this one a Residual too, all of zeros.
	if !slices.ContainsFunc(s.Stored.Residual, func(residual int16) bool { return residual != 0 }) {
		s.Stored.Residual = nil
	}
	if s.table.Weights != nil {
		s.Weights = s.table.Weights[s.group.From:s.group.To]
	}
	if s.Split, err = p.split(ctx, pool, from, s); err != nil {
		return err
	}
	if err := s.digestRows(ctx, pool); err != nil {
		return err
	}
	s.X = s.Stored
	if p.Settings.Missing == model.MissingMean {
		if err := s.fillMissing(from); err != nil {
			return err
		}
	}
	if s.X, err = p.Settings.Basis.Expand(ctx, pool, from, s.X); err != nil {
		return err
	}
	if p.Settings.Basis != dataset.Linear {
		s.Failure = p.findOverflow(s)
	}
	for _, c := range s.Classifiers {
		p.planModels(c)
	}
	return nil
}

// Models yields the models of all the set's classifiers.
func (s *TrainingSet) Models() iter.Seq[*Model] {
	return func(yield func(*Model) bool) {
		for _, c := range s.Classifiers {
			for _, m := range c.Models {
				if !yield(m) {
					return
				}
			}
		}
	}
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
	row = sort.Search(s.Stored.Rows, func(row int) bool {
		return s.table.Position(s.group.From+row) >= sources[file].First+origin.Row
	})
	return row, row < s.Stored.Rows && s.Origin(row) == origin
}
