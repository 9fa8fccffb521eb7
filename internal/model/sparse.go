package model

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
)

// WithSparse returns the model reindexed to the given sparse features, with weight 0 for those that it lacks. It
// returns m itself if nothing changes.
func (m *Model) WithSparse(sparse []uint32) *Model {
	if m.Sparse == nil || m.Verdict == Failed || slices.Equal(m.Sparse, sparse) {
		return m
	}
	moved := *m
	move := func(p dataset.Plane) dataset.Plane {
		dense := len(p.W) - len(m.Sparse)
		weights := make([]float64, dense+len(sparse))
		copy(weights, p.W[:dense])
		own := 0
		for i, feature := range sparse {
			for own < len(m.Sparse) && m.Sparse[own] < feature {
				own++
			}
			if own < len(m.Sparse) && m.Sparse[own] == feature {
				weights[dense+i] = p.W[dense+own]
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

// UsedSparse lists the sparse features that any of some models has a weight for.
func UsedSparse(models []*Model) []uint32 {
	features, trimmer := []uint32{}, new(Trimmer)
	for _, m := range models {
		features = append(features, trimmer.Trim(m).Sparse...)
	}
	slices.Sort(features)
	return slices.Clone(slices.Compact(features))
}

// Trimmer holds the buffers of Trim.
type Trimmer struct {
	indices, features   []uint32
	weights, predicting []float64
}

// Trim returns the model as it is stored: without the sparse features of zero weight. The result is valid until the
// next call.
func (t *Trimmer) Trim(m *Model) *Model {
	if m.Sparse == nil || m.Verdict == Failed {
		return m
	}
	dense, count := len(m.W)-len(m.Sparse), 0
	indices := slices.Grow(t.indices[:0], len(m.Sparse))[:len(m.Sparse)]
	predicting := m.Predicting().W[dense:]
	for i, weight := range m.W[dense:] {
		// Zeros are unpredictable, so this must compile without a branch.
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

// pick returns values[:first], then values[first+i] for each i of indices. It reuses buffer, and never returns nil.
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
