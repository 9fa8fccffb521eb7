// Package classify turns the models of a label and group into one classifier, and applies it to rows.
package classify

import (
	"fmt"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// Decision is how the scores of a classifier's models become a class.
type Decision string

// The decisions.
const (
	// BySign has one model. Classes holds its negative, which may be dataset.NoClass, then its
	// positive, which a score of zero gives.
	BySign Decision = "sign"
	// ByTopScore has a model for each of Classes. The first class wins a tie.
	ByTopScore Decision = "top-score"
	// ByVote has a model for each pair of Classes. Summed scores break a tie, then the first class.
	ByVote Decision = "vote"
)

// Classifier is the models that together predict one label within one group.
type Classifier struct {
	// lone is a copy of what a BySign decision needs. Rows in mixed order each go to another
	// classifier, and every pointer on the way to its weights would be a cache miss.
	lone struct {
		dataset.Plane
		classes [2]uint16
	}
	// Failed is a model of the classifier that has no weights. If it is set, there is no Decision.
	Failed *model.Model

	Decision Decision
	Models   []*model.Model
	Classes  []int    // places among the label's Values
	Pairs    [][2]int // for ByVote, each model's negative and positive as places in Classes

	// Sparse lists the sparse features that the Models of a stored classifier have weights for.
	Sparse []uint32
	// Calibrations has an entry for each model, or is nil without probabilities.
	Calibrations []model.Calibration

	// Records has every model that was picked, those that predict does not use among them.
	Records  model.Records
	Fallback bool
	Name     string // as in store=7/churned
	File     dataset.Value
	Key      []dataset.Value
	Label    int // a place among the footer's Labels

	memory     dataset.Allocator // for its weights as blocks need them
	sharedFill bool
	renumber   bool // Sparse lacks some of the run's
}

// origin is where a classifier's models come from.
type origin int

const (
	inTraining origin = iota // they have weights for the features of their training set
	wholeFile
	pickedFromFile // by --model, so one class or pair may stand alone
)

// Assemble returns the classifiers of the models that the patterns pick, as Select does, or of
// every model if there is no pattern. They are in the file's order.
//
// Of a sweep it takes the one model picked, or else the best. One class or pair picked alone
// becomes a classifier of its own. Any other part of a classifier is an error.
func Assemble(f *model.File, patterns ...string) ([]*Classifier, error) {
	models, of := f.Models, wholeFile
	if len(patterns) > 0 {
		of = pickedFromFile
		var err error
		if models, err = f.Select(patterns...); err != nil {
			return nil, err
		}
	}
	indices := f.ClassIndices()
	var classifiers []*Classifier
	byName := map[string]*Classifier{}
	for _, m := range models {
		name := f.ClassifierName(m)
		c := byName[name]
		if c == nil {
			c = &Classifier{Name: name, Fallback: m.Fallback, File: m.File, Key: m.Key, Label: f.LabelIndex(m.Label)}
			byName[name] = c
			classifiers = append(classifiers, c)
		}
		c.Records = append(c.Records, m)
	}
	for _, c := range classifiers {
		if err := c.assemble(dataset.Heap{}, f.Footer, indices[c.Label], of); err != nil {
			return nil, err
		}
	}
	return classifiers, nil
}

// Trained returns the classifier of a label's models in training, for the rows of their set. It is nil
// if there are none, or if one has failed.
func Trained(from dataset.Allocator, f *model.Footer, indices model.ClassIndices, label int, records model.Records) (*Classifier, error) {
	return whole(from, f, indices, label, records, inTraining)
}

// Stored is Trained for models from a file, and rows that have all its features.
func Stored(from dataset.Allocator, f *model.Footer, indices model.ClassIndices, label int, records model.Records) (*Classifier, error) {
	return whole(from, f, indices, label, records, wholeFile)
}

func whole(from dataset.Allocator, f *model.Footer, indices model.ClassIndices, label int, records model.Records, of origin) (*Classifier, error) {
	if len(records) == 0 {
		return nil, nil
	}
	c := &Classifier{Records: records, Label: label}
	if err := c.assemble(from, f, indices, of); err != nil || c.Failed != nil {
		return nil, err
	}
	return c, nil
}

// Task returns the classes that one of the Models tells apart.
func (c *Classifier) Task(k int) dataset.Task {
	switch c.Decision {
	case BySign:
		return dataset.Task{Positive: c.Classes[1], Negative: dataset.Rest}
	case ByVote:
		return dataset.Task{Positive: c.Classes[c.Pairs[k][1]], Negative: c.Classes[c.Pairs[k][0]]}
	}
	return dataset.Task{Positive: c.Classes[k], Negative: dataset.Rest}
}

// ModelOf is the inverse of Task. It returns -1 if no model has the task.
func (c *Classifier) ModelOf(task dataset.Task) int {
	if c.Decision == BySign {
		return 0
	}
	k, found := slices.BinarySearch(c.Classes, task.Positive)
	if c.Decision == ByVote || task.Negative != dataset.Rest {
		negative, alsoFound := slices.BinarySearch(c.Classes, task.Negative)
		k, found = pairCount(k)+negative, found && alsoFound
	}
	if !found {
		return -1
	}
	return k
}

// assemble turns the models that were gathered for c into its decision.
func (c *Classifier) assemble(from dataset.Allocator, f *model.Footer, index model.ClassIndices, of origin) error {
	tasks, err := oneOfEachSweep(f, c.Records, index)
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(tasks, func(m *model.Model) bool { return m.Verdict == model.Failed }); at >= 0 {
		c.Failed = tasks[at]
		return nil
	}
	binary, picked := f.IsBinary(c.Label), of == pickedFromFile
	var needed int
	switch {
	case len(tasks) == 1 && (binary || picked):
		c.Decision, c.Models = BySign, tasks
		c.Classes, needed = []int{index.Negative(tasks[0]), index[tasks[0].Positive]}, 1
	case binary:
		needed = 1
	case f.Multiclass(c.Label) == model.OneVsOne:
		needed = c.takePairs(tasks, index, f.Settings.Folds > 0)
	default:
		needed = c.takeClasses(tasks, index)
	}
	switch {
	case len(tasks) != needed && picked:
		return fmt.Errorf("--model picks %d of the models of %q: pick one, or all of them", len(tasks), c.Name)
	case len(tasks) != needed:
		return fmt.Errorf("%q has %d models where it needs %d: if the file is a shard, merge it with the others", c.Name, len(tasks), needed)
	case slices.ContainsFunc(c.Models, func(m *model.Model) bool { return !m.Standard.Equal(c.Models[0].Standard) }):
		return fmt.Errorf("the models of %q were trained on different rows: train it again", c.Name)
	case !c.consistent():
		return fmt.Errorf("the models of %q disagree about which classes it has: train it again", c.Name)
	}
	if of != inTraining {
		c.shareFeatures(f)
	}
	c.memory = from
	c.sharedFill = !slices.ContainsFunc(c.Models, func(m *model.Model) bool { return !slices.Equal(m.Fill, c.Models[0].Fill) })
	for _, m := range c.Models {
		if m.Calibration != nil {
			c.Calibrations = append(c.Calibrations, *m.Calibration)
		}
	}
	// One class of a softmax has no probability of its own.
	if len(c.Calibrations) != len(c.Models) || c.Decision == BySign && !binary && f.Multiclass(c.Label) == model.OneVsRest {
		c.Calibrations = nil
	}
	if c.Decision == BySign {
		c.lone.Plane, c.lone.classes = c.Models[0].Predicting(), [2]uint16{uint16(c.Classes[0]), uint16(c.Classes[1])}
	}
	return nil
}

// oneOfEachSweep returns a model for each task, in order of class.
func oneOfEachSweep(f *model.Footer, models []*model.Model, index model.ClassIndices) ([]*model.Model, error) {
	if len(models) == 1 {
		return models, nil
	}
	models = slices.SortedStableFunc(slices.Values(models), index.Compare)
	var tasks []*model.Model
	for len(models) > 0 {
		size := 1
		for size < len(models) && index.Compare(models[0], models[size]) == 0 {
			size++
		}
		sweep := models[:size]
		at := slices.IndexFunc(sweep, func(m *model.Model) bool { return m.Best || size == 1 })
		if at < 0 && slices.ContainsFunc(sweep, func(m *model.Model) bool { return m.Verdict != model.Failed }) {
			return nil, fmt.Errorf("%q has %d models to choose from, and none is marked best: pick one with --model", f.TaskName(sweep[0]), size)
		}
		tasks, models = append(tasks, sweep[max(at, 0)]), models[size:]
	}
	return tasks, nil
}

// takeClasses sets up one-vs-rest among the classes that the group trained on, and returns how
// many tasks a whole classifier has.
func (c *Classifier) takeClasses(tasks []*model.Model, index model.ClassIndices) int {
	c.Decision = ByTopScore
	for _, m := range tasks {
		if m.Positives > 0 && m.Negative.Null {
			c.Models, c.Classes = append(c.Models, m), append(c.Classes, index[m.Positive])
		}
	}
	return len(index)
}

// takePairs is takeClasses for one-vs-one. A pair of classes that are both absent has no model.
func (c *Classifier) takePairs(tasks []*model.Model, index model.ClassIndices, calibrated bool) int {
	for _, m := range tasks {
		if m.Positives > 0 {
			c.Classes = append(c.Classes, index[m.Positive])
		}
		if m.Rows > m.Positives && !m.Negative.Null {
			c.Classes = append(c.Classes, index.Negative(m))
		}
	}
	slices.Sort(c.Classes)
	c.Classes = slices.Compact(c.Classes)

	c.Decision = ByVote
	for _, m := range tasks {
		negative, hasNegative := slices.BinarySearch(c.Classes, index.Negative(m))
		positive, hasPositive := slices.BinarySearch(c.Classes, index[m.Positive])
		if hasNegative && hasPositive && negative < positive {
			c.Models, c.Pairs = append(c.Models, m), append(c.Pairs, [2]int{negative, positive})
		}
	}
	if len(c.Classes) == 1 { // it wins unopposed, with the score of a single-class model
		constant := *tasks[0]
		constant.Plane = dataset.Plane{W: make([]float64, len(constant.W)), Bias: 1}
		constant.Calibration = nil
		if calibrated {
			constant.Calibration = new(model.Calibration)
		}
		c.Decision, c.Models = ByTopScore, []*model.Model{&constant}
	}
	return pairCount(len(index)) - pairCount(len(index)-len(c.Classes))
}

func pairCount(classes int) int { return classes * (classes - 1) / 2 }

func (c *Classifier) consistent() bool {
	return len(c.Models) > 0 && (c.Decision != ByVote || len(c.Pairs) == pairCount(len(c.Classes)))
}
