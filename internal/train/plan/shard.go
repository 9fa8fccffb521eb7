package plan

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/store"
)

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

// IsWhole reports whether this run has all the models of a label's classifiers, if it has any. Only
// then can it judge them. Shards split a label of very many classes, and in format 1 every label.
func (p *Plan) IsWhole(label int) bool {
	return p.Shard.Count <= 1 || p.Grouped() ||
		p.Version > 1 && (len(p.Columns.Labels[label].Values) <= model.MaxPairClasses || p.Settings.Positive != nil)
}

// FirstLabel returns the first label that this shard has models for.
func (p *Plan) FirstLabel() int {
	return slices.IndexFunc(p.tasks, func(tasks []model.Task) bool { return len(tasks) > 0 })
}

// keepOwnTasks deals out the tasks of a run that has only one group to share among its shards.
func (p *Plan) keepOwnTasks() {
	if p.Shard.Count <= 1 || p.Grouped() {
		return
	}
	turn := -1
	for label, tasks := range p.tasks {
		p.tasks[label] = nil
		for i, t := range tasks {
			if i == 0 || !p.IsWhole(label) {
				turn++
			}
			if turn%p.Shard.Count == p.Shard.Index {
				p.tasks[label] = append(p.tasks[label], t)
			}
		}
	}
}
