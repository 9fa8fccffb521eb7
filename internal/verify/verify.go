// Package verify matches stored models to their rows in the data, and checks their claims.
package verify

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"gonum.org/v1/gonum/floats/scalar"

	"plabatch/internal/audit"
	"plabatch/internal/dataset"
	"plabatch/internal/diagnose/finding"
	"plabatch/internal/ingest"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/sched"
	"plabatch/internal/store"
	"plabatch/internal/train/evaluate"
	"plabatch/internal/train/fit"
	"plabatch/internal/train/plan"
)

// Result is the outcome of checking a models file against data.
type Result struct {
	Models int          `json:"models"`
	False  finding.List `json:"false"` // a finding for each model with a false claim
	// Skipped lists the stale classifiers, which were trained on other data.
	Skipped finding.List `json:"skipped"`
}

const failsChecksum = "it fails its checksum, so it was damaged or edited"

// faults maps the names of a set's models to their first false claims.
type faults map[string]string

// Run checks the claims of a models file from the data alone. The history of training cannot be checked.
func Run(ctx context.Context, res sched.Resources, models *model.File, files []store.File) (*Result, error) {
	result, seen := new(Result), map[string]bool{}
	for _, c := range models.Classifiers {
		if c.Stale == nil {
			result.Models += len(c.Models)
			continue
		}
		result.Skipped.Addf(finding.Stale, c.Name, "%s", c.Stale.Reason)
		for _, m := range c.Models {
			if seen[m.Name] = true; m.Altered {
				result.False.Addf(finding.FalseClaim, m.Name, failsChecksum)
			}
		}
	}
	d, err := Open(ctx, res, models, files)
	if err == nil {
		err = Walk(ctx, d, sched.Stages[[]finding.Finding]{Process: d.check, Write: func(targets [][]finding.Finding) error {
			for _, m := range slices.Concat(targets...) {
				if seen[m.Model] = true; m.Reason != "" {
					result.False.Addf(finding.FalseClaim, m.Model, "%s", m.Reason)
				}
			}
			return nil
		}})
	}
	// Data that no longer fits the models' columns is a finding, not an error.
	if errors.As(err, new(*ingest.UnseenClass)) || errors.Is(err, finding.MissingValue) {
		result.False.Addf(finding.DataChanged, "", "the data has changed: %v", err)
		return result, nil
	}
	for _, m := range models.Models() {
		if !seen[m.Name] && m.Verdict != model.Failed {
			result.False.Addf(finding.DataChanged, m.Name, "the data has no rows for it")
		}
	}
	return result, err
}

// check returns, for each of a chunk's targets, a finding for each model. Its Reason is the first false claim, or "".
func (d *Data) check(ctx context.Context, chunk sched.Chunk) (targets [][]finding.Finding, err error) {
	for _, s := range chunk.Sets {
		found := faults{}
		for _, t := range s.Targets {
			if d.skipped[t.Name] {
				t.Planned = nil
			}
			if err := d.checkFailures(ctx, chunk, s, t, found); err != nil {
				return nil, err
			}
		}
		err := d.Cases(s, func(*model.Model) bool { return true }, func(cases []*Case) error { return d.checkModels(ctx, cases, found) })
		if err == nil {
			err = d.checkClassifiers(ctx, s, found)
		}
		if err != nil {
			return nil, err
		}
		for _, t := range s.Targets {
			var models []finding.Finding
			for _, m := range t.Planned {
				if found[m.Name] == "" && d.stored[m.Name].Altered {
					found[m.Name] = failsChecksum
				}
				models = append(models, finding.Finding{Model: m.Name, Reason: found[m.Name]})
			}
			targets = append(targets, models)
		}
	}
	return targets, nil
}

// checkFailures checks that the file has a target's models, and that those which it calls failed do fail.
func (d *Data) checkFailures(ctx context.Context, chunk sched.Chunk, s *plan.TrainingSet, t *plan.Target, found faults) error {
	const usable = "it is failed, but its data can be used"
	overflowed := *t
	overflowed.Planned, overflowed.Folds = nil, nil
	for _, planned := range t.Planned {
		switch m := d.stored[planned.Name].Model; {
		case planned.Verdict == model.Failed && (m == nil || m.Verdict != model.Failed):
			found[planned.Name] = planned.Message
		case m == nil:
			found[planned.Name] = "the data calls for this model, but the file lacks it"
		case m.Verdict != model.Failed || planned.Verdict == model.Failed:
		case planned.SingleClass():
			found[m.Name] = usable
		case !d.Plan.Settings.WarmStart: // a warm start cannot be repeated, so its overflow is not checked
			overflowed.Planned = append(overflowed.Planned, planned)
		}
	}
	if overflowed.Planned == nil {
		return nil
	}
	fitted, err := fit.Run(ctx, d.Resources, d.Plan, chunk, []fit.Request{{Set: s, Target: &overflowed}}, nil)
	if err != nil {
		return err
	}
	for _, m := range fitted[0].Models {
		if m.Verdict != model.Failed {
			found[m.Name] = usable
		}
	}
	return nil
}

