package model

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
)

// WithSparse returns the model with weights for the given sparse features in place of its own. Those that it
// lacked are 0. It is m itself if that changes nothing.
func (m *Model) WithSparse(sparse []uint32) *Model {
	if m.Sparse == nil || m.Verdict == Failed || slices.Equal(m.Sparse, sparse) {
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
	moved.Plane, moved.Sparse = move(m.Plane), sparse
	if m.Predictor != nil {
		moved.Predictor = new(move(*m.Predictor))
	}
	return &moved
}

// WithSparse is Model.WithSparse for each of some models.
func WithSparse(models []*Model, sparse []uint32) []*Model {
	moved := make([]*Model, len(models))
	for i, m := range models {
		moved[i] = m.WithSparse(sparse)
	}
	return moved
}

// AllSparse lists the sparse features of a run that has so many.
func AllSparse(count int) []uint32 {
	features := make([]uint32, count)
	for i := range features {
		features[i] = uint32(i)
	}
	return features
}

// UsedSparse lists the sparse features that any of some models has a weight for.
func UsedSparse(models []*Model) []uint32 {
	features := []uint32{}
	for _, m := range models {
		features = append(features, m.Trimmed().Sparse...)
	}
	slices.Sort(features)
	return slices.Clone(slices.Compact(features))
}

// Trimmed returns the model as a file holds it: without the sparse features that have no weight.
func (m *Model) Trimmed() *Model { return new(Trimmer).Trim(m) }

// Trimmer is the memory of one Trimmed model, for reuse.
type Trimmer struct {
	indices, features   []uint32
	weights, predicting []float64
}

// Trim is Trimmed. Its result lasts until the next call.
func (t *Trimmer) Trim(m *Model) *Model {
	if m.Sparse == nil || m.Verdict == Failed {
		return m
	}
	dense, count := len(m.W)-len(m.Sparse), 0
	indices := slices.Grow(t.indices[:0], len(m.Sparse))[:len(m.Sparse)]
	predicting := m.Predicting().W[dense:]
	for i, weight := range m.W[dense:] {
		// Zeros come at random, so this must compile without a branch.
		indices[count] = uint32(i)
		if (math.Float64bits(weight)|math.Float64bits(predicting[i]))<<1 != 0 {
			count++
		}
	}
	t.indices = indices[:count]
	if count == len(m.Sparse) {
		return m
	}
	t.features, t.weights = pick(t.features, m.Sparse, 0, t.indices), pick(t.weights, m.W, dense, t.indices)
	trimmed := *m
	trimmed.Sparse, trimmed.W = t.features, t.weights
	if m.Predictor != nil {
		t.predicting = pick(t.predicting, m.Predictor.W, dense, t.indices)
		trimmed.Predictor = &dataset.Plane{W: t.predicting, Bias: m.Predictor.Bias}
	}
	return &trimmed
}

// pick returns the first few values, and then those at some places among the rest. It reuses buffer, and never
// returns nil.
func pick[T uint32 | float64](buffer, values []T, first int, indices []uint32) []T {
	if buffer == nil || cap(buffer) < first+len(indices) {
		buffer = make([]T, len(values))
	}
	buffer = buffer[:first+len(indices)]
	copy(buffer, values[:first])
	for i, index := range indices {
		buffer[first+i] = values[first+int(index)]
	}
	return buffer
}
