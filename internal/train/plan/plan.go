// Package plan decides which models a run has, and which rows each is trained and judged on.
// Training and the audit follow the same plan.
package plan

import (
	"fmt"
	"math"
	"sync"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/diagnose/leak"
	"plabatch/internal/feature"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
)

// maxGroupModels limits the models of one group, which are held together.
const maxGroupModels = 1_000_000

// Plan says which models each group gets.
type Plan struct {
	*model.Footer
	Sweeps []model.Sweep
	// MaxModels is the number of models in all the run's shards, or MaxInt if it depends on the groups.
	MaxModels int
	// KeepMissing leaves the stored rows as they are, where filling them in place would spare a copy.
	KeepMissing bool
	// SkipLeaks leaves the leaks out of the profiles.
	SkipLeaks bool

	features    []string        // the dense ones, before φ
	featureKeys func() []uint64 // a hash of each feature's name
	leaks       *leak.Finder
	expansion   feature.Expansion
	scaling     dataset.Scaling
	tasks       [][]model.Task // by label, less those of other shards
	digests     []digest       // by label, of the settings and names that shape its models
}

// New returns the plan of the run that a footer describes.
func New(footer *model.Footer) (*Plan, error) {
	if err := footer.CheckSize(); err != nil {
		return nil, err
	}
	p := &Plan{
		Footer:      footer,
		Sweeps:      footer.Settings.Sweeps(),
		features:    footer.DenseTerms()[:footer.Width()],
		featureKeys: sync.OnceValue(func() []uint64 { return hashNames(footer.Columns.Features) }),
		leaks:       leak.NewFinder(footer),
		expansion:   footer.Expansion(),
		scaling:     scalingOf(footer),
	}
	planned := 0
	for label := range footer.Columns.Labels {
		tasks, err := p.tasksOf(label)
		if err != nil {
			return nil, err
		}
		p.tasks = append(p.tasks, tasks)
		planned += len(tasks)
		if planned*len(p.Sweeps)*(1+p.Settings.Folds) > maxGroupModels {
			return nil, fmt.Errorf("the labels, classes, sweeps and folds make more than the limit of %d models for a group", maxGroupModels)
		}
	}
	p.MaxModels = planned * len(p.Sweeps)
	if p.Grouped() {
		p.MaxModels = math.MaxInt
	}
	p.keepOwnTasks()
	return p, p.digestSettings()
}

func hashNames(features []feature.Column) (keys []uint64) {
	for _, column := range features {
		for i := range column.Width() {
			keys = append(keys, xxh3.HashString(column.FeatureName(i)))
		}
	}
	return keys
}

func scalingOf(footer *model.Footer) dataset.Scaling {
	scaling := dataset.Scaling{KeepBinary: footer.Settings.Rule == perceptron.Averaged}
	first := 0
	for _, column := range footer.Columns.Features {
		if column.Traits().KeepsZeros && !column.Sparse {
			for i := range column.Width() {
				scaling.KeepZeros = append(scaling.KeepZeros, first+i)
			}
		}
		first += column.Width()
	}
	return scaling
}

func (p *Plan) tasksOf(index int) ([]model.Task, error) {
	label := p.Columns.Labels[index]
	classes := len(label.Values)
	if classes == 0 {
		return nil, fmt.Errorf("no rows have a label in column %q", label.Name)
	}
	positive := classes - 1
	if typed := p.Settings.Positive; typed != nil {
		var found bool
		if positive, found = ingest.FindClass(label, *typed); !found {
			return nil, fmt.Errorf("--positive %q is not a class of %q, which has %s", *typed, label.Name, finding.Quoted(label.Values))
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

// Scaling says which terms of φ are not standardised.
func (p *Plan) Scaling() dataset.Scaling { return p.scaling }

// GroupModels returns how many models a group gets, if it has rows for them all.
func (p *Plan) GroupModels() (models int) {
	for _, tasks := range p.tasks {
		models += len(tasks) * len(p.Sweeps)
	}
	return models
}

// Admit applies the checks that come before any training.
func (p *Plan) Admit(table *dataset.Table) error {
	if table.Groups.Len()*p.GroupModels() > model.MaxModels {
		return fmt.Errorf("%d groups of %d models are past the limit of %d models: check --by, or use --multiclass ovr if they are pairs",
			table.Groups.Len(), p.GroupModels(), model.MaxModels)
	}
	if p.Settings.Missing == model.MissingError {
		return p.refuseMissing(table)
	}
	return nil
}
