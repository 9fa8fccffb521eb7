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

	Name  string // as in store=7/churned
	File  dataset.Value
	Key   []dataset.Value
	Label int // a place among the footer's Labels

	filters    []filter
	sharedFill bool
}

// Assemble returns the classifiers of the models that the patterns pick, as Select does, or of
// every model if there is no pattern. They are in the file's order.
//
// Of a sweep it takes the one model picked, or else the best. One class or pair picked alone
// becomes a classifier of its own. Any other part of a classifier is an error.
func Assemble(f *model.File, patterns ...string) ([]*Classifier, error) {
	models := f.Models
	if len(patterns) > 0 {
		var err error
		if models, err = f.Select(patterns...); err != nil {
			return nil, err
		}
	}
	places := f.ClassPlaces()
	var classifiers []*Classifier
	byName := map[string]*Classifier{}
	for _, m := range models {
		name := f.ClassifierName(m)
		c := byName[name]
		if c == nil {
			c = &Classifier{Name: name, File: m.File, Key: m.Key, Label: f.LabelIndex(m.Label)}
			byName[name] = c
			classifiers = append(classifiers, c)
		}
		c.Models = append(c.Models, m)
	}
	for _, c := range classifiers {
		if err := c.assemble(f.Footer, places[c.Label], len(patterns) > 0); err != nil {
			return nil, err
		}
	}
	return classifiers, nil
}

// assemble turns the models that were gathered for c into its decision.
func (c *Classifier) assemble(f *model.Footer, place model.ClassPlaces, picked bool) error {
	tasks, err := oneOfEachSweep(f, c.Models, place)
	if err != nil {
		return err
	}
	c.Models = nil
	if at := slices.IndexFunc(tasks, func(m *model.Model) bool { return m.Verdict == model.Failed }); at >= 0 {
		c.Failed = tasks[at]
		return nil
	}
	binary := len(place) <= 2 || f.Settings.Positive != nil
	var needed int
	switch {
	case len(tasks) == 1 && (binary || picked):
		c.Decision, c.Models = BySign, tasks
		c.Classes, needed = []int{place.Negative(tasks[0]), place[tasks[0].Positive]}, 1
	case binary:
		needed = 1
	case f.Settings.Multiclass == model.OneVsOne:
		needed = c.takePairs(tasks, place)
	default:
		needed = c.takeClasses(tasks, place)
	}
	switch {
	case len(tasks) != needed && picked:
		return fmt.Errorf("--model picks %d of the models of %q: pick one, or all of them", len(tasks), c.Name)
	case len(tasks) != needed:
		return fmt.Errorf("%q has %d models where it needs %d: if the file is a shard, merge it with the others", c.Name, len(tasks), needed)
	case !c.consistent():
		return fmt.Errorf("the models of %q disagree about which classes it has: train it again", c.Name)
	}
	c.sharedFill = !slices.ContainsFunc(c.Models, func(m *model.Model) bool { return !slices.Equal(m.Fill, c.Models[0].Fill) })
	if c.Decision == BySign {
		c.lone.Plane, c.lone.classes = tasks[0].Plane, [2]uint16{uint16(c.Classes[0]), uint16(c.Classes[1])}
		return nil
	}
	for _, m := range c.Models {
		c.filters = append(c.filters, newFilter(m.Plane))
	}
	return nil
}

// oneOfEachSweep returns a model for each task, in order of class.
func oneOfEachSweep(f *model.Footer, models []*model.Model, place model.ClassPlaces) ([]*model.Model, error) {
	slices.SortStableFunc(models, place.Compare)
	var tasks []*model.Model
	for len(models) > 0 {
		size := 1
		for size < len(models) && place.Compare(models[0], models[size]) == 0 {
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
func (c *Classifier) takeClasses(tasks []*model.Model, place model.ClassPlaces) int {
	c.Decision = ByTopScore
	for _, m := range tasks {
		if m.Positives > 0 && m.Negative.Null {
			c.Models, c.Classes = append(c.Models, m), append(c.Classes, place[m.Positive])
		}
	}
	return len(place)
}

// takePairs is takeClasses for one-vs-one. A pair of classes that are both absent has no model.
func (c *Classifier) takePairs(tasks []*model.Model, place model.ClassPlaces) int {
	for _, m := range tasks {
		if m.Positives > 0 {
			c.Classes = append(c.Classes, place[m.Positive])
		}
		if m.Rows > m.Positives && !m.Negative.Null {
			c.Classes = append(c.Classes, place.Negative(m))
		}
	}
	slices.Sort(c.Classes)
	c.Classes = slices.Compact(c.Classes)

	c.Decision = ByVote
	for _, m := range tasks {
		negative, hasNegative := slices.BinarySearch(c.Classes, place.Negative(m))
		positive, hasPositive := slices.BinarySearch(c.Classes, place[m.Positive])
		if hasNegative && hasPositive && negative < positive {
			c.Models, c.Pairs = append(c.Models, m), append(c.Pairs, [2]int{negative, positive})
		}
	}
	if len(c.Classes) == 1 { // it wins unopposed, with the score of a single-class model
		constant := *tasks[0]
		constant.Plane = dataset.Plane{W: make([]float64, len(constant.W)), Bias: 1}
		c.Decision, c.Models = ByTopScore, []*model.Model{&constant}
	}
	return pairCount(len(place)) - pairCount(len(place)-len(c.Classes))
}

func pairCount(classes int) int { return classes * (classes - 1) / 2 }

func (c *Classifier) consistent() bool {
	return len(c.Models) > 0 && (c.Decision != ByVote || len(c.Pairs) == pairCount(len(c.Classes)))
}
