// Package plan decides which models a run has, and which rows each is trained and evaluated on. Training and the audit
// follow the same plan.
package plan

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/diagnose/leak"
	"plabatch/internal/feature"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/solver"
	"plabatch/internal/store"
)

// maxGroupModels limits the models of one group, which are held together.
const maxGroupModels = 1_000_000

// Plan says which models each group gets.
type Plan struct {
	*model.Footer
	Sweeps []model.Sweep
	// KeepMissing forbids imputing the stored rows in place.
	KeepMissing bool
	// SkipLeaks leaves the leaks out of the profiles.
	SkipLeaks bool

	features    []string        // the dense ones, before φ
	featureKeys func() []uint64 // a hash of each feature's name
	leaks       *leak.Finder
	expansion   feature.Expansion
	scaling     dataset.Scaling // of the features, for the profile and the transform
	termScaling dataset.Scaling
	tasks       [][]model.Task // by label, less those of other shards
	digests     []digest       // by label, of the settings and names that its models depend on
}

// New returns the plan of the run that a footer describes.
func New(footer *model.Footer) (*Plan, error) {
	if err := footer.CheckSize(); err != nil {
		return nil, err
	}
	p := &Plan{
		Footer:      footer,
		Sweeps:      footer.Settings.Sweeps(),
		features:    footer.DenseFeatures(),
		featureKeys: sync.OnceValue(func() []uint64 { return hashNames(footer.Columns.Features) }),
		leaks:       leak.NewFinder(footer),
		expansion:   footer.Expansion(),
		scaling:     scalingOf(footer),
	}
	p.termScaling = p.expansion.TermScaling(p.scaling)
	p.termScaling.KeepBinary = p.Settings.Rule == perceptron.Averaged
	p.termScaling.Robust = p.termScaling.KeepBinary
	planned := 0
	for label := range footer.Columns.Labels {
		tasks, err := p.tasksOf(label)
		if err != nil {
			return nil, err
		}
		p.tasks = append(p.tasks, tasks)
		planned += len(tasks)
		if planned*len(p.Sweeps)*(1+p.Settings.Folds) > maxGroupModels {
			return nil, finding.PastLimit.Errorf("the labels, classes, sweeps and folds make more than the limit of %d models for a group", maxGroupModels)
		}
	}
	p.keepOwnTasks()
	return p, p.digestSettings(planned * len(p.Sweeps))
}

func hashNames(features []feature.Column) (keys []uint64) {
	var name []byte
	for _, column := range features {
		for i := range column.Width() {
			name = column.AppendFeatureName(name[:0], i)
			keys = append(keys, xxh3.Hash(name))
		}
	}
	return keys
}

func scalingOf(footer *model.Footer) dataset.Scaling {
	scaling := dataset.Scaling{KeepBinary: true, Robust: footer.Version > 2}
	for _, column := range footer.Columns.Spans {
		if column.Traits().KeepsZeros && !column.Sparse {
			for i := range column.Width() {
				scaling.KeepZeros = append(scaling.KeepZeros, column.From+i)
			}
		}
		if column.Traits().Tokens {
			scaling.Texts = append(scaling.Texts, [2]int{column.From, column.To})
		}
	}
	return scaling
}

func (p *Plan) tasksOf(index int) ([]model.Task, error) {
	label := p.Columns.Labels[index]
	classes := len(label.Values)
	if classes == 0 {
		return nil, finding.BadLabel.Errorf("no rows have a label in column %q", label.Name)
	}
	positive := classes - 1
	if typed := p.Settings.Positive; typed != nil {
		var found bool
		if positive, found = ingest.FindClass(label, *typed); !found {
			return nil, finding.BadLabel.Errorf("--positive %q is not a class of %q, which has %s", *typed, label.Name, finding.Quoted(label.Values))
		}
	}
	var tasks []model.Task
	switch {
	case classes == 2:
		tasks = append(tasks, model.Task{Positive: positive, Negative: 1 - positive})
	case classes == 1 || p.Settings.Positive != nil:
		tasks = append(tasks, model.Task{Positive: positive, Negative: dataset.Rest})
	case p.Multiclass(index) == model.OneVsOne:
		for class := 0; class < classes && len(tasks) <= maxGroupModels; class++ {
			for earlier := range class {
				tasks = append(tasks, model.Task{Positive: class, Negative: earlier})
			}
		}
	default:
		for class := range classes {
			tasks = append(tasks, model.Task{Positive: class, Negative: dataset.Rest})
		}
	}
	return tasks, nil
}

// Positive returns the positive class of a label that has one model, or else -1.
func (p *Plan) Positive(label int) int {
	if len(p.tasks[label]) != 1 {
		return -1
	}
	return p.tasks[label][0].Positive
}

// Scaling says how a set's terms are scaled for training. Only the rule averaged departs from the textbook.
func (p *Plan) Scaling(s *TrainingSet) dataset.Scaling {
	return s.Transform.Scaling(p.termScaling, s.X.Width)
}

