package verify

import (
	"context"
	"fmt"
	"math"
	"slices"

	"plabatch/internal/audit"
	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/perceptron"
	"plabatch/internal/train/fit"
)

// verify returns the model's first false claim, or "". found is the audit of its training rows.
func (c *Case) verify(ctx context.Context, found audit.Result) (string, error) {
	m, planned, p := c.Model, c.planned, c.data.Plan
	classifier := c.data.stored[m.Name].classifier
	held, err := fit.AuditOne(ctx, c.data.Pool, c.X, m.Predicting(), c.Holdout)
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
		return "its fill is not the mean of its rows", nil
	case !classifier.Transform.Standard.Equal(c.set.Transform.Standard):
		return "its standard is not that of its rows", nil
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
		return "its witness has a row to spare", err
	case !slices.EqualFunc(witness, m.WitnessIndices, func(e dataset.Example, index int64) bool { return int64(e.Row()) == index }):
		return "its witness_places are not those of its witness", err
	}
	return "", err
}
