package plan

import (
	"fmt"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// Classifier is the models of one label in one group, on their way through a run.
type Classifier struct {
	Name  string
	File  dataset.Value
	Key   []dataset.Value
	Label int // a place among the footer's labels
	// Models has each task's sweep in turn. It is empty if there are no rows to train on.
	Models []*Model
	// Dropped and HeldOut count the group's rows that the label does not train on.
	Dropped, HeldOut int64

	// These last only until Release.
	Set     *TrainingSet
	Classes []uint16 // by row of Set
}

// Model is a model's record, with the rows that it is trained on.
type Model struct {
	*model.Model
	Set  *TrainingSet
	Task dataset.Task
	// Start is the warm start, if any.
	Start *dataset.Plane
	// Reused marks a record that an earlier run made.
	Reused bool
	// Previous is the accuracy of the model being replaced on the same rows, if there is one.
	Previous *float64
}

func (p *Plan) newClassifier(file dataset.Value, key []dataset.Value, label int) *Classifier {
	name := p.ClassifierName(&model.Model{File: file, Key: key, Label: p.Columns.Labels[label].Name})
	return &Classifier{Name: name, File: file, Key: key, Label: label}
}

func (p *Plan) addModel(c *Classifier, t task, sweep model.Sweep) *Model {
	column := &p.Columns.Labels[c.Label]
	m := &Model{Set: c.Set, Task: dataset.Task{Labels: c.Classes, Positive: t.positive, Negative: t.negative}}
	m.Model = &model.Model{
		File: c.File, Key: c.Key, Label: column.Name, Positive: column.Values[t.positive], Negative: t.negativeName,
		Sweep: sweep, MarginBound: math.NaN(),
	}
	m.Name, c.Models = p.Name(m.Model), append(c.Models, m)
	return m
}

// planModels gives the classifier a sweep of models for each task that it has training rows for.
func (p *Plan) planModels(c *Classifier) {
	s := c.Set
	c.HeldOut = int64(len(s.Holdout))
	c.Dropped = int64(s.Stored.Rows-len(s.Training)) - c.HeldOut
	counts := make([]int64, len(p.Columns.Labels[c.Label].Values))
	for _, row := range s.Training {
		counts[c.Classes[row]]++
	}
	labelled := digestOf(s.digest[:], p.digests[c.Label][:], dataset.Bytes(c.Classes))
	for _, t := range p.tasks[c.Label] {
		rows := int64(len(s.Training))
		if t.negative != dataset.Rest {
			rows = counts[t.positive] + counts[t.negative]
		}
		if rows == 0 {
			continue
		}
		for _, sweep := range p.Sweeps {
			m := p.addModel(c, t, sweep)
			m.Fill, m.Fingerprint = s.Fill, fingerprint(labelled, t, sweep)
			m.Rows, m.Positives, m.Dropped = rows, counts[t.positive], c.Dropped
			if s.Failure != "" {
				m.Fail(s.Failure)
			}
		}
	}
}

// FailedFile returns the classifiers of a file that cannot be used.
func (p *Plan) FailedFile(file string, cause error) (classifiers []*Classifier) {
	key := slices.Repeat([]dataset.Value{{Null: true}}, len(p.Columns.By))
	for label, tasks := range p.tasks {
		c := p.newClassifier(dataset.Value{Text: file}, key, label)
		for _, t := range tasks {
			for _, sweep := range p.Sweeps {
				p.addModel(c, t, sweep).Fail(fmt.Sprintf("%q: %v", file, cause))
			}
		}
		classifiers = append(classifiers, c)
	}
	return classifiers
}

// Release drops the references to rows, whose memory is about to be freed.
func (c *Classifier) Release() {
	c.Set, c.Classes = nil, nil
	for _, m := range c.Models {
		m.Set, m.Task.Labels = nil, nil
	}
}

// SingleClass reports whether the model's training rows are all on one side.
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
	return m.Task.Append(examples[:0], rows, rows), nil
}
