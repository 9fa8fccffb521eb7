package verify

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"gonum.org/v1/gonum/floats/scalar"

	"plabatch/internal/metrics"
	"plabatch/internal/model"
	"plabatch/internal/train/plan"
)

// checkClassifiers checks what the file says of each of a set's classifiers as a whole: which point of
// the sweep is best, and its evaluation. It passes over one whose models are missing or have false claims.
func (v *verifier) checkClassifiers(ctx context.Context, evaluator *metrics.Evaluator, p *plan.Plan, s *plan.TrainingSet) error {
	copied := *s
	copied.Classifiers = nil
	for _, c := range s.Classifiers {
		if again := v.withStoredModels(p, c); again != nil {
			copied.Classifiers = append(copied.Classifiers, again)
		}
	}
	if err := evaluator.Evaluate(ctx, []*plan.TrainingSet{&copied}); err != nil {
		return err
	}
	for _, c := range copied.Classifiers {
		if p.Version > 1 {
			p.AttachProfile(c)
		}
		for _, m := range c.Models {
			switch stored := v.stored[m.Name]; {
			case stored.Best != m.Best:
				v.faults.Store(m.Name, fmt.Sprintf("best is %v, but the data gives %v", stored.Best, m.Best))
			case !sameEvaluation(stored.Evaluation, m.Evaluation):
				v.faults.Store(m.Name, "its evaluation is not what the data gives")
			case !reflect.DeepEqual(stored.Profile, m.Profile):
				v.faults.Store(m.Name, "its profile is not what the data gives")
			}
		}
	}
	return nil
}

// withStoredModels returns a classifier with copies of the file's models, less what is to be worked out again.
// It is nil unless they are all there and have no false claim.
func (v *verifier) withStoredModels(p *plan.Plan, c *plan.Classifier) *plan.Classifier {
	if len(c.Models) == 0 {
		return nil
	}
	// Format 1 has no evaluation, and out-of-fold figures would need the folds trained again.
	on, _ := c.Set.Choosing()
	settled := p.Version == 1 || on == model.OnFolds
	again := &plan.Classifier{Name: c.Name, Label: c.Label, Set: c.Set, Classes: c.Classes, Profile: c.Profile, HasEvaluation: settled}
	for _, planned := range c.Models {
		stored := v.stored[planned.Name]
		_, faulty := v.faults.Load(planned.Name)
		if stored == nil || faulty || (stored.Verdict == model.Failed) != (planned.Verdict == model.Failed) {
			return nil
		}
		m := &plan.Model{Model: new(*stored.WithSparse(c.Set.Sparse)), Set: c.Set, Task: planned.Task}
		m.Profile = nil
		if !again.HasEvaluation {
			m.Evaluation = nil
		}
		again.Models = append(again.Models, m)
	}
	if p.Version == 1 {
		plan.MarkFewestErrors(again.Models, len(p.Sweeps))
	}
	return again
}

// sameEvaluation forgives the last digits of the log loss, in which CPUs differ.
func sameEvaluation(a, b *model.Evaluation) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.On == b.On && a.Rows == b.Rows && a.SquaredWeights == b.SquaredWeights && a.Majority == b.Majority &&
		slices.Equal(a.Confusion, b.Confusion) && scalar.Same(a.AUC, b.AUC) &&
		(scalar.Same(a.LogLoss, b.LogLoss) || scalar.EqualWithinRel(a.LogLoss, b.LogLoss, 1e-6))
}
