package sched

import (
	"cmp"
	"context"
	"slices"
	"time"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/work"
)

const (
	// A team's lists of examples may take teamBytes, or a share of a larger matrix.
	teamBytes, teamShare, exampleBytes = 32 << 20, 5, 8
	// maxTeam is how many models on the same rows keep their weights in cache.
	maxTeam = 64
)

// trainee is a fit that has to be trained.
type trainee struct {
	*fit
	problem perceptron.Problem
}

// fitSamples gives every fit of the samples its weights and verdict.
func (r *run) fitSamples(ctx context.Context, from dataset.Allocator, samples []*sample, workers int) error {
	started := time.Now()
	var trainees []*trainee
	for _, s := range samples {
		var data *perceptron.Data
		first := len(trainees)
		for _, f := range s.fits {
			start := r.warm.startFor(f)
			if start != nil {
				f.Fingerprint = withStart(f.Fingerprint, start)
			}
			if s.failure != "" {
				f.Fail(s.failure)
				continue
			}
			if r.reuse(f) {
				continue
			}
			t := &trainee{fit: f}
			trainees = append(trainees, t)
			if f.singleClass() {
				continue
			}
			if data == nil {
				var err error
				if data, err = r.prepare(ctx, r.Pool, from, s); err != nil {
					return err
				}
			}
			t.problem = r.problem(f, data)
			t.problem.Start = start
		}
		// Models of one seed take the rows in one order, so they belong in the same team.
		slices.SortStableFunc(trainees[first:], func(a, b *trainee) int { return cmp.Compare(a.Seed, b.Seed) })
	}
	r.progress.spent(Training, started)

	teams := formTeams(trainees, workers)
	err := r.Pool.Each(ctx, len(teams), func(ctx context.Context, i int) error { return r.fitTeam(ctx, teams[i]) })
	if err != nil || r.Gates.MaxRegression == nil {
		return err
	}
	return r.scorePrevious(ctx, samples)
}

func (f *fit) singleClass() bool { return f.Positives == 0 || f.Positives == f.Rows }

// prepare scales and orders a sample's rows for training.
func (p *plan) prepare(ctx context.Context, pool *work.Pool, from dataset.Allocator, s *sample) (*perceptron.Data, error) {
	rows := perceptron.Rows{X: &s.x, Training: s.training, Weights: s.weights, Key: s.key}
	if p.Settings.Scale == model.ScaleStandard {
		var err error
		if rows.Scaler, err = dataset.FitScaler(ctx, pool, &s.x, s.training); err != nil {
			return nil, err
		}
	}
	return perceptron.Prepare(ctx, pool, from, rows, p.Settings.Order)
}

func (p *plan) problem(f *fit, data *perceptron.Data) perceptron.Problem {
	problem := perceptron.Problem{
		Data: data, Task: f.task, Seed: f.Seed, Eta: f.Eta, Margin: f.Margin,
		ClassWeights: [2]float64{1, 1}, RandomStart: p.Settings.Init == model.InitRandom,
	}
	if p.Settings.ClassWeight == model.Balanced {
		half := float64(f.Rows) / 2
		problem.ClassWeights = [2]float64{half / float64(f.Positives), half / float64(f.Rows-f.Positives)}
	}
	return problem
}

// formTeams cuts trainees into teams of equal work: as few as memory allows, since a team reads its
// rows once, but a multiple of the workers.
func formTeams(trainees []*trainee, workers int) [][]*trainee {
	if len(trainees) == 0 {
		return nil
	}
	rows := 0
	for _, t := range trainees {
		rows += len(t.sample.training)
	}
	first := trainees[0].sample
	count := work.SpanCount(rows*exampleBytes, max(teamBytes, len(first.x.Bytes())/teamShare/workers))
	if first == trainees[len(trainees)-1].sample {
		count = max(count, work.SpanCount(len(trainees), maxTeam))
	}
	count = work.SpanCount(min(count, len(trainees)), workers) * workers

	teams, done := make([][]*trainee, count), 0
	for _, t := range trainees {
		team := done / work.SpanCount(rows, count)
		teams[team] = append(teams[team], t)
		done += len(t.sample.training)
	}
	return slices.DeleteFunc(teams, func(team []*trainee) bool { return team == nil })
}

func (r *run) fitTeam(ctx context.Context, team []*trainee) error {
	arena := r.Memory.NewArena()
	defer arena.Free()
	started := time.Now()
	var problems []*perceptron.Problem
	for _, t := range team {
		if t.problem.Data != nil {
			problems = append(problems, &t.problem)
		}
	}
	trainer := perceptron.Trainer{Options: r.Settings.Options, Kernel: r.Kernel, Memory: arena, Visited: &r.progress.Visited}
	if err := trainer.Train(ctx, problems); err != nil {
		return err
	}
	arena.Free()
	r.progress.spent(Training, started)

	for len(team) > 0 {
		same := 1
		for same < len(team) && team[same].sample == team[0].sample {
			same++
		}
		if err := r.judge(ctx, arena, team[:same]); err != nil {
			return err
		}
		team = team[same:]
	}
	return nil
}

// markBest marks, in each sweep, the first model with the fewest errors: on the holdout if it has one.
func markBest(fits []*fit, sweeps int) {
	for sweep := range slices.Chunk(fits, sweeps) {
		best := sweep[0]
		for _, f := range sweep {
			f.Best = false
			if f.Verdict != model.Failed && (best.Verdict == model.Failed || f.Accuracy() > best.Accuracy()) {
				best = f
			}
		}
		best.Best = true
	}
}
