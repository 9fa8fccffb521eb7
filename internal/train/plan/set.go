package plan

import (
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/viterin/vek"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

// TrainingSet is a group's rows for the labels that are null in the same rows. Those labels share their scaling and row
// order, so no model depends on the run's other labels. Row indices are relative to the group.
type TrainingSet struct {
	Targets []*Target
	Stored  dataset.Matrix
	Seed    uint64 // of the group's random choices

	// Prepare sets the rest.
	Split
	feature.Fitted
	Weights []float64 // by row, or nil
	// HoldoutIndex is for a warm start to look up a model.Profile's Sample in.
	HoldoutIndex HoldoutIndex
	Failure      string // why no model can be trained on it, if so

	table    *dataset.Table // nil for an empty or unreadable file
	group    dataset.Group
	fallback bool // it has the rows of all the groups
	shared   bool // other sets read the same stored rows
	digest   digest
}

// Groups returns the number of a table's groups. With --fallback there is one more, of all the rows.
func (p *Plan) Groups(table *dataset.Table) int {
	return table.Groups.Len() + min(p.Settings.Fallback, table.Groups.Len(), 1)
}

func (p *Plan) nullKey() []dataset.Value {
	return slices.Repeat([]dataset.Value{{Null: true}}, len(p.Columns.By))
}

// TrainingSets returns the sets of one of Groups, not yet prepared. The file is zero for pooled input.
func (p *Plan) TrainingSets(table *dataset.Table, at int, file store.File) (sets []*TrainingSet) {
	var group dataset.Group
	fallback := at == table.Groups.Len()
	if fallback {
		group = dataset.Group{Key: p.nullKey(), To: table.X.Rows}
	} else {
		group = table.Groups.At(at)
	}
	identity := model.Group{File: dataset.Value{Text: file.Name, Null: !p.Settings.PerFile}, Key: group.Key, Fallback: fallback}
	byNulls := map[digest]*TrainingSet{}
	for label, tasks := range p.tasks {
		if len(tasks) == 0 {
			continue
		}
		t := &Target{Classifier: p.NewClassifier(identity, label), Classes: table.Labels[label][group.From:group.To]}
		var nulls digest
		if len(p.tasks) > 1 {
			nulls = digestNulls(t.Classes)
		}
		s := byNulls[nulls]
		if s == nil {
			s = &TrainingSet{table: table, group: group, fallback: fallback, Seed: groupKey(file, group.Key), Stored: table.X.Slice(group.From, group.To)}
			sets, byNulls[nulls] = append(sets, s), s
		}
		s.Targets = append(s.Targets, t)
	}
	for _, s := range sets {
		s.shared = len(sets) > 1 || p.Settings.Fallback > 0 || p.KeepMissing
	}
	return sets
}

// FailedFile returns the set of a file that cannot be used, whose models all fail.
func (p *Plan) FailedFile(file string, cause error) *TrainingSet {
	s := &TrainingSet{Failure: fmt.Sprintf("%q: %v", file, cause)}
	for label := range p.tasks {
		s.Targets = append(s.Targets, &Target{Classifier: p.NewClassifier(model.Group{File: dataset.Value{Text: file}, Key: p.nullKey()}, label)})
	}
	return s
}

// EmptyFile returns the set of a file without rows. Its one target has no models, but lets the summary name the file.
func EmptyFile(file string) *TrainingSet {
	return &TrainingSet{Targets: []*Target{{Classifier: model.Classifier{Name: file}}}}
}

// Prepare splits the set's rows, fits its transform, and plans its models.
func (p *Plan) Prepare(ctx context.Context, pool *work.Pool, from dataset.Allocator, s *TrainingSet) (err error) {
	trainable := s.Failure != ""
	if s.table != nil {
		trainable, err = p.prepareRows(ctx, pool, from, s)
	}
	for i := 0; i < len(s.Targets) && trainable && err == nil; i++ {
		err = p.planModels(from, s, s.Targets[i])
	}
	return err
}

func (p *Plan) prepareRows(ctx context.Context, pool *work.Pool, from dataset.Allocator, s *TrainingSet) (trainable bool, err error) {
	// Residual may be all zeros here, if it was allocated for another group's large integers.
	if !slices.ContainsFunc(s.Stored.Residual, func(residual int16) bool { return residual != 0 }) {
		s.Stored.Residual = nil
	}
	if s.table.Weights != nil {
		s.Weights = s.table.Weights[s.group.From:s.group.To]
	}
	if s.Split, err = p.split(ctx, pool, from, s); err != nil {
		return false, err
	}
	profile, heldOut := p.profile(s), int64(len(s.Holdout))
	counts := RowCounts{profile.Rows - int64(len(s.Training)) - heldOut, heldOut, !s.fallback && len(s.Training) < p.Settings.Fallback}
	for _, t := range s.Targets {
		t.Profile, t.RowCounts = new(profile), counts
	}
	if counts.Pooled || len(s.Training) == 0 {
		return false, nil
	}
	if p.Settings.WarmStart && heldOut > 0 {
		s.HoldoutIndex = p.indexHoldout(s)
	}
	if err := s.digestRows(ctx, pool); err != nil {
		return false, err
	}
	rows := feature.Rows{X: s.Stored, Incomplete: s.incomplete(), Writable: !s.shared}
	options := feature.FitOptions{Expansion: p.expansion, Impute: p.Settings.Missing.Fills(), Scaling: p.scaling}
	options.BeforeImputing = func(rows feature.Rows, sparse []uint32) error { return p.findLeaks(ctx, pool, s, rows, sparse) }
	if s.Fitted, err = feature.FitTransform(ctx, pool, from, rows, s.Training, options); err != nil {
		return false, err
	}
	dispersion := p.dispersion(s)
	for i := 0; i < len(s.Targets) && p.Version > 2; i++ {
		profile, width := s.Targets[i].Profile, s.Stored.Width
		profile.Centre, profile.Deviation = s.FeatureScaler.Centre[:width], s.FeatureScaler.Deviation[:width]
		profile.Low, profile.High, profile.Dispersion = s.FeatureScaler.Low, s.FeatureScaler.High, dispersion
	}
	if len(p.expansion.Products) > 0 {
		s.Failure = p.findOverflow(s)
	}
	return true, nil
}

// AbsentTerms returns the dense terms that are 0 in every row, and so would be absent if they were stored as sparse.
func (p *Plan) AbsentTerms(s *TrainingSet) []int {
	absent := slices.Clone(p.termScaling.KeepZeros)
	for row := 0; row < s.X.Rows && len(absent) > 0; row++ {
		absent = slices.DeleteFunc(absent, func(term int) bool { return s.X.At(row, term) != 0 })
	}
	return absent
}

// GroupRows is some rows of one group.
type GroupRows struct {
	model.Group
	Rows []int32
}

// EvaluatedByGroup returns the rows that a target is evaluated on. Only a fallback's are of several groups.
func (s *TrainingSet) EvaluatedByGroup(t *Target) (parts []GroupRows) {
	if !s.fallback {
		return []GroupRows{{t.Group, s.Evaluated}}
	}
	groups, rows := &s.table.Groups, s.Evaluated
	for i, end := range groups.Ends {
		if within, _ := slices.BinarySearch(rows, int32(end)); within > 0 {
			parts = append(parts, GroupRows{model.Group{File: t.File, Key: groups.At(i).Key}, rows[:within]})
			rows = rows[within:]
		}
	}
	return parts
}

// Outlying returns the run's features that have outliers in the set.
func (s *TrainingSet) Outlying() (features []int) {
	for i := 0; s.FeatureScaler != nil && i < len(s.FeatureScaler.Outlying); i++ {
		j, dense := s.FeatureScaler.Outlying[i], s.Stored.Width
		if j >= dense {
			j = dense + int(s.Transform.Sparse[j-dense])
		}
		features = append(features, j)
	}
	return features
}

// Weight returns a row's weight.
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
	// A single input matches under any name, since it may have been read from standard input in training.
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

// findOverflow describes the first non-finite term of φ in a training or held-out row, or returns "".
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
