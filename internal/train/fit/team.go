// Package fit takes planned models through training, the audit and the solver to their verdicts.
package fit

import (
	"cmp"
	"context"
	"runtime/debug"
	"slices"
	"time"

	"plabatch/internal/audit"
	"plabatch/internal/dataset"
	"plabatch/internal/perceptron"
	"plabatch/internal/sched"
	"plabatch/internal/sched/arena"
	"plabatch/internal/sched/compute"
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

// Team is models that one worker trains together, so that they share each pass over their rows.
type Team struct {
	compute.Resources
	plan    *plan.Plan
	members []*member
	memory  *arena.Arena
	results dataset.Allocator // for the published weights
	claims  []audit.Claim     // a buffer
}

// member is a model of a team, with what each stage leaves for the next.
type member struct {
	*plan.Model
	problem    perceptron.Problem // without Data if the model has one class
	examples   []dataset.Example  // its training rows
	duplicates *solver.Duplicates // shared by the models of its set
}

// Teams scales and orders the rows of the models that have no verdict yet, and cuts those models
// into teams for the chunk's workers.
func Teams(ctx context.Context, res compute.Resources, p *plan.Plan, chunk sched.Chunk) ([]*Team, error) {
	defer res.Progress.Spent(compute.Training, time.Now())
	var members []*member
	var spare []member // members are made many at a time
	weigher := new(weigher)
	for _, s := range chunk.Sets {
		first := len(members)
		for _, c := range s.Classifiers {
			for _, models := range append([][]*plan.Model{c.Models}, c.Folds...) {
				for _, m := range models {
					if m.Verdict == "" {
						if len(spare) == 0 {
							spare = make([]member, len(chunk.Sets))
						}
						spare[0].Model = m
						members, spare = append(members, &spare[0]), spare[1:]
					}
				}
			}
		}
		var data *perceptron.Data
		duplicates := solver.NewDuplicates(&s.X, chunk.Memory)
		for _, m := range members[first:] {
			if m.SingleClass() {
				continue
			}
			if data == nil {
				var err error
				if data, err = prepare(ctx, res.Pool, p, chunk.Memory, s); err != nil {
					return nil, err
				}
			}
			m.problem, m.duplicates = problemOf(p, m.Model, data, weigher), duplicates
		}
		// Models of one seed take the rows in one order, so they belong in the same team.
		slices.SortStableFunc(members[first:], func(a, b *member) int { return cmp.Compare(a.Seed, b.Seed) })
	}
	var teams []*Team
	for _, some := range divide(members, p.Settings.Options, chunk.Workers, res.Memory.Limit()) {
		teams = append(teams, &Team{
			Resources: res, plan: p, members: some, memory: res.Memory.NewArena(), results: chunk.Results,
		})
	}
	returnGarbage(members)
	return teams, nil
}

// returnGarbage gives the system back what reading a large vocabulary left on the heap, if the members' weights
// are about to need much more outside it.
func returnGarbage(members []*member) {
	const manyWeights, largeVocabulary = 1 << 23, 1 << 19
	if len(members) == 0 {
		return
	}
	if features := members[0].Set.X.Features(); features >= largeVocabulary && features*len(members) >= manyWeights {
		debug.FreeOSMemory()
	}
}

// divide cuts members into teams of equal work: as few as memory allows, since a team reads its
// rows once, but a multiple of the workers.
func divide(members []*member, options perceptron.Options, workers int, limit int64) [][]*member {
	if len(members) == 0 {
		return nil
	}
	rows, bytes := 0, 0
	for _, m := range members {
		working, result := options.BytesPerModel(int(m.Rows), m.Set.X.Features())
		rows, bytes = rows+int(m.Rows), bytes+int(working+result)
	}
	first := members[0].Set
	count := work.SpanCount(bytes, max(teamBytes, len(first.X.Bytes())/matrixShare/workers))
	if first == members[len(members)-1].Set {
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

// Free gives back the team's memory.
func (t *Team) Free() {
	t.memory.Free()
	for _, m := range t.members {
		*m = member{}
	}
}
