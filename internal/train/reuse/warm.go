package reuse

import (
	"maps"
	"math"
	"slices"
	"strings"

	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/train/plan"
)

// WarmStart returns the starting plane of each of a target's models, or nil. It comes from the earlier model with the
// same task and sweep point, or else from the best one with that task.
func (m *Matcher) WarmStart(s *plan.TrainingSet, t *plan.Target) []*dataset.Plane {
	if m == nil {
		return nil
	}
	earlier, sweeps := m.Earlier(t.Group, t.Label), map[model.Task][]*model.Model{}
	for i := 0; earlier != nil && i < len(earlier.Models); i++ {
		if each := earlier.Models[i]; each.HasBoundary() {
			sweeps[each.Task] = append(sweeps[each.Task], each)
		}
	}
	if len(sweeps) == 0 || len(earlier.Transform.Knots) > 0 && s.Transform.Starts == nil { // no line stands for a curve
		return nil
	}
	m.countSeen(s, earlier)
	starts, absent := make([]*dataset.Plane, len(t.Planned)), m.current.AbsentTerms(s)
	for i, current := range t.Planned {
		sweep, sign := m.find(sweeps, t.Label, current.Selector)
		if sweep == nil {
			continue
		}
		at := slices.IndexFunc(sweep, func(each *model.Model) bool { return each.Sweep == current.Sweep })
		if at < 0 {
			at = max(0, slices.IndexFunc(sweep, func(each *model.Model) bool { return each.Best }))
		}
		starts[i] = m.Generation(earlier).plane(s, &earlier.Transform, sweep[at], sign)
		for _, term := range absent {
			starts[i].W[term] = 0
		}
	}
	return starts
}

// find returns the earlier sweep of a task, if any. The sign is -1 if that has the classes the
// other way round, and otherwise 1.
func (m *Matcher) find(sweeps map[model.Task][]*model.Model, label int, current dataset.Task) (sweep []*model.Model, sign float64) {
	index, classes := m.Label(label)
	positive, negative := int(classes[current.Positive]), dataset.UnseenClass
	switch againstRest := sweeps[model.Task{Positive: positive, Negative: dataset.Rest}]; {
	case current.Negative != dataset.Rest:
		negative = int(classes[current.Negative])
	case againstRest != nil:
		return againstRest, 1
	case len(m.earlier.Columns.Labels[index].Values) == 2: // the rest was the other class
		negative = 1 - positive
	case len(classes) == 2:
		negative = int(classes[1-current.Positive])
	}
	if sweep = sweeps[model.Task{Positive: positive, Negative: negative}]; sweep != nil {
		return sweep, 1
	}
	return sweeps[model.Task{Positive: negative, Negative: positive}], -1
}

// plane returns an earlier model's plane on a set's terms. A term that is new has weight 0, and ramps follow the earlier
// curve between today's knots.
func (m *Generation) plane(s *plan.TrainingSet, before *feature.Transform, earlier *model.Model, sign float64) *dataset.Plane {
	plane, now := &dataset.Plane{W: make([]float64, s.X.Features()), Bias: sign * earlier.Bias}, &s.Transform
	dense := len(earlier.W) - len(earlier.Sparse) // counting a feature's ramps as one
	if before.Starts != nil {
		dense = len(before.Starts) - 1
	}
	for j := range dense + len(earlier.Sparse) {
		term := j
		if j >= dense {
			term = dense + int(earlier.Sparse[j-dense])
		}
		if term = m.terms[term]; term < 0 {
			continue
		}
		first := now.Term(now.FirstTerm(term), s.X.Width)
		if knots := now.KnotsOf(term); knots != nil {
			curve := func(k int) float64 { return sign * before.Curve(earlier.W, j, knots[k]) }
			plane.Bias += curve(0)
			for k := range feature.Ramps {
				plane.W[first+k] = curve(k+1) - curve(k)
			}
		} else if first >= 0 && before.KnotsOf(j) == nil {
			plane.W[first] = sign * earlier.W[before.FirstTerm(j)]
		}
	}
	return plane
}

// countSeen estimates how many of a set's held-out rows its warm start was trained on.
func (m *Matcher) countSeen(s *plan.TrainingSet, earlier *model.Classifier) {
	heldOut, profile := int64(len(s.Holdout)), earlier.Profile
	if heldOut == 0 {
		return
	}
	m.heldOut.Add(heldOut)
	g := m.Generation(earlier)
	sampled := profile != nil && len(profile.Sample) > 0 && g.sameFeatures
	// The sample does not cover the training rows of the earlier run's own warm start.
	if (!sampled || g.earlier.Settings.WarmStart) && !g.SameHoldout() {
		m.seen.Add(heldOut)
		return
	} else if !sampled {
		return
	}
	byChance := s.HoldoutIndex.Chance * float64(len(profile.Sample))
	found := -byChance - 3*math.Sqrt(byChance)
	for _, hash := range profile.Sample {
		if s.HoldoutIndex.Hashes[hash] {
			found++
		}
	}
	trained := float64(m.earlier.TrainingRows(earlier))
	m.seen.Add(min(int64(max(found, 0)*trained/float64(len(profile.Sample))), heldOut))
}

// SameHoldout reports whether both runs select their holdouts in the same way. The bound of an inequality may differ,
// as with a moving date.
func (m *Generation) SameHoldout() bool {
	previous, now := &m.earlier.Columns, &m.current.Columns
	switch {
	case len(now.HoldoutWhere) > 0:
		return slices.EqualFunc(previous.HoldoutWhere, now.HoldoutWhere, func(a, b feature.Condition) bool {
			return a == b || a.Column == b.Column && a.Op == b.Op && strings.ContainsAny(a.Op, "<>")
		})
	case m.earlier.Settings.Holdout < m.current.Settings.Holdout:
		return false
	case previous.ID != nil || now.ID != nil:
		return previous.ID != nil && now.ID != nil && previous.ID.Name == now.ID.Name
	}
	// Earlier formats hashed the values in full, and a sampled vocabulary gives a row other features as it grows.
	sampled := slices.ContainsFunc(slices.Concat(previous.Features, now.Features), func(c feature.Column) bool { return c.OneIn > 1 })
	return m.sameFeatures && m.earlier.Version > 2 && !sampled
}

// sameNames reports whether two runs hash a row's features alike. Missing indicators are ignored, since they are 0 in a
// complete row.
func sameNames(a, b []feature.Column) bool {
	names := func(columns []feature.Column) map[string]bool {
		set := map[string]bool{}
		for _, column := range columns {
			set[column.InputName()] = true
		}
		return set
	}
	return maps.Equal(names(a), names(b))
}

// CheckHoldout returns an error if the warm start was trained on more of the held-out rows than chance explains.
func (m *Matcher) CheckHoldout() error {
	const tolerated = 0.05
	if m == nil || float64(m.seen.Load()) <= tolerated*float64(m.heldOut.Load()) {
		return nil
	}
	return finding.Mismatch.Errorf("the models of --warm-start have seen, or may have seen, rows that this run holds out, so its metrics would be too high: " +
		"leave out --warm-start once, and then keep the same holdout, --id and features")
}
