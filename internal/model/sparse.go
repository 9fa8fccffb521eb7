package model

import (
	"slices"

	"plabatch/internal/dataset"
)

// On returns the model with weights for the given sparse features in place of its own. Those that it
// lacked are 0. It is m itself if that changes nothing.
func (m *Model) On(sparse []uint32) *Model {
	if m.Sparse == nil || m.Verdict == Failed {
		return m
	}
	if slices.Equal(m.Sparse, sparse) {
		return m
	}
	moved := *m
	move := func(p dataset.Plane) dataset.Plane {
		dense := len(p.W) - len(m.Sparse)
		weights := make([]float64, dense+len(sparse))
		copy(weights, p.W[:dense])
		for own, wanted := 0, 0; own < len(m.Sparse) && wanted < len(sparse); {
			switch {
			case m.Sparse[own] < sparse[wanted]:
				own++
			case m.Sparse[own] > sparse[wanted]:
				wanted++
			default:
				weights[dense+wanted] = p.W[dense+own]
				own, wanted = own+1, wanted+1
			}
		}
		return dataset.Plane{W: weights, Bias: p.Bias}
	}
	if moved.Plane, moved.Sparse = move(m.Plane), sparse; m.Predictor != nil {
		moved.Predictor = new(move(*m.Predictor))
	}
	return &moved
}

// Trimmed returns the model as a file holds it: without the sparse features that have no weight.
func (m *Model) Trimmed() *Model {
	if m.Sparse == nil {
		return m
	}
	dense, predicting := len(m.W)-len(m.Sparse), m.Predicting()
	used := make([]uint32, 0, len(m.Sparse))
	for i, feature := range m.Sparse {
		if m.W[dense+i] != 0 || predicting.W[dense+i] != 0 {
			used = append(used, feature)
		}
	}
	return m.On(used)
}

// FeaturesOf returns the name of each of a model's weights.
func (f *Footer) FeaturesOf(m *Model) []string {
	if m.Verdict == Failed {
		return nil
	}
	names := f.DenseTerms()
	for _, feature := range m.Sparse {
		names = append(names, f.Columns.FeatureName(len(m.W)-len(m.Sparse)+int(feature)))
	}
	return names
}
