package report

import (
	"slices"

	"plabatch/internal/metrics"
	"plabatch/internal/model"
)

// maxMistakes limits the cells of a confusion matrix that are off its diagonal. The heaviest are kept,
// and a matrix of 100 classes is always whole.
const maxMistakes = 10_000

// quality is metrics.Figures without the classes that were neither seen nor answered, and without
// empty cells.
type quality struct {
	Rows     int64    `json:"rows"`
	Accuracy number   `json:"accuracy"`
	Baseline number   `json:"baseline"`
	Balanced number   `json:"balanced"`
	AUC      *float64 `json:"auc,omitempty"`
	GroupAUC *float64 `json:"groupAuc,omitempty"`
	LogLoss  *float64 `json:"logLoss,omitempty"`

	Classes []string `json:"classes"`
	// Positive and BarelyRecalled are places among Classes.
	Positive       *int     `json:"positive,omitempty"`
	BarelyRecalled *int     `json:"barelyRecalled,omitempty"`
	Weights        []number `json:"weights"` // of each class's rows
	Precision      []number `json:"precision"`
	Recall         []number `json:"recall"`
	Cells          []cell   `json:"cells"` // the diagonal, then the heaviest mistakes first
}

// cell is a true class, an answer and the weight of their rows.
type cell [3]number

// newQuality returns nil if the figures have no rows to rest on.
func newQuality(f *metrics.Metrics) *quality {
	if f.Accuracy == nil {
		return nil
	}
	q := &quality{
		Rows: f.Rows, Accuracy: share(*f.Accuracy), Baseline: share(*f.Baseline), Balanced: share(*f.BalancedAccuracy),
		AUC: optional(f.AUC), GroupAUC: optional(f.GroupAUC), LogLoss: optional(f.LogLoss),
	}
	predicted := make([]bool, len(f.Classes))
	for _, each := range f.Confusion.Cells {
		predicted[each.Predicted] = true
	}
	barely, isBarely := f.BarelyRecalled()
	kept := make([]number, len(f.Classes)) // the index of each among q.Classes
	for class, name := range f.Classes {
		weight := f.Support[class]
		if weight == 0 && !predicted[class] && f.Positive == nil {
			continue
		}
		if f.Positive != nil && name == *f.Positive {
			q.Positive = new(len(q.Classes))
		}
		if isBarely && class == barely {
			q.BarelyRecalled = new(len(q.Classes))
		}
		kept[class] = number(len(q.Classes))
		q.Classes = append(q.Classes, clip(name))
		q.Weights = append(q.Weights, number(weight))
		q.Precision = append(q.Precision, share(f.Precision[class]))
		q.Recall = append(q.Recall, share(f.Recall[class]))
	}
	diagonal := slices.DeleteFunc(slices.Clone(f.Confusion.Cells), func(each model.Cell) bool { return each.True != each.Predicted })
	for _, each := range append(diagonal, f.MostConfused(maxMistakes)...) {
		q.Cells = append(q.Cells, cell{kept[each.True], kept[each.Predicted], number(each.Weight)})
	}
	return q
}

// share shortens a number from 0 to 1, but never to 1.
func share(x float64) number {
	if x < 1 {
		x = min(x, 0.999999)
	}
	return rounded(x, 6)
}

func optional(x *float64) *float64 {
	if x == nil {
		return nil
	}
	return new(float64(share(*x)))
}
