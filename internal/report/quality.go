package report

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/floats"

	"plabatch/internal/evaluate"
)

// maxMistakes limits the cells of a confusion matrix that are off its diagonal. The heaviest are kept,
// and a matrix of 100 classes is always whole.
const maxMistakes = 10_000

// quality is evaluate.Figures without the classes that were neither seen nor answered, and without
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
func newQuality(f *evaluate.Figures) *quality {
	if f.Accuracy == nil {
		return nil
	}
	q := &quality{
		Rows: f.Rows, Accuracy: share(*f.Accuracy), Baseline: share(*f.Baseline), Balanced: share(*f.BalancedAccuracy),
		AUC: optional(f.AUC), GroupAUC: optional(f.GroupAUC), LogLoss: optional(f.LogLoss),
	}
	answered := make([]float64, len(f.Classes))
	for _, row := range f.Confusion {
		floats.Add(answered, row)
	}
	barely, isBarely := f.BarelyRecalled()
	var kept []int
	for class, name := range f.Classes {
		weight := floats.Sum(f.Confusion[class])
		if weight == 0 && answered[class] == 0 && f.Positive == nil {
			continue
		}
		if f.Positive != nil && name == *f.Positive {
			q.Positive = new(len(kept))
		}
		if isBarely && class == barely {
			q.BarelyRecalled = new(len(kept))
		}
		kept = append(kept, class)
		q.Classes = append(q.Classes, clip(name))
		q.Weights = append(q.Weights, number(weight))
		q.Precision = append(q.Precision, share(f.Precision[class]))
		q.Recall = append(q.Recall, share(f.Recall[class]))
	}
	q.Cells = cellsOf(f.Confusion, kept)
	return q
}

func cellsOf(confusion [][]float64, kept []int) []cell {
	var right, wrong []cell
	for i, truth := range kept {
		for j, answer := range kept {
			switch each := (cell{number(i), number(j), number(confusion[truth][answer])}); {
			case each[2] == 0:
			case i == j:
				right = append(right, each)
			default:
				wrong = append(wrong, each)
			}
		}
	}
	slices.SortStableFunc(wrong, func(a, b cell) int { return cmp.Compare(b[2], a[2]) })
	return append(right, wrong[:min(len(wrong), maxMistakes)]...)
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
