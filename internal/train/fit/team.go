package fit

import (
	"context"
	"slices"

	"plabatch/internal/audit"
	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/sched"
	"plabatch/internal/sched/arena"
	"plabatch/internal/sched/work"
	"plabatch/internal/solver"
	"plabatch/internal/train/plan"
)

const (
	// A team may take teamBytes of memory, or its share of 1/matrixShare of a larger matrix. All the workers'
	// teams together take at most 1/limitShare of the memory limit.
	teamBytes, matrixShare, limitShare = 64 << 20, 3, 4
	// However low the limit is, a team may take minTeamBytes.
	minTeamBytes = 8 << 20
	// maxTeam is how many models on the same rows keep their weights in cache.
	maxTeam = 64
	// minSparseTeam is how many models have their weights for one feature in a cache line.
	minSparseTeam = 16
)

// team is models that one worker trains together, so that they share each pass over their rows.
type team struct {
	sched.Resources
	plan    *plan.Plan
	members []*member
	memory  *arena.Arena
	results dataset.Allocator // for the published weights
	claims  []audit.Claim     // a buffer
}

// member is a model of a team, with what each stage leaves for the next.
type member struct {
	*model.Model
	planned *plan.Model
	from    *Result
	inFold  bool

	problem    perceptron.Problem // without Data if the model has one class
	examples   []dataset.Example  // its training rows
	duplicates *solver.Duplicates // shared by the models of its set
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

// divide cuts members into teams of equal work: as few as memory allows, since a team reads its
// rows once, but a multiple of the workers.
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
