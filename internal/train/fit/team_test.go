package fit

import (
	"slices"
	"testing"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/train/plan"
)

func TestTeamsFitTheWorkersAndTheMemory(t *testing.T) {
	options := perceptron.Options{Rule: perceptron.Averaged, Order: perceptron.Shuffle, Epochs: 25}
	for name, c := range map[string]struct {
		models, rows, features, workers int
		sparse                          bool
		limit                           int64
		teams                           int
	}{
		"labels share one pass":        {models: 32, rows: 100_000, features: 384, workers: 1, limit: 4 << 30, teams: 1},
		"each worker gets a team":      {models: 32, rows: 100_000, features: 384, workers: 2, limit: 4 << 30, teams: 2},
		"weights stay in cache":        {models: 640, rows: 100, features: 8, workers: 1, limit: 4 << 30, teams: 10},
		"a lone model":                 {models: 1, rows: 100, features: 8, workers: 16, limit: 1, teams: 1},
		"wide models in little memory": {models: 60, rows: 40, features: 100_000, workers: 2, limit: 256 << 20, teams: 12},
		"sparse labels fill vectors":   {models: 16, rows: 200_000, features: 200_000, sparse: true, workers: 1, limit: 4 << 30, teams: 1},
		"unless memory is short":       {models: 16, rows: 200_000, features: 200_000, sparse: true, workers: 1, limit: 256 << 20, teams: 4},
	} {
		set := &plan.TrainingSet{X: dataset.Matrix{Width: c.features}}
		if c.sparse {
			set.X = dataset.Matrix{Sparse: &dataset.Sparse{Width: c.features}}
		}
		members := make([]*member, c.models)
		for i := range members {
			members[i] = &member{Model: &plan.Model{Model: new(model.Model), Set: set}}
			members[i].Rows = int64(c.rows)
		}
		if teams := divide(members, options, c.workers, c.limit); len(teams) != c.teams || !slices.Equal(slices.Concat(teams...), members) {
			t.Errorf("%s: %d teams, want %d that hold every model in order", name, len(teams), c.teams)
		}
	}
}
