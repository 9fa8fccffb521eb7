package plan

import (
	"context"
	"iter"
	"slices"
	"sort"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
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
	X dataset.Matrix // φ, with missing values filled
	// Sparse lists the run's sparse features that X has, or is nil if the run has none.
	Sparse   []uint32
	Weights  []float64 // by row, or nil
	Fill     []float64
	Standard *feature.Standard // nil without --basis relu
	Scaler   *dataset.Scaler   // set when its models are trained
	// HoldoutIndex is for a warm start to look up a model.Profile's Sample in.
	HoldoutIndex HoldoutIndex
	Failure      string // why no model can be trained on it, if so

	table    *dataset.Table
	group    dataset.Group
	fallback bool // it has the rows of all the groups
	shared   bool // other sets read the same stored rows
	digest   digest
}

// Groups returns the number of a table's groups. With --fallback there is one more, of all the rows.
func (p *Plan) Groups(table *dataset.Table) int {
	return table.Groups.Len() + min(p.Settings.Fallback, table.Groups.Len(), 1)
}

// TrainingSets returns the sets of one of Groups, not yet prepared. The file is zero for pooled input.
func (p *Plan) TrainingSets(table *dataset.Table, at int, file store.File) []*TrainingSet {
	var group dataset.Group
	fallback := at == table.Groups.Len()
	if fallback {
		group = dataset.Group{Key: p.nullKey(), To: table.X.Rows}
	} else {
		group = table.Groups.At(at)
	}
	var sets []*TrainingSet
	var byNulls map[digest]*TrainingSet // nil for a lone label
	if len(p.tasks) > 1 {
		byNulls = map[digest]*TrainingSet{}
	}
	for label, tasks := range p.tasks {
		if len(tasks) == 0 {
			continue
		}
		c := p.newClassifier(dataset.Value{Text: file.Name, Null: !p.Settings.PerFile}, group.Key, fallback, label)
		c.Classes = table.Labels[label][group.From:group.To]
		var nulls digest
		if byNulls != nil {
			nulls = digestNulls(c.Classes)
		}
		if c.Set = byNulls[nulls]; c.Set == nil {
			c.Set = &TrainingSet{table: table, group: group, fallback: fallback, Seed: groupKey(file, group.Key), Stored: table.X.Slice(group.From, group.To)}
			sets = append(sets, c.Set)
			if byNulls != nil {
				byNulls[nulls] = c.Set
			}
		}
		c.Set.Classifiers = append(c.Set.Classifiers, c)
	}
	for _, s := range sets {
		s.shared = len(sets) > 1 || p.Settings.Fallback > 0 || p.KeepMissing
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
	profile := p.profile(s)
	if p.Version > 2 {
		profile.Sample = p.sampleTraining(s)
	}
	if p.Settings.WarmStart && len(s.Holdout) > 0 {
		s.HoldoutIndex = p.indexHoldout(s)
	}
	small := !s.fallback && len(s.Training) < p.Settings.Fallback
	for _, c := range s.Classifiers {
		c.Profile, c.Pooled, c.HeldOut = profile, small, int64(len(s.Holdout))
		c.Dropped = profile.Rows - int64(len(s.Training)) - c.HeldOut
	}
	if small || len(s.Training) == 0 {
		return nil
	}
	if err := s.digestRows(ctx, pool); err != nil {
		return err
	}
	s.X = s.Stored
	if err := s.renumberSparse(from); err != nil {
		return err
	}
	if err := p.findLeaks(ctx, pool, s); err != nil {
		return err
	}
	if p.Settings.Missing.Fills() {
		if err := s.fillMissing(from); err != nil {
			return err
		}
	}
	if err := p.expand(ctx, pool, from, s); err != nil {
		return err
	}
	for _, c := range s.Classifiers {
		p.planModels(c)
		if p.Settings.Folds > 0 && s.Failure == "" {
			if err := p.planFolds(from, c); err != nil {
				return err
			}
		}
	}
	return nil
}

// expand replaces the set's features with φ.
func (p *Plan) expand(ctx context.Context, pool *work.Pool, from dataset.Allocator, s *TrainingSet) (err error) {
	switch {
	case p.Units != nil:
		if s.Standard, err = feature.FitStandard(ctx, pool, &s.X, s.Training, p.scaling.KeepZeros); err == nil {
			s.X, err = p.Units.Expand(ctx, pool, from, s.X, s.Standard)
		}
	case p.Settings.Basis.HasProducts():
		if s.X, err = p.Settings.Basis.Expand(ctx, pool, from, s.X); err == nil {
			s.Failure = p.findOverflow(s)
		}
	}
	return err
}

// Models yields the models of all the set's classifiers, without those of their folds.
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
