package report

import (
	"cmp"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
)

const maxWeights = 10

// weights are a model's largest.
type weights struct {
	Names     []string `json:"names"`
	Values    []number `json:"values"`
	Predictor []number `json:"predictor,omitempty"`
	Effects   []number `json:"effects,omitempty"` // each value times its term's standard deviation
}

// newWeights ranks a model's weights by their effects, or if those are nil by themselves.
func (r *Report) newWeights(m *model.Model, effects []float64) *weights {
	sizes := effects
	if effects == nil {
		sizes = m.W
	}
	top := &weights{Names: []string{}}
	for _, term := range largest(sizes, maxWeights) {
		top.Names = append(top.Names, clip(r.footer.TermName(r.terms, m, term)))
		top.Values = append(top.Values, rounded(m.W[term], shownDigits))
		if m.Predictor != nil {
			top.Predictor = append(top.Predictor, rounded(m.Predictor.W[term], shownDigits))
		}
		if effects != nil {
			top.Effects = append(top.Effects, rounded(effects[term], shownDigits))
		}
	}
	return top
}

// largest returns the places of the values that are furthest from zero. A tie goes to the earlier.
func largest(values []float64, limit int) (indices []int) {
	for index, value := range values {
		at, _ := slices.BinarySearchFunc(indices, math.Abs(value), func(other int, size float64) int {
			return cmp.Or(cmp.Compare(size, math.Abs(values[other])), -1)
		})
		if at < limit {
			indices = slices.Insert(indices, at, index)[:min(len(indices)+1, limit)]
		}
	}
	return indices
}

// effects returns each weight times its term's standard deviation.
func effects(x *dataset.Matrix, rows []int32, scaler *dataset.Scaler, plane dataset.Plane) []float64 {
	scaled := scaler.Scale(plane).W
	// The scaler leaves a constant term as it is, and its weight would pass for an effect.
	var unscaled []int
	for term, gain := range scaler.Gain[:x.Width] {
		if gain == 1 && scaled[term] != 0 {
			unscaled = append(unscaled, term)
		}
	}
	for _, term := range x.ConstantAmong(unscaled, rows) {
		scaled[term] = 0
	}
	if x.Sparse != nil {
		for j, deviation := range sparseDeviations(x.Sparse, rows) {
			scaled[x.Width+j] = plane.W[x.Width+j] * deviation
		}
	}
	return scaled
}

// sparseDeviations returns the standard deviations of sparse features, which a scaler does not measure.
func sparseDeviations(x *dataset.Sparse, rows []int32) []float64 {
	sums, squares := make([]float64, x.Width), make([]float64, x.Width)
	for _, row := range rows {
		columns, values := x.Row(int(row))
		for k, column := range columns {
			value := 1.0
			if values != nil {
				value = values[k]
			}
			sums[column], squares[column] = sums[column]+value, squares[column]+value*value
		}
	}
	n := float64(len(rows))
	for j, sum := range sums {
		squares[j] = math.Sqrt(max(squares[j]-sum*sum/n, 0) / max(n-1, 1))
	}
	return squares
}
