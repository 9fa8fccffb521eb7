package modelfile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/model"
)

// Row is a row of a models file: a model, with the denormalised fields of its classifier.
type Row struct {
	model.Model
	model.Group
	Label, Positive string
	Negative        dataset.Value // null for one-vs-rest
	Fill, Knots     []float64
	Standard        *feature.Standard
	Stale           *Stale
	// Only the lead row of a classifier has these. That is the first of its best models.
	Evaluation *model.Evaluation
	Profile    *model.Profile
}

// Stale is model.Stale as it is stored.
type Stale struct {
	Reason           string
	Runs, Generation int64
}

// generation returns the index of the row's footer among the file's Generations.
func (r *Row) generation() int64 {
	if r.Stale == nil {
		return 0
	}
	return r.Stale.Generation
}

// AppendRows appends the rows of some of a classifier's models.
func AppendRows(rows []Row, f *model.Footer, c *model.Classifier, models []*model.Model) []Row {
	label := &f.Columns.Labels[c.Label]
	lead := c.Lead()
	for _, m := range models {
		rows = append(rows, Row{
			Model: *m, Group: c.Group, Label: label.Name, Positive: label.Values[m.Positive], Negative: dataset.Value{Null: true},
			Fill: c.Transform.Fill, Knots: c.Transform.Knots, Standard: c.Transform.Standard,
		})
		row := &rows[len(rows)-1]
		if m.Negative != dataset.Rest {
			row.Negative = dataset.Value{Text: label.Values[m.Negative]}
		}
		if c.Stale != nil {
			row.Stale = &Stale{c.Stale.Reason, c.Stale.Runs, int64(f.Generation(c))}
		}
		if m == lead {
			row.Evaluation, row.Profile = c.Evaluation, c.Profile
		}
	}
	return rows
}

// rowReader validates rows, and turns each into a classifier of one model. It checks that a row is usable, and leaves
// its claims to the audit.
type rowReader struct {
	*model.Footer
	expansion            feature.Expansion
	features, terms      int // dense
	effects, dispersions int
	hasSparse            bool
	classes              map[[2]string]int // by label and class
	names                map[string]bool
}

// rowReaders has a reader for each of a file's Generations.
type rowReaders []*rowReader

func newRowReaders(f *model.Footer) (readers rowReaders) {
	names := map[string]bool{}
	for _, g := range f.Generations() {
		readers = append(readers, newRowReader(g, names))
	}
	return readers
}

func (r rowReaders) read(row *Row) (*model.Classifier, error) {
	at := row.generation()
	if at < 0 || at >= int64(len(r)) {
		return nil, errors.New("it is stale, but the footer does not describe its run")
	}
	c, err := r[at].read(row)
	if err == nil && row.Stale != nil {
		if c.Stale = (&model.Stale{Reason: row.Stale.Reason, Runs: row.Stale.Runs}); at > 0 {
			c.Stale.Footer = r[at].Footer
		}
	}
	return c, err
}

func newRowReader(f *model.Footer, names map[string]bool) *rowReader {
	r := &rowReader{
		Footer: f, expansion: f.Expansion(), features: f.Width(), terms: f.DenseWidth(), hasSparse: f.Terms() > f.DenseWidth(),
		effects: len(f.Columns.Features) - f.FirstEffect(), classes: map[[2]string]int{}, names: names,
	}
	for i := range f.Columns.Features {
		if f.Columns.Features[i].Traits().KeepsZeros {
			r.dispersions++
		}
	}
	for _, label := range f.Columns.Labels {
		for index, class := range label.Values {
			r.classes[[2]string{label.Name, class}] = index
		}
	}
	return r
}

func (r *rowReader) read(row *Row) (*model.Classifier, error) {
	positive, known := r.classes[[2]string{row.Label, row.Positive}]
	negative, alsoKnown := r.classes[[2]string{row.Label, row.Negative.Text}]
	if row.Negative.Null {
		negative, alsoKnown = dataset.Rest, true
	}
	if !known || !alsoKnown {
		return nil, errors.New("its label or classes are not in the footer")
	}
	row.Task = model.Task{Positive: positive, Negative: negative}
	if err := r.check(row); err != nil {
		return nil, err
	}
	if r.Version < 3 && row.Evaluation != nil {
		row.Evaluation.AveragePrecision = math.NaN()
	}
	c := r.NewClassifier(row.Group, r.LabelIndex(row.Label))
	c.Transform = feature.Transform{Expansion: r.expansion, Fill: row.Fill, Knots: row.Knots, Standard: row.Standard}
	c.Models, c.Evaluation, c.Profile = []*model.Model{new(row.Model)}, row.Evaluation, row.Profile
	return &c, nil
}

