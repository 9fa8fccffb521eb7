package crossval

import (
	"context"
	"math"
	"testing"

	"plabatch/internal/classify"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/sched"
	"plabatch/internal/train/plan/plantest"
)

func TestEachFoldIsAnsweredByModelsThatLackItsRows(t *testing.T) {
	request := ingest.Request{Features: []string{"x", "y"}}
	run := plantest.New(t, request, func(f *model.Footer) { f.Settings.Folds = 4 }, plantest.Points(1, 800, 1, 2))
	run.Process(t, func(ctx context.Context, chunk sched.Chunk) error {
		if err := Train(ctx, run.Resources, run.Plan, chunk); err != nil {
			return err
		}
		s := chunk.Sets[0]
		c := s.Classifiers[0]
		folds, err := Classifiers(ctx, run.Resources, chunk.Memory, run.Plan, c)
		if err != nil {
			return err
		}
		scorer, right, belief := classify.NewScorer(run.Footer), 0.0, 0.0
		for fold, rows := range s.ByFold(s.Training) {
			if trained := folds[fold].Models[0].Rows; trained != int64(800-len(rows)) {
				t.Errorf("fold %d has %d rows, and its model trained on %d", fold, len(rows), trained)
			}
			for _, row := range rows {
				prediction := scorer.Predict(folds[fold], &s.X, int(row), false)
				belief += scorer.Probability(folds[fold], prediction, 1) - float64(c.Classes[row])
				if prediction.Class == c.Classes[row] {
					right++
				}
			}
		}
		// One label in twenty is wrong, and calibrated probabilities add up to the count of positives.
		if right < 0.9*800 || math.Abs(belief) > 8 {
			t.Errorf("%v of 800 rows are right, and the probabilities are out by %v in all", right, belief)
		}
		return nil
	})
}
