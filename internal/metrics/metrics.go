package metrics

import (
	"cmp"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/model"
)

// Metrics holds the metrics of a classifier, or of a label over all its groups. A metric without rows is nil.
type Metrics struct {
	Label            string   `json:"label"`
	On               model.On `json:"on"`
	Rows             int64    `json:"rows"`
	Accuracy         *float64 `json:"accuracy"`
	BalancedAccuracy *float64 `json:"balanced_accuracy"`
	Baseline         *float64 `json:"baseline"`
	AUC              *float64 `json:"auc,omitempty"`
	AveragePrecision *float64 `json:"average_precision,omitempty"`
	// GroupAUC is the mean of the groups' AUCs, weighted by their rows.
	GroupAUC  *float64  `json:"group_auc,omitempty"`
	LogLoss   *float64  `json:"log_loss,omitempty"`
	Classes   []string  `json:"classes"`
	Positive  *string   `json:"positive,omitempty"` // of two Classes
	Precision []float64 `json:"precision"`
	Recall    []float64 `json:"recall"`
	Confusion Confusion `json:"confusion"`
	// Support is the weight of each class's rows.
	Support []float64 `json:"-"`

	groups       int
	sum          model.Evaluation
	labelClasses []string
}

// otherClassName is the name of model.OtherClass in Metrics.Classes.
const otherClassName = "(other)"

// Total adds up the evaluations of one label's classifiers.
type Total struct {
	label feature.Column
	sum   model.Evaluation
	cells confusionCounter
	// positive is the class that high scores favour, if the label is learnt as two classes.
	positive    *string
	againstRest bool

	classifiers       int
	baseline, logLoss float64 // summed by weight
	aucSum, aucWeight float64
	// These are over the rows of all the classifiers. With several that needs their scores, so a ScorePool sets them.
	auc, averagePrecision float64
}

// NewTotals returns an empty total for each of a run's labels.
func NewTotals(footer *model.Footer, on model.On) []*Total {
	totals := make([]*Total, len(footer.Columns.Labels))
	for i, label := range footer.Columns.Labels {
		totals[i] = newTotal(label, on)
	}
	return totals
}

func newTotal(label feature.Column, on model.On) *Total {
	t := &Total{label: label, sum: model.Evaluation{On: on}}
	t.cells.reset(len(label.Values))
	return t
}

// Add counts a classifier, if it has an evaluation.
func (t *Total) Add(c *model.Classifier) {
	models, e := c.Models, c.Evaluation
	if e == nil {
		return
	}
	if t.classifiers++; t.classifiers == 1 {
		t.auc, t.averagePrecision = e.AUC, e.AveragePrecision
	} else {
		t.auc, t.averagePrecision = math.NaN(), math.NaN()
	}
	first := models[0].Task
	severalTasks := slices.ContainsFunc(models, func(m *model.Model) bool { return m.Task != first })
	if !severalTasks && (len(t.label.Values) == 2 || first.Negative == dataset.Rest) {
		t.positive, t.againstRest = &t.label.Values[first.Positive], len(t.label.Values) > 2
	}
	if e.Rows == 0 {
		return
	}
	for _, cell := range e.Confusion {
		t.cells.add(int(cell.True), int(cell.Predicted), cell.Weight)
	}
	all, _, baseline := e.Weights()
	t.sum.Rows += e.Rows
	t.sum.SquaredWeights += e.SquaredWeights
	t.baseline, t.logLoss = t.baseline+baseline, t.logLoss+all*e.LogLoss
	if !math.IsNaN(e.AUC) {
		t.aucSum, t.aucWeight = t.aucSum+all*e.AUC, t.aucWeight+all
	}
}

// Of returns the metrics of a classifier, which must have an evaluation.
func Of(footer *model.Footer, c *model.Classifier) Metrics {
	t := newTotal(footer.Columns.Labels[c.Label], c.Evaluation.On)
	t.Add(c)
	return t.Metrics()
}