// StandardisedTerms returns the dense terms that could not be held as sparse.
func (p *Plan) StandardisedTerms() (terms []int) {
	kept := p.termScaling.KeepZeros
	for term := range p.DenseWidth() {
		if len(kept) > 0 && kept[0] == term {
			kept = kept[1:]
		} else {
			terms = append(terms, term)
		}
	}
	return terms
}

// BudgetShare returns what each model of a target shares the solver's budget with, in any shard.
func (p *Plan) BudgetShare(t *Target) solver.Share {
	share := solver.Share{Labels: p.labelsSharing(), Models: 1, Grouped: p.Grouped()}
	if classes := len(p.Classes(&t.Classifier)); p.ByTopScore(t.Label) {
		share.Models = classes
	} else if !p.IsBinary(t.Label) {
		share.Models = classes * (classes - 1) / 2
	}
	return share
}

// labelsSharing returns the number of labels that the solver's budget is divided by. It changes seldom, so that a
// rerun with one more label can reuse the others' models.
func (p *Plan) labelsSharing() int {
	const narrowTerms = 32 // these seldom need their budget
	if p.Terms() <= narrowTerms || p.Settings.Prove != model.ProveAuto {
		return 1
	}
	return 1 << ((bits.Len(uint(len(p.Columns.Labels))) - 1) &^ 1)
}

// GroupModels returns how many models a group gets, if it has rows for them all.
func (p *Plan) GroupModels() (models int) {
	for _, tasks := range p.tasks {
		models += len(tasks) * len(p.Sweeps)
	}
	return models
}

// Admit checks a table against the limit on models and against --missing error.
func (p *Plan) Admit(table *dataset.Table) error {
	if table.Groups.Len()*p.GroupModels() > model.MaxModels {
		return finding.PastLimit.Errorf("%d groups of %d models are past the limit of %d models: check --by, or use --multiclass ovr if they are pairs",
			table.Groups.Len(), p.GroupModels(), model.MaxModels)
	}
	if p.Settings.Missing == model.MissingError {
		return p.rejectMissing(table)
	}
	return nil
}

// rejectMissing returns an error for the first missing feature in a row that a model would use.
func (p *Plan) rejectMissing(table *dataset.Table) error {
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
	return &ingest.BadFile{Path: source.Path, Err: finding.MissingValue.Errorf("row %d: column %q is null, NaN or infinite (rows with a missing feature: %d); "+
		"use --missing drop, mean or flag, or --exclude the column", number, p.Columns.FirstMissing(&table.X, int32(first)), count)}
}

// groupKey hashes a group, independently of its input's folder. It seeds the group's random choices and selects its
// shard.
func groupKey(file store.File, key []dataset.Value) uint64 {
	var buffer [128]byte
	text := append(binary.AppendUvarint(buffer[:0], uint64(len(file.Base))), file.Base...)
	for _, value := range key {
		length := int64(len(value.Text))
		if value.Null {
			length = -1
		}
		text = append(binary.AppendVarint(text, length), value.Text...)
	}
	return xxh3.Hash(text)
}

// GroupFilter returns the ingest.Request.Keep of a shard. With --per-file a file is never split, so
// that the other shards need not read it.
func GroupFilter(shard model.Shard, perFile, grouped bool) func(store.File, []dataset.Value) bool {
	if shard.Count == 0 || !perFile && !grouped {
		return nil
	}
	return func(file store.File, key []dataset.Value) bool {
		if perFile {
			file.Base, key = file.Name, nil
		}
		return groupKey(file, key)%uint64(shard.Count) == uint64(shard.Index)
	}
}

// OwnsFile reports whether a file of a --per-file run belongs to this shard.
func (p *Plan) OwnsFile(file store.File) bool {
	keep := GroupFilter(p.Shard, true, false)
	return keep == nil || keep(file, nil)
}

// IsWhole reports whether a label's classifiers are not split across shards, so that they can be evaluated.
func (p *Plan) IsWhole(label int) bool {
	return p.Shard.Count <= 1 || !p.ShardsSplit(label)
}

// ShardsSplit reports whether shards would divide a label's models among them: if it has many classes, and always in format 1.
func (p *Plan) ShardsSplit(label int) bool {
	return !p.Grouped() && (p.Version == 1 || len(p.Columns.Labels[label].Values) > model.MaxPairClasses && p.Settings.Positive == nil)
}

// FirstLabel returns the first label that this shard has models for.
func (p *Plan) FirstLabel() int {
	return slices.IndexFunc(p.tasks, func(tasks []model.Task) bool { return len(tasks) > 0 })
}

// keepOwnTasks assigns the tasks of an ungrouped run to its shards round robin, and drops those of other shards.
func (p *Plan) keepOwnTasks() {
	if p.Shard.Count <= 1 || p.Grouped() {
		return
	}
	unit := -1
	for label, tasks := range p.tasks {
		p.tasks[label] = nil
		for i, t := range tasks {
			if i == 0 || !p.IsWhole(label) {
				unit++
			}
			if unit%p.Shard.Count == p.Shard.Index {
				p.tasks[label] = append(p.tasks[label], t)
			}
		}
	}
}
