// Package plan decides which models a run has, and which rows each is trained and judged on.
// Training and the audit follow the same plan.
package plan

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
	"plabatch/internal/finding"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
)

// maxGroupModels limits the models of one group, which are held together.
const maxGroupModels = 1_000_000

// task is what one model, or one sweep of models, tells apart.
type task struct {
	positive int
	negative int // dataset.Rest unless the task is a pair among more classes
	// negativeName is the models file's negative class. Of two classes it names the other, though
	// that is also the rest.
	negativeName dataset.Value
}

// Plan says which models each group gets.
type Plan struct {
	*model.Footer
	Terms  int // dim φ
	Sweeps []model.Sweep

	features    []string // before φ
	featureKeys []uint64 // a hash of each one's name
	tasks       [][]task // by label, less those of other shards
	digests     []digest // by label, of the settings and names that shape its models
}

// New returns the plan of the run that a footer describes.
func New(footer *model.Footer) (*Plan, error) {
	if err := footer.CheckSize(); err != nil {
		return nil, err
	}
	p := &Plan{Footer: footer, features: footer.Columns.FeatureNames(), Sweeps: footer.Settings.Sweeps()}
	p.Terms = footer.Settings.Basis.Size(len(p.features))
	for _, name := range p.features {
		p.featureKeys = append(p.featureKeys, xxh3.HashString(name))
	}
	planned := 0
	for _, label := range footer.Columns.Labels {
		tasks, err := p.tasksOf(label)
		if err != nil {
			return nil, err
		}
		p.tasks = append(p.tasks, tasks)
		if planned += len(tasks); planned*len(p.Sweeps) > maxGroupModels {
			return nil, fmt.Errorf("the labels, classes and sweeps make more than the limit of %d models for a group", maxGroupModels)
		}
	}
	p.keepOwnTasks()
	return p, p.digestSettings()
}

func (p *Plan) tasksOf(label dataset.Column) ([]task, error) {
	classes, null := len(label.Values), dataset.Value{Null: true}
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
	var tasks []task
	switch {
	case classes == 2:
		tasks = append(tasks, task{positive, dataset.Rest, dataset.Value{Text: label.Values[1-positive]}})
	case classes == 1 || p.Settings.Positive != nil:
		tasks = append(tasks, task{positive, dataset.Rest, null})
	case p.Settings.Multiclass == model.OneVsOne:
		for class := 0; class < classes && len(tasks) <= maxGroupModels; class++ {
			for earlier := range class {
				tasks = append(tasks, task{class, earlier, dataset.Value{Text: label.Values[earlier]}})
			}
		}
	default:
		for class := range classes {
			tasks = append(tasks, task{class, dataset.Rest, null})
		}
	}
	return tasks, nil
}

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
		return fmt.Errorf("%d groups of %d models are past the limit of %d models: is --by right?",
			table.Groups.Len(), p.GroupModels(), model.MaxModels)
	}
	if p.Settings.Missing == model.MissingError {
		return p.refuseMissing(table)
	}
	return nil
}
