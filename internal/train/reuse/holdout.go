package reuse

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/train/plan"
)

// countSeen estimates how many of a set's held-out rows its warm start was trained on.
func (m *Matcher) countSeen(s *plan.TrainingSet, earlier *model.Classifier) {
	heldOut, profile := int64(len(s.Holdout)), earlier.Profile
	if heldOut == 0 {
		return
	}
	m.heldOut.Add(heldOut)
	sampled := profile != nil && len(profile.Sample) > 0 && m.sameFeatures
	// A sample lacks the rows that the earlier run's own warm start saw.
	if (!sampled || m.earlier.Settings.WarmStart) && !m.sameHoldout() {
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

// sameHoldout reports whether the earlier run picked its holdout as today's does. A condition's value may have moved on.
func (m *Matcher) sameHoldout() bool {
	before, now := &m.earlier.Columns, &m.today.Columns
	switch {
	case len(now.HoldoutWhere) > 0:
		return slices.EqualFunc(before.HoldoutWhere, now.HoldoutWhere, func(a, b feature.Condition) bool {
			return a == b || a.Column == b.Column && a.Op == b.Op && strings.ContainsAny(a.Op, "<>")
		})
	case m.earlier.Settings.Holdout < m.today.Settings.Holdout:
		return false
	case before.ID != nil || now.ID != nil:
		return before.ID != nil && now.ID != nil && before.ID.Name == now.ID.Name
	}
	return m.sameFeatures
}

// sameNames reports whether two runs hash a row's features alike. A flag for missing values is 0 until it is needed.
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

// CheckHoldout returns an error if the warm start was trained on more of the held-out rows than coincidence explains.
func (m *Matcher) CheckHoldout() error {
	const tolerated = 0.05
	if m == nil || float64(m.seen.Load()) <= tolerated*float64(m.heldOut.Load()) {
		return nil
	}
	return errors.New("the models of --warm-start have seen, or may have seen, rows that this run holds out, so its metrics would be too high: " +
		"leave out --warm-start once, and then keep the same holdout, --id and features")
}
