package report

import (
	"slices"

	"plabatch/internal/metrics"
	"plabatch/internal/model"
)

// maxErrorCells limits the off-diagonal cells of a confusion matrix. The heaviest are kept, and 100 classes always fit.
const maxErrorCells = 10_000

// metricsEntry is metrics.Metrics without empty cells, or classes that neither occur nor are predicted.
type metricsEntry struct {
	Rows             int64    `json:"rows"`
	Accuracy         number   `json:"accuracy"`
	Baseline         number   `json:"baseline"`
	Balanced         number   `json:"balanced"`
	AUC              *float64 `json:"auc,omitempty"`
	AveragePrecision *float64 `json:"averagePrecision,omitempty"`
	GroupAUC         *float64 `json:"groupAuc,omitempty"`
	LogLoss          *float64 `json:"logLoss,omitempty"`

	Classes []string `json:"classes"`
	// Positive and BarelyRecalled are indices into Classes.
	Positive       *int     `json:"positive,omitempty"`
	BarelyRecalled *int     `json:"barelyRecalled,omitempty"`
	Weights        []number `json:"weights"` // of each class's rows
	Precision      []number `json:"precision"`
	Recall         []number `json:"recall"`
	Cells          []cell   `json:"cells"` // the diagonal, then the others by descending weight
}

// cell is a true class, a predicted class and their weight.
type cell [3]number

// newMetricsEntry returns nil if the metrics are of no rows.
func newMetricsEntry(f *metrics.Metrics) *metricsEntry {
	if f.Accuracy == nil {
		return nil
	}
	q := &metricsEntry{
		Rows: f.Rows, Accuracy: share(*f.Accuracy), Baseline: share(*f.Baseline), Balanced: share(*f.BalancedAccuracy),
		AUC: optional(f.AUC), AveragePrecision: optional(f.AveragePrecision), GroupAUC: optional(f.GroupAUC), LogLoss: optional(f.LogLoss),
	}
	predicted, correct := make([]float64, len(f.Classes)), make([]float64, len(f.Classes))
	for _, each := range f.Confusion.Cells {
		if predicted[each.Predicted] += each.Weight; each.True == each.Predicted {
			correct[each.True] = each.Weight
		}
	}
	barely, isBarely := f.BarelyRecalled()
	indexOf := make([]number, len(f.Classes)) // the index of each among q.Classes
	for class, name := range f.Classes {
		weight := f.Support[class]
		if weight == 0 && predicted[class] == 0 && f.Positive == nil {
			continue
		}
		if f.Positive != nil && name == *f.Positive {
			q.Positive = new(len(q.Classes))
		}
		if isBarely && class == barely {
			q.BarelyRecalled = new(len(q.Classes))
		}
		indexOf[class] = number(len(q.Classes))
		q.Classes = append(q.Classes, clip(name))
		q.Weights = append(q.Weights, number(weight))
		q.Precision = append(q.Precision, share(correct[class]/predicted[class])) // 0/0 is shown as a dash
		q.Recall = append(q.Recall, share(correct[class]/weight))
	}
	diagonal := slices.DeleteFunc(slices.Clone(f.Confusion.Cells), func(each model.Cell) bool { return each.True != each.Predicted })
	for _, each := range append(diagonal, f.MostConfused(maxErrorCells)...) {
		q.Cells = append(q.Cells, cell{indexOf[each.True], indexOf[each.Predicted], number(each.Weight)})
	}
	return q
}

// share rounds a fraction, but never up to 1.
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
