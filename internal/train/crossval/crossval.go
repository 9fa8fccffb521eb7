// Package crossval trains a plan's folds without its published models, for commands that only need
// each row's answer from models that did not train on it.
package crossval

import (
	"context"

	"plabatch/internal/classify"
	"plabatch/internal/dataset"
	"plabatch/internal/metrics/calibrate"
	"plabatch/internal/model"
	"plabatch/internal/sched"
	"plabatch/internal/sched/compute"
	"plabatch/internal/train/fit"
	"plabatch/internal/train/plan"
)

// Train trains the models of a chunk's folds. The classifiers' own models get weights of zero.
func Train(ctx context.Context, res compute.Resources, p *plan.Plan, chunk sched.Chunk) error {
	for _, s := range chunk.Sets {
		zero := dataset.Plane{W: make([]float64, s.X.Features())}
		for m := range s.Models() {
			if m.Verdict == "" { // a model with a verdict is not trained
				m.Plane, m.Verdict = zero, model.LikelyNonSeparable
			}
		}
	}
	teams, err := fit.Teams(ctx, res, p, chunk)
	if err != nil {
		return err
	}
	return res.Pool.Each(ctx, len(teams), func(ctx context.Context, i int) error {
		defer teams[i].Free()
		return teams[i].Train(ctx)
	})
}

// Classifiers returns a calibrated classifier for each fold, after Train. One is nil if it had no rows
// to train on, or a model that failed. c must have a single point of the sweep.
func Classifiers(ctx context.Context, res compute.Resources, from dataset.Allocator, p *plan.Plan, c *plan.Classifier) ([]*classify.Classifier, error) {
	all := func(models []*plan.Model) model.Records { return (&plan.Classifier{Models: models}).Records() }
	_, folds, err := calibrate.Assemble(ctx, res.Pool, from, p, c, all)
	return folds, err
}
