package perceptron

import "plabatch/internal/dataset"

// pocket keeps, of the weights at the end of each epoch, the first with the minimum weighted error.
type pocket struct {
	best   dataset.Plane
	errors float64
	// counted is the weight of the rows that the current pass has found wrong, for y = +1 and y = -1.
	counted [2]float64
}

// countErrors takes in the rows that a counting pass found wrong in a segment.
func (l *learner[T]) countErrors(wrong []int32) {
	for _, at := range wrong {
		e, weight := l.current.examples[at], 1.0
		if l.rule.RowWeights != nil {
			weight = float64(l.rule.RowWeights[e.Row()])
		}
		l.pocket.counted[e>>31] += weight
	}
}

// endCount pockets the weights if the pass that has ended found them the best so far.
func (l *learner[T]) endCount() {
	p, classes := &l.pocket, l.problem.ClassWeights
	if errors := float64(classes[0]*p.counted[0]) + float64(classes[1]*p.counted[1]); errors < p.errors || p.best.W == nil {
		p.best, p.errors = l.Weights(p.best.W), errors
	}
	p.counted = [2]float64{}
}
