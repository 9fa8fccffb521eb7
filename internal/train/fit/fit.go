// Package fit takes planned models through training, the audit and the solver to their verdicts.
package fit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/sched"
	"plabatch/internal/sched/work"
	"plabatch/internal/solver"
	"plabatch/internal/train/plan"
)

// Request asks for a target's models.
type Request struct {
	Set    *plan.TrainingSet
	Target *plan.Target
	// Known and Starts are nil, or have an entry for each planned model. That is nil unless the model needs no
	// training, or has a warm start. The folds have no warm start, since earlier models may have seen their rows.
	Known  []*model.Model
	Starts []*dataset.Plane
	// Evaluation is that of the Known models, if they have one. The folds are not trained then.
	Evaluation *model.Evaluation
}

// FoldsOnly asks for a target's folds. Its own models stay untrained, with weights of zero.
func FoldsOnly(s *plan.TrainingSet, t *plan.Target) Request {
	r, zero := Request{Set: s, Target: t}, make([]float64, s.X.Features())
	for _, planned := range t.Planned {
		m := planned.Model
		m.W = zero
		r.Known = append(r.Known, &m)
	}
	return r
}

// Result is what came of a Request.
type Result struct {
	Request
	Models []*model.Model
	// Folds has each fold's models, which have only their planes.
	Folds  [][]*model.Model
	Scaler *dataset.Scaler // nil if nothing was scaled
}

// Run fits the models of some of a chunk's targets. The requests of one set must be neighbours. It calls finished, unless
// that is nil, as each model that it trained gets its verdict, perhaps concurrently.
func Run(ctx context.Context, res sched.Resources, p *plan.Plan, chunk sched.Chunk, requests []Request, finished func(*plan.Target, *model.Model)) ([]Result, error) {
	started, results := time.Now(), make([]Result, len(requests))
	var members []*member
	for first, end := 0, 0; first < len(requests); first = end {
		own := len(members)
		for ; end < len(requests) && requests[end].Set == requests[first].Set; end++ {
			results[end].Request = requests[end]
			members = results[end].appendMembers(members)
		}
		scaler, err := setProblems(ctx, res.Pool, p, chunk.Memory, requests[first].Set, members[own:])
		if err != nil {
			return nil, err
		}
		for i := first; i < end; i++ {
			results[i].Scaler = scaler
		}
	}
	teams := divide(members, p.Settings.Options, chunk.Workers, res.Memory.Limit())
	res.Progress.Spent(sched.Training, started)
	return results, res.Pool.Each(ctx, len(teams), func(ctx context.Context, i int) error {
		defer func() { // a finished team must not hold its working memory while the others go on
			for _, m := range teams[i] {
				*m = member{}
			}
		}()
		t := team{Resources: res, plan: p, members: slices.Clone(teams[i]), memory: res.Memory.NewArena(), results: chunk.Results}
		return t.run(ctx, finished)
	})
}

// appendMembers gives the result its models, and appends those that need training.
func (r *Result) appendMembers(members []*member) []*member {
	start := func(planned *plan.Model, inFold bool, from *dataset.Plane) *model.Model {
		m := new(planned.Model)
		if m.Fingerprint = planned.FingerprintFrom(from); m.Verdict != model.Failed {
			members = append(members, &member{Model: m, planned: planned, from: r, inFold: inFold, problem: perceptron.Problem{Start: from}})
		}
		return m
	}
	for i, planned := range r.Target.Planned {
		switch {
		case r.Known != nil && r.Known[i] != nil:
			r.Models = append(r.Models, r.Known[i])
		case r.Starts != nil:
			r.Models = append(r.Models, start(planned, false, r.Starts[i]))
		default:
			r.Models = append(r.Models, start(planned, false, nil))
		}
	}
	for fold := 0; fold < len(r.Target.Folds) && r.Evaluation == nil; fold++ {
		r.Folds = append(r.Folds, nil)
		for _, planned := range r.Target.Folds[fold] {
			r.Folds[fold] = append(r.Folds[fold], start(planned, true, nil))
		}
	}
	return members
}

// setProblems scales and orders a set's rows for its members, unless they all have one class.
func setProblems(ctx context.Context, pool *work.Pool, p *plan.Plan, from dataset.Allocator, s *plan.TrainingSet, members []*member) (*dataset.Scaler, error) {
	if !slices.ContainsFunc(members, func(m *member) bool { return !m.planned.SingleClass() }) {
		return nil, nil
	}
	data, err := prepare(ctx, pool, p, from, s)
	if err != nil {
		return nil, err
	}
	duplicates, weigher := solver.NewDuplicates(&s.X, from), &weigher{set: s}
	for _, m := range members {
		if !m.planned.SingleClass() {
			m.problem, m.duplicates = problemOf(p, m.planned, m.problem.Start, data, weigher), duplicates
		}
	}
	// Models of one seed take the rows in one order, so they belong in the same team.
	slices.SortStableFunc(members, func(a, b *member) int { return cmp.Compare(a.Seed, b.Seed) })
	return data.Scaler, nil
}