func (r *rowReader) check(m *Row) error {
	repeated := r.names[m.Name]
	r.names[m.Name] = true
	switch {
	case len(r.names) > model.MaxModels:
		return fmt.Errorf("it is past the limit of %d models", model.MaxModels)
	case repeated:
		return errors.New("its name is used twice")
	case !slices.Contains(model.Verdicts, m.Verdict):
		return fmt.Errorf("%q is not a verdict", m.Verdict)
	case m.Task.Negative == m.Task.Positive:
		return errors.New("its two classes are the same")
	case m.File.Null == r.Settings.PerFile:
		return errors.New("its file does not agree with the footer")
	case m.Evaluation != nil && !wellFormed(m.Evaluation, len(r.Columns.Labels[r.LabelIndex(m.Label)].Values)):
		return errors.New("its evaluation does not fit its label")
	case m.Profile != nil && r.Version > 2 && (len(m.Profile.Dispersion) != r.dispersions ||
		!allOfLength(r.features, m.Profile.Centre, m.Profile.Deviation, m.Profile.Low, m.Profile.High, m.Profile.Spread)):
		return errors.New("its profile does not fit its features")
	case m.Verdict == model.Failed:
		m.Fail(m.Message)
	case m.W == nil || len(m.W) != r.terms+len(m.Sparse) || len(m.Predicting().W) != len(m.W) || (m.Sparse != nil) != r.hasSparse:
		return errors.New("it needs a weight for each of its features, and those must be the footer's")
	case r.Settings.Missing.Fills() && len(m.Fill) != r.features:
		return fmt.Errorf("it needs an imputed value for each of %d features", r.features)
	case !r.Settings.Missing.Fills() && len(m.Fill) > 0:
		return errors.New("it has imputed values, but was not trained with --missing mean")
	case !(&feature.Transform{Expansion: r.expansion, Knots: m.Knots}).KnotsFit():
		return errors.New("its knots do not fit its features")
	case len(m.Effects) != r.effects:
		return errors.New("its effects do not fit its columns")
	case r.Units != nil && !m.Standard.Fits(r.features):
		return errors.New("its ReLU input scaling does not fit the units")
	case !m.Finite() || !m.Predicting().Finite() || slices.ContainsFunc(m.Fill, dataset.NotFinite):
		return errors.New("a weight is not finite")
	case m.Calibration != nil && dataset.NotFinite(m.Calibration.Logit(1)):
		return errors.New("its calibration is not finite")
	}
	return nil
}

func allOfLength(n int, vectors ...[]float64) bool {
	return !slices.ContainsFunc(vectors, func(v []float64) bool { return len(v) != n })
}

func wellFormed(e *model.Evaluation, classes int) bool {
	known := func(class int64) bool { return class >= model.OtherClass && class < int64(classes) }
	return known(e.Majority) && !slices.ContainsFunc(e.Confusion, func(c model.Cell) bool {
		return !known(c.True) || !known(c.Predicted) || c.Weight <= 0 || dataset.NotFinite(c.Weight)
	})
}

// appendPart adds the models of another part of a classifier.
func appendPart(c, part *model.Classifier) error {
	// Skip the comparison for an altered row, whose checksum gives the better error.
	isAltered := func(m *model.Model) bool { return m.Altered }
	switch {
	case c.Transform.Equal(&part.Transform) && (c.Stale == part.Stale || c.Stale != nil && part.Stale != nil && *c.Stale == *part.Stale) || slices.ContainsFunc(part.Models, isAltered):
	case slices.ContainsFunc(c.Models, isAltered):
		c.Transform = part.Transform
	default:
		return fmt.Errorf("the models of %q were trained on different rows: train it again", c.Name)
	}
	c.Models = append(c.Models, part.Models...)
	c.Evaluation, c.Profile = cmp.Or(c.Evaluation, part.Evaluation), cmp.Or(c.Profile, part.Profile)
	return nil
}

// joinParts joins the parts of each classifier, in order of first appearance.
func joinParts(parts []*model.Classifier) (joined []*model.Classifier, err error) {
	byName := make(map[string]*model.Classifier, len(parts))
	for _, part := range parts {
		if c := byName[part.Name]; c != nil {
			err = cmp.Or(err, appendPart(c, part))
		} else {
			byName[part.Name], joined = part, append(joined, part)
		}
	}
	return joined, err
}
