package onnx

import (
	"cmp"
	"math"
	"slices"

	"plabatch/internal/classify"
	"plabatch/internal/feature"
	"plabatch/internal/model"
)

// featuresPort is the input of the graph that takes encoded features.
const featuresPort = "features"

// scoresOfFeatures returns a column of scores for each model, from one matrix of all their features.
func (g *graph) scoresOfFeatures(footer *model.Footer, r *classify.Rule) string {
	dense, sparse := footer.Width(), len(r.Transform.Sparse)
	g.input(featuresPort, typeDouble, dense+sparse)
	// A missing value of a map or a sparse vector is 0, and any other is left for the transform to fill.
	x, missing := featuresPort, make([]float64, dense+sparse)
	for _, column := range footer.Columns.Spans {
		for j := column.From; j < min(column.To, dense) && !column.Traits().Ragged; j++ {
			missing[j] = math.NaN()
		}
	}
	if slices.Contains(missing, 0) {
		x = g.op("Where", g.isFinite(x), x, g.vector(missing))
	}
	if sparse == 0 {
		return g.denseScores(footer, r, x)
	}
	table := weightTable(r.Models, footer.DenseWidth(), footer.DenseWidth()+sparse)
	products := g.op("MatMul", g.columns(x, dense, dense+sparse), g.constant(doubles(table, sparse, len(r.Models))))
	return g.op("Add", g.denseScores(footer, r, g.columns(x, 0, dense)), products)
}

// denseScores returns the part of the scores that the bias and the dense features x give.
func (g *graph) denseScores(footer *model.Footer, r *classify.Rule, x string) string {
	biases, terms := make([]float64, len(r.Models)), footer.DenseWidth()
	for k, m := range r.Models {
		biases[k] = m.Predicting().Bias
	}
	if terms == 0 {
		return g.repeated(g.vector(biases), x, len(biases))
	}
	weights := g.constant(doubles(weightTable(r.Models, 0, terms), terms, len(biases)))
	return g.op("Add", g.op("MatMul", g.transform(&r.Transform, x, footer.Width()), weights), g.vector(biases))
}

// weightTable returns the weights from..to that predict uses, with a row for each and a column for each model.
func weightTable(models []*model.Model, from, to int) []float64 {
	table := make([]float64, (to-from)*len(models))
	for k, m := range models {
		for j, weight := range m.Predicting().W[from:to] {
			table[j*len(models)+k] = weight
		}
	}
	return table
}

// transform is Transform.Apply for a matrix x of width dense features.
func (g *graph) transform(t *feature.Transform, x string, width int) string {
	if len(t.Fill) > 0 {
		x = g.op("Where", g.isFinite(x), x, g.vector(t.Fill))
	}
	if len(t.Knots) > 0 {
		return g.ramps(t, x, width)
	} else if t.Units != nil {
		return g.join(x, g.units(t.Units, t.Standard, x))
	}
	return g.withProducts(x, width, t.Products)
}

// ramps returns the terms of --basis spline.
func (g *graph) ramps(t *feature.Transform, x string, width int) string {
	var sources []int
	var lows, highs, spans []float64
	var isRamp []byte
	for j := range width {
		knots, flag := t.KnotsOf(j), byte(1)
		if knots == nil {
			knots, flag = []float64{0, 1}, 0
		}
		for k, high := range knots[1:] {
			sources, lows, highs, isRamp = append(sources, j), append(lows, knots[k]), append(highs, high), append(isRamp, flag)
			spans = append(spans, cmp.Or(high-knots[k], 1))
		}
	}
	x, low := g.opWith(alongRow, "Gather", x, g.integers(sources...)), g.vector(lows)
	ramps := g.op("Div", g.op("Sub", g.op("Min", g.op("Max", x, low), g.vector(highs)), low), g.vector(spans))
	ramps = g.op("Add", g.cast(g.cast(ramps, typeFloat), typeDouble), g.op("Sub", x, x)) // NaN for a missing value
	return g.op("Where", g.constant(tensor{kind: typeBool, shape: []int{len(isRamp)}, raw: isRamp}), ramps, x)
}

// withProducts adds the products a degree at a time, since each degree needs the one before.
func (g *graph) withProducts(terms string, width int, products []feature.Product) string {
	for len(products) > 0 {
		var first, second []int
		for ; len(products) > 0 && products[0].Term < width; products = products[1:] {
			first, second = append(first, products[0].Term), append(second, products[0].Feature)
		}
		factor := func(indices []int) string { return g.opWith(alongRow, "Gather", terms, g.integers(indices...)) }
		terms, width = g.join(terms, g.op("Mul", factor(first), factor(second))), width+len(first)
	}
	return terms
}

