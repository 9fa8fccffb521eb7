// Package sched plans a run's models, and takes them through ingest, training, audit and writing.
package sched

import (
	"encoding/binary"
	"encoding/json"
	"fmt"

	"github.com/zeebo/xxh3"

	"plabatch/internal/arena"
	"plabatch/internal/dataset"
	"plabatch/internal/ingest"
	"plabatch/internal/kernel"
	"plabatch/internal/model"
	"plabatch/internal/store"
	"plabatch/internal/work"
)

// maxGroupModels limits the models of one group, which are held together.
const maxGroupModels = 1_000_000

// Resources are what a run may use. They never change a result.
type Resources struct {
	Pool   *work.Pool
	Memory *arena.Memory
	Kernel kernel.Name
}

// task is what one model, or one sweep of models, tells apart.
type task struct {
	positive int
	negative int // dataset.Rest unless the task is a pair among more classes
	// named is the negative class in the models file, which names the other of two classes too.
	named dataset.Value
}

// plan says which models each group gets. Training and the audit follow the same one.
type plan struct {
	*model.Footer
	features []string // before φ
	// featureKeys holds a hash of each one's name.
	featureKeys []uint64
	terms       int
	tasks       [][]task // by label, less those of other shards
	sweeps      []model.Sweep
	digests     []digest // by label, of the settings and names that shape its models
}

func newPlan(footer *model.Footer) (*plan, error) {
	if err := footer.CheckSize(); err != nil {
		return nil, err
	}
	p := &plan{Footer: footer, features: footer.Columns.FeatureNames(), sweeps: footer.Settings.Sweeps()}
	p.terms = footer.Settings.Basis.Size(len(p.features))
	for _, name := range p.features {
		p.featureKeys = append(p.featureKeys, xxh3.HashString(name))
	}
	shaping := footer.Settings
	shaping.Seeds, shaping.Etas, shaping.Margins, shaping.WarmStart = nil, nil, nil, false
	shared, err := json.Marshal(struct {
		Version  int
		Settings model.Settings
		Features []string
	}{footer.Version, shaping, p.features})
	if err != nil {
		return nil, err
	}

	planned := 0
	for _, label := range footer.Columns.Labels {
		tasks, err := p.tasksOf(label)
		if err != nil {
			return nil, err
		}
		// A run with one group is shared out by task, and any other by group.
		first := planned
		if planned += len(tasks); planned*len(p.sweeps) > maxGroupModels {
			return nil, fmt.Errorf("the labels, classes and sweeps make more than the limit of %d models for a group", maxGroupModels)
		}
		if shard := footer.Shard; shard.Count > 0 && !footer.Settings.PerFile && len(footer.Columns.By) == 0 {
			all := tasks
			tasks = nil
			for i, t := range all {
				if (first+i)%shard.Count == shard.Index {
					tasks = append(tasks, t)
				}
			}
		}
		p.tasks = append(p.tasks, tasks)
		p.digests = append(p.digests, digestOf(shared, fmt.Appendf(nil, "%q %q", label.Name, label.Values)))
	}
	return p, nil
}

func (p *plan) tasksOf(label dataset.Column) ([]task, error) {
	classes, null := len(label.Values), dataset.Value{Null: true}
	if classes == 0 {
		return nil, fmt.Errorf("no rows have a label in column %q", label.Name)
	}
	positive := classes - 1
	if typed := p.Settings.Positive; typed != nil {
		var found bool
		if positive, found = ingest.FindClass(label, *typed); !found {
			return nil, fmt.Errorf("--positive %q is not a class of %q, which has %s", *typed, label.Name, quoted(label.Values))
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

// groupModels returns how many models a group gets, if it has rows for them all.
func (p *plan) groupModels() (models int) {
	for _, tasks := range p.tasks {
		models += len(tasks) * len(p.sweeps)
	}
	return models
}

// groupKey identifies a group wherever its input lies. It seeds the group's random choices and
// picks its shard.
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

// keepFor returns the ingest.Request.Keep of a shard. With --per-file a file is never split, so
// that the other shards need not read it.
func keepFor(shard model.Shard, perFile, grouped bool) func(store.File, []dataset.Value) bool {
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
