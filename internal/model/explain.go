package model

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
)

// Effect is the mean and the standard deviation, over the training rows, of what a column adds to a score.
type Effect struct{ Mean, Deviation float64 }

// EffectOf returns a column's effect, given the weights and statistics of its terms. It takes its features to be
// independent, unless they are one-hot.
func EffectOf(column *feature.Column, weights, means, deviations []float64) (e Effect) {
	var squares float64
	oneHot, ramped := column.Traits().IsOneHot(), len(weights) > column.Width()
	for j, weight := range weights {
		e.Mean += float64(weight * means[j])
		if oneHot {
			squares += float64(weight * weight * means[j])
		} else {
			squares += float64(weight * deviations[j] * (weight * deviations[j]))
		}
		// Wherever a ramp is above 0, the feature's earlier ones are 1. That gives their covariance.
		for k := j - j%feature.Ramps; ramped && k < j; k++ {
			squares += float64(2 * weight * weights[k] * means[j] * (1 - means[k]))
		}
	}
	if oneHot {
		squares -= float64(e.Mean * e.Mean)
	}
	if e.Deviation = math.Sqrt(max(squares, 0)); dataset.NotFinite(e.Mean + e.Deviation) {
		return Effect{}
	}
	return e
}

// FirstEffect returns the first feature column whose effect a model stores. The profile gives those of the others.
func (f *Footer) FirstEffect() int {
	if f.Version < 3 {
		return len(f.Columns.Features)
	} else if f.Settings.Basis == feature.Spline {
		return 0
	}
	return f.Columns.FirstSparse()
}

// Explainer attributes scores to the input's columns, relative to the mean training row.
type Explainer struct {
	footer *Footer
	// Columns names the input columns that give features.
	Columns []string
	// By feature column, inputs has its index in Columns, and starts its first feature. starts ends with their number.
	inputs, starts           []int
	firstSparse, firstEffect int
}

// NewExplainer returns the explainer of a run.
func NewExplainer(f *Footer) *Explainer {
	e, indices := &Explainer{footer: f, starts: []int{0}, firstSparse: f.Columns.FirstSparse(), firstEffect: f.FirstEffect()}, map[string]int{}
	for i, column := range f.Columns.Features {
		name := column.InputName()
		if _, known := indices[name]; !known {
			indices[name], e.Columns = len(e.Columns), append(e.Columns, name)
		}
		e.inputs, e.starts = append(e.inputs, indices[name]), append(e.starts, e.starts[i]+column.Width())
	}
	return e
}

// Explainable reports whether a classifier has its mean training row. Earlier formats and split shards lack it.
func (f *Footer) Explainable(c *Classifier) bool { return f.Of(c).Version > 2 && c.Profile != nil }

// Reasons says how far each part of a row moves a score.
type Reasons struct {
	ByColumn []float64 // for each of Explainer.Columns
	// tokens has what each token of a text adds, by its feature. ByColumn includes that.
	tokens map[int]float64
}

// Reason is a column, or a word as COL=word.
type Reason struct {
	Name         string
	Contribution float64
}

// Add adds to r how far each column moves a model's score for a row, times sign.
func (e *Explainer) Add(r *Reasons, c *Classifier, m *Model, sign float64, x *dataset.Matrix, row int) {
	values, plane := x.Row(row, make([]float64, x.Width)), m.Predicting()
	for i, move := range e.moves(c, plane, values, e.starts[:e.firstSparse+1]) {
		// A curve's mean is not its value at the feature's mean.
		for j := e.starts[i]; j < e.starts[i+1] && i >= e.firstEffect; j++ {
			move += c.Transform.Curve(plane.W, j, c.Profile.Centre[j])
		}
		r.ByColumn[e.inputs[i]] += float64(sign * move)
	}
	for i, effect := range m.Effects {
		r.ByColumn[e.inputs[e.firstEffect+i]] -= float64(sign * effect.Mean)
	}
	weights, i := plane.W[len(plane.W)-len(m.Sparse):], e.firstSparse
	for feature, value := range x.Sparse.All(row) {
		for e.starts[i+1] <= x.Width+feature {
			i++
		}
		move := 0.0
		if at, found := slices.BinarySearch(m.Sparse, uint32(feature)); found {
			move = float64(sign * weights[at] * value)
		}
		if r.ByColumn[e.inputs[i]] += move; e.footer.Columns.Features[i].Traits().Tokens {
			r.tokens[x.Width+feature] += move
		}
	}
}

// NewReasons returns empty reasons.
func (e *Explainer) NewReasons() *Reasons {
	return &Reasons{make([]float64, len(e.Columns)), map[int]float64{}}
}