// units returns the ReLU units. Their sums are of integers, so every runtime gives the same bits.
func (g *graph) units(u *feature.Units, s *feature.Standard, x string) string {
	z := g.clip(g.op("Round", g.op("Mul", g.op("Sub", x, g.vector(s.Mean)), g.vector(s.Scale))), s.Limit)
	weights := g.constant(tensor{kind: typeInt8, shape: []int{u.Features(), len(u.Offsets)}, raw: u.Weights})
	offsets := make([]float64, len(u.Offsets))
	for k, offset := range u.Offsets {
		offsets[k] = float64(offset)
	}
	sums := g.op("Add", g.op("MatMul", z, g.cast(weights, typeDouble)), g.vector(offsets))
	return g.op("Mul", g.op("Max", sums, g.scalar(0)), g.scalar(feature.UnitStep))
}

// The names of a graph's outputs.
const (
	labelPort         = "label"
	scorePort         = "score"
	probabilityPort   = "probability"
	probabilitiesPort = "probabilities"
)

// decide gives the graph its outputs, from a column of scores for each of the classifier's models.
// classes has a value for each of its Classes.
func (g *graph) decide(c *classify.Rule, classes tensor, scores string) {
	// Each is a column, with a value for every row.
	var winner, score string
	switch c.Decision {
	case classify.BySign:
		winner, score = g.cast(g.notNegative(scores), typeInt64), scores
	case classify.ByTopScore:
		winner, score = g.top(scores)
	case classify.ByVote:
		winner, score = g.top(g.sumsOfMostVoted(scores, len(c.Classes)))
	}
	flat := func(column string) string { return g.op("Squeeze", column, g.integers(1)) }
	g.output(labelPort, classes.kind, g.op("Gather", g.constant(classes), flat(winner)))
	g.output(scorePort, typeDouble, flat(score))
	if c.Calibrations == nil {
		return
	}
	all, width := g.probabilities(c, scores), len(c.Classes)
	var reported string
	if c.Decision == classify.BySign {
		reported = g.columns(all, 1, 2)
	} else {
		reported = g.opWith(alongRow, "GatherElements", all, winner)
	}
	if c.AgainstRest() { // the rest is not a class
		all, width = reported, 1
	}
	g.output(probabilityPort, typeDouble, flat(reported))
	g.output(probabilitiesPort, typeDouble, all, width)
}

// byClass gathers, for each class, the values of its one-vs-one pairs, signed so that positive favours it.
func (g *graph) byClass(byPair string, classes int) string {
	var pairs []int
	var signs []float64
	for class := range classes {
		for other := range classes {
			if other != class {
				pair, sign := classify.Pair(class, other)
				pairs, signs = append(pairs, pair), append(signs, sign)
			}
		}
	}
	gathered := g.opWith(alongRow, "Gather", byPair, g.constant(indices(pairs, classes, classes-1)))
	return g.op("Mul", gathered, g.constant(doubles(signs, classes, classes-1)))
}

// sumsOfMostVoted returns each class's summed score if no class has more votes, and otherwise -Inf.
func (g *graph) sumsOfMostVoted(scores string, classes int) string {
	// A class starts with the votes of the pairs in which it is negative, and loses those that go positive.
	asNegative := make([]float64, classes)
	for class := range classes {
		asNegative[class] = float64(classes - 1 - class)
	}
	votes := g.op("Add", g.sum(g.byClass(g.cast(g.notNegative(scores), typeDouble), classes), 2), g.vector(asNegative))
	_, maxVotes := g.top(votes)
	return g.op("Where", g.op("GreaterOrEqual", votes, maxVotes), g.sum(g.byClass(scores, classes), 2), g.scalar(math.Inf(-1)))
}

// probabilities returns a column for each of the classifier's Classes, as predict computes them.
func (g *graph) probabilities(c *classify.Rule, scores string) string {
	var slopes, intercepts []float64
	for _, calibration := range c.Calibrations {
		slopes = append(slopes, calibration.Slope)
		intercepts = append(intercepts, calibration.Intercept)
	}
	logits := g.clip(g.op("Add", g.op("Mul", scores, g.vector(slopes)), g.vector(intercepts)), classify.MaxLogit)
	var odds string
	switch c.Decision {
	case classify.BySign:
		odds = g.op("Exp", g.op("Mul", logits, g.vector([]float64{0, 1})))
	case classify.ByTopScore:
		odds = g.op("Exp", logits)
	case classify.ByVote:
		against := g.sum(g.op("Exp", g.op("Neg", g.byClass(logits, len(c.Classes)))), 2)
		odds = g.op("Div", g.scalar(1), g.op("Add", against, g.scalar(1)))
	}
	return g.op("Div", odds, g.op("ReduceSum", odds, g.integers(1)))
}