func (d *Data) checkModels(ctx context.Context, cases []*Case, found faults) error {
	claims, each := make([]audit.Claim, len(cases)), make([]string, len(cases))
	for i, c := range cases {
		claims[i] = audit.Claim{Plane: c.Model.Plane, Examples: c.Training}
	}
	results, err := audit.Check(ctx, d.Pool, cases[0].X, claims)
	if err != nil {
		return err
	}
	err = d.Pool.Each(ctx, len(cases), func(ctx context.Context, i int) (err error) {
		each[i], err = cases[i].verify(ctx, results[i])
		return err
	})
	for i, c := range cases {
		found[c.Model.Name] = each[i]
	}
	return err
}

// checkClassifiers checks which point of each sweep is best, and each evaluation and profile. It skips a classifier
// whose models already have a fault.
func (d *Data) checkClassifiers(ctx context.Context, s *plan.TrainingSet, found faults) error {
	var fitted []fit.Result
	var unevaluated []*model.Classifier
	for _, t := range s.Targets {
		if len(t.Planned) == 0 || slices.ContainsFunc(t.Planned, func(m *plan.Model) bool { return found[m.Name] != "" }) {
			continue
		}
		f := fit.Result{Request: fit.Request{Set: s, Target: t}}
		for _, m := range t.Planned {
			f.Models = append(f.Models, new(*d.stored[m.Name].WithSparse(s.Transform.Sparse)))
		}
		// Format 1 has no evaluation, and nor has a classifier that was merged from shards.
		stored := d.stored[f.Models[0].Name].classifier
		if d.Plan.Version == 1 || d.Plan.ShardsSplit(t.Label) && stored.Evaluation == nil && stored.Profile == nil && stored.Failed() == nil {
			evaluate.MarkFewestErrors(f.Models, len(d.Plan.Sweeps))
			unevaluated = append(unevaluated, &model.Classifier{Models: f.Models})
		} else {
			fitted = append(fitted, f)
		}
	}
	expected, err := d.expect(ctx, s, fitted)
	for _, c := range append(expected, unevaluated...) {
		lead := c.Lead()
		switch stored := d.stored[lead.Name].classifier; {
		case !sameEvaluation(stored.Evaluation, c.Evaluation, d.Plan.Version):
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

// expect returns the classifiers that training would build from some stored models.
func (d *Data) expect(ctx context.Context, s *plan.TrainingSet, fitted []fit.Result) (classifiers []*model.Classifier, err error) {
	if on, _ := s.Choosing(); on != model.OnFolds {
		return evaluate.New(d.Resources, d.Plan, nil).Evaluate(ctx, fitted)
	}
	// An out-of-fold evaluation is not checked, since that would retrain the folds.
	for _, f := range fitted {
		c := &model.Classifier{Models: f.Models, Evaluation: d.stored[f.Models[0].Name].classifier.Evaluation}
		if c.Failed() == nil {
			c.Profile = f.Target.Profile
		}
		classifiers = append(classifiers, c)
	}
	return classifiers, nil
}

// sameEvaluation ignores the last digits of sums, in which CPUs and releases differ.
func sameEvaluation(a, b *model.Evaluation, version int) bool {
	if a == nil || b == nil {
		return a == b
	}
	near := func(x, y, tolerance float64) bool {
		return scalar.Same(x, y) || scalar.EqualWithinAbsOrRel(x, y, 1e-12, tolerance)
	}
	return a.On == b.On && a.Rows == b.Rows && a.SquaredWeights == b.SquaredWeights && a.Majority == b.Majority &&
		slices.Equal(a.Confusion, b.Confusion) && near(a.AUC, b.AUC, 0) && near(a.LogLoss, b.LogLoss, 1e-6) &&
		(near(a.AveragePrecision, b.AveragePrecision, 0) || version < 3)
}

// verify returns the model's first false claim, or "". found is the audit of its training rows.
func (c *Case) verify(ctx context.Context, found audit.Result) (string, error) {
	m, planned, p := c.Model, c.planned, c.data.Plan
	classifier := c.data.stored[m.Name].classifier
	held, err := fit.AuditOne(ctx, c.data.Pool, c.X, p.Alone(classifier.Label, m).Predicting(), c.Holdout)
	if err != nil {
		return "", err
	}
	for _, claim := range []struct {
		column       string
		stated, true float64
	}{
		{"rows", float64(m.Rows), float64(planned.Rows)},
		{"positives", float64(m.Positives), float64(planned.Positives)},
		{"dropped", float64(m.Dropped), float64(planned.Dropped)},
		{"errors", float64(m.Errors), float64(found.Errors)},
		{"holdout_rows", float64(m.HoldoutRows), float64(len(c.Holdout))},
		{"holdout_errors", float64(m.HoldoutErrors), float64(held.Mispredicted)},
		{"loss", m.Loss, found.Loss},
		{"min_margin", m.MinMargin, found.MinMargin},
	} {
		if claim.stated != claim.true && !(math.IsNaN(claim.stated) && math.IsNaN(claim.true)) {
			return fmt.Sprintf("%s is %v, but the data gives %v", claim.column, claim.stated, claim.true), nil
		}
	}
	separating := ""
	if m.Verdict == model.Separable {
		separating = p.SeparatingFeature(c.set, c.Training)
	}
	switch {
	case !planned.SameRows(m):
		return "its fingerprint differs, so the data or the settings have changed", nil
	case p.ModelName(classifier, m) != m.Name || m.Sweep != planned.Sweep || m.Negative != planned.Negative:
		return "its group, classes or sweep do not agree with its name", nil
	case !slices.Equal(classifier.Transform.Fill, c.set.Transform.Fill):
		return "the stored imputed values are not the means of the training rows", nil
	case !classifier.Transform.Standard.Equal(c.set.Transform.Standard):
		return "the stored ReLU input scaling does not match the training data", nil
	case !slices.Equal(classifier.Transform.Knots, c.set.Transform.Knots):
		return "the stored knots are not the quantiles of the training rows", nil
	case !slices.Equal(m.Effects, p.Effects(c.set, m.Predicting())):
		return "its effects are not what the data gives", nil
	case m.SeparatingFeature != separating:
		return fmt.Sprintf("separating_feature is %q, but the data gives %q", m.SeparatingFeature, separating), nil
	case !historyAgrees(m):
		return "its mistakes do not agree with its epochs, updates or stop", nil
	}
	return c.verifyVerdict(ctx)
}

func historyAgrees(m *model.Model) bool {
	var total int64
	for _, mistakes := range m.Mistakes {
		total += mistakes
	}
	recorded := len(m.Mistakes)
	return recorded == len(perceptron.HistoryEpochs(m.Epochs)) &&
		(total == m.Updates || int64(recorded) < m.Epochs && total < m.Updates) &&
		(m.Stop != perceptron.Converged || recorded > 0 && m.Mistakes[recorded-1] == 0)
}

func (c *Case) verifyVerdict(ctx context.Context) (string, error) {
	m := c.Model
	perfect := m.Verdict == model.Separable || m.Verdict == model.SingleClass
	switch {
	case (m.Verdict == model.SingleClass) != c.planned.SingleClass():
		return fmt.Sprintf("it is %s, but %d of its %d rows are positive", m.Verdict, m.Positives, m.Rows), nil
	case perfect != (m.Errors == 0):
		return fmt.Sprintf("it is %s, but has %d errors", m.Verdict, m.Errors), nil
	case (m.Verdict == model.NonSeparable) != (len(m.Witness) > 0) || len(m.Witness) > c.X.Features()+2:
		return fmt.Sprintf("it is %s, but has a witness of %d rows", m.Verdict, len(m.Witness)), nil
	case m.Verdict != model.NonSeparable:
		return "", nil
	}
	witness, fault := c.Witness()
	if fault != nil {
		return fmt.Sprint("its witness is wrong: ", fault), nil
	}
	proved, minimal, err := audit.Witness(ctx, c.X, witness)
	switch {
	case !proved:
		return "its witness rows are not in conflict", err
	case !minimal:
		return "the witness is not minimal", err
	case !slices.EqualFunc(witness, m.WitnessIndices, func(e dataset.Example, index int64) bool { return int64(e.Row()) == index }):
		return "its witness_places are not those of its witness", err
	}
	return "", err
}
