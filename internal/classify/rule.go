// Package classify applies classifiers to rows. Every prediction of every command comes from here.
package classify

import (
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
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

// Rule is a classifier's decision rule: the models that predict, and how their scores become a class.
type Rule struct {
	// lone is a copy of what BySign needs. Rows in mixed order each go to another rule, and every pointer on the way
	// to its weights would be a cache miss.
	lone struct {
		dataset.Plane
		classes [2]uint16
	}
	// Failed is a model of the classifier that has no weights. If it is set, there is no Decision.
	Failed    *model.Model
	Decision  Decision
	Transform feature.Transform
	Models    []*model.Model // they have weights for the Transform's terms
	Classes   []int          // indices into the label's classes
	Pairs     [][2]int       // for ByVote, each model's negative and positive as indices into Classes
	// Calibrations has an entry for each model, or is nil without probabilities.
	Calibrations []model.Calibration
	Classifier   *model.Classifier
	Generation   int // of its features, among the footer's

	memory dataset.Allocator // for its weights as blocks need them
}

// Rules returns the rules of the models that the patterns pick, as Select does, for rows that have the file's features.
//
// Of a sweep it takes the one model picked, or else the best. One class or pair picked alone
// makes a rule of its own. Any other part of a classifier is an error.
func Rules(f *model.File, patterns ...string) (rules []*Rule, err error) {
	if len(f.Classifiers) == 0 {
		return nil, finding.BadModels.Errorf("the file holds no models")
	}
	selections, err := f.Select(patterns...)
	for _, s := range selections {
		r, err := newRule(dataset.Heap{}, f.Footer, s, len(patterns) > 0, true)
		if err != nil {
			return nil, err
		}
		rules = append(rules, r)
	}
	return rules, err
}

// OnFeatures returns a whole classifier's rule, for rows that have the footer's features.
func OnFeatures(from dataset.Allocator, f *model.Footer, c *model.Classifier) (*Rule, error) {
	return newRule(from, f, model.Selection{Classifier: c, Selected: c.Models}, false, true)
}

// OnTerms returns the rule of some of a classifier's models, for rows that its transform has been applied to.
// It is nil without models.
func OnTerms(from dataset.Allocator, f *model.Footer, c *model.Classifier, models []*model.Model) (*Rule, error) {
	if len(models) == 0 {
		return nil, nil
	}
	return newRule(from, f, model.Selection{Classifier: c, Selected: models}, false, false)
}

func newRule(from dataset.Allocator, f *model.Footer, s model.Selection, picked, transforms bool) (*Rule, error) {
	r := &Rule{Classifier: s.Classifier, memory: from, Generation: f.Generation(s.Classifier)}
	f = f.Of(s.Classifier)
	tasks, err := oneOfEachSweep(f, s)
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(tasks, func(m *model.Model) bool { return m.Verdict == model.Failed }); at >= 0 {
		r.Failed = tasks[at]
		return r, nil
	}
	binary, classes, needed := f.IsBinary(s.Label), len(f.Classes(s.Classifier)), 1
	switch {
	case len(tasks) == 1 && (binary || picked):
		r.Decision, r.Models = BySign, []*model.Model{f.Alone(s.Label, tasks[0])}
		r.Classes = []int{int(uint16(tasks[0].Negative)), tasks[0].Positive}
	case binary:
	case f.Multiclass(s.Label) == model.OneVsOne:
		r.takePairs(tasks, f.Settings.Folds > 0)
		needed = pairCount(classes) - pairCount(classes-len(r.Classes)) // a pair of absent classes has no model
	default:
		r.takeClasses(tasks)
		needed = classes
	}
	switch {
	case len(tasks) != needed && picked:
		return nil, finding.InvalidOptions.Errorf("--model picks %d of the models of %q: pick one, or all of them", len(tasks), s.Name)
	case len(tasks) != needed:
		return nil, finding.BadModels.Errorf("%q has %d models where it needs %d: if the file is a shard, merge it with the others", s.Name, len(tasks), needed)
	case len(r.Models) == 0 || r.Decision == ByVote && len(r.Pairs) != pairCount(len(r.Classes)):
		return nil, finding.BadModels.Errorf("the models of %q disagree about which classes it has: train it again", s.Name)
	}
	if transforms {
		r.Transform = s.Transform
		r.Transform.Sparse = sharedFeatures(f, r.Models)
		r.Models = model.WithSparse(r.Models, r.Transform.Sparse)
	}
	// One class of a softmax has no probability of its own.
	if r.Decision != BySign || !f.ByTopScore(s.Label) {
		r.Calibrations = calibrationsOf(r.Models)
	}
	if r.Decision == BySign {
		r.lone.Plane, r.lone.classes = r.Models[0].Predicting(), [2]uint16{uint16(r.Classes[0]), uint16(r.Classes[1])}
	}
	return r, nil
}

// oneOfEachSweep returns a model for each task, in order of class.
func oneOfEachSweep(f *model.Footer, s model.Selection) (tasks []*model.Model, err error) {
	if len(s.Selected) == 1 {
		return s.Selected, nil
	}
	models := slices.SortedStableFunc(slices.Values(s.Selected), func(a, b *model.Model) int { return a.Compare(b.Task) })
	for len(models) > 0 {
		size := 1
		for size < len(models) && models[size].Task == models[0].Task {
			size++
		}
		sweep := models[:size]
		at := slices.IndexFunc(sweep, func(m *model.Model) bool { return m.Best || size == 1 })
		if at < 0 && slices.ContainsFunc(sweep, func(m *model.Model) bool { return m.Verdict != model.Failed }) {
			return nil, finding.InvalidOptions.Errorf("%q has %d models to choose from, and none is marked best: pick one with --model",
				f.TaskName(s.Classifier, sweep[0].Task), size)
		}
		tasks, models = append(tasks, sweep[max(at, 0)]), models[size:]
	}
	return tasks, nil
}

// takeClasses sets up one-vs-rest among the classes that the group trained on.
func (r *Rule) takeClasses(tasks []*model.Model) {
	r.Decision = ByTopScore
	for _, m := range tasks {
		if m.Positives > 0 && m.Negative == dataset.Rest {
			r.Models, r.Classes = append(r.Models, m), append(r.Classes, m.Positive)
		}
	}
}

// takePairs is takeClasses for one-vs-one.
func (r *Rule) takePairs(tasks []*model.Model, calibrated bool) {
	for _, m := range tasks {
		if m.Positives > 0 {
			r.Classes = append(r.Classes, m.Positive)
		}
		if m.Rows > m.Positives && m.Negative != dataset.Rest {
			r.Classes = append(r.Classes, m.Negative)
		}
	}
	slices.Sort(r.Classes)
	r.Decision, r.Classes = ByVote, slices.Compact(r.Classes)
	for _, m := range tasks {
		negative, hasNegative := slices.BinarySearch(r.Classes, m.Negative)
		positive, hasPositive := slices.BinarySearch(r.Classes, m.Positive)
		if hasNegative && hasPositive && negative < positive {
			r.Models, r.Pairs = append(r.Models, m), append(r.Pairs, [2]int{negative, positive})
		}
	}
	if len(r.Classes) == 1 { // it wins unopposed, with the score of a single-class model
		constant := *tasks[0]
		constant.Task = model.Task{Positive: r.Classes[0], Negative: dataset.Rest}
		constant.Plane, constant.Calibration = dataset.Plane{W: make([]float64, len(constant.W)), Bias: 1}, nil
		if calibrated {
			constant.Calibration = new(model.Calibration)
		}
		r.Decision, r.Models = ByTopScore, []*model.Model{&constant}
	}
}

func pairCount(classes int) int { return classes * (classes - 1) / 2 }

// sharedFeatures returns the sparse features that a rule keeps: all the run's if a model has a good part of them, and
// otherwise only those that any has. A small group's rule thus stays small, and a large one needs no look-up.
func sharedFeatures(f *model.Footer, models []*model.Model) []uint32 {
	width := f.Terms() - f.DenseWidth()
	if slices.ContainsFunc(models, func(m *model.Model) bool { return len(m.Sparse) >= width/4 }) {
		return dataset.Indices[uint32](width)
	}
	return model.UsedSparse(models)
}

// calibrationsOf returns nil unless every model has one.
func calibrationsOf(models []*model.Model) (calibrations []model.Calibration) {
	for _, m := range models {
		if m.Calibration == nil {
			return nil
		}
		calibrations = append(calibrations, *m.Calibration)
	}
	return calibrations
}

// Usable reports whether a rule, which may be nil, gives predictions.
func (r *Rule) Usable() bool { return r != nil && r.Failed == nil }

// MoveBoundary gives a calibrated BySign rule a copy of its model that scores 0 at the given logit. It leaves a rule whose
// probabilities are all the same.
func (r *Rule) MoveBoundary(logit float64) {
	if c := &r.Calibrations[0]; c.Slope > 0 {
		m := new(*r.Models[0])
		m.ShiftBias((c.Intercept - logit) / c.Slope)
		r.Models, r.lone.Plane, c.Intercept = []*model.Model{m}, m.Predicting(), logit
	}
}

// AgainstRest reports whether the rule only tells one class from all the others.
func (r *Rule) AgainstRest() bool { return r.Decision == BySign && r.Classes[0] == dataset.NoClass }

// IndexOf returns the index into Classes of one of the label's classes, or else of the rest, or else -1.
func (r *Rule) IndexOf(class uint16) int {
	if at := slices.Index(r.Classes, int(class)); at >= 0 {
		return at
	}
	return slices.Index(r.Classes, dataset.NoClass)
}

// ModelOf returns the index of the model that has a task, or -1.
func (r *Rule) ModelOf(task model.Task) int {
	k, found := slices.BinarySearchFunc(r.Models, task, func(m *model.Model, task model.Task) int { return m.Compare(task) })
	if !found {
		return -1
	}
	return k
}
