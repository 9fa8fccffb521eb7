package modelfile

import (
	"errors"
	"fmt"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// newChecker returns a function that refuses a model which the other commands could not use.
// Whether its claims are true is for the audit.
func newChecker(f *model.Footer) func(*model.Model) error {
	inputs, terms := f.Width(), f.DenseWidth()
	hasSparse := f.Terms() > terms
	classes := map[[2]string]bool{}
	for _, label := range f.Columns.Labels {
		for _, class := range label.Values {
			classes[[2]string{label.Name, class}] = true
		}
	}
	names := map[string]bool{}
	return func(m *model.Model) error {
		repeated := names[m.Name]
		names[m.Name] = true
		switch {
		case len(names) > model.MaxModels:
			return fmt.Errorf("it is past the limit of %d models", model.MaxModels)
		case repeated:
			return errors.New("its name is used twice")
		case !slices.Contains(model.Verdicts, m.Verdict):
			return fmt.Errorf("%q is not a verdict", m.Verdict)
		case !classes[[2]string{m.Label, m.Positive}] || !m.Negative.Null && !classes[[2]string{m.Label, m.Negative.Text}]:
			return errors.New("its label or classes are not in the footer")
		case !m.Negative.Null && m.Negative.Text == m.Positive:
			return errors.New("its two classes are the same")
		case m.File.Null == f.Settings.PerFile:
			return errors.New("its file does not agree with the footer")
		case m.Verdict == model.Failed:
			m.Fail(m.Message)
			return nil
		case m.W == nil || len(m.W) != terms+len(m.Sparse) || len(m.Predicting().W) != len(m.W) || (m.Sparse != nil) != hasSparse:
			return errors.New("it needs a weight for each of its features, and those must be the footer's")
		case f.Settings.Missing.Fills() && len(m.Fill) != inputs:
			return fmt.Errorf("it needs a fill for each of %d features", inputs)
		case !f.Settings.Missing.Fills() && len(m.Fill) > 0:
			return errors.New("it has a fill, but was not trained with --missing mean")
		case f.Units != nil && !m.Standard.Fits(inputs):
			return errors.New("its standard does not fit the units")
		case !m.Finite() || !m.Predicting().Finite() || slices.ContainsFunc(m.Fill, dataset.NotFinite):
			return errors.New("a weight is not finite")
		case m.Calibration != nil && dataset.NotFinite(m.Calibration.Logit(1)):
			return errors.New("its calibration is not finite")
		case m.Evaluation != nil && !wellFormed(m.Evaluation, len(f.Columns.Labels[f.LabelIndex(m.Label)].Values)):
			return errors.New("its evaluation does not fit its label")
		}
		return nil
	}
}

func wellFormed(e *model.Evaluation, classes int) bool {
	known := func(class int64) bool { return class >= model.OtherClass && class < int64(classes) }
	return known(e.Majority) && !slices.ContainsFunc(e.Confusion, func(c model.Cell) bool {
		return !known(c.True) || !known(c.Predicted) || c.Weight <= 0 || dataset.NotFinite(c.Weight)
	})
}