// Take returns all the reasons, the largest first, and empties r. A text's own name stands for what its known words leave,
// which is mostly the lack of the mean row's words.
func (e *Explainer) Take(all []Reason, r *Reasons) []Reason {
	for i, name := range e.Columns {
		all = append(all, Reason{name, r.ByColumn[i]})
	}
	features := slices.Sorted(maps.Keys(r.tokens))
	for i := e.firstSparse; len(features) > 0; i++ {
		column := &e.footer.Columns.Features[i]
		var tokens []string
		var moves []float64
		for ; len(features) > 0 && features[0] < e.starts[i+1]; features = features[1:] {
			tokens, moves = append(tokens, column.Values[features[0]-e.starts[i]]), append(moves, r.tokens[features[0]])
		}
		byWord := feature.ByWord(tokens, moves)
		for _, word := range slices.Sorted(maps.Keys(byWord)) {
			all = append(all, Reason{column.Name + "=" + word, byWord[word]})
			all[e.inputs[i]].Contribution -= byWord[word]
		}
	}
	clear(r.ByColumn)
	clear(r.tokens)
	slices.SortStableFunc(all, func(a, b Reason) int { return cmp.Compare(math.Abs(b.Contribution), math.Abs(a.Contribution)) })
	return all
}

// moves returns, for each span of dense features, a row's score less its score with that span at the training means.
func (e *Explainer) moves(c *Classifier, plane dataset.Plane, values []float64, starts []int) []float64 {
	moves, means, t := make([]float64, len(starts)-1), c.Profile.Centre, &c.Transform
	if e.footer.Settings.Basis.IsAdditive() {
		for i := range moves {
			for j := starts[i]; j < starts[i+1]; j++ {
				if !dataset.NotFinite(values[j]) { // a missing value is filled with the mean
					moves[i] += t.Curve(plane.W, j, values[j]) - t.Curve(plane.W, j, means[j])
				}
			}
		}
		return moves
	}
	rows := dataset.Matrix{Rows: len(starts), Width: len(values), F64: slices.Repeat(values, len(starts))}
	for at, value := range rows.F64 {
		if i, j := at/rows.Width, at%rows.Width; dataset.NotFinite(value) || i < len(moves) && j >= starts[i] && j < starts[i+1] {
			rows.F64[at] = means[j]
		}
	}
	terms, _ := t.Apply(context.Background(), nil, dataset.Heap{}, feature.Rows{X: rows}) // these arguments cannot fail
	whole := terms.Score(plane, len(moves))
	for i := range moves {
		moves[i] = whole - terms.Score(plane, i)
	}
	return moves
}

// Importance says how much a column matters to some models.
type Importance struct {
	Column string
	// Effect is the standard deviation of what it adds to a score, as a root mean square over the models.
	Effect float64
	// Favoured says which of its values raise a lone model's score.
	Favoured string
}

// Importances returns each of Columns, the most important first.
func (e *Explainer) Importances(c *Classifier, models []*Model) []Importance {
	all := make([]Importance, len(e.Columns))
	means, deviations := c.Profile.Centre, c.Profile.Deviation
	each, above, below := make([]int, len(means)+1), slices.Clone(means), slices.Clone(means)
	for j, deviation := range deviations {
		each[j+1], above[j], below[j] = j+1, means[j]+deviation, means[j]-deviation
	}
	for _, m := range models {
		rises, falls := e.moves(c, m.Predicting(), above, each), e.moves(c, m.Predicting(), below, each)
		slopes := make([]float64, len(means))
		for j, deviation := range deviations {
			if deviation > 0 {
				slopes[j] = math.Copysign(math.Hypot(rises[j], falls[j])/math.Sqrt2/deviation, rises[j]-falls[j])
			}
		}
		for i := range e.footer.Columns.Features {
			column, from, to := &e.footer.Columns.Features[i], e.starts[i], e.starts[i+1]
			var effect Effect
			if i >= e.firstEffect {
				effect = m.Effects[i-e.firstEffect]
			} else {
				effect = EffectOf(column, slopes[from:to], means[from:to], deviations[from:to])
			}
			sum := &all[e.inputs[i]]
			sum.Column, sum.Effect = e.Columns[e.inputs[i]], math.Hypot(sum.Effect, effect.Deviation/math.Sqrt(float64(len(models))))
			switch {
			case len(models) > 1 || effect.Deviation == 0:
			case column.Traits().IsNumber():
				if knots := c.Transform.KnotsOf(from); knots != nil {
					w := m.Predicting().W
					falls[from], rises[from] = c.Transform.Curve(w, from, knots[0])-effect.Mean, c.Transform.Curve(w, from, knots[feature.Ramps])-effect.Mean
				}
				sum.Favoured = [2][2]string{{"middling values", "low values"}, {"high values", "extreme values"}}[dataset.OneIf(rises[from] > 0)][dataset.OneIf(falls[from] > 0)]
			case column.Traits().Levels:
				sum.Favoured = e.topLevel(i, m, slopes)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Importance) int { return cmp.Compare(b.Effect, a.Effect) })
	return all
}

// topLevel names the feature of a feature column that has the greatest weight, if that is positive.
func (e *Explainer) topLevel(i int, m *Model, slopes []float64) (name string) {
	column, top := &e.footer.Columns.Features[i], 0.0
	for at, weight := range slices.Concat(slopes, m.Predicting().W[len(m.W)-len(m.Sparse):]) {
		if at >= len(slopes) {
			at = len(slopes) + int(m.Sparse[at-len(slopes)])
		}
		if at >= e.starts[i] && at < e.starts[i+1] && weight > top {
			name, top = column.FeatureName(at-e.starts[i]), weight
		}
	}
	return name
}
