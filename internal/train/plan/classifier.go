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
	// Fallback marks the classifier of all the groups together, and Pooled one that leaves its group to it.
	Fallback, Pooled bool
	// Models has each task's sweep in turn. It is empty if there are too few rows to train on.
	Models []*Model
	// Dropped and HeldOut count the group's rows that the label does not train on.
	Dropped, HeldOut int64
	Profile          model.Profile
	// HasEvaluation marks a classifier whose evaluation an earlier run has supplied.
	HasEvaluation bool
	Comparison    Comparison
	// Constant lists the terms of φ that vary only by rounding.
	Constant []int

	// These last only until Release.
	Set     *TrainingSet
	Classes []uint16   // by row of Set
	Folds   [][]*Model // for each fold, as Models
}

// Model is a model's record, with the rows that it is trained on.
type Model struct {
	*model.Model
	Set  *TrainingSet
	Task dataset.Task
	// Start is the warm start, if any.
	Start *dataset.Plane
	// Reused marks a record that an earlier run made, and InFold one that is not for publishing.
	Reused, InFold bool
}

func (p *Plan) newClassifier(file dataset.Value, key []dataset.Value, fallback bool, label int) *Classifier {
	name := p.ClassifierName(&model.Model{File: file, Key: key, Fallback: fallback, Label: p.Columns.Labels[label].Name})
	return &Classifier{Name: name, File: file, Key: key, Fallback: fallback, Label: label}
}

func (p *Plan) nullKey() []dataset.Value {
	return slices.Repeat([]dataset.Value{{Null: true}}, len(p.Columns.By))
}

func (p *Plan) newModel(c *Classifier, t task, sweep model.Sweep) *Model {
	column := &p.Columns.Labels[c.Label]
	m := &Model{Set: c.Set, Task: dataset.Task{Positive: t.positive, Negative: t.negative}}
	m.Model = &model.Model{
		File: c.File, Key: c.Key, Fallback: c.Fallback, Label: column.Name, Positive: column.Values[t.positive], Negative: t.negativeName,
		Sweep: sweep, MarginBound: math.NaN(),
	}
	return m
}

// modelsOf returns a sweep of models for each task that has training rows with the given classes.
func (p *Plan) modelsOf(c *Classifier, classes []uint16, complete func(*Model, task)) (models []*Model) {
	counts, all := make([]int64, len(p.Columns.Labels[c.Label].Values)), int64(0)
	for _, row := range c.Set.Training {
		if class := classes[row]; class != dataset.NoClass {
			counts[class]++
			all++
		}
	}
	for _, t := range p.tasks[c.Label] {
		rows := all
		if t.negative != dataset.Rest {
			rows = counts[t.positive] + counts[t.negative]
		}
		for i := 0; i < len(p.Sweeps) && rows > 0; i++ {
			m := p.newModel(c, t, p.Sweeps[i])
			m.Task.Labels = classes
			m.Rows = rows
			m.Positives = counts[t.positive]
			m.Sparse = c.Set.Sparse
			complete(m, t)
			models = append(models, m)
		}
	}
	return models
}

func (p *Plan) planModels(c *Classifier) {
	s := c.Set
	labelled := digestOf(s.digest[:], p.digests[c.Label][:], dataset.Bytes(c.Classes))
	c.Models = p.modelsOf(c, c.Classes, func(m *Model, t task) {
		m.Name = p.NameIn(c.Name, m.Model)
		m.Fingerprint = fingerprint(labelled, t, m.Sweep)
		m.Fill, m.Standard, m.Dropped = s.Fill, s.Standard, c.Dropped
		if s.Failure != "" {
			m.Fail(s.Failure)
		}
	})
}

// FailedFile returns the classifiers of a file that cannot be used.
func (p *Plan) FailedFile(file string, cause error) (classifiers []*Classifier) {
	for label, tasks := range p.tasks {
		c := p.newClassifier(dataset.Value{Text: file}, p.nullKey(), false, label)
		for _, t := range tasks {
			for i, sweep := range p.Sweeps {
				m := p.newModel(c, t, sweep)
				m.Name, m.Best = p.NameIn(c.Name, m.Model), i == 0
				m.Fail(fmt.Sprintf("%q: %v", file, cause))
				c.Models = append(c.Models, m)
			}
		}
		classifiers = append(classifiers, c)
	}
	return classifiers
}

// Records returns the records of the classifier's models.
func (c *Classifier) Records() model.Records {
	records := make(model.Records, len(c.Models))
	for i, m := range c.Models {
		records[i] = m.Model
	}
	return records
}

// AttachProfile puts a judged classifier's profile in its lead record.
func (p *Plan) AttachProfile(c *Classifier) {
	if records := c.Records(); len(records) > 0 && p.IsWhole(c.Label) && records.Failed() == nil {
		records.Lead().Profile = &c.Profile
	}
}

// Release drops the references to rows, whose memory is about to be freed.
func (c *Classifier) Release() {
	c.Set, c.Classes, c.Folds = nil, nil, nil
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
