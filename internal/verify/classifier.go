package verify

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"gonum.org/v1/gonum/floats/scalar"

	"plabatch/internal/evaluate"
	"plabatch/internal/model"
	"plabatch/internal/plan"
)

// checkClassifiers checks what the file says of each of a set's classifiers as a whole: which point of
// the sweep is best, and its evaluation. It passes over one whose models are missing or have false claims.
func (v *verifier) checkClassifiers(ctx context.Context, evaluator *evaluate.Evaluator, p *plan.Plan, s *plan.TrainingSet) error {
	copied := *s
	copied.Classifiers = nil
	for _, c := range s.Classifiers {
		again := &plan.Classifier{Name: c.Name, Label: c.Label, Set: s, Classes: c.Classes, Profile: c.Profile}
		for _, planned := range c.Models {
			stored := v.stored[planned.Name]
			if _, faulty := v.faults.Load(planned.Name); stored != nil && !faulty && (stored.Verdict == model.Failed) == (planned.Verdict == model.Failed) {
				m := &plan.Model{Model: new(*stored.On(s.Sparse)), Set: s, Task: planned.Task}
				again.Models = append(again.Models, m)
			}
		}
		if len(again.Models) < len(c.Models) || len(c.Models) == 0 {
			continue
		}
		// Format 1 has no evaluation, and out-of-fold figures would need the folds trained again.
		on, _ := s.Choosing()
		if again.Settled = p.Version == 1 || on == model.OnFolds; p.Version == 1 {
			plan.MarkFewestErrors(again.Models, len(p.Sweeps))
		}
		for _, m := range again.Models {
			if m.Profile = nil; !again.Settled {
				m.Evaluation = nil
			}
		}
		copied.Classifiers = append(copied.Classifiers, again)
	}
	if err := evaluator.Evaluate(ctx, []*plan.TrainingSet{&copied}); err != nil {
		return err
	}
	for _, c := range copied.Classifiers {
		if p.Version > 1 {
			p.Describe(c)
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

// sameEvaluation forgives the last digits of the log loss, in which CPUs differ.
func sameEvaluation(a, b *model.Evaluation) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.On == b.On && a.Rows == b.Rows && a.SquaredWeights == b.SquaredWeights && a.Commonest == b.Commonest &&
		slices.Equal(a.Confusion, b.Confusion) && scalar.Same(a.AUC, b.AUC) &&
		(scalar.Same(a.LogLoss, b.LogLoss) || scalar.EqualWithinRel(a.LogLoss, b.LogLoss, 1e-6))
}
