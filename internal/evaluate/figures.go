package evaluate

import (
	"maps"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

// Figures is the quality of a classifier, or of a label over all its groups. A figure that has no
// rows to rest on is nil.
type Figures struct {
	Label            string   `json:"label"`
	On               model.On `json:"on"`
	Rows             int64    `json:"rows"`
	Accuracy         *float64 `json:"accuracy"`
	BalancedAccuracy *float64 `json:"balanced_accuracy"`
	Baseline         *float64 `json:"baseline"`
	AUC              *float64 `json:"auc,omitempty"`
	// GroupAUC is the mean of several groups' own AUCs, each by the weight of its rows.
	GroupAUC  *float64    `json:"group_auc,omitempty"`
	LogLoss   *float64    `json:"log_loss,omitempty"`
	Classes   []string    `json:"classes"`
	Positive  *string     `json:"positive,omitempty"` // of two Classes
	Precision []float64   `json:"precision"`
	Recall    []float64   `json:"recall"`
	Confusion [][]float64 `json:"confusion"`
}

// otherClassName is model.OtherClass among the Classes of Figures.
const otherClassName = "(other)"

// Total adds up the evaluations of one label's classifiers.
type Total struct {
	label dataset.Column
	sum   model.Evaluation
	cells map[[2]int64]float64
	// positive is the class that high scores favour, if the label is learnt as two classes.
	positive    *string
	againstRest bool

	classifiers               int
	baseline, logLoss         float64 // summed by weight
	aucSum, aucWeight, ownAUC float64
	// pooledAUC is over the rows of several classifiers, which only their scores can tell.
	pooledAUC float64
}

// NewTotals returns an empty total for each of a run's labels.
func NewTotals(footer *model.Footer, on model.On) []*Total {
	totals := make([]*Total, len(footer.Columns.Labels))
	for i, label := range footer.Columns.Labels {
		totals[i] = newTotal(label, on)
	}
	return totals
}

func newTotal(label dataset.Column, on model.On) *Total {
	return &Total{label: label, sum: model.Evaluation{On: on}, cells: map[[2]int64]float64{}, pooledAUC: math.NaN()}
}

// Add counts an evaluation of the classifier that has the given records.
func (t *Total) Add(records model.Records, e *model.Evaluation) {
	t.classifiers++
	first := records[0]
	severalTasks := slices.ContainsFunc(records, func(m *model.Model) bool {
		return m.Positive != first.Positive || m.Negative != first.Negative
	})
	binary := !severalTasks && (len(t.label.Values) == 2 || first.Negative.Null)
	if binary && (t.positive == nil || *t.positive != first.Positive) {
		t.positive, t.againstRest = new(first.Positive), len(t.label.Values) > 2
	}
	if e.Rows == 0 {
		return
	}
	for _, cell := range e.Confusion {
		t.cells[[2]int64{cell.True, cell.Predicted}] += cell.Weight
	}
	all, _, baseline := e.Weights()
	t.sum.Rows += e.Rows
	t.sum.SquaredWeights += e.SquaredWeights
	t.baseline, t.logLoss = t.baseline+baseline, t.logLoss+all*e.LogLoss
	if !math.IsNaN(e.AUC) {
		t.aucSum, t.aucWeight, t.ownAUC = t.aucSum+all*e.AUC, t.aucWeight+all, e.AUC
	}
}

// Of returns the figures of one classifier.
func Of(label dataset.Column, records model.Records, e *model.Evaluation) Figures {
	t := newTotal(label, e.On)
	t.Add(records, e)
	return t.Figures()
}

// Stored returns the figures that a models file holds, for each label that has any.
func Stored(file *model.File) (figures []Figures) {
	totals := NewTotals(file.Footer, file.On())
	for records := range file.Classifiers() {
		if lead := records.Lead(); lead.Evaluation != nil {
			totals[file.LabelIndex(lead.Label)].Add(records, lead.Evaluation)
		}
	}
	return FiguresOf(totals)
}

// FiguresOf returns the figures of the totals that have counted a classifier.
func FiguresOf(totals []*Total) []Figures {
	figures := []Figures{}
	for _, t := range totals {
		if t.classifiers > 0 {
			figures = append(figures, t.Figures())
		}
	}
	return figures
}

// Figures returns what the total comes to.
func (t *Total) Figures() Figures {
	sum := t.sum
	for _, at := range slices.SortedFunc(maps.Keys(t.cells), func(a, b [2]int64) int { return slices.Compare(a[:], b[:]) }) {
		sum.Confusion = append(sum.Confusion, model.Cell{True: at[0], Predicted: at[1], Weight: t.cells[at]})
	}
	all, _, _ := sum.Weights()
	f := Figures{
		Label: t.label.Name, On: sum.On, Rows: sum.Rows, Positive: t.positive,
		Accuracy: orNil(sum.Accuracy()), BalancedAccuracy: orNil(sum.BalancedAccuracy()),
		Baseline: orNil(t.baseline / all), LogLoss: orNil(t.logLoss / all),
	}
	if t.classifiers > 1 {
		f.AUC, f.GroupAUC = orNil(t.pooledAUC), orNil(t.aucSum/t.aucWeight)
	} else if t.aucWeight > 0 {
		f.AUC = new(t.ownAUC)
	}
	f.setClasses(t, sum.Confusion)
	return f
}

// setClasses lays out the confusion matrix, and each class's precision and recall. Either is 0 where
// it has no rows, as in scikit-learn.
func (f *Figures) setClasses(t *Total, cells []model.Cell) {
	place := func(class int64) int { return int(class) }
	f.Classes = t.label.Values
	switch {
	case t.againstRest:
		f.Classes = []string{otherClassName, *t.positive}
		place = func(class int64) int { return int(min(class+1, 1)) }
	case len(cells) > 0 && cells[0].True == model.OtherClass:
		f.Classes = append(slices.Clip(f.Classes), otherClassName)
		place = func(class int64) int { return (int(class) + len(f.Classes)) % len(f.Classes) }
	}
	size := len(f.Classes)
	f.Confusion = slices.Collect(slices.Chunk(make([]float64, size*size), size))
	f.Precision, f.Recall = make([]float64, size), make([]float64, size)
	for _, cell := range cells {
		truth, answer := place(cell.True), place(cell.Predicted)
		f.Confusion[truth][answer] = cell.Weight
		f.Recall[truth] += cell.Weight
		f.Precision[answer] += cell.Weight
	}
	for class, row := range f.Confusion {
		if right := row[class]; right > 0 {
			f.Precision[class], f.Recall[class] = right/f.Precision[class], right/f.Recall[class]
		} else {
			f.Precision[class], f.Recall[class] = 0, 0
		}
	}
}

// Share returns a class's share of the rows.
func (f *Figures) Share(class int) float64 {
	all := 0.0
	for _, row := range f.Confusion {
		all += floats.Sum(row)
	}
	return floats.Sum(f.Confusion[class]) / all
}

// Confused is the weight of the rows of one class that were taken for another.
type Confused struct {
	True, Predicted string
	Weight          float64
}

// MostConfused returns the commonest mistakes, up to a limit.
func (f *Figures) MostConfused(limit int) (mistakes []Confused) {
	for truth, row := range f.Confusion {
		for answer, weight := range row {
			at := sort.Search(len(mistakes), func(i int) bool { return mistakes[i].Weight < weight })
			if truth != answer && weight > 0 && at < limit {
				mistakes = slices.Insert(mistakes, at, Confused{f.Classes[truth], f.Classes[answer], weight})[:min(len(mistakes)+1, limit)]
			}
		}
	}
	return mistakes
}

// Means returns the mean accuracy and baseline of the labels that have rows, or nil.
func Means(figures []Figures) (accuracy, baseline *float64) {
	var accuracies, baselines, labels float64
	for _, f := range figures {
		if f.Accuracy != nil {
			accuracies, baselines, labels = accuracies+*f.Accuracy, baselines+*f.Baseline, labels+1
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
