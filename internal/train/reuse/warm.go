package reuse

import (
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/train/plan"
)

// WarmStart returns the start of each of a target's models, or nil. That is the earlier model with the same task: of a
// sweep the one with the same seed, eta and margin if there is one, and otherwise the best.
func (m *Matcher) WarmStart(s *plan.TrainingSet, t *plan.Target) []*dataset.Plane {
	if m == nil {
		return nil
	}
	earlier, sweeps := m.classifiers[m.EarlierName(t.Group, t.Label)], map[model.Task][]*model.Model{}
	for i := 0; earlier != nil && i < len(earlier.Models); i++ {
		if each := earlier.Models[i]; each.HasBoundary() {
			sweeps[each.Task] = append(sweeps[each.Task], each)
		}
	}
	if len(sweeps) == 0 {
		return nil
	}
	m.countSeen(s, earlier)
	starts, absent := make([]*dataset.Plane, len(t.Planned)), m.today.AbsentTerms(s)
	for i, today := range t.Planned {
		sweep, sign := m.find(sweeps, t.Label, today.Selector)
		if sweep == nil {
			continue
		}
		at := slices.IndexFunc(sweep, func(each *model.Model) bool { return each.Sweep == today.Sweep })
		if at < 0 {
			at = max(0, slices.IndexFunc(sweep, func(each *model.Model) bool { return each.Best }))
		}
		starts[i] = m.plane(s, sweep[at], sign)
		for _, term := range absent {
			starts[i].W[term] = 0
		}
	}
	return starts
}

// find returns the earlier sweep of a task, if any. The sign is -1 if that has the classes the
// other way round, and otherwise 1.
func (m *Matcher) find(sweeps map[model.Task][]*model.Model, label int, today dataset.Task) (sweep []*model.Model, sign float64) {
	index, classes := m.Label(label)
	positive, negative := int(classes[today.Positive]), dataset.UnseenClass
	switch againstRest := sweeps[model.Task{Positive: positive, Negative: dataset.Rest}]; {
	case today.Negative != dataset.Rest:
		negative = int(classes[today.Negative])
	case againstRest != nil:
		return againstRest, 1
	case len(m.earlier.Columns.Labels[index].Values) == 2: // the rest was the other class
		negative = 1 - positive
	case len(classes) == 2:
		negative = int(classes[1-today.Positive])
	}
	if sweep = sweeps[model.Task{Positive: positive, Negative: negative}]; sweep != nil {
		return sweep, 1
	}
	return sweeps[model.Task{Positive: negative, Negative: positive}], -1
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
		if index := s.Transform.Term(m.terms[j], s.X.Width); index >= 0 {
			plane.W[index] = sign * weight
		}
	}
	return plane
}
