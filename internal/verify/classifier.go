package verify

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"gonum.org/v1/gonum/floats/scalar"

	"plabatch/internal/model"
	"plabatch/internal/train/evaluate"
	"plabatch/internal/train/fit"
	"plabatch/internal/train/plan"
)

// checkClassifiers checks which point of each sweep is best, and each evaluation and profile. It skips a classifier
// whose models already have a fault.
func (d *Data) checkClassifiers(ctx context.Context, s *plan.TrainingSet, found faults) error {
	var fitted []fit.Result
	for _, t := range s.Targets {
		if len(t.Planned) == 0 || slices.ContainsFunc(t.Planned, func(m *plan.Model) bool { return found[m.Name] != "" }) {
			continue
		}
		f := fit.Result{Request: fit.Request{Set: s, Target: t}}
		for _, m := range t.Planned {
			f.Models = append(f.Models, new(*d.stored[m.Name].WithSparse(s.Transform.Sparse)))
		}
		fitted = append(fitted, f)
	}
	expected, err := d.expect(ctx, s, fitted)
	for _, c := range expected {
		lead := c.Lead()
		switch stored := d.stored[lead.Name].classifier; {
		case !sameEvaluation(stored.Evaluation, c.Evaluation):
			found[lead.Name] = "its evaluation is not what the data gives"
		case !reflect.DeepEqual(stored.Profile, c.Profile):
			found[lead.Name] = "its profile is not what the data gives"
		}
		for _, m := range c.Models {
			if stored := d.stored[m.Name]; stored.Best != m.Best {
				found[m.Name] = fmt.Sprintf("best is %v, but the data gives %v", stored.Best, m.Best)
			}
		}
	}
	return err
}

// expect returns the classifiers that training would make of some stored models.
func (d *Data) expect(ctx context.Context, s *plan.TrainingSet, fitted []fit.Result) (classifiers []*model.Classifier, err error) {
	if on, _ := s.Choosing(); on != model.OnFolds && d.Plan.Version > 1 {
		return evaluate.New(d.Resources, d.Plan, nil).Evaluate(ctx, fitted)
	}
	// Format 1 has no evaluation, and an out-of-fold one is taken on trust, since it would need the folds trained again.
	for _, f := range fitted {
		c := &model.Classifier{Models: f.Models, Evaluation: d.stored[f.Models[0].Name].classifier.Evaluation}
		if d.Plan.Version == 1 {
			evaluate.MarkFewestErrors(c.Models, len(d.Plan.Sweeps))
		} else if c.Failed() == nil {
			c.Profile = f.Target.Profile
		}
		classifiers = append(classifiers, c)
	}
	return classifiers, nil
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
