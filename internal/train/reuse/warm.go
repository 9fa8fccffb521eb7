package reuse

import (
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/train/plan"
)

// sides is a task by the names of its classes.
type sides struct {
	positive string
	negative dataset.Value
}

// WarmStart starts each of a classifier's models from the earlier one with the same task. Of a sweep
// that is the one with the same seed, eta and margin if there is one, and otherwise the best.
func (m *Matcher) WarmStart(c *plan.Classifier) {
	if m == nil {
		return
	}
	sweeps := map[sides]model.Records{}
	for _, earlier := range m.classifiers[m.EarlierName(c)] {
		if earlier.HasBoundary() {
			task := sides{earlier.Positive, earlier.Negative}
			sweeps[task] = append(sweeps[task], earlier)
		}
	}
	if len(sweeps) == 0 {
		return
	}
	m.countSeen(c)
	absent := m.today.AbsentTerms(c.Set)
	for _, today := range c.Models {
		if sweep, sign := m.find(sweeps, c.Label, today); sweep != nil {
			start := sweep.Lead()
			if same := slices.IndexFunc(sweep, func(earlier *model.Model) bool { return earlier.Sweep == today.Sweep }); same >= 0 {
				start = sweep[same]
			}
			plane := m.plane(c.Set, start, sign)
			for _, term := range absent {
				plane.W[term] = 0
			}
			today.StartFrom(plane)
		}
	}
}

// find returns the earlier sweep of a model's task, if any. The sign is -1 if that has the classes the
// other way round, and otherwise 1.
func (m *Matcher) find(sweeps map[sides]model.Records, label int, today *plan.Model) (sweep model.Records, sign float64) {
	index, classes := m.Label(label)
	names, positive := m.earlier.Columns.Labels[index].Values, classes[today.Task.Positive]
	if positive == dataset.UnseenClass {
		return nil, 0
	}
	againstRest := sweeps[sides{names[positive], dataset.Value{Null: true}}]
	negative := uint16(dataset.NoClass)
	switch {
	case today.Task.Negative != dataset.Rest:
		negative = classes[today.Task.Negative]
	case againstRest != nil:
		return againstRest, 1
	case len(names) == 2: // the rest was the other class
		negative = 1 - positive
	case len(classes) == 2:
		negative = classes[1-today.Task.Positive]
	}
	if negative >= dataset.UnseenClass {
		return nil, 0
	}
	if sweep = sweeps[sides{names[positive], dataset.Value{Text: names[negative]}}]; sweep != nil {
		return sweep, 1
	}
	return sweeps[sides{names[negative], dataset.Value{Text: names[positive]}}], -1
}

// plane returns an earlier model's plane on a set's terms. A term that is new has weight 0.
func (m *Matcher) plane(s *plan.TrainingSet, earlier *model.Model, sign float64) *dataset.Plane {
	plane := &dataset.Plane{W: make([]float64, s.X.Features()), Bias: sign * earlier.Bias}
	dense := len(earlier.W) - len(earlier.Sparse)
	for j, weight := range earlier.W {
		if j >= dense {
			j = dense + int(earlier.Sparse[j-dense])
		}
		if m.terms[j] < 0 {
			continue
		}
		if index := s.Term(m.terms[j]); index >= 0 {
			plane.W[index] = sign * weight
		}
	}
	return plane
}
