package fit

import (
	"context"
	"slices"
	"time"

	"plabatch/internal/audit"
	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/sched"
	"plabatch/internal/sched/work"
)

// audit checks the trained weights on every training row.
func (t *team) audit(ctx context.Context) error {
	defer t.Progress.Spent(sched.Auditing, time.Now())
	rest := slices.DeleteFunc(slices.Clone(t.members), func(m *member) bool { return m.Verdict == model.Failed })
	for len(rest) > 0 {
		same := 1
		for same < len(rest) && rest[same].from.Set == rest[0].from.Set {
			same++
		}
		if err := t.auditSet(ctx, rest[:same]); err != nil {
			return err
		}
		rest = rest[same:]
	}
	return nil
}

// auditSet audits models that share a training set, in one pass over its rows.
func (t *team) auditSet(ctx context.Context, members []*member) (err error) {
	s := members[0].from.Set
	claims := t.claims[:0]
	for _, m := range members {
		if m.examples, err = m.planned.Examples(t.memory, s.Training); err != nil {
			return err
		}
		claims = append(claims, audit.Claim{Plane: m.Plane, Examples: m.examples})
	}
	t.claims = claims
	var memory dataset.Allocator
	if s.X.Sparse != nil { // its weights can be large, and training has just freed room for them
		memory = t.memory
	}
	results, err := audit.CheckIn(ctx, t.Pool, memory, &s.X, claims)
	if err != nil {
		return err
	}
	for i, m := range members {
		m.record(results[i])
	}
	return nil
}

func (m *member) record(found audit.Result) {
	m.Errors, m.Loss, m.MinMargin = found.Errors, found.Loss, found.MinMargin
}

// adopt audits other weights, and publishes them in place of the model's.
func (t *team) adopt(ctx context.Context, m *member, plane dataset.Plane, source model.Source) error {
	found, err := AuditOne(ctx, t.Pool, &m.from.Set.X, plane, m.examples)
	m.Plane, m.Source = plane, source
	m.record(found)
	return err
}

// AuditOne checks one plane on some examples.
func AuditOne(ctx context.Context, pool *work.Pool, x *dataset.Matrix, plane dataset.Plane, examples []dataset.Example) (audit.Result, error) {
	results, err := audit.Check(ctx, pool, x, []audit.Claim{{Plane: plane, Examples: examples}})
	if err != nil {
		return audit.Result{}, err
	}
	return results[0], nil
}
