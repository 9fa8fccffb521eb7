package plan

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// Target is one label in one group: the plan of a classifier.
type Target struct {
	// Classifier has the name, the transform and the profile, but no models.
	model.Classifier
	RowCounts
	Classes []uint16 // by row of its set
	// Planned is ordered by task, then by sweep. It is empty if there are too few rows to train on.
	Planned []*Model
	// Folds has, for each fold, the models that are trained on the other folds.
	Folds     [][]*Model
	Partition Partition
}

// Only returns a copy of the target with the models that pass a test, in its folds too.
func (t *Target) Only(keep func(*Model) bool) *Target {
	filter := func(models []*Model) []*Model {
		return slices.DeleteFunc(slices.Clone(models), func(m *Model) bool { return !keep(m) })
	}
	only := *t
	only.Planned, only.Folds = filter(t.Planned), nil
	for _, models := range t.Folds {
		only.Folds = append(only.Folds, filter(models))
	}
	return &only
}

// RowCounts counts a group's rows that a label does not train on.
type RowCounts struct {
	Dropped, HeldOut int64
	// Pooled marks a group that is left to the fallback.
	Pooled bool
}

// Model is a model before training: its name, its task and its rows. It has a verdict only if it has already failed.
type Model struct {
	model.Model
	Selector dataset.Task
}

// SingleClass reports whether the model's training rows are all positive or all negative.
func (m *Model) SingleClass() bool { return m.Positives == 0 || m.Positives == m.Rows }

// Examples returns the model's examples among the given rows of its set.
func (m *Model) Examples(from dataset.Allocator, rows []int32) ([]dataset.Example, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	examples, err := dataset.Make[dataset.Example](from, len(rows))
	if err != nil {
		return nil, err
	}
	return m.Selector.Append(examples[:0], rows, rows), nil
}

// modelsOf returns a sweep of models for each task that has training rows. For an unreadable file it does so for every
// task.
func (p *Plan) modelsOf(s *TrainingSet, t *Target, classes []uint16) (models []*Model) {
	counts, all := make([]int64, len(p.Classes(&t.Classifier))), int64(0)
	for _, row := range s.Training {
		if class := classes[row]; class != dataset.NoClass {
			counts[class]++
			all++
		}
	}
	for _, task := range p.tasks[t.Label] {
		rows, selector := all, dataset.Task{Labels: classes, Positive: task.Positive, Negative: dataset.Rest}
		if len(counts) > 2 && task.Negative != dataset.Rest {
			rows, selector.Negative = counts[task.Positive]+counts[task.Negative], task.Negative
		}
		for i := 0; i < len(p.Sweeps) && (rows > 0 || s.table == nil); i++ {
			models = append(models, &Model{Selector: selector, Model: model.Model{
				Task: task, Sweep: p.Sweeps[i], Rows: rows, Positives: counts[task.Positive], Sparse: s.Transform.Sparse, MarginBound: math.NaN(),
			}})
		}
	}
	return models
}

// planModels gives a target its models, and those of its folds.
func (p *Plan) planModels(from dataset.Allocator, s *TrainingSet, t *Target) (err error) {
	labelled := digestOf(s.digest[:], p.digests[t.Label][:], dataset.Bytes(t.Classes))
	if t.Partition = s.folds; s.folds.count > 0 && p.Stratifies() {
		if t.Partition, err = s.stratified(from, t.Classes, len(p.Classes(&t.Classifier))); err != nil {
			return err
		}
		labelled = digestOf(labelled[:], t.Partition.fold)
	}
	t.Transform, t.Planned = s.Transform, p.modelsOf(s, t, t.Classes)
	for _, m := range t.Planned {
		m.Name, m.Dropped = p.ModelName(&t.Classifier, &m.Model), t.Dropped
		if s.table != nil {
			m.Fingerprint = fingerprint(labelled, m.Selector, m.Sweep)
		}
		if s.Failure != "" {
			m.Fail(s.Failure)
		}
	}
	for fold := 0; fold < t.Partition.count && s.Failure == ""; fold++ {
		classes, err := dataset.Make[uint16](from, len(t.Classes))
		if err != nil {
			return err
		}
		for row, class := range t.Classes {
			if int(t.Partition.fold[row]) == fold {
				class = dataset.NoClass
			}
			classes[row] = class
		}
		t.Folds = append(t.Folds, p.modelsOf(s, t, classes))
	}
	return nil
}
