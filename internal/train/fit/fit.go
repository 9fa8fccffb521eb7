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
	"plabatch/internal/sched/arena"
	"plabatch/internal/sched/work"
	"plabatch/internal/solver"
	"plabatch/internal/train/plan"
)

// Request asks for a target's models.
type Request struct {
	Set    *plan.TrainingSet
	Target *plan.Target
	// Known and Starts are nil, or have an entry for each planned model: a reused model or a warm start, or else nil.
	// Folds never have a warm start, since earlier models may have been trained on their rows.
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

// Result holds the models of a Request.
type Result struct {
	Request
	Models []*model.Model
	// Folds has each fold's models, which have only their planes.
	Folds  [][]*model.Model
	Scaler *dataset.Scaler // nil if nothing was scaled
	// Scores has those of a lone model's predictor on the training rows, if the audit computed them.
	Scores []float64
}

// Run fits the models of some of a chunk's targets. The requests of one set must be adjacent. finished may be nil, and
// is called, perhaps concurrently, as each trained model gets its verdict.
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
		t := team{Resources: res, plan: p, members: slices.Clone(teams[i]), memory: res.Memory.NewArena(), results: chunk.Results, chunk: chunk.Memory}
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
	duplicates := solver.NewDuplicates(&s.X, from)
	var current labelling
	for _, m := range members {
		if m.planned.SingleClass() {
			continue
		}
		if labels := m.planned.Selector.Labels; current.data == nil || &current.labels[0] != &labels[0] {
			if current, err = newLabelling(ctx, pool, p, from, data, m.from.Target, labels); err != nil {
				return nil, err
			}
		}
		current.setProblem(m)
		m.duplicates = duplicates
	}
	// Models with the same seed visit the rows in the same order, so they should share a team.
	slices.SortStableFunc(members, func(a, b *member) int { return cmp.Compare(a.Seed, b.Seed) })
	return data.Scaler, nil
}

const (
	// A team may use teamBytes, or 1/matrixShare of the matrix's size divided among the workers if that is more.
	// Together the running teams use at most 1/limitShare of the memory limit.
	teamBytes, matrixShare, limitShare = 64 << 20, 3, 4
	// However low the limit is, a team may take minTeamBytes.
	minTeamBytes = 8 << 20
	// maxTeam limits a team on one set, so that its weights stay in cache.
	maxTeam = 64
	// minSparseTeam models fill a cache line with their weights for one sparse feature.
	minSparseTeam = 16
)

// team is models that one worker trains together, so that they share each pass over their rows.
type team struct {
	sched.Resources
	plan    *plan.Plan
	members []*member
	memory  *arena.Arena
	results dataset.Allocator // for the published weights
	chunk   dataset.Allocator // for what the evaluation needs
}

// member is a model of a team, with its state between stages.
type member struct {
	*model.Model
	planned *plan.Model
	from    *Result
	inFold  bool

	problem    perceptron.Problem  // without Data if the model has one class
	examples   []dataset.Example   // its training rows
	index      *dataset.ClassIndex // of its set's training rows, or nil
	scored     dataset.Plane       // the plane that from.Scores are of
	duplicates *solver.Duplicates  // shared by the models of its set

	meanWeight float64 // of its rows
	// upweighted says that training favoured its rare side. averageShift is what then restored the average's bias.
	upweighted   bool
	averageShift float64
	// discriminant is its class's plane on so many terms, or has no weights.
	discriminant      dataset.Plane
	discriminantTerms int
}

// listExamples lists a member's training rows in the team's memory.
func (t *team) listExamples(m *member) ([]dataset.Example, error) {
	rows := m.from.Set.Training
	if m.index == nil {
		return m.planned.Examples(t.memory, rows)
	}
	examples, err := dataset.Make[dataset.Example](t.memory, int(m.Rows))
	if err != nil {
		return nil, err
	}
	return new(m.planned.Selector.Lister(rows, rows, m.index)).Append(examples[:0], len(rows)), nil
}

func (t *team) run(ctx context.Context, finished func(*plan.Target, *model.Model)) error {
	defer t.memory.Free()
	if err := t.train(ctx); err != nil {
		return err
	}
	if err := t.audit(ctx); err != nil {
		return err
	}
	return t.prove(ctx, finished)
}

// divide splits members into teams with equal numbers of rows. Each team makes its own passes, so there are as few as
// memory allows, rounded up to a multiple of the workers.
func divide(members []*member, options perceptron.Options, workers int, limit int64) [][]*member {
	if len(members) == 0 {
		return nil
	}
	rows, bytes := 0, 0
	for _, m := range members {
		working, result := options.BytesPerModel(int(m.Rows), m.from.Set.X.Features())
		rows, bytes = rows+int(m.Rows), bytes+int(working+result)
	}
	first := members[0].from.Set
	count := work.SpanCount(bytes, max(teamBytes, len(first.X.Bytes())/matrixShare/workers))
	if first == members[len(members)-1].from.Set {
		count = max(count, work.SpanCount(len(members), maxTeam))
	}
	if first.X.Sparse != nil {
		count = min(count, work.SpanCount(len(members), minSparseTeam))
	}
	count = max(count, work.SpanCount(bytes, max(int(limit)/limitShare/workers, minTeamBytes)))
	count = work.SpanCount(min(count, len(members)), workers) * workers

	teams, done := make([][]*member, count), 0
	for _, m := range members {
		team := done / work.SpanCount(rows, count)
		teams[team] = append(teams[team], m)
		done += int(m.Rows)
	}
	return slices.DeleteFunc(teams, func(team []*member) bool { return team == nil })
}
