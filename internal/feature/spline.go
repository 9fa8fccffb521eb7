package feature

import (
	"context"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/exact"
	"plabatch/internal/sched/work"
)

// Ramps is how many terms --basis spline makes of a numeric feature. Ramp k rises from 0 at the feature's knot k to 1 at
// knot k+1, so any weights give a curve that is linear between the knots and flat beyond them.
const Ramps = 6

// hasRamps reports whether --basis spline replaces the column's features.
func (c *Column) hasRamps() bool { return c.IsMeasurement() && c.Type != "bool" }

// RampedWidth returns how many features --basis spline replaces.
func (c *Columns) RampedWidth() (width int) {
	for i := range c.Features {
		if column := &c.Features[i]; column.hasRamps() {
			width += min(column.Width(), 1<<31)
		}
	}
	return width
}

// SplineStarts returns Expansion.Starts.
func (c *Columns) SplineStarts() []int {
	starts := []int{0}
	for _, column := range c.Features[:c.FirstSparse()] {
		terms := 1
		if column.hasRamps() {
			terms = Ramps
		}
		for range column.Width() {
			starts = append(starts, starts[len(starts)-1]+terms)
		}
	}
	return starts
}

// FirstTerm returns the term that is a feature, or that is its first ramp.
func (e *Expansion) FirstTerm(feature int) int {
	if e.Starts == nil {
		return feature
	}
	dense := min(feature, len(e.Starts)-1)
	return e.Starts[dense] + feature - dense
}

// TermScaling returns a scaling of the features as one of their terms.
func (e *Expansion) TermScaling(scaling dataset.Scaling) dataset.Scaling {
	if e.Starts != nil {
		scaling.Bounded, scaling.KeepZeros = true, slices.Clone(scaling.KeepZeros)
		for i, feature := range scaling.KeepZeros {
			scaling.KeepZeros[i] = e.Starts[feature]
		}
		scaling.Texts = moved(scaling.Texts, e.FirstTerm)
	}
	return scaling
}

// KnotsOf returns the knots of a feature, or nil if it has no ramps.
func (t *Transform) KnotsOf(feature int) []float64 {
	if feature+1 >= len(t.Starts) || t.Starts[feature+1]-t.Starts[feature] == 1 {
		return nil
	}
	earlier := (t.Starts[feature] - feature) / (Ramps - 1)
	return t.Knots[earlier*(Ramps+1):][:Ramps+1]
}

// KnotsFit reports whether knots from a file are as many as the ramps need, finite and in order.
func (t *Transform) KnotsFit() bool {
	features := max(len(t.Starts)-1, 0)
	fit := len(t.Knots) == (t.FirstTerm(features)-features)/(Ramps-1)*(Ramps+1)
	for knots := range slices.Chunk(t.Knots, Ramps+1) {
		fit = fit && slices.IsSorted(knots) && !dataset.NotFinite(knots[len(knots)-1]-knots[0])
	}
	return fit
}

// ramp is 0 if its knots are equal, and NaN for a missing value.
func ramp(x, from, to float64) float32 {
	return float32((min(max(x, from), to)-from)/max(to-from, math.SmallestNonzeroFloat64) + x*0)
}

// Curve returns what a feature's own terms add to a score, at a value of the feature.
func (t *Transform) Curve(weights []float64, feature int, x float64) (sum float64) {
	knots, weights := t.KnotsOf(feature), weights[t.FirstTerm(feature):]
	if knots == nil {
		return float64(weights[0] * x)
	}
	for k, weight := range weights[:Ramps] {
		sum += float64(weight * float64(ramp(x, knots[k], knots[k+1])))
	}
	return sum
}

// applyRamps returns the terms of x under --basis spline.
func (t *Transform) applyRamps(ctx context.Context, pool *work.Pool, from dataset.Allocator, x *dataset.Matrix) (dataset.Matrix, error) {
	narrow := true // unless that would round a feature which is kept
	for j := 0; j < x.Width && !x.IsFloat32(); j++ {
		for i := 0; i < x.Rows && narrow && t.KnotsOf(j) == nil; i++ {
			narrow = float64(float32(x.At(i, j))) == x.At(i, j)
		}
	}
	phi, err := dataset.NewMatrix(from, x.Rows, t.FirstTerm(x.Width), narrow)
	if err != nil {
		return phi, err
	}
	phi.Sparse = x.Sparse
	return phi, pool.Spans(ctx, x.Rows, dataset.SpanRows(phi.Width), func(_, from, to int) error {
		if rows := x.Slice(from, to); narrow {
			setRamps(t, phi.F32[from*phi.Width:], &rows)
		} else {
			setRamps(t, phi.F64[from*phi.Width:], &rows)
		}
		return nil
	})
}

func setRamps[T exact.Float](t *Transform, terms []T, x *dataset.Matrix) {
	buffer := make([]float64, x.Width)
	for i := range x.Rows {
		knots := t.Knots
		for j, value := range x.Row(i, buffer) {
			if t.Starts[j+1]-t.Starts[j] == 1 {
				terms[0], terms = T(value), terms[1:]
				continue
			}
			for k := range Ramps {
				terms[k] = T(ramp(value, knots[k], knots[k+1]))
			}
			terms, knots = terms[Ramps:], knots[Ramps+1:]
		}
	}
}

// fitKnots places each feature's knots at evenly spaced quantiles of some rows.
func (t *Transform) fitKnots(ctx context.Context, pool *work.Pool, x *dataset.Matrix, rows []int32) error {
	const sampleRows, spanFeatures = 2048, 64
	t.Knots = make([]float64, (t.FirstTerm(x.Width)-x.Width)/(Ramps-1)*(Ramps+1))
	return pool.Spans(ctx, x.Width, spanFeatures, func(_, from, to int) error {
		var values []float64
		for j := from; j < to; j++ {
			knots := t.KnotsOf(j)
			if knots == nil {
				continue
			}
			if values = x.SortedSample(j, rows, sampleRows, values); len(values) == 0 || values[0] == values[len(values)-1] {
				values = slices.Sorted(x.Column(j, rows)) // the sample may have missed a rare value
			}
			if len(values) > 0 && !setQuantiles(knots, values) {
				setQuantiles(knots, capTies(values))
			}
		}
		return nil
	})
}

// setQuantiles sets knots to distinct quantiles of sorted values, and reports whether there were enough. If not, it repeats
// the last.
func setQuantiles(knots, values []float64) bool {
	const tail, largest = 0.005, math.MaxFloat64 / 2
	for k := range knots {
		share := tail + float64((1-2*tail)*float64(k)/Ramps)
		knots[k] = min(max(values[int(math.Round(share*float64(len(values)-1)))], -largest), largest)
	}
	distinct := len(slices.Compact(knots))
	for k := distinct; k < len(knots); k++ {
		knots[k] = knots[distinct-1]
	}
	return distinct == len(knots)
}

// capTies thins sorted values until none makes up much more than one ramp's share, so that a common value such as 0 does
// not take every knot.
func capTies(values []float64) []float64 {
	const rounds = 4
	var kept []float64
	for round, limit := 0, len(values)/(2*Ramps); round < rounds; round, limit = round+1, len(kept)/Ramps {
		kept, limit = kept[:0], max(limit, 1)
		for i, value := range values {
			if i < limit || values[i-limit] != value {
				kept = append(kept, value)
			}
		}
	}
	return kept
}