// Stored returns the metrics of some classifiers of a models file, for each label that has any.
func Stored(footer *model.Footer, classifiers []*model.Classifier) []Metrics {
	totals := NewTotals(footer, footer.On())
	for _, c := range classifiers {
		totals[c.Label].Add(c)
	}
	return OfTotals(totals)
}

// OfTotals returns the metrics of each total that has a classifier.
func OfTotals(totals []*Total) []Metrics {
	metrics := []Metrics{}
	for _, t := range totals {
		if t.classifiers > 0 {
			metrics = append(metrics, t.Metrics())
		}
	}
	return metrics
}

// Metrics computes the total's metrics.
func (t *Total) Metrics() Metrics {
	sum := t.sum
	sum.Confusion = t.cells.cells()
	all, _, _ := sum.Weights()
	m := Metrics{
		Label: t.label.Name, On: sum.On, Rows: sum.Rows, Positive: t.positive,
		Accuracy: orNil(sum.Accuracy()), BalancedAccuracy: orNil(sum.BalancedAccuracy()),
		Baseline: orNil(t.baseline / all), LogLoss: orNil(t.logLoss / all),
		AUC: orNil(t.auc), AveragePrecision: orNil(t.averagePrecision),
		groups: t.classifiers, sum: sum, labelClasses: t.label.Values,
	}
	if t.classifiers > 1 {
		m.GroupAUC = orNil(t.aucSum / t.aucWeight)
	}
	m.setClasses(t, sum.Confusion)
	return m
}

// setClasses sets the confusion matrix, and each class's precision and recall. As in scikit-learn, 0/0 is 0.
func (m *Metrics) setClasses(t *Total, cells []model.Cell) {
	index := func(class int64) int64 { return class }
	m.Classes = t.label.Values
	switch {
	case t.againstRest:
		m.Classes = []string{otherClassName, *t.positive}
		index = func(class int64) int64 { return min(class+1, 1) }
	case len(cells) > 0 && cells[0].True == model.OtherClass:
		m.Classes = append(slices.Clip(m.Classes), otherClassName)
		index = func(class int64) int64 { return (class + int64(len(m.Classes))) % int64(len(m.Classes)) }
	}
	size := len(m.Classes)
	m.Confusion.Size = size
	m.Precision, m.Recall, m.Support = make([]float64, size), make([]float64, size), make([]float64, size)
	predicted := make([]float64, size)
	for _, cell := range cells {
		cell.True, cell.Predicted = index(cell.True), index(cell.Predicted)
		m.Confusion.Cells = append(m.Confusion.Cells, cell)
		m.Support[cell.True] += cell.Weight
		predicted[cell.Predicted] += cell.Weight
	}
	slices.SortFunc(m.Confusion.Cells, func(a, b model.Cell) int { return int(cmp.Or(a.True-b.True, a.Predicted-b.Predicted)) })
	for _, cell := range m.Confusion.Cells {
		if class := cell.True; class == cell.Predicted {
			m.Precision[class], m.Recall[class] = cell.Weight/predicted[class], cell.Weight/m.Support[class]
		}
	}
}

// MostConfused returns the heaviest cells off the diagonal, up to a limit.
func (m *Metrics) MostConfused(limit int) []model.Cell {
	confused := slices.DeleteFunc(slices.Clone(m.Confusion.Cells), func(cell model.Cell) bool { return cell.True == cell.Predicted })
	slices.SortStableFunc(confused, func(a, b model.Cell) int { return cmp.Compare(b.Weight, a.Weight) })
	return confused[:min(limit, len(confused))]
}

// Means returns the mean accuracy and baseline of the labels that have rows, or nil.
func Means(metrics []Metrics) (accuracy, baseline *float64) {
	var accuracies, baselines, labels float64
	for _, m := range metrics {
		if m.Accuracy != nil {
			accuracies, baselines, labels = accuracies+*m.Accuracy, baselines+*m.Baseline, labels+1
		}
	}
	return orNil(accuracies / labels), orNil(baselines / labels)
}

func orNil(x float64) *float64 {
	if dataset.NotFinite(x) {
		return nil
	}
	return &x
}
