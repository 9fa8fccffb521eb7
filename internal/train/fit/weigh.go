package fit

import (
	"plabatch/internal/dataset"
	"plabatch/internal/train/plan"
)

// weigher adds up --weight by class. Models in turn often have the same labels, so it keeps the last sums.
type weigher struct {
	labels  *uint16
	byClass []float64
}

// sides returns the weight of a model's positive and of its negative training rows.
func (w *weigher) sides(m *plan.Model) (positive, negative float64) {
	if m.Set.Weights == nil {
		return float64(m.Positives), float64(m.Rows - m.Positives)
	}
	if labels := m.Task.Labels; w.labels != &labels[0] {
		w.labels, w.byClass = &labels[0], w.byClass[:0]
		for _, row := range m.Set.Training {
			if class := int(labels[row]); class != dataset.NoClass {
				w.byClass = append(w.byClass, make([]float64, max(0, class+1-len(w.byClass)))...)
				w.byClass[class] += m.Set.Weights[row]
			}
		}
	}
	for class, weight := range w.byClass {
		if class == m.Task.Positive {
			positive = weight
		} else if class == m.Task.Negative || m.Task.Negative == dataset.Rest {
			negative += weight
		}
	}
	return positive, negative
}
