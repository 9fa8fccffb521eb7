package evaluate

import (
	"context"
	"math"
	"testing"

	"plabatch/internal/classify"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/sched"
	"plabatch/internal/train/fit"
	"plabatch/internal/train/plan/plantest"
)

func TestEachFoldIsPredictedByModelsThatLackItsRows(t *testing.T) {
	request := ingest.Request{Features: []string{"x", "y"}}
	run := plantest.New(t, request, func(f *model.Footer) { f.Settings.Folds = 4 }, plantest.Points(1, 800, 1, 2))
	run.Process(t, func(ctx context.Context, chunk sched.Chunk) error {
		s := chunk.Sets[0]
		target := s.Targets[0]
		fitted, err := fit.Run(ctx, run.Resources, run.Plan, chunk, []fit.Request{fit.FoldsOnly(s, target)}, nil)
		plantest.Check(t, err)
		rules, err := Assemble(ctx, run.Pool, chunk.Memory, run.Footer, &fitted[0], run.Sweeps[0])
		plantest.Check(t, err)
		for fold, rows := range target.Partition.Divide(s.Training) {
			if trained := rules.Folds[fold].Models[0].Rows; trained != int64(800-len(rows)) {
				t.Errorf("fold %d has %d rows, and its model trained on %d", fold, len(rows), trained)
			}
		}
		var right, belief float64
		plantest.Check(t, Predict(ctx, run.Pool, s, []Rules{rules}, model.OnFolds, s.Training, func(_ int, p *classify.Predictions) {
			for i, row := range p.Rows {
				belief += p.Probability(i, 1) - float64(target.Classes[row])
				if p.Classes[i] == target.Classes[row] {
					right++
				}
			}
		}))
		// One label in twenty is wrong, and calibrated probabilities add up to the count of positives.
		if right < 0.9*800 || math.Abs(belief) > 8 {
			t.Errorf("%v of 800 rows are right, and the probabilities are out by %v in all", right, belief)
		}
		return nil
	})
}
