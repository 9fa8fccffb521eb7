package fit

import (
	"plabatch/internal/dataset"
	"plabatch/internal/train/plan"
)

// weigher adds up --weight by class. Models in turn often have the same labels, so it keeps the last sums.
type weigher struct {
	set     *plan.TrainingSet
	labels  *uint16
	byClass []float64
}

// sides returns the weight of a model's positive and of its negative training rows.
func (w *weigher) sides(m *plan.Model) (positive, negative float64) {
	if w.set.Weights == nil {
		return float64(m.Positives), float64(m.Rows - m.Positives)
	}
	if labels := m.Selector.Labels; w.labels != &labels[0] {
		w.labels, w.byClass = &labels[0], w.byClass[:0]
		for _, row := range w.set.Training {
			if class := int(labels[row]); class != dataset.NoClass {
				w.byClass = append(w.byClass, make([]float64, max(0, class+1-len(w.byClass)))...)
				w.byClass[class] += w.set.Weights[row]
			}
		}
	}
	for class, weight := range w.byClass {
		if class == m.Selector.Positive {
			positive = weight
		} else if class == m.Selector.Negative || m.Selector.Negative == dataset.Rest {
			negative += weight
		}
	}
	return positive, negative
}
